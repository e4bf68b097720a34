//! How a camera that is rolled, or that looks steeply down, shows an upright picture.

use rand::RngExt;
use rand::rngs::StdRng;
use reidd_core::domain::Rect;
use reidd_kernels::grid;
use reidd_vision::Picture;
use std::f32::consts::{FRAC_PI_4, TAU};

/// The shares of views that are rolled, as wide lenses show people at their sides, and that look down.
const ROLLED: f64 = 0.3;
const STEEP: f64 = 0.25;
/// How much smaller than at the middle things are at the bottom of the steepest view.
const MAX_KEYSTONE: f32 = 0.35;
const OUTLINE_POINTS: usize = 24;

/// Points are in pixels from the middle of the view, or of the upright picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tilt {
    /// Of the roll.
    sine: f32,
    cosine: f32,
    /// The share by which things shrink with each pixel down.
    keystone: f32,
}

impl Tilt {
    const NONE: Self = Self { sine: 0.0, cosine: 1.0, keystone: 0.0 };

    pub fn draw([height, width]: [usize; 2], rng: &mut StdRng) -> Self {
        let roll = if rng.random_bool(ROLLED) { rng.random_range(-FRAC_PI_4..FRAC_PI_4) } else { 0.0 };
        let keystone = if rng.random_bool(STEEP) { rng.random_range(0.0..MAX_KEYSTONE) } else { 0.0 };
        let radius = (height as f32).hypot(width as f32) / 2.0;
        Self { sine: roll.sin(), cosine: roll.cos(), keystone: keystone / radius }
    }

    fn upright_point(self, [x, y]: [f32; 2]) -> [f32; 2] {
        let level = [self.cosine * x + self.sine * y, self.cosine * y - self.sine * x];
        level.map(|value| value / (1.0 - self.keystone * level[1]))
    }

    fn tilted_point(self, upright: [f32; 2]) -> [f32; 2] {
        // Points far outside the view must not pass the horizon and come back.
        let [x, y] = upright.map(|value| value / (1.0 + self.keystone * upright[1]).max(0.1));
        [self.cosine * x - self.sine * y, self.cosine * y + self.sine * x]
    }

    /// Shows `picture` so that the middle of `region` is in the middle, and the whole of it would fill the view if
    /// there were no tilt.
    pub fn show(self, picture: Picture, region: Rect, size: [usize; 2]) -> Vec<u8> {
        if self == Self::NONE {
            return picture.sample(region, size);
        }
        let view = centred(size);
        let [left, top, right, bottom] = view.edges();
        let corners = [[left, top], [right, top], [left, bottom], [right, bottom]];
        let needed = Rect::bounding(corners.map(|corner| self.upright_point(corner)));
        // Resizing first takes out the detail that would alias. The margin gives every point four neighbours.
        let upright_size = [needed.h as usize + 4, needed.w as usize + 4];
        let covered = Rect::around(needed.centre(), upright_size[1] as f32, upright_size[0] as f32);
        let upright = picture.sample(covered.mapped(view, region), upright_size);
        let colour = |(row, column): (usize, usize)| {
            let [x, y] = self.upright_point([left + column as f32 + 0.5, top + row as f32 + 0.5]);
            interpolate(upright.as_chunks().0, upright_size[1], [x - covered.x - 0.5, y - covered.y - 0.5])
        };
        grid(size).flat_map(colour).collect()
    }

    /// Where `show` puts somebody, in the view's pixels. They are taken for an ellipse, since a turned box's corners
    /// are mostly empty.
    pub fn place(self, person: Rect, region: Rect, size: [usize; 2]) -> Rect {
        let view = centred(size);
        let person = person.mapped(region, view);
        let [x, y] = person.centre();
        let outline = (0..OUTLINE_POINTS).map(|index| {
            let (sine, cosine) = (TAU * index as f32 / OUTLINE_POINTS as f32).sin_cos();
            self.tilted_point([x + cosine * person.w / 2.0, y + sine * person.h / 2.0])
        });
        Rect::bounding(outline).mapped(view, Rect::of_size(size))
    }
}

fn centred([height, width]: [usize; 2]) -> Rect {
    Rect::around([0.0, 0.0], width as f32, height as f32)
}

fn interpolate(pixels: &[[u8; 3]], width: usize, [x, y]: [f32; 2]) -> [u8; 3] {
    let at = y as usize * width + x as usize;
    let mix = |from: f32, to: f32, share: f32| from + (to - from) * share;
    std::array::from_fn(|channel| {
        let row = |at: usize| mix(pixels[at][channel].into(), pixels[at + 1][channel].into(), x.fract());
        (mix(row(at), row(at + width), y.fract()) + 0.5) as u8
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;

    #[test]
    fn the_box_fits_the_person_however_the_view_is_tilted() {
        let person = Rect::new(130.0, 70.0, 30.0, 90.0);
        let is_person = |(y, x): (usize, usize)| {
            let [middle_x, middle_y] = person.centre();
            ((x as f32 + 0.5 - middle_x) / person.w).hypot((y as f32 + 0.5 - middle_y) / person.h) < 0.5
        };
        let photo: Vec<_> = grid([240, 320]).flat_map(|at| [if is_person(at) { 255 } else { 0 }; 3]).collect();
        let region = Rect::new(60.0, 20.0, 200.0, 200.0);
        let size = [128, 96];
        for seed in 0..40 {
            let tilt = Tilt::draw(size, &mut StdRng::seed_from_u64(seed));
            let view = tilt.show(Picture::rgb(&photo, [240, 320]), region, size);
            let lit = grid(size).zip(view.chunks(3)).filter(|(_, pixel)| pixel[0] > 128);
            let corners = lit.flat_map(|((y, x), _)| [[x, y], [x + 1, y + 1]]);
            let shown = Rect::bounding(corners.map(|corner| corner.map(|at| at as f32)));
            assert!(tilt.place(person, region, size).iou(shown) > 0.9, "seed {seed}");
        }
    }
}
