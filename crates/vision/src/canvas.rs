//! Pictures for people to look at: thumbnails and snapshots.

use super::{Mask, Picture};
use image::codecs::jpeg::JpegEncoder;
use image::{ImageResult, Rgb, RgbImage};
use reidd_core::domain::{Rect, UNIT};

const BLANK: Rgb<u8> = Rgb([64; 3]);
const LINE: u32 = 2;

pub struct Canvas(RgbImage);

impl Canvas {
    /// `region`, in fractions of the picture, at `[height, width]` and with what `mask` covers blanked.
    pub fn of(picture: Picture, region: Rect, size: [usize; 2], mask: &Mask) -> Self {
        let pixels = picture.sample(region.mapped(UNIT, picture.bounds()), size);
        let mut image = RgbImage::from_raw(size[1] as u32, size[0] as u32, pixels).expect("a sample has its size");
        for (pixel, covered) in image.pixels_mut().zip(mask.raster(region, size)) {
            if covered {
                *pixel = BLANK;
            }
        }
        Self(image)
    }

    /// `rect` is in fractions of the canvas.
    pub fn outline(&mut self, rect: Rect, colour: [u8; 3]) {
        let (width, height) = self.0.dimensions();
        let pixels = rect.intersection(UNIT).mapped(UNIT, Rect::of_size([height as usize, width as usize]));
        let [left, top, right, bottom] = pixels.edges().map(|edge| edge as u32);
        for y in top..bottom.min(height) {
            for x in left..right.min(width) {
                if (x - left).min(y - top).min(right - 1 - x).min(bottom - 1 - y) < LINE {
                    self.0.put_pixel(x, y, Rgb(colour));
                }
            }
        }
    }

    pub fn jpeg(&self, quality: u8) -> ImageResult<Vec<u8>> {
        let mut bytes = Vec::new();
        JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(&self.0)?;
        Ok(bytes)
    }
}
