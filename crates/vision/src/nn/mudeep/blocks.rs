//! MuDeep's blocks (Qian et al., ICCV 2017).

use crate::nn::graph::{Graph, Value};
use reidd_kernels::{Reduce, Window};

const POINT: Window = Window::same(1, 1);
const SQUARE: Window = Window::same(3, 3);
const ACROSS: Window = Window::same(1, 3);
const DOWN: Window = Window::same(3, 1);

/// Four streams of `width` channels that see 3, 1, 3 and 5 pixels, concatenated.
pub fn multi_scale_a(graph: &mut Graph, x: Value, squeeze: usize, width: usize) -> Value {
    let pooled = graph.pool(x, SQUARE, Reduce::Mean);
    let streams = [
        graph.chain("multi_scale_a.pooled", pooled, &[(POINT, width)]),
        graph.chain("multi_scale_a.point", x, &[(POINT, width)]),
        graph.chain("multi_scale_a.near", x, &[(POINT, squeeze), (SQUARE, width)]),
        graph.chain("multi_scale_a.far", x, &[(POINT, squeeze), (SQUARE, width), (SQUARE, width)]),
    ];
    graph.concat(&streams)
}

/// F16Network the size of `x` three ways. The caller makes `strided`, the stream of strided convolution.
pub fn reduction(graph: &mut Graph, x: Value, strided: Value, widths: [usize; 3]) -> Value {
    let pooled = graph.pool(x, SQUARE.halving(), Reduce::Max);
    let far =
        graph.chain("reduction.far", x, &[(POINT, widths[0]), (SQUARE, widths[1]), (SQUARE.halving(), widths[2])]);
    graph.concat(&[pooled, strided, far])
}

/// Four streams as wide as `x`, kept apart for the fusion to weigh.
pub fn multi_scale_b(graph: &mut Graph, x: Value) -> [Value; 4] {
    let width = graph.channels(x);
    let pooled = graph.pool(x, SQUARE, Reduce::Mean);
    [
        graph.chain("multi_scale_b.point", x, &[(POINT, width)]),
        graph.chain("multi_scale_b.near", x, &[(POINT, 64), (ACROSS, 128), (DOWN, width)]),
        graph.chain("multi_scale_b.far", x, &[(POINT, 64), (ACROSS, 64), (DOWN, 128), (ACROSS, 128), (DOWN, width)]),
        graph.chain("multi_scale_b.pooled", pooled, &[(POINT, width)]),
    ]
}
