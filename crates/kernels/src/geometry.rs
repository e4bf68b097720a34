//! Sizes of images and of the windows that slide over them. Pairs are `[vertical, horizontal]`.

use serde::Serialize;
use std::ops::Range;

/// One image in HWC order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Extent {
    pub const fn new(height: usize, width: usize, channels: usize) -> Self {
        Self { height, width, channels }
    }

    pub fn pixels(self) -> usize {
        self.height * self.width
    }

    pub fn values(self) -> usize {
        self.pixels() * self.channels
    }

    pub fn with_channels(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    pub fn with_border(self, border: [usize; 2]) -> Self {
        Self::new(self.height + 2 * border[0], self.width + 2 * border[1], self.channels)
    }

    /// Where a pixel starts.
    #[inline(always)]
    pub fn at(self, y: usize, x: usize) -> usize {
        (y * self.width + x) * self.channels
    }

    /// Every `(y, x)`, row by row.
    #[inline]
    pub fn positions(self) -> impl Iterator<Item = (usize, usize)> + Clone {
        grid([self.height, self.width])
    }
}

#[inline]
pub fn grid(size: [usize; 2]) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..size[0]).flat_map(move |y| (0..size[1]).map(move |x| (y, x)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Window {
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
}

impl Window {
    /// Padded so that stride 1 keeps the image's size.
    pub const fn same(height: usize, width: usize) -> Self {
        Self { size: [height, width], stride: [1, 1], padding: [height / 2, width / 2] }
    }

    /// Side by side, with no overlap.
    pub const fn tiles(height: usize, width: usize) -> Self {
        Self { size: [height, width], stride: [height, width], padding: [0, 0] }
    }

    pub const fn halving(self) -> Self {
        Self { stride: [2, 2], ..self }
    }

    pub const fn unpadded(self) -> Self {
        Self { padding: [0, 0], ..self }
    }

    pub fn taps(self) -> usize {
        self.size[0] * self.size[1]
    }

    pub fn output(self, input: Extent) -> Extent {
        let side = |axis: usize, length| (length + 2 * self.padding[axis] - self.size[axis]) / self.stride[axis] + 1;
        Extent::new(side(0, input.height), side(1, input.width), input.channels)
    }

    /// The input rows and columns under the window of output `(y, x)`, less those in the padding.
    #[inline(always)]
    pub fn covered(self, input: Extent, y: usize, x: usize) -> [Range<usize>; 2] {
        let span = |axis: usize, at: usize, length: usize| {
            let start = at * self.stride[axis];
            start.saturating_sub(self.padding[axis])..(start + self.size[axis] - self.padding[axis]).min(length)
        };
        [span(0, y, input.height), span(1, x, input.width)]
    }
}

/// A convolution's sizes. Its weights are `[kernel y][kernel x][input channel][filter]`.
#[derive(Clone, Copy, Debug)]
pub struct ConvShape {
    pub input: Extent,
    pub window: Window,
    pub filters: usize,
}

impl ConvShape {
    pub fn output(self) -> Extent {
        self.window.output(self.input).with_channels(self.filters)
    }

    /// Weights in one filter.
    pub fn depth(self) -> usize {
        self.window.taps() * self.input.channels
    }
}
