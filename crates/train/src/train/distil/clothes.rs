//! New clothes for the person in an RGB crop. They need not fool anybody: the teacher says what it sees.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use reidd_core::domain::{Rect, UNIT};
use reidd_kernels::grid;

/// The share of the crop's height over which one person fades into another.
const SEAM: f32 = 0.06;
/// How far beyond a garment's area, as a share of the crop, its dye fades out.
const FRINGE: f32 = 0.08;
/// Keeps the noise of black cloth from becoming a pattern when it is dyed a bright colour.
const LEAST_BRIGHTNESS: f32 = 40.0;

#[derive(Clone, Copy)]
pub enum Garment {
    Top,
    Legs,
}

impl Garment {
    /// Where it usually is, in fractions of a whole person's crop.
    pub fn area(self) -> Rect {
        match self {
            Self::Top => Rect::new(0.15, 0.2, 0.7, 0.3),
            Self::Legs => Rect::new(0.22, 0.56, 0.56, 0.3),
        }
    }
}

fn mix(pixel: [u8; 3], other: [f32; 3], share: f32) -> [u8; 3] {
    std::array::from_fn(|channel| (f32::from(pixel[channel]) * (1.0 - share) + other[channel] * share + 0.5) as u8)
}

/// Takes what lies below `waist`, a fraction of the height, from `other`.
pub fn swap_legs(image: &mut [u8], other: &[u8], size: [usize; 2], waist: f32) {
    let pixels = image.as_chunks_mut::<3>().0.iter_mut().zip(other.as_chunks::<3>().0);
    for ((pixel, other), (y, _)) in pixels.zip(grid(size)) {
        let share = ((y as f32 / size[0] as f32 - waist) / SEAM + 0.5).clamp(0.0, 1.0);
        *pixel = mix(*pixel, other.map(f32::from), share);
    }
}

pub fn shuffle_colours(image: &mut [u8], rng: &mut StdRng) {
    let mut order = [0, 1, 2];
    order.shuffle(rng);
    for pixel in image.as_chunks_mut::<3>().0 {
        *pixel = order.map(|channel| pixel[channel]);
    }
}

/// Dark and dull colours are as likely as bright ones, as they are in the street.
fn cloth_colour(rng: &mut StdRng) -> [f32; 3] {
    let brightness = rng.random_range(25.0..235.0);
    let saturation = rng.random_range(0.0..0.9);
    let mut shares = [0.0, rng.random(), 1.0];
    shares.shuffle(rng);
    shares.map(|share: f32| brightness * (1.0 - saturation * share))
}

/// The median colour in the middle of `area`, which is in pixels.
fn main_colour(pixels: &[[u8; 3]], size: [usize; 2], area: Rect) -> Option<[f32; 3]> {
    let middle = Rect::new(0.3, 0.2, 0.4, 0.6).mapped(UNIT, area);
    let inside = |(y, x): (usize, usize)| {
        (middle.x..middle.right()).contains(&(x as f32)) && (middle.y..middle.bottom()).contains(&(y as f32))
    };
    let mut cloth: Vec<_> =
        pixels.iter().zip(grid(size)).filter(|&(_, at)| inside(at)).map(|(&pixel, _)| pixel).collect();
    if cloth.is_empty() {
        return None;
    }
    let median = cloth.len() / 2;
    Some([0, 1, 2].map(|channel| cloth.select_nth_unstable_by_key(median, |pixel| pixel[channel]).1[channel].into()))
}

/// Recolours what has the main colour of `area`, in fractions of the image, and keeps its folds. Some cloth is striped.
pub fn dye(image: &mut [u8], size: [usize; 2], area: Rect, rng: &mut StdRng) {
    let pixels = image.as_chunks_mut::<3>().0;
    let Some(old) = main_colour(pixels, size, area.mapped(UNIT, Rect::of_size(size))) else { return };
    let plain = cloth_colour(rng);
    let stripe = if rng.random_bool(0.15) { cloth_colour(rng) } else { plain };
    let stripe_rows = rng.random_range(size[0] / 64..size[0] / 8);
    let brightness = |colour: [f32; 3]| colour.iter().sum::<f32>() / 3.0 + LEAST_BRIGHTNESS;
    let tolerance = rng.random_range(0.45..0.8) * brightness(old);

    for (pixel, (y, x)) in pixels.iter_mut().zip(grid(size)) {
        let across = x as f32 / size[1] as f32;
        let down = y as f32 / size[0] as f32;
        let outside = (area.x - across).max(across - area.right()).max(area.y - down).max(down - area.bottom());
        let nearness = (1.0 - outside / FRINGE).min(1.0);
        if nearness <= 0.0 {
            continue;
        }
        let colour = pixel.map(f32::from);
        let distance = (0..3).map(|channel| (colour[channel] - old[channel]).powi(2)).sum::<f32>().sqrt();
        let likeness = (2.0 - 2.0 * distance / tolerance).clamp(0.0, 1.0);
        let new = if y / stripe_rows % 2 == 0 { plain } else { stripe };
        let shading = brightness(colour) / brightness(old);
        *pixel = mix(*pixel, new.map(|value| value * shading), nearness * likeness);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;

    #[test]
    fn dye_takes_to_the_coat_and_not_to_the_wall_or_the_trousers() {
        const COAT: [u8; 3] = [30, 40, 120];
        let size = [192, 96];
        let colour_at = |(y, x)| match (y, x) {
            (40..96, 28..68) | (130..190, 28..68) => COAT,
            _ => [200, 190, 170],
        };
        for seed in 0..10 {
            let mut image: Vec<u8> = grid(size).flat_map(colour_at).collect();
            dye(&mut image, size, Garment::Top.area(), &mut StdRng::seed_from_u64(seed));
            for (&pixel, at) in image.as_chunks::<3>().0.iter().zip(grid(size)) {
                let is_coat = colour_at(at) == COAT && at.0 < 96;
                assert_eq!(pixel != colour_at(at), is_coat, "seed {seed} at {at:?}");
            }
        }
    }
}
