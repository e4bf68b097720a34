//! The footage's three people in painted clothes, so that tests of learning can score on a body that was not trained
//! on.

use crate::fixtures::Folder;
use crate::images::{PEOPLE, crop};
use image::RgbImage;
use image::imageops::{self, FilterType};

const COLOURS: [[u8; 3]; 4] = [[170, 25, 30], [40, 150, 60], [225, 205, 50], [30, 60, 180]];

/// Each field is an index: into the people, and into the colours.
#[derive(Clone, Copy)]
pub struct Outfit {
    pub body: usize,
    pub coat: usize,
    pub trousers: usize,
}

impl Outfit {
    /// The last body is kept for testing.
    pub fn split(self) -> &'static str {
        if self.body + 1 == PEOPLE.len() { "test" } else { "train" }
    }
}

/// Saves every body in every outfit, under the name that `name` gives. A leg is 40 pixels long.
pub fn save_outfits(folder: &Folder, trouser_length: u32, name: impl Fn(Outfit) -> String) {
    let still = folder.still();
    for (body, rect) in PEOPLE.into_iter().enumerate() {
        let mut image = imageops::resize(&crop(&still, rect), 48, 112, FilterType::Triangle);
        for (coat, coat_colour) in COLOURS.into_iter().enumerate() {
            imageops::replace(&mut image, &RgbImage::from_pixel(28, 40, coat_colour.into()), 10, 16);
            for (trousers, colour) in COLOURS.into_iter().enumerate() {
                imageops::replace(&mut image, &RgbImage::from_pixel(20, trouser_length, colour.into()), 14, 60);
                image.save(folder.path(&name(Outfit { body, coat, trousers }))).unwrap();
            }
        }
    }
}
