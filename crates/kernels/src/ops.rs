//! The float layers as differentiable candle operations on NHWC tensors: custom ops on the CPU, `any_device` elsewhere.

use super::any_device;
use super::channels::Channels;
use super::conv::{FusedConv, Saved};
use super::geometry::{ConvShape, Extent, Window};
use super::instance_norm::InstanceNorm;
use super::pool::{Pool, Reduce};
use super::simd::Isa;
use candle_core::{CpuStorage, CustomOp1, CustomOp3, Layout, Result, Shape, Storage, Tensor, WithDType, bail};
use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy)]
pub struct ConvOptions {
    pub window: Window,
    pub batch_norm: bool,
    pub relu: bool,
}

pub struct ConvOutput {
    pub out: Tensor,
    /// With batch norm, the batch's `[mean, variance]` for each filter.
    pub statistics: Option<Tensor>,
}

pub fn extent(images: &Tensor) -> Result<Extent> {
    let (_, height, width, channels) = images.dims4()?;
    Ok(Extent::new(height, width, channels))
}

fn batch_shape(values: usize, extent: Extent) -> Shape {
    (values / extent.values(), extent.height, extent.width, extent.channels).into()
}

pub fn contiguous<'a, T: WithDType>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [T]> {
    match layout.contiguous_offsets() {
        Some((start, end)) => Ok(&storage.as_slice()?[start..end]),
        None => bail!("the kernels need contiguous tensors"),
    }
}

/// Lends the values of CPU tensors without copying them.
fn with_floats<const N: usize, T>(tensors: [&Tensor; N], work: impl FnOnce([&[f32]; N]) -> Result<T>) -> Result<T> {
    let guards = tensors.map(Tensor::storage_and_layout);
    let mut slices = [&[][..]; N];
    for (slice, (storage, layout)) in slices.iter_mut().zip(&guards) {
        let Storage::Cpu(storage) = &**storage else { bail!("the kernels need CPU tensors") };
        *slice = contiguous(storage, layout)?;
    }
    work(slices)
}

fn shaped_like(like: &Tensor, values: Vec<f32>) -> Result<Tensor> {
    Tensor::from_vec(values, like.shape(), like.device())
}

/// `parameters` is `[taps * channels + 2, filters]`: weights, gains, biases.
pub fn conv(
    isa: Isa,
    images: &Tensor,
    parameters: &Tensor,
    residual: Option<&Tensor>,
    options: ConvOptions,
) -> Result<ConvOutput> {
    let ConvOptions { window, batch_norm, relu } = options;
    let (rows, filters) = parameters.dims2()?;
    let shape = ConvShape { input: extent(images)?, window, filters };
    if rows != shape.depth() + 2 {
        bail!("{rows} rows of parameters do not fit {shape:?}");
    }
    if !images.device().is_cpu() {
        return any_device::conv(images, parameters, residual, options);
    }
    let saved = Arc::new(OnceLock::new());
    let op = ConvOp {
        conv: FusedConv { isa, shape, batch_norm, relu },
        has_residual: residual.is_some(),
        saved: saved.clone(),
    };
    let residual = residual.map_or_else(|| Tensor::new(0f32, images.device()), Tensor::contiguous)?;
    let out = images.contiguous()?.apply_op3(parameters, &residual, op)?;
    let statistics = saved.get().filter(|_| batch_norm).map(|saved: &Saved| {
        Tensor::from_vec([&saved.mean[..], &saved.variance].concat(), (2, filters), images.device())
    });
    Ok(ConvOutput { out, statistics: statistics.transpose()? })
}

struct ConvOp {
    conv: FusedConv,
    has_residual: bool,
    saved: Arc<OnceLock<Saved>>,
}

type ThreeGradients = (Option<Tensor>, Option<Tensor>, Option<Tensor>);

impl CustomOp3 for ConvOp {
    fn name(&self) -> &'static str {
        "fused-conv"
    }

    fn cpu_fwd(
        &self,
        s1: &CpuStorage,
        l1: &Layout,
        s2: &CpuStorage,
        l2: &Layout,
        s3: &CpuStorage,
        l3: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let residual = self.has_residual.then_some(contiguous(s3, l3)?);
        let (out, saved) = self.conv.forward(contiguous(s1, l1)?, contiguous(s2, l2)?, residual);
        self.saved.get_or_init(|| saved);
        let shape = batch_shape(out.len(), self.conv.shape.output());
        Ok((CpuStorage::F32(out), shape))
    }

    fn bwd(
        &self,
        images: &Tensor,
        parameters: &Tensor,
        residual: &Tensor,
        out: &Tensor,
        grad: &Tensor,
    ) -> Result<ThreeGradients> {
        let Some(saved) = self.saved.get() else { bail!("backward pass before the forward one") };
        let to_input = images.track_op();
        let (gradients, to_residual) =
            with_floats([images, parameters, out, &grad.contiguous()?], |[images, parameters, out, grad]| {
                let to_residual = residual.track_op().then(|| self.conv.before_relu(out, grad));
                Ok((self.conv.backward(images, parameters, out, saved, grad, to_input), to_residual))
            })?;
        Ok((
            gradients.input.map(|values| shaped_like(images, values)).transpose()?,
            Some(shaped_like(parameters, gradients.parameters)?),
            to_residual.map(|values| shaped_like(residual, values)).transpose()?,
        ))
    }
}

pub fn pool(isa: Isa, images: &Tensor, window: Window, reduce: Reduce) -> Result<Tensor> {
    if !images.device().is_cpu() {
        return any_device::pool(images, window, reduce);
    }
    images.contiguous()?.apply_op1(Pool { isa, input: extent(images)?, window, reduce })
}

impl CustomOp1 for Pool {
    fn name(&self) -> &'static str {
        "pool"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let out = self.forward(contiguous(storage, layout)?);
        let shape = batch_shape(out.len(), self.window.output(self.input));
        Ok((CpuStorage::F32(out), shape))
    }

    fn bwd(&self, images: &Tensor, pooled: &Tensor, grad: &Tensor) -> Result<Option<Tensor>> {
        let gradient =
            with_floats([images, pooled, &grad.contiguous()?], |[x, y, grad]| Ok(self.backward(x, y, grad)))?;
        shaped_like(images, gradient).map(Some)
    }
}

pub fn instance_norm(isa: Isa, images: &Tensor) -> Result<Tensor> {
    if !images.device().is_cpu() {
        return any_device::instance_norm(images);
    }
    images.contiguous()?.apply_op1(InstanceNorm { isa, image: extent(images)? })
}

impl CustomOp1 for InstanceNorm {
    fn name(&self) -> &'static str {
        "instance-norm"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(self.forward(contiguous(storage, layout)?)), layout.shape().clone()))
    }

    fn bwd(&self, images: &Tensor, out: &Tensor, grad: &Tensor) -> Result<Option<Tensor>> {
        let gradient = with_floats([images, out, &grad.contiguous()?], |[x, y, grad]| Ok(self.backward(x, y, grad)))?;
        shaped_like(images, gradient).map(Some)
    }
}

/// `base + stream * weights`, with one weight for each channel.
pub fn add_weighted(base: &Tensor, stream: &Tensor, weights: &Tensor) -> Result<Tensor> {
    if !base.device().is_cpu() {
        return any_device::add_weighted(base, stream, weights);
    }
    base.contiguous()?.apply_op3(&stream.contiguous()?, &weights.contiguous()?, AddWeighted)
}

struct AddWeighted;

fn channels_of(weights: &[f32]) -> Channels {
    Channels { isa: Isa::best(), count: weights.len() }
}

/// `base * share + stream * weights`
fn weigh(base: &[f32], share: f32, stream: &[f32], weights: &[f32]) -> Vec<f32> {
    let [shares, zeros] = [share, 0.0].map(|value| vec![value; weights.len()]);
    channels_of(weights).batch_combine(|span| &base[span], stream, [&shares, weights, &zeros], f32::NEG_INFINITY)
}

impl CustomOp3 for AddWeighted {
    fn name(&self) -> &'static str {
        "add-weighted"
    }

    fn cpu_fwd(
        &self,
        s1: &CpuStorage,
        l1: &Layout,
        s2: &CpuStorage,
        l2: &Layout,
        s3: &CpuStorage,
        l3: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let out = weigh(contiguous(s1, l1)?, 1.0, contiguous(s2, l2)?, contiguous(s3, l3)?);
        Ok((CpuStorage::F32(out), l1.shape().clone()))
    }

    fn bwd(&self, _: &Tensor, stream: &Tensor, weights: &Tensor, _: &Tensor, grad: &Tensor) -> Result<ThreeGradients> {
        let (to_stream, to_weights) =
            with_floats([stream, weights, &grad.contiguous()?], |[stream, weights, grad]| {
                let (_, means) = channels_of(weights).batch_moments(|span| &grad[span], stream);
                let pixels = (stream.len() / weights.len()) as f32;
                Ok((weigh(grad, 0.0, grad, weights), means.iter().map(|mean| mean * pixels).collect()))
            })?;
        Ok((Some(grad.clone()), Some(shaped_like(stream, to_stream)?), Some(shaped_like(weights, to_weights)?)))
    }
}

/// Repeats each pixel twice both ways, and cuts the result to `size`.
pub fn upsample(images: &Tensor, size: Extent) -> Result<Tensor> {
    let halves = |length: usize| Tensor::from_iter((0..length as u32).map(|at| at / 2), images.device());
    images.index_select(&halves(size.height)?, 1)?.index_select(&halves(size.width)?, 2)
}
