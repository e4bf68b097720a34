//! A drawing of four people, on which outside models are tried. Drawn, it shows nobody real and needs no licence.

use crate::Picture;
use reidd_core::domain::Rect;
use reidd_kernels::grid;

type Colour = [f32; 3];

/// `[height, width]`
const SIZE: [usize; 2] = [360, 640];
const HORIZON: usize = 130;
const WALL: Colour = [170.0, 160.0, 145.0];
const FLOOR: Colour = [125.0, 125.0, 128.0];
const SKIN: Colour = [215.0, 165.0, 135.0];
const HAIR: Colour = [50.0, 35.0, 25.0];
const SHOES: Colour = [30.0, 28.0, 28.0];
/// A coat and trousers.
const OUTFITS: [[Colour; 2]; 4] = [
    [[200.0, 30.0, 40.0], [30.0, 35.0, 60.0]],
    [[40.0, 90.0, 190.0], [190.0, 180.0, 150.0]],
    [[225.0, 225.0, 220.0], [25.0, 25.0, 25.0]],
    [[40.0, 130.0, 60.0], [70.0, 100.0, 150.0]],
];
/// A person's width over their height.
const BUILD: f32 = 0.34;
/// How much darker a limb is at its edge, and everything in the second view.
const EDGE_SHADE: f32 = 0.3;
const SECOND_VIEW_SHADE: f32 = 0.15;

/// A thick line with round ends. Lengths are in the person's heights, from the top of their head.
struct Limb {
    from: [f32; 2],
    to: [f32; 2],
    radius: f32,
    colour: Colour,
}

impl Limb {
    fn colour_at(&self, [x, y]: [f32; 2]) -> Option<Colour> {
        let [x, y] = [x - self.from[0], y - self.from[1]];
        let [across, down] = [self.to[0] - self.from[0], self.to[1] - self.from[1]];
        let along = ((x * across + y * down) / (across * across + down * down)).clamp(0.0, 1.0);
        let out = ((x - along * across).powi(2) + (y - along * down).powi(2)) / self.radius.powi(2);
        (out < 1.0).then(|| self.colour.map(|value| value * (1.0 - EDGE_SHADE * out)))
    }
}

/// The nearest first.
fn limbs([coat, trousers]: [Colour; 2], stride: f32) -> Vec<Limb> {
    let limb = |from, to, radius, colour| Limb { from, to, radius, colour };
    let mut limbs = vec![limb([0.0, 0.072], [0.0, 0.092], 0.042, SKIN), limb([0.0, 0.052], [0.0, 0.07], 0.052, HAIR)];
    for side in [-1.0, 1.0] {
        let elbow = [side * 0.135, 0.35];
        let knee = [side * (0.05 + stride / 2.0), 0.73];
        let ankle = side * (0.05 + stride);
        limbs.extend([
            limb([side * 0.14, 0.5], [side * 0.14, 0.53], 0.018, SKIN),
            limb(elbow, [side * 0.138, 0.475], 0.026, coat),
            limb([side * 0.1, 0.205], elbow, 0.032, coat),
            limb([side * 0.03, 0.235], [side * 0.025, 0.46], 0.07, coat),
            limb([ankle, 0.975], [ankle + side * 0.035, 0.98], 0.02, SHOES),
            limb(knee, [ankle, 0.95], 0.036, trousers),
            limb([side * 0.045, 0.52], knee, 0.05, trousers),
        ]);
    }
    limbs.push(limb([0.0, 0.1], [0.0, 0.17], 0.026, SKIN));
    limbs
}

pub struct TestCard {
    pixels: Vec<u8>,
    pub people: Vec<Rect>,
}

impl TestCard {
    pub fn first_view() -> Self {
        Self::draw([0.03, 0.08], 1.0)
    }

    /// The same people in the same order, in other poses and in less light.
    pub fn second_view() -> Self {
        Self::draw([0.08, 0.03], 1.0 - SECOND_VIEW_SHADE)
    }

    fn draw(strides: [f32; 2], light: f32) -> Self {
        let figure = |(index, outfit): (usize, [Colour; 2])| {
            let height = [240.0, 220.0][index % 2];
            let place = Rect::around([95.0 + 150.0 * index as f32, 170.0], BUILD * height, height);
            (place, limbs(outfit, strides[index % 2]))
        };
        let figures: Vec<_> = OUTFITS.into_iter().enumerate().map(figure).collect();
        let colour = |(row, column): (usize, usize)| {
            let [x, y] = [column as f32 + 0.5, row as f32 + 0.5];
            let on_figure = figures.iter().find(|(place, _)| place.contains([x, y])).and_then(|(place, limbs)| {
                let point = [(x - place.centre()[0]) / place.h, (y - place.y) / place.h];
                limbs.iter().find_map(|limb| limb.colour_at(point))
            });
            on_figure.unwrap_or(if row < HORIZON { WALL } else { FLOOR })
        };
        let pixels = grid(SIZE).flat_map(colour).map(|value| (value * light) as u8).collect();
        Self { pixels, people: figures.iter().map(|&(place, _)| place).collect() }
    }

    pub fn picture(&self) -> Picture<'_> {
        Picture::rgb(&self.pixels, SIZE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Detector;
    use crate::nn::Runtime;

    #[test]
    fn a_detector_that_learned_from_photos_finds_the_drawn_people() {
        let detector = Detector::new(&Detector::built_in_weights().unwrap(), &Runtime::Int8).unwrap();
        for card in [TestCard::first_view(), TestCard::second_view()] {
            let found = detector.detect(card.picture()).unwrap();
            for &person in &card.people {
                assert!(found.iter().any(|found| found.score > 0.4 && found.rect.iou(person) > 0.7), "{found:?}");
            }
        }
    }
}
