//! The layers of `ops` from candle's own operations, which run and differentiate on any device.
//!
//! candle's convolution and pooling are NCHW and lack paddings and gradients that the networks need, so a window
//! is taken here as one shifted view for each tap.

use super::conv::NORM_EPSILON;
use super::geometry::{Window, grid};
use super::instance_norm::INSTANCE_NORM_EPSILON;
use super::ops::{ConvOptions, ConvOutput, extent};
use super::pool::Reduce;
use candle_core::{Result, Tensor};

/// What each tap sees. Outside the image that is zero, or else the nearest pixel.
fn taps(images: &Tensor, window: Window, zero_outside: bool) -> Result<Vec<Tensor>> {
    let output = window.output(extent(images)?);
    let shift = |images: &Tensor, axis: usize, tap: usize, count: usize| {
        let length = images.dim(axis + 1)?;
        let padding = window.padding[axis];
        let padded = (0..count).map(|at| at * window.stride[axis] + tap);
        if zero_outside {
            let indices = Tensor::from_iter(padded.map(|at| at as u32), images.device())?;
            images.pad_with_zeros(axis + 1, padding, padding)?.contiguous()?.index_select(&indices, axis + 1)
        } else {
            let nearest = padded.map(|at| at.saturating_sub(padding).min(length - 1) as u32);
            images.contiguous()?.index_select(&Tensor::from_iter(nearest, images.device())?, axis + 1)
        }
    };
    grid(window.size).map(|(y, x)| shift(&shift(images, 0, y, output.height)?, 1, x, output.width)).collect()
}

pub fn conv(
    images: &Tensor,
    parameters: &Tensor,
    residual: Option<&Tensor>,
    options: ConvOptions,
) -> Result<ConvOutput> {
    let patches = Tensor::cat(&taps(images, options.window, true)?, 3)?;
    let (batch, height, width, depth) = patches.dims4()?;
    let mut sums = patches.reshape(((), depth))?.matmul(&parameters.narrow(0, 0, depth)?)?;
    let mut statistics = None;
    if options.batch_norm {
        let mean = sums.mean_keepdim(0)?;
        let centred = sums.broadcast_sub(&mean)?;
        let variance = centred.sqr()?.mean_keepdim(0)?;
        sums = centred.broadcast_div(&(&variance + f64::from(NORM_EPSILON))?.sqrt()?)?;
        statistics = Some(Tensor::cat(&[mean, variance], 0)?.detach());
    }
    let out = sums.broadcast_mul(&parameters.get(depth)?)?.broadcast_add(&parameters.get(depth + 1)?)?;
    let out = out.reshape((batch, height, width, ()))?;
    let out = residual.map_or(Ok(out.clone()), |residual| out + residual)?;
    Ok(ConvOutput { out: if options.relu { out.relu()? } else { out }, statistics })
}

pub fn pool(images: &Tensor, window: Window, reduce: Reduce) -> Result<Tensor> {
    let taps = taps(images, window, reduce == Reduce::Mean)?;
    match reduce {
        Reduce::Max => taps[1..].iter().try_fold(taps[0].clone(), |max, tap| max.maximum(tap)),
        Reduce::Mean => Tensor::stack(&taps, 0)?.mean(0),
    }
}

pub fn instance_norm(images: &Tensor) -> Result<Tensor> {
    let centred = images.broadcast_sub(&images.mean_keepdim((1, 2))?)?;
    centred.broadcast_div(&(centred.sqr()?.mean_keepdim((1, 2))? + f64::from(INSTANCE_NORM_EPSILON))?.sqrt()?)
}

pub fn add_weighted(base: &Tensor, stream: &Tensor, weights: &Tensor) -> Result<Tensor> {
    base + stream.broadcast_mul(weights)?
}
