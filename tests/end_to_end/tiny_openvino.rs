//! An OpenVINO model small enough to work out by hand.

use crate::fixtures::Folder;

fn port(id: usize, precision: &str, shape: &[i64]) -> String {
    let sides: String = shape.iter().map(|side| format!("<dim>{side}</dim>")).collect();
    format!("<port id='{id}' precision='{precision}'>{sides}</port>")
}

fn listed(shape: &[i64]) -> String {
    Vec::from_iter(shape.iter().map(i64::to_string)).join(",")
}

#[derive(Default)]
struct Graph {
    layers: Vec<String>,
    /// The precision and shape of each layer's output.
    outputs: Vec<(&'static str, Vec<i64>)>,
    edges: String,
    weights: Vec<u8>,
}

impl Graph {
    fn layer(&mut self, kind: &str, data: &str, inputs: &[usize], precision: &'static str, shape: &[i64]) -> usize {
        let id = self.layers.len();
        let mut ports = String::new();
        for (index, &from) in inputs.iter().enumerate() {
            ports += &port(index, self.outputs[from].0, &self.outputs[from].1);
            self.edges += &format!("<edge from-layer='{from}' from-port='9' to-layer='{id}' to-port='{index}'/>");
        }
        let output =
            if kind == "Result" { String::new() } else { format!("<output>{}</output>", port(9, precision, shape)) };
        self.layers.push(format!(
            "<layer id='{id}' name='n{id}' type='{kind}' version='opset1'><data {data}/><input>{ports}</input>{output}</layer>"
        ));
        self.outputs.push((precision, shape.to_vec()));
        id
    }

    fn constant(&mut self, [kind, precision]: [&'static str; 2], shape: &[i64], bytes: &[u8]) -> usize {
        let (offset, size) = (self.weights.len(), bytes.len());
        self.weights.extend(bytes);
        let data = format!("element_type='{kind}' shape='{}' offset='{offset}' size='{size}'", listed(shape));
        self.layer("Const", &data, &[], precision, shape)
    }

    fn floats(&mut self, shape: &[i64], values: &[f32]) -> usize {
        self.constant(["f32", "FP32"], shape, bytemuck::cast_slice(values))
    }

    fn integers(&mut self, values: &[i64]) -> usize {
        self.constant(["i64", "I64"], &[values.len() as i64], bytemuck::cast_slice(values))
    }
}

/// Writes `NAME.xml` and `NAME.bin`. Each output is the mean planes times a row of `gains`, plus its offset. A side of
/// -1 is free.
pub fn write_affine(folder: &Folder, name: &str, input: [i64; 4], gains: &[[f32; 3]], offsets: &[f32], output: &[i64]) {
    let mut graph = Graph::default();
    let fields = [input[0], gains.len() as i64];
    let images =
        graph.layer("Parameter", &format!("element_type='f32' shape='{}'", listed(&input)), &[], "FP32", &input);
    let axes = graph.integers(&[2, 3]);
    let means = graph.layer("ReduceMean", "keep_dims='false'", &[images, axes], "FP32", &input[..2]);
    let gains = graph.floats(&[fields[1], 3], gains.as_flattened());
    let sums = graph.layer("MatMul", "transpose_a='false' transpose_b='true'", &[means, gains], "FP32", &fields);
    let offsets = graph.floats(&[1, fields[1]], offsets);
    let flat = graph.layer("Add", "auto_broadcast='numpy'", &[sums, offsets], "FP32", &fields);
    let shape = graph.integers(output);
    let shaped = graph.layer("Reshape", "special_zero='false'", &[flat, shape], "FP32", output);
    graph.layer("Result", "", &[shaped], "FP32", &[]);

    let Graph { layers, edges, weights, .. } = graph;
    let net = format!("<net name='tiny' version='11'><layers>{}</layers><edges>{edges}</edges></net>", layers.concat());
    folder.write(&format!("{name}.xml"), net);
    folder.write(&format!("{name}.bin"), weights);
}
