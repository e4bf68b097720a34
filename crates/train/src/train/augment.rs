//! What other cameras, light and weather do to RGB images.

use anyhow::Result;
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use rand::RngExt;
use rand::rngs::StdRng;
use reidd_core::domain::Rect;
use reidd_kernels::grid;
use reidd_vision::Picture;

/// A factor between `1 / most` and `most`.
pub fn factor(rng: &mut StdRng, most: f32) -> f32 {
    most.powf(rng.random_range(-1.0..1.0))
}

pub fn mirror(image: &mut [u8], width: usize) {
    image.as_chunks_mut::<3>().0.chunks_mut(width).for_each(<[_]>::reverse);
}

/// The greatest factor by which each property may change.
pub struct Lighting {
    pub gamma: f32,
    pub exposure: f32,
    pub colour_cast: f32,
    pub saturation: f32,
    /// The chance of no colour at all.
    pub grey: f64,
}

impl Lighting {
    pub fn apply(&self, image: &mut [u8], rng: &mut StdRng) {
        let gamma = factor(rng, self.gamma);
        let exposure = factor(rng, self.exposure);
        let grey = rng.random_bool(self.grey);
        let saturation = if grey { 0.0 } else { factor(rng, self.saturation) };
        let gains = [(); 3].map(|()| exposure * factor(rng, self.colour_cast));
        let curve: [f32; 256] = std::array::from_fn(|byte| (byte as f32 / 255.0).powf(gamma) * 255.0);
        for pixel in image.as_chunks_mut::<3>().0 {
            let light = |channel: usize| curve[usize::from(pixel[channel])] * gains[channel];
            let lit = [light(0), light(1), light(2)];
            let luma = 0.299 * lit[0] + 0.587 * lit[1] + 0.114 * lit[2];
            let byte = |value: f32| (luma + (value - luma) * saturation + 0.5) as u8;
            *pixel = [byte(lit[0]), byte(lit[1]), byte(lit[2])];
        }
    }
}

/// As if seen with only `share` of the pixels along each side.
pub fn coarsen(image: &[u8], size: [usize; 2], share: f32) -> Vec<u8> {
    let resize = |bytes: &[u8], from, to| Picture::rgb(bytes, from).sample(Rect::of_size(from), to);
    let small = size.map(|side| (side as f32 * share) as usize);
    resize(&resize(image, size, small), small, size)
}

/// As if lit from one side: brightness changes by up to `most` of itself towards each edge.
pub fn shade(image: &mut [u8], size: [usize; 2], most: f32, rng: &mut StdRng) {
    let slopes = [(); 2].map(|()| rng.random_range(-most..most));
    let change = |axis: usize, at: usize| slopes[axis] * (2.0 * at as f32 / size[axis] as f32 - 1.0);
    for (pixel, (y, x)) in image.as_chunks_mut::<3>().0.iter_mut().zip(grid(size)) {
        *pixel = pixel.map(|byte| (f32::from(byte) * (1.0 + change(0, y) + change(1, x))) as u8);
    }
}

/// A sensor's grain in dim light, of up to `most` grey levels.
pub fn add_noise(image: &mut [u8], most: i8, rng: &mut StdRng) {
    for pixel in image.as_chunks_mut::<3>().0 {
        let grain = rng.random_range(-most..=most);
        *pixel = pixel.map(|byte| byte.saturating_add_signed(grain));
    }
}

/// With the blocks and smeared colours of a JPEG of this quality, from 1 to 100.
pub fn compress(image: &[u8], [height, width]: [usize; 2], quality: u8) -> Result<Vec<u8>> {
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, quality).encode(
        image,
        width as u32,
        height as u32,
        ExtendedColorType::Rgb8,
    )?;
    Ok(image::load_from_memory(&jpeg)?.into_rgb8().into_raw())
}

/// Hides a random box behind one colour.
pub fn erase(image: &mut [u8], [height, width]: [usize; 2], rng: &mut StdRng) {
    let rows = rng.random_range(height / 8..height * 2 / 5);
    let columns = rng.random_range(width / 4..width * 4 / 5);
    let top = rng.random_range(0..=height - rows);
    let left = rng.random_range(0..=width - columns);
    let pixels = image.as_chunks_mut::<3>().0;
    let colour = pixels[rng.random_range(0..pixels.len())];
    for row in pixels.chunks_mut(width).skip(top).take(rows) {
        row[left..left + columns].fill(colour);
    }
}
