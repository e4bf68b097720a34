//! Each kernel against a scalar formula and each gradient against finite differences, on every instruction set.

use super::geometry::ConvShape;
use super::instance_norm::INSTANCE_NORM_EPSILON;
use super::int8::{self, QuantisedConv, QuantisedImage, Scale, Target, Term};
use super::ops::{self, ConvOptions};
use super::{Extent, Isa, NORM_EPSILON, Reduce, Window, any_device, grid};
use candle_core::{Device, Tensor, Var};
use proptest::prelude::*;
use reidd_testing::{Noise, seeded};

/// Half of the shapes suit Winograd.
fn shapes() -> impl Strategy<Value = ConvShape> {
    let any_window = ([1..=4usize, 1..=4], [1..=3usize, 1..=3], [0..=2usize, 0..=2]).prop_map(|(size, stride, pad)| {
        Window { size, stride, padding: [pad[0].min(size[0] - 1), pad[1].min(size[1] - 1)] }
    });
    let usual = vec![Window::same(3, 3), Window::same(3, 3).unpadded(), Window::same(1, 3), Window::same(3, 1)];
    let layer =
        prop_oneof![(any_window, 1..20usize, 1..40usize), (prop::sample::select(usual), 16..36usize, 16..36usize)];
    (layer, 4..12usize, 4..12usize).prop_map(|((window, channels, filters), height, width)| ConvShape {
        input: Extent::new(height, width, channels),
        window,
        filters,
    })
}

fn large_shapes() -> impl Strategy<Value = ConvShape> {
    ([16..27usize, 16..27], [0..=2usize, 0..=2], 16..36usize, 1..40usize).prop_map(
        |(size, padding, channels, filters)| {
            let window = Window { padding, ..Window::same(3, 3) };
            ConvShape { input: Extent::new(size[0], size[1], channels), window, filters }
        },
    )
}

fn tensor(values: &[f64], extent: Extent) -> Var {
    let shape = (values.len() / extent.values(), extent.height, extent.width, extent.channels);
    Var::from_vec(values.iter().map(|&value| value as f32).collect(), shape, &Device::Cpu).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.flatten_all().unwrap().to_vec1::<f32>().unwrap().into_iter().map(f64::from).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap();
    assert!(worst <= tolerance, "{what}: off by {worst}, more than {tolerance}");
}

/// The value under a tap, or `None` in the padding.
fn tap(
    image: &[f64],
    input: Extent,
    window: Window,
    at: (usize, usize),
    tap: (usize, usize),
    channel: usize,
) -> Option<f64> {
    let y = (at.0 * window.stride[0] + tap.0).checked_sub(window.padding[0])?;
    let x = (at.1 * window.stride[1] + tap.1).checked_sub(window.padding[1])?;
    (y < input.height && x < input.width).then(|| image[input.at(y, x) + channel])
}

/// The layer before its ReLU.
fn scalar_conv(shape: ConvShape, batch_norm: bool, images: &[f64], parameters: &[f64], residual: &[f64]) -> Vec<f64> {
    let ConvShape { input, window, filters } = shape;
    let mut out = Vec::new();
    for image in images.chunks(input.values()) {
        for at in shape.output().positions() {
            let taps =
                grid(window.size).flat_map(|t| (0..input.channels).map(move |c| tap(image, input, window, at, t, c)));
            let patch: Vec<_> = taps.map(|value| value.unwrap_or(0.0)).collect();
            out.extend(
                (0..filters)
                    .map(|f| patch.iter().enumerate().map(|(k, x)| x * parameters[k * filters + f]).sum::<f64>()),
            );
        }
    }
    for filter in 0..filters {
        let sums: Vec<_> = out.iter().skip(filter).step_by(filters).copied().collect();
        let mean = sums.iter().sum::<f64>() / sums.len() as f64;
        let variance = dot(&sums, &sums) / sums.len() as f64 - mean * mean;
        let [gain, bias] = [0, 1].map(|row| parameters[(shape.depth() + row) * filters + filter]);
        for index in (filter..out.len()).step_by(filters) {
            let normal =
                if batch_norm { (out[index] - mean) / (variance + f64::from(NORM_EPSILON)).sqrt() } else { out[index] };
            out[index] = normal * gain + bias + residual[index];
        }
    }
    out
}

fn scalar_pool(input: Extent, window: Window, reduce: Reduce, images: &[f64]) -> Vec<f64> {
    let mut out = Vec::new();
    for image in images.chunks(input.values()) {
        for at in window.output(input).positions() {
            out.extend((0..input.channels).map(|channel| {
                let seen = grid(window.size).filter_map(|t| tap(image, input, window, at, t, channel));
                match reduce {
                    Reduce::Max => seen.fold(f64::MIN, f64::max),
                    Reduce::Mean => seen.sum::<f64>() / window.taps() as f64,
                }
            }));
        }
    }
    out
}

/// Compares the gradient of `out . slope` for each of `variables` with a central difference of `formula`.
fn assert_gradients(
    out: &Tensor,
    variables: &[&Var],
    grad: &[f64],
    tolerance: f64,
    formula: impl Fn(&[Vec<f64>]) -> Vec<f64>,
) {
    let weights =
        Tensor::from_iter(grad.iter().map(|&s| s as f32), &Device::Cpu).unwrap().reshape(out.shape()).unwrap();
    let gradients = (out * weights).unwrap().sum_all().unwrap().backward().unwrap();
    let start: Vec<_> = variables.iter().map(|variable| values(variable)).collect();
    for (index, variable) in variables.iter().enumerate() {
        let gradient = values(gradients.get(variable).unwrap());
        let direction = Noise::new(7).many(start[index].len());
        let loss_at = |step: f64| {
            let mut moved = start.clone();
            for (value, direction) in moved[index].iter_mut().zip(&direction) {
                *value += step * direction;
            }
            dot(&formula(&moved), grad)
        };
        let found = dot(&gradient, &direction);
        let expected = (loss_at(1e-7) - loss_at(-1e-7)) / 2e-7;
        assert_close(&[found], &[expected], tolerance * dot(&gradient, &gradient).sqrt(), &format!("gradient {index}"));
    }
}

/// Each instruction set, then `None` for the any_device operations that other devices use.
fn back_ends() -> impl Iterator<Item = Option<Isa>> {
    Isa::available().into_iter().map(Some).chain([None])
}

fn random_plane(noise: &mut Noise, extent: Extent, border: [usize; 2]) -> (QuantisedImage, Vec<f64>) {
    let scale = Scale::covering(noise.one().min(0.0) as f32, 1.0);
    let bytes: Vec<_> = noise.many(extent.values()).iter().map(|value| (value * 128.0 + 128.0) as u8).collect();
    let mut plane = empty_plane(scale, extent, border);
    plane.fill(&bytes);
    (plane, bytes.iter().map(|&byte| f64::from(scale.value(byte))).collect())
}

fn empty_plane(scale: Scale, extent: Extent, border: [usize; 2]) -> QuantisedImage {
    let mut plane = QuantisedImage::new(scale, border);
    plane.resize(extent);
    plane
}

fn plane_values(plane: &QuantisedImage) -> Vec<f64> {
    plane
        .extent()
        .positions()
        .flat_map(|(y, x)| plane.pixel(y, x))
        .map(|&byte| f64::from(plane.scale.value(byte)))
        .collect()
}

fn random_parameters(noise: &mut Noise, shape: ConvShape) -> Vec<f64> {
    let weights = noise.many(shape.depth() * shape.filters).into_iter().map(|w| w / (shape.depth() as f64).sqrt());
    weights.chain(noise.many(2 * shape.filters)).collect()
}

fn singles(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

fn check_byte_convolution(shape: ConvShape, relu: bool, has_residual: bool, seed: u64) {
    let mut noise = Noise::new(seed);
    let output = shape.output();
    let (input, image) = random_plane(&mut noise, shape.input, [2, 2]);
    let (residual, added) = random_plane(&mut noise, output, [1, 0]);
    let parameters = random_parameters(&mut noise, shape);
    let added = if has_residual { added } else { vec![0.0; added.len()] };
    let expected = scalar_conv(shape, false, &image, &parameters, &added);
    let min = if relu { 0.0 } else { -2.0 };
    let scale = Scale::covering(min, 2.0);
    let [low, high] = [0, 255].map(|byte| f64::from(scale.value(byte)));
    let results = Isa::available().into_iter().map(|isa| {
        let conv = QuantisedConv::new(isa, shape.window, shape.input.channels, &singles(&parameters), input.scale);
        let mut bytes = empty_plane(scale, output, [0, 1]);
        let mut floats = vec![0.0; output.values()];
        conv.apply(&input, has_residual.then_some(&residual), Target::Bytes(&mut bytes));
        conv.apply(&input, has_residual.then_some(&residual), Target::Floats(&mut floats));
        (plane_values(&bytes), floats.into_iter().map(f64::from).collect::<Vec<_>>())
    });
    let results: Vec<_> = results.collect();
    assert_close(&results[0].0, &expected.iter().map(|v| v.clamp(low, high)).collect::<Vec<_>>(), 0.04, "bytes");
    assert_close(&results[0].1, &expected, 0.03, "floats");
    assert!(results.iter().all(|result| *result == results[0]));
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn convolution_and_its_gradients(shape in shapes(), batch in 5..10usize, [batch_norm, relu, has_residual]: [bool; 3], seed: u64) {
let mut noise = Noise::new(seed);
let output = shape.output();
let images = noise.many(batch * shape.input.values());
let parameters = random_parameters(&mut noise, shape);
        let residual: Vec<_> = noise.many(batch * output.values()).iter().map(|r| r * f64::from(has_residual)).collect();
        let rectify = |values: Vec<f64>| values.into_iter().map(|v| if relu { v.max(0.0) } else { v }).collect::<Vec<_>>();
        let linear = scalar_conv(shape, batch_norm, &images, &parameters, &residual);
        // Near the ReLU's corner, rounding decides which side a value is on.
        let grad: Vec<_> = linear.iter().map(|value| if value.abs() < 0.1 { 0.0 } else { noise.one() }).collect();
let x = tensor(&images, shape.input);
let r = tensor(&residual, output);
        let p = Var::from_vec(singles(&parameters), (shape.depth() + 2, shape.filters), &Device::Cpu).unwrap();
let options = ConvOptions { window: shape.window, batch_norm, relu };
let added = has_residual.then_some(r.as_tensor());
        for isa in back_ends() {
            let out = isa.map_or_else(|| any_device::conv(&x, &p, added, options), |isa| ops::conv(isa, &x, &p, added, options));
let out = out.unwrap().out;
let tolerance = if isa.is_some_and(Isa::has_bf16) { 0.05 } else { 1e-3 };
            assert_close(&values(&out), &rectify(linear.clone()), tolerance, &format!("{isa:?}"));
            assert_gradients(&out, &[&x, &p, &r][..2 + usize::from(has_residual)], &grad, tolerance, |v| {
                rectify(scalar_conv(shape, batch_norm, &v[0], &v[1], v.get(2).unwrap_or(&residual)))
            });
        }
    }

    #[test]
    fn pooling_and_its_gradient(shape in shapes(), max: bool, seed: u64) {
let ConvShape { input, window, .. } = shape;
let mut noise = Noise::new(seed);
let reduce = if max { Reduce::Max } else { Reduce::Mean };
let x = tensor(&noise.many(3 * input.values()), input);
        let expected = scalar_pool(input, window, reduce, &values(&x));
        for isa in back_ends() {
            let out = isa.map_or_else(|| any_device::pool(&x, window, reduce), |isa| ops::pool(isa, &x, window, reduce)).unwrap();
            assert_close(&values(&out), &expected, 1e-5, &format!("{isa:?}"));
            assert_gradients(&out, &[&x], &noise.many(expected.len()), 1e-4, |v| scalar_pool(input, window, reduce, &v[0]));
        }
    }

    #[test]
    fn fusion_and_its_gradients(shape in shapes(), seed: u64) {
let input = shape.input;
let mut noise = Noise::new(seed);
        let [base, stream] = [(); 2].map(|()| tensor(&noise.many(2 * input.values()), input));
        let weights = Var::new(singles(&noise.many(input.channels)), &Device::Cpu).unwrap();
        let formula = |v: &[Vec<f64>]| (0..v[0].len()).map(|i| v[0][i] + v[1][i] * v[2][i % input.channels]).collect::<Vec<_>>();
        for op in [ops::add_weighted, any_device::add_weighted] {
            let out = op(&base, &stream, &weights).unwrap();
            assert_close(&values(&out), &formula(&[&base, &stream, &weights].map(|v| values(v))), 1e-5, "fusion");
            assert_gradients(&out, &[&base, &stream, &weights], &noise.many(out.elem_count()), 1e-4, formula);
        }
    }

    #[test]
    fn instance_norm_and_its_gradient(shape in shapes(), seed: u64) {
let input = shape.input;
let mut noise = Noise::new(seed);
        let formula = |v: &[Vec<f64>]| {
            let normalised = |index: usize| {
                let image = &v[0][index / input.values() * input.values()..][..input.values()];
                let channel = || image.iter().skip(index % input.channels).step_by(input.channels);
                let mean = channel().sum::<f64>() / input.pixels() as f64;
                let variance = channel().map(|value| (value - mean).powi(2)).sum::<f64>() / input.pixels() as f64;
                (v[0][index] - mean) / (variance + f64::from(INSTANCE_NORM_EPSILON)).sqrt()
            };
            (0..v[0].len()).map(normalised).collect::<Vec<_>>()
        };
        let x = tensor(&noise.many(2 * input.values()), input);
        for out in [ops::instance_norm(Isa::best(), &x).unwrap(), any_device::instance_norm(&x).unwrap()] {
            assert_close(&values(&out), &formula(&[values(&x)]), 1e-4, "instance norm");
            assert_gradients(&out, &[&x], &noise.many(out.elem_count()), 1e-3, formula);
        }
        let (plane, exact) = random_plane(&mut noise, input, [1, 1]);
        for isa in Isa::available() {
            let mut out = empty_plane(Scale::covering(-4.0, 4.0), input, [1, 1]);
            int8::instance_norm(isa, &plane, &mut out);
            assert_close(&plane_values(&out), &formula(std::slice::from_ref(&exact)), f64::from(out.scale.step) * 0.51, isa.name());
        }
    }

    #[test]
    fn upsampling_and_its_gradient(shape in shapes(), seed: u64) {
let large = shape.input;
let mut noise = Noise::new(seed);
        let small = Window::same(3, 3).halving().output(large);
        let x = tensor(&noise.many(small.values()), small);
        let formula = |v: &[Vec<f64>]| {
            large.positions().flat_map(|(y, x)| &v[0][small.at(y / 2, x / 2)..][..small.channels]).copied().collect::<Vec<_>>()
        };
        let out = ops::upsample(&x, large).unwrap();
        assert_close(&values(&out), &formula(&[values(&x)]), 0.0, "upsampling");
        assert_gradients(&out, &[&x], &noise.many(large.values()), 1e-4, formula);

        let (plane, exact) = random_plane(&mut noise, small, [0, 0]);
        let mut out = empty_plane(plane.scale, large, [1, 1]);
        int8::blend(Isa::best(), &[Term { doubled: true, ..Term::of(&plane) }], &mut out, 0);
        assert_close(&plane_values(&out), &formula(&[exact]), 0.0, "upsampling bytes");
    }

    #[test]
    fn byte_convolution_is_close_and_the_same_everywhere(shape in shapes(), [relu, has_residual]: [bool; 2], seed: u64) {
        check_byte_convolution(shape, relu, has_residual, seed);
    }

    #[test]
    fn so_it_is_on_images_large_enough_for_winograd(shape in large_shapes(), [relu, has_residual]: [bool; 2], seed: u64) {
        check_byte_convolution(shape, relu, has_residual, seed);
    }

    #[test]
    fn byte_pooling_and_fusion(shape in shapes(), seed: u64) {
let ConvShape { input, window, .. } = shape;
let mut noise = Noise::new(seed);
let output = window.output(input);
let weights = noise.many(input.channels);
let (plane, image) = random_plane(&mut noise, input, [2, 2]);
let (base, added) = random_plane(&mut noise, output, [0, 0]);
        let mut out = empty_plane(plane.scale, output, [1, 1]);
        int8::max_pool(&plane, window, &mut out);
        assert_close(&plane_values(&out), &scalar_pool(input, window, Reduce::Max, &image), 0.0, "max");

        let means = scalar_pool(input, window, Reduce::Mean, &image);
        let expected: Vec<_> = (0..means.len()).map(|i| added[i] + means[i] * weights[i % input.channels]).collect();
        for isa in Isa::available() {
let mut out = empty_plane(Scale::covering(-2.1, 2.1), output, [1, 1]);
let weights = singles(&weights);
            int8::blend(isa, &[Term::of(&base), Term { weights: Some(&weights), window, ..Term::of(&plane) }], &mut out, 0);
            assert_close(&plane_values(&out), &expected, f64::from(out.scale.step) * 0.51, isa.name());
        }
    }
}

#[test]
fn white_pixels_under_equal_weights_do_not_overflow_narrow_sums() {
    let extent = Extent::new(3, 3, 64);
    let scale = Scale { step: 1.0, zero: 0 };
    let mut input = empty_plane(scale, extent, [0, 0]);
    input.fill(&vec![255; extent.values()]);
    for (isa, weight) in Isa::available().into_iter().flat_map(|isa| [(isa, 1.0), (isa, -1.0)]) {
        let parameters = [vec![weight; extent.values()], vec![1.0, 0.0]].concat();
        let mut out = [0.0];
        QuantisedConv::new(isa, Window::same(3, 3).unpadded(), 64, &parameters, scale).apply(
            &input,
            None,
            Target::Floats(&mut out),
        );
        assert!((out[0] / (weight * 255.0 * 576.0) - 1.0).abs() < 0.01, "{isa:?} gave {out:?}");
    }
}

#[test]
fn the_pixels_that_winograd_magnifies_most_do_not_overflow_its_sums() {
    let window = Window::same(3, 3).unpadded();
    let scale = Scale { step: 1.0, zero: 0 };
    let shape = ConvShape { input: Extent::new(10, 18, 512), window, filters: 1 };
    // Each tile has white where the input transform's first row and column add, and black where they subtract.
    let shade = |(y, x): (usize, usize)| [if (y % 4 == 2) == (x % 4 == 2) { 255 } else { 0 }; 512];
    let bytes = Vec::from_iter(shape.input.positions().flat_map(shade));
    let mut input = empty_plane(scale, shape.input, [0, 0]);
    input.fill(&bytes);
    let parameters = [vec![1.0; shape.depth() + 1], vec![0.0]].concat();
    let mut out = vec![0.0; shape.output().values()];
    let expected = scalar_conv(shape, false, &plane_values(&input), &parameters, &vec![0.0; out.len()]);
    for isa in Isa::available() {
        QuantisedConv::new(isa, window, 512, &singles(&parameters), scale).apply(
            &input,
            None,
            Target::Floats(&mut out),
        );
        assert!(
            out.iter().zip(&expected).all(|(&found, expected)| (f64::from(found) / expected - 1.0).abs() < 0.01),
            "{isa:?}"
        );
    }
}

#[test]
fn tied_maxima_share_one_gradient() {
    let x = tensor(&[1.0; 4], Extent::new(2, 2, 1));
    let out = ops::pool(Isa::best(), &x, Window::tiles(2, 2), Reduce::Max).unwrap();
    assert_eq!(values(out.sum_all().unwrap().backward().unwrap().get(&x).unwrap()), [1.0, 0.0, 0.0, 0.0]);
}

/// The other tests run every instruction set that is available, so this one says which they left out.
#[test]
#[cfg(target_arch = "x86_64")]
fn every_instruction_set_that_the_cpu_has_is_tested_and_the_rest_are_named() {
    use std::io::Write;

    let cpu = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let has = |flag: &&str| cpu.split_whitespace().any(|word| word == *flag);
    let needs: [(&str, &[&str]); 3] = [
        ("avx2", &["avx2", "fma"]),
        ("avx512", &["avx512f", "avx512bw", "avx512vl", "avx512_vnni"]),
        ("avx512-bf16", &["avx512f", "avx512bw", "avx512vl", "avx512_vnni", "avx512_bf16"]),
    ];
    for (name, flags) in needs {
        let tested = Isa::available().iter().any(|isa| isa.name() == name);
        assert_eq!(tested, flags.iter().all(has), "{name}");
        if !tested {
            // The test harness would hide `eprintln!` from a test that passes.
            writeln!(std::io::stderr(), "SKIPPED the {name} kernels: this CPU cannot run them").unwrap();
        }
    }
}
