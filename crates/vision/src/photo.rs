//! Image files.

use super::picture::{BytePlane, Picture};
use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageDecoder, ImageReader, RgbImage};
use std::io::{BufRead, Cursor, Seek};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const MAX_PIXELS: u64 = 128_000_000;

pub struct Photo(RgbImage);

impl Photo {
    /// Upright, by its EXIF orientation.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::from_reader(ImageReader::open(path)?);
        read().with_context(|| format!("cannot read the image {}", path.display()))
    }

    /// As `read`, from the bytes of a file.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        Self::from_reader(ImageReader::new(Cursor::new(bytes))).context("cannot read the image")
    }

    fn from_reader(reader: ImageReader<impl BufRead + Seek>) -> Result<Self> {
        let mut decoder = reader.with_guessed_format()?.into_decoder()?;
        let (width, height) = decoder.dimensions();
        ensure!(
            (1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))),
            "it is {width} x {height}; the limit is {} megapixels",
            MAX_PIXELS / 1_000_000
        );
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok(Self(image.into_rgb8()))
    }

    pub fn picture(&self) -> Picture<'_> {
        let (height, width) = (self.0.height() as usize, self.0.width() as usize);
        Picture::Rgb(BytePlane { bytes: &self.0, size: [height, width], stride: width })
    }
}

/// The JPEG, PNG and BMP files in and below a folder, by name and less hidden ones; or the one file that `path` is.
pub fn find_photos(path: &Path) -> Result<Vec<PathBuf>> {
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut photos = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible) {
        let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
        let is_image = image::ImageFormat::from_path(entry.path()).is_ok_and(|format| format.reading_enabled());
        if !entry.file_type().is_dir() && (is_image || entry.depth() == 0) {
            photos.push(entry.into_path());
        }
    }
    ensure!(!photos.is_empty(), "{} holds no JPEG, PNG or BMP images", path.display());
    Ok(photos)
}
