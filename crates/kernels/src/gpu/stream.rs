//! The layers, over memory that checks its own sizes.

use super::arguments::{self, ADDED, Arguments, DOUBLED, Layout, MAXIMUM, SampleJob};
use super::driver::{Driver, MatMul};
use crate::instance_norm::INSTANCE_NORM_EPSILON;
use crate::int8::Scale;
use crate::{Extent, Reduce, Window};
use anyhow::{Result, ensure};
use half::f16;
use std::sync::Arc;

/// Tensor cores need rows of a multiple of this many halves. RGB has 4, since `gather` pads its rows anyway.
const ALIGNMENT: usize = 8;
const POINT: Window = Window::same(1, 1);

fn stride(channels: usize) -> usize {
    if channels == 3 { 4 } else { channels.next_multiple_of(ALIGNMENT) }
}

/// Device memory that grows when it must.
pub struct Buffer {
    driver: Arc<dyn Driver>,
    address: u64,
    bytes: usize,
}

impl Buffer {
    fn empty(driver: &Arc<dyn Driver>) -> Self {
        Self { driver: driver.clone(), address: 0, bytes: 0 }
    }

    fn reserve(&mut self, bytes: usize) -> Result<u64> {
        // The kernels index with 32 bits.
        ensure!(bytes < 1 << 31, "the image is too large for the GPU");
        if bytes > self.bytes {
            // Doubling keeps batches that grow one by one from each waiting for the device.
            let bytes = bytes.next_power_of_two();
            *self = Self { driver: self.driver.clone(), address: self.driver.allocate(bytes)?, bytes };
        }
        Ok(self.address)
    }

    fn fill(&mut self, bytes: &[u8]) -> Result<u64> {
        let address = self.reserve(bytes.len().max(1))?;
        // SAFETY: it has just been made large enough.
        unsafe { self.driver.upload(address, bytes) }.map(|()| address)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: the address is this buffer's alone.
            unsafe { self.driver.free(self.address) }
        }
    }
}

/// A batch. Its channels never change, so the padding after them stays zero.
pub struct Images {
    buffer: Buffer,
    count: usize,
    extent: Extent,
}

impl Images {
    pub fn resize(&mut self, count: usize, Extent { height, width, .. }: Extent) -> Result<()> {
        self.buffer.reserve(2 * count * height * width * stride(self.extent.channels))?;
        self.count = count;
        self.extent = Extent { height, width, ..self.extent };
        Ok(())
    }

    fn layout(&self) -> Layout {
        Layout::new(self.extent, stride(self.extent.channels))
    }

    fn pixels(&self) -> usize {
        self.count * self.extent.pixels()
    }
}

/// A convolution's weights and biases, padded.
pub struct Filters {
    weights: Buffer,
    bias: Buffer,
    window: Window,
    channels: usize,
    filters: usize,
}

/// The part of a picture that one image is made from.
#[derive(Clone, Default)]
pub struct SourceRegion {
    pub bytes: Vec<u8>,
    pub job: SampleJob,
}

/// `out[offset + c] (+)= weights[c] * reduce(window of input[c])`
#[derive(Clone, Copy)]
pub struct Blend<'a> {
    pub window: Window,
    pub reduce: Reduce,
    pub doubled: bool,
    pub weights: Option<&'a Buffer>,
    pub added: bool,
    pub offset: usize,
}

impl Blend<'_> {
    pub const COPY: Self =
        Self { window: POINT, reduce: Reduce::Mean, doubled: false, weights: None, added: false, offset: 0 };
}

/// One stream of work.
pub struct Stream {
    driver: Arc<dyn Driver>,
    /// For uploaded pictures, and then for each convolution's rows.
    scratch: Buffer,
    /// For jobs, and then for totals.
    small: Buffer,
    staged: Vec<u8>,
}

impl Stream {
    pub(super) fn new(driver: Arc<dyn Driver>) -> Self {
        Self { scratch: Buffer::empty(&driver), small: Buffer::empty(&driver), driver, staged: Vec::new() }
    }

    fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let mut buffer = Buffer::empty(&self.driver);
        buffer.fill(bytes).map(|_| buffer)
    }

    pub fn images(&self, channels: usize) -> Images {
        Images { buffer: Buffer::empty(&self.driver), count: 0, extent: Extent::new(0, 0, channels) }
    }

    pub fn floats(&self, values: &[f32]) -> Result<Buffer> {
        self.upload(bytemuck::cast_slice(values))
    }

    /// `parameters` is `[taps * channels + 2, filters]`: weights, gains, biases.
    pub fn filters(&self, window: Window, channels: usize, parameters: &[Vec<f32>]) -> Result<Filters> {
        let [rows @ .., gains, biases] = parameters else { anyhow::bail!("a convolution needs gains and biases") };
        let width = stride(gains.len());
        let depth = (window.taps() * stride(channels)).next_multiple_of(ALIGNMENT);
        ensure!(rows.len() == window.taps() * channels && width.is_multiple_of(ALIGNMENT), "the parameters do not fit");
        let mut weights = vec![0; depth * width];
        let mut bias = vec![0; width];
        let bits = |value| f16::from_f32(value).to_bits();
        for (index, row) in rows.iter().enumerate() {
            let padded = &mut weights[(index / channels * stride(channels) + index % channels) * width..];
            for (out, (weight, gain)) in padded.iter_mut().zip(row.iter().zip(gains)) {
                *out = bits(weight * gain);
            }
        }
        for (out, &bias) in bias.iter_mut().zip(biases) {
            *out = bits(bias);
        }
        let [weights, bias] = [weights, bias].map(|halves: Vec<u16>| self.upload(bytemuck::cast_slice(&halves)));
        Ok(Filters { weights: weights?, bias: bias?, window, channels, filters: gains.len() })
    }

    /// Makes the first layer's values. With a `least_spread`, each image is standardised.
    pub fn load(
        &mut self,
        regions: &[SourceRegion],
        scale: Scale,
        least_spread: Option<f32>,
        out: &mut Images,
    ) -> Result<()> {
        ensure!(out.count == regions.len() && out.extent.channels == 3, "the images do not fit their regions");
        self.staged.clear();
        let mut jobs = Vec::new();
        for &SourceRegion { ref bytes, mut job } in regions {
            for channel in &mut job.channels {
                let [rows, columns] = channel.size.map(|side| side.saturating_sub(1) as usize);
                let last = channel.offset as usize + rows * channel.row as usize + columns * channel.step as usize;
                ensure!(channel.size.contains(&0) || last < bytes.len(), "a region is shorter than its channels");
                channel.offset += self.staged.len() as u32;
            }
            self.staged.extend(bytes);
            jobs.push(job);
        }
        let each_pixel = Arguments {
            out: out.buffer.address,
            threads: out.pixels() as u32,
            to: out.layout(),
            pixel_step: scale.step,
            pixel_zero: scale.zero.into(),
            least_spread: least_spread.unwrap_or(0.0),
            ..Arguments::default()
        };
        let input = self.scratch.fill(&self.staged)?;
        let extra = self.small.fill(bytemuck::cast_slice(&jobs))?;
        // SAFETY: each job reads only its own bytes, and `out` and the totals have a place for each image.
        unsafe {
            self.driver.launch("sample", Arguments { input, extra, ..each_pixel })?;
            let mut totals = 0;
            if least_spread.is_some() {
                totals = self.small.fill(&vec![0; 8 * regions.len()])?;
                let input = out.buffer.address;
                let from = out.layout();
                let threads = (out.count * out.extent.height) as u32;
                self.driver.launch("total", Arguments { out: totals, input, from, threads, ..Arguments::default() })?;
            }
            self.driver.launch("scale", Arguments { extra: totals, ..each_pixel })
        }
    }

    pub fn conv(
        &mut self,
        input: &Images,
        filters: &Filters,
        residual: Option<&Images>,
        relu: bool,
        out: &mut Images,
    ) -> Result<()> {
        let Filters { weights, bias, window, channels, filters } = filters;
        let fits = (input.count, input.extent.channels, out.extent.channels) == (out.count, *channels, *filters);
        ensure!(
            fits && residual.is_none_or(|added| (added.count, added.extent) == (out.count, out.extent)),
            "the layers do not fit"
        );
        let count = out.pixels();
        let depth = (window.taps() * stride(*channels)).next_multiple_of(ALIGNMENT);
        let in_rows = *window == POINT && depth == stride(*channels) && input.pixels() == count;
        let rows = if in_rows { input.buffer.address } else { self.scratch.reserve(2 * count * depth)? };
        let gather = Arguments {
            out: rows,
            input: input.buffer.address,
            threads: (count * depth / 4) as u32,
            to: Layout::new(out.extent, depth),
            from: input.layout(),
            window: arguments::window(*window),
            ..Arguments::default()
        };
        let weights = weights.address;
        let bias = bias.address;
        let residual = residual.map(|added| added.buffer.address);
        let product = MatMul {
            rows,
            weights,
            bias,
            residual,
            out: out.buffer.address,
            count,
            depth,
            filters: stride(*filters),
            relu,
        };
        // SAFETY: the sizes were checked above, and `gather` reads only inside its input.
        unsafe {
            if !in_rows {
                self.driver.launch("gather", gather)?;
            }
            self.driver.multiply(product)
        }
    }

    pub fn blend(&self, input: &Images, blend: Blend, out: &mut Images) -> Result<()> {
        let Blend { window, reduce, doubled, weights, added, offset } = blend;
        let channels = input.extent.channels;
        let fits = input.count == out.count && offset + channels <= out.extent.channels;
        ensure!(fits && weights.is_none_or(|weights| weights.bytes >= 4 * channels), "the layers do not fit");
        let arguments = Arguments {
            out: out.buffer.address,
            input: input.buffer.address,
            extra: weights.map_or(0, |weights| weights.address),
            threads: (out.pixels() * channels) as u32,
            flags: (MAXIMUM * u32::from(reduce == Reduce::Max))
                | (DOUBLED * u32::from(doubled))
                | (ADDED * u32::from(added)),
            to: out.layout(),
            from: input.layout(),
            window: arguments::window(window),
            offset: offset as u32,
            ..Arguments::default()
        };
        // SAFETY: the sizes were checked above, and the kernel reads only inside its input.
        unsafe { self.driver.launch("blend", arguments) }
    }

    pub fn instance_norm(&self, input: &Images, out: &mut Images) -> Result<()> {
        ensure!((input.count, input.extent) == (out.count, out.extent), "the layers do not fit");
        let arguments = Arguments {
            out: out.buffer.address,
            input: input.buffer.address,
            threads: (input.count * input.extent.channels) as u32,
            from: input.layout(),
            least_spread: INSTANCE_NORM_EPSILON.sqrt(),
            ..Arguments::default()
        };
        // SAFETY: the two have one size, as checked above.
        unsafe { self.driver.launch("normalise", arguments) }
    }

    /// Waits for the values, and gives them without padding.
    pub fn read(&self, images: &Images) -> Result<Vec<f32>> {
        let channels = images.extent.channels;
        let mut halves = vec![0u16; images.pixels() * stride(channels)];
        // SAFETY: `resize` reserved this much.
        unsafe { self.driver.download(images.buffer.address, bytemuck::cast_slice_mut(&mut halves)) }?;
        Ok(halves
            .chunks(stride(channels))
            .flat_map(|pixel| &pixel[..channels])
            .map(|&bits| f16::from_bits(bits).to_f32())
            .collect())
    }
}
