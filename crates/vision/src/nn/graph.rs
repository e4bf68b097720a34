//! A network as a list of layers, with no weights and no arithmetic.

use anyhow::{Result, ensure};
use reidd_kernels::int8::Scale;
use reidd_kernels::{Extent, Reduce, Window};
use serde::Serialize;

/// How RGB bytes become the first layer's values: ImageNet's mean and spread, the same for all three colours.
pub const PIXEL_SCALE: Scale = Scale { step: 1.0 / 58.0, zero: 116 };

/// The index of the node that makes a value.
pub type Value = usize;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum Op {
    Image,
    Conv(Conv),
    Pool {
        input: Value,
        window: Window,
        reduce: Reduce,
    },
    InstanceNorm {
        input: Value,
    },
    /// `base` plus each stream times a learned weight for each channel.
    Fuse {
        base: Option<Value>,
        streams: Vec<Value>,
    },
    Concat {
        parts: Vec<Value>,
    },
    /// Doubles `input` to the size of `like`.
    Upsample {
        input: Value,
        like: Value,
    },
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Conv {
    pub input: Value,
    pub window: Window,
    pub batch_norm: bool,
    /// Added before the ReLU.
    pub residual: Option<Value>,
    pub relu: bool,
}

impl Conv {
    /// With batch norm and ReLU.
    pub fn new(input: Value, window: Window) -> Self {
        Self { input, window, batch_norm: true, residual: None, relu: true }
    }

    pub fn linear(self) -> Self {
        Self { relu: false, ..self }
    }

    pub fn plus(self, residual: Value) -> Self {
        Self { residual: Some(residual), ..self }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Node {
    /// Of its weights; empty if it has none.
    pub name: String,
    pub channels: usize,
    #[serde(flatten)]
    pub op: Op,
}

/// Nodes in the order that they run. The last one is the output.
#[derive(Clone, Debug, Serialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

impl Graph {
    pub const IMAGE: Value = 0;

    pub fn for_rgb() -> Self {
        Self { nodes: vec![Node { name: String::new(), channels: 3, op: Op::Image }] }
    }

    pub fn channels(&self, value: Value) -> usize {
        self.nodes[value].channels
    }

    fn push(&mut self, name: &str, channels: usize, op: Op) -> Value {
        self.nodes.push(Node { name: name.to_owned(), channels, op });
        self.nodes.len() - 1
    }

    pub fn conv(&mut self, name: &str, filters: usize, conv: Conv) -> Value {
        self.push(name, filters, Op::Conv(conv))
    }

    /// Convolutions one after another, named `name.0`, `name.1` and so on.
    pub fn chain(&mut self, name: &str, input: Value, layers: &[(Window, usize)]) -> Value {
        let numbered = layers.iter().enumerate();
        numbered.fold(input, |x, (index, &(window, filters))| {
            self.conv(&format!("{name}.{index}"), filters, Conv::new(x, window))
        })
    }

    pub fn pool(&mut self, input: Value, window: Window, reduce: Reduce) -> Value {
        self.push("", self.channels(input), Op::Pool { input, window, reduce })
    }

    pub fn instance_norm(&mut self, input: Value) -> Value {
        self.push("", self.channels(input), Op::InstanceNorm { input })
    }

    pub fn fuse(&mut self, name: &str, base: Option<Value>, streams: &[Value]) -> Value {
        self.push(name, self.channels(streams[0]), Op::Fuse { base, streams: streams.to_vec() })
    }

    pub fn concat(&mut self, parts: &[Value]) -> Value {
        self.push("", parts.iter().map(|&part| self.channels(part)).sum(), Op::Concat { parts: parts.to_vec() })
    }

    pub fn upsample(&mut self, input: Value, like: Value) -> Value {
        self.push("", self.channels(input), Op::Upsample { input, like })
    }

    /// Gives each convolution but the output the number of filters that `filters` has for its name, if any.
    pub fn with_widths(mut self, filters: impl Fn(&str) -> Option<usize>) -> Result<Self> {
        for index in 0..self.nodes.len() - 1 {
            let Node { name, channels, op } = &self.nodes[index];
            let (channels, added) = match op {
                Op::Image => continue,
                Op::Conv(conv) => (filters(name).unwrap_or(*channels), Vec::from_iter(conv.residual)),
                Op::Pool { input, .. } | Op::InstanceNorm { input } | Op::Upsample { input, .. } => {
                    (self.channels(*input), Vec::new())
                }
                Op::Fuse { base, streams } => (self.channels(streams[0]), [base.as_slice(), streams].concat()),
                Op::Concat { parts } => (parts.iter().map(|&part| self.channels(part)).sum(), Vec::new()),
            };
            ensure!(
                channels > 0 && added.iter().all(|&value| self.channels(value) == channels),
                "{name:?} has {channels} filters, which does not fit the layers around it"
            );
            self.nodes[index].channels = channels;
        }
        Ok(self)
    }

    /// The size of every value, for an image of `[height, width]`.
    pub fn extents(&self, [height, width]: [usize; 2]) -> Vec<Extent> {
        let mut extents: Vec<Extent> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let extent = match &node.op {
                Op::Image => Extent::new(height, width, node.channels),
                Op::Conv(Conv { input, window, .. }) | Op::Pool { input, window, .. } => window.output(extents[*input]),
                Op::Fuse { streams: inputs, .. } | Op::Concat { parts: inputs } => extents[inputs[0]],
                Op::InstanceNorm { input: like } | Op::Upsample { like, .. } => extents[*like],
            };
            extents.push(extent.with_channels(node.channels));
        }
        extents
    }

    pub fn output(&self, size: [usize; 2]) -> Extent {
        self.extents(size)[self.nodes.len() - 1]
    }

    /// The `[rows, columns]` of a node's parameters.
    pub fn parameter_shape(&self, node: &Node) -> Option<[usize; 2]> {
        match &node.op {
            Op::Conv(conv) => Some([conv.window.taps() * self.channels(conv.input) + 2, node.channels]),
            Op::Fuse { streams, .. } => Some([streams.len(), node.channels]),
            _ => None,
        }
    }

    /// Multiply-adds for one image.
    pub fn cost(&self, size: [usize; 2]) -> usize {
        let costs = self.nodes.iter().zip(self.extents(size)).map(|(node, extent)| match &node.op {
            Op::Conv(conv) => extent.values() * conv.window.taps() * self.channels(conv.input),
            _ => 0,
        });
        costs.sum()
    }
}
