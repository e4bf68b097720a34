//! What is passed to kernels.cu, which mirrors these.

use crate::{Extent, Window};
use bytemuck::{Pod, Zeroable};

pub const MAXIMUM: u32 = 1;
pub const DOUBLED: u32 = 2;
pub const ADDED: u32 = 4;

/// NHWC halves.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub height: u32,
    pub width: u32,
    pub channels: u32,
    /// Values from one pixel to the next. Those past `channels` are zero.
    pub stride: u32,
}

impl Layout {
    pub fn new(extent: Extent, stride: usize) -> Self {
        let [height, width, channels, stride] =
            [extent.height, extent.width, extent.channels, stride].map(|n| n as u32);
        Self { height, width, channels, stride }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Arguments {
    pub out: u64,
    pub input: u64,
    /// Zero for none.
    pub extra: u64,
    pub threads: u32,
    pub flags: u32,
    pub to: Layout,
    pub from: Layout,
    /// Its size, stride and padding.
    pub window: [[u32; 2]; 3],
    /// The first channel written.
    pub offset: u32,
    pub pixel_step: f32,
    pub pixel_zero: f32,
    pub least_spread: f32,
}

pub fn window(window: Window) -> [[u32; 2]; 3] {
    [window.size, window.stride, window.padding].map(|pair| pair.map(|n| n as u32))
}

/// Where one of a picture's three channels is among the uploaded bytes.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Channel {
    pub offset: u32,
    /// Bytes from one row to the next, and from one pixel to the next.
    pub row: u32,
    pub step: u32,
    /// `[height, width]`
    pub size: [u32; 2],
    /// The `[x, y, w, h]` to be sampled.
    pub region: [f32; 4],
}

/// How to make one image.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct SampleJob {
    pub channels: [Channel; 3],
    /// The left, top, right and bottom of the part that the picture covers. The rest is grey.
    pub covered: [u32; 4],
    /// Red, green and blue, each as a weight for each channel and a constant.
    pub colours: [[f32; 4]; 3],
}

const _: () = assert!(size_of::<Arguments>() == 104 && size_of::<SampleJob>() == 172);

// SAFETY: it is all 4-byte numbers, so it has no padding and any bytes are a value.
unsafe impl Zeroable for SampleJob {}
unsafe impl Pod for SampleJob {}
