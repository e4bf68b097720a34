//! ONNX models small enough to work out by hand, written straight to protobuf. The numbers are onnx.proto's fields.

type Message = Vec<u8>;

const FLOAT: i64 = 1;
const INT64: i64 = 7;
const INTS_ATTRIBUTE: i64 = 7;
const INT_ATTRIBUTE: i64 = 2;

fn varint(value: u64) -> Message {
    if value < 128 { vec![value as u8] } else { [vec![value as u8 | 128], varint(value >> 7)].concat() }
}

fn number(field: u64, value: i64) -> Message {
    [varint(field << 3), varint(value as u64)].concat()
}

fn numbers(field: u64, values: &[i64]) -> Message {
    values.iter().flat_map(|&value| number(field, value)).collect()
}

fn part(field: u64, bytes: impl AsRef<[u8]>) -> Message {
    [&varint(field << 3 | 2), &varint(bytes.as_ref().len() as u64), bytes.as_ref()].concat()
}

fn floats(name: &str, shape: &[i64], values: &[f32]) -> Message {
    part(5, [numbers(1, shape), number(2, FLOAT), part(8, name), part(9, bytemuck::cast_slice(values))].concat())
}

fn shape(name: &str, sides: &[i64]) -> Message {
    part(5, [number(1, sides.len() as i64), number(2, INT64), part(8, name), numbers(7, sides)].concat())
}

fn node(op: &str, inputs: &[&str], output: &str, attributes: &[(&str, &[i64])]) -> Message {
    let attributes = attributes.iter().flat_map(|&(name, values)| {
        let (field, kind) = if values.len() == 1 { (3, INT_ATTRIBUTE) } else { (8, INTS_ATTRIBUTE) };
        part(5, [part(1, name), numbers(field, values), number(20, kind)].concat())
    });
    let inputs = inputs.iter().flat_map(|input| part(1, input));
    part(1, inputs.chain(part(2, output)).chain(part(4, op)).chain(attributes).collect::<Message>())
}

/// From `images` of shape `input`, where 0 is a free side, to `out`.
fn model(input: [i64; 4], nodes: &[Message]) -> Message {
    let sides = input.map(|side| part(1, if side == 0 { Vec::new() } else { number(1, side) })).concat();
    let value =
        |name: &str, shape: Message| [part(1, name), part(2, part(1, [number(1, FLOAT), shape].concat()))].concat();
    let graph = [
        nodes.concat(),
        part(2, "tiny"),
        part(11, value("images", part(2, sides))),
        part(12, value("out", Vec::new())),
    ];
    [number(1, 8), part(7, graph.concat()), part(8, number(2, 13))].concat()
}

/// Its vector is the mean of each plane.
pub fn embedder(input: [i64; 4]) -> Message {
    model(input, &[node("GlobalAveragePool", &["images"], "means", &[]), node("Flatten", &["means"], "out", &[])])
}

/// `[batch, field]`, where a field is the mean planes times a row of `gains`, plus its offset.
pub fn affine(input: [i64; 4], gains: &[[f32; 3]], offsets: &[f32]) -> Message {
    let nodes = [
        floats("gains", &[gains.len() as i64, 3], gains.as_flattened()),
        floats("offsets", &[gains.len() as i64], offsets),
        node("GlobalAveragePool", &["images"], "means", &[]),
        node("Flatten", &["means"], "flat", &[]),
        node("Gemm", &["flat", "gains", "offsets"], "out", &[("transB", &[1])]),
    ];
    model(input, &nodes)
}

/// Each field of a cell is its mean planes times a row of `gains`, plus `offsets`: `[field]` or `[field][cell]`.
pub fn detector(input: [i64; 4], gains: &[[f32; 3]], offsets: &[f32], cells_first: bool) -> Message {
    let level = |stride: i64| {
        let pooled = format!("pooled{stride}");
        let window = [stride; 2];
        let pool = node("AveragePool", &["images"], &pooled, &[("kernel_shape", &window), ("strides", &window)]);
        [pool, node("Reshape", &[&pooled, "flat"], &format!("level{stride}"), &[])].concat()
    };
    let fields = gains.len() as i64;
    let nodes = [
        shape("flat", &[0, 3, -1]),
        floats("gains", &[fields, 3], gains.as_flattened()),
        floats("offsets", &[fields, offsets.len() as i64 / fields], offsets),
        [8, 16, 32].map(level).concat(),
        node("Concat", &["level8", "level16", "level32"], "cells", &[("axis", &[2])]),
        node("MatMul", &["gains", "cells"], "sums", &[]),
        node("Add", &["sums", "offsets"], "fields", &[]),
        node("Transpose", &["fields"], "out", &[("perm", if cells_first { &[0, 2, 1] } else { &[0, 1, 2] })]),
    ];
    model(input, &nodes)
}
