//! Image files.

use super::picture::Picture;
use anyhow::{Context, Result, bail, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const MAX_PIXELS: u64 = 128_000_000;
/// Resizing takes memory by the side, however thin the image.
const MAX_SIDE: u32 = 32_768;
const MAX_BYTES: u64 = 4 * MAX_PIXELS;
const FORMATS: &str = "JPEG, PNG, WebP, TIFF, GIF or BMP";
/// Photos that cannot be read. They are listed all the same, so that each is named and none is silently left out.
const UNREADABLE_EXTENSIONS: [&str; 3] = ["heic", "heif", "avif"];

pub struct Photo(RgbImage);

impl Photo {
    /// Upright, by its EXIF orientation.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::from_reader(BufReader::new(File::open(path)?));
        read().with_context(|| format!("cannot read the image {}", path.display()))
    }

    /// As `read`, from the bytes of a file.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        Self::from_reader(Cursor::new(bytes)).context("cannot read the image")
    }

    fn from_reader(mut file: impl BufRead + Seek) -> Result<Self> {
        let format = readable_format(file.fill_buf()?)?;
        let mut decoder = ImageReader::with_format(file, format).into_decoder()?;
        // The header alone has been read so far.
        let (width, height) = decoder.dimensions();
        let pixels = u64::from(width) * u64::from(height);
        ensure!(
            (1..=MAX_PIXELS).contains(&pixels) && width.max(height) <= MAX_SIDE && decoder.total_bytes() <= MAX_BYTES,
            "it is {width} x {height}; the limits are {MAX_SIDE} pixels a side, {} megapixels and {} MB decoded",
            MAX_PIXELS / 1_000_000,
            MAX_BYTES / 1_000_000
        );
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok(Self(image.into_rgb8()))
    }

    pub fn picture(&self) -> Picture<'_> {
        let height = self.0.height() as usize;
        let width = self.0.width() as usize;
        Picture::rgb(&self.0, [height, width])
    }
}

/// By a file's first bytes, since its name may lie.
fn readable_format(start: &[u8]) -> Result<ImageFormat> {
    let name = match (image::guess_format(start), start.get(4..12)) {
        (Ok(format), _) if format.reading_enabled() => return Ok(format),
        (Ok(format), _) => format!("{format:?}").to_uppercase(),
        (_, Some(b"ftypheic" | b"ftypheix" | b"ftyphevc" | b"ftypmif1" | b"ftypmsf1")) => "HEIC".to_owned(),
        _ => bail!("it is not {FORMATS}"),
    };
    bail!("it is {name}, which reidd cannot read; save it as {FORMATS}")
}

fn is_named_as_photo(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ImageFormat::from_extension(extension).is_some_and(|format| format.reading_enabled())
        || UNREADABLE_EXTENSIONS.iter().any(|unreadable| extension.eq_ignore_ascii_case(unreadable))
}

/// The image files in and below a folder, by name and less hidden ones; or the one file that `path` is.
pub fn find_photos(path: &Path) -> Result<Vec<PathBuf>> {
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut photos = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible) {
        let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
        if !entry.file_type().is_dir() && (is_named_as_photo(entry.path()) || entry.depth() == 0) {
            photos.push(entry.into_path());
        }
    }
    ensure!(!photos.is_empty(), "{} holds no {FORMATS} images", path.display());
    Ok(photos)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Detector;
    use crate::nn::Runtime;
    use rand::RngExt;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use reidd_testing::{damage, fuzz};

    const ALL: [ImageFormat; 6] =
        [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP, ImageFormat::Tiff, ImageFormat::Gif, ImageFormat::Bmp];

    fn red(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        RgbImage::from_pixel(width, height, [200, 0, 0].into()).write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    fn refusal(file: &[u8]) -> String {
        format!("{:#}", Photo::decode(file).err().expect("it is refused"))
    }

    #[test]
    fn every_listed_format_is_read() {
        for format in ALL {
            let Photo(image) = Photo::decode(&red(12, 20, format)).unwrap();
            let [r, g, b] = image.get_pixel(5, 5).0;
            assert!(image.dimensions() == (12, 20) && r > 190 && g < 10 && b < 10, "{format:?}");
        }
    }

    #[test]
    fn heic_is_named_with_the_formats_that_work() {
        let said = refusal(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic");
        assert!(said.contains("it is HEIC") && said.contains(FORMATS), "{said}");
        assert!(is_named_as_photo(Path::new("IMG_1.HEIC")) && !is_named_as_photo(Path::new("labels.txt")));
    }

    #[test]
    fn a_thin_image_is_refused_from_its_header() {
        assert!(Photo::decode(&red(MAX_SIDE, 1, ImageFormat::Png)).is_ok());
        for [width, height] in [[MAX_SIDE + 1, 1], [1, MAX_SIDE + 1]] {
            let file = red(width, height, ImageFormat::Png);
            let without_pixels = &file[..file.len() - 30];
            assert!(refusal(without_pixels).contains("32768 pixels a side"));
        }
    }

    /// Noise in one of the ways that `format` stores pixels, or else in RGB.
    fn noise(format: ImageFormat, random: &mut StdRng) -> Vec<u8> {
        let [width, height] = [random.random_range(1..40), random.random_range(1..40)];
        let rgb = DynamicImage::from(RgbImage::from_fn(width, height, |_, _| random.random::<[u8; 3]>().into()));
        let other: DynamicImage = match random.random_range(0..4) {
            0 => rgb.to_luma8().into(),
            1 => rgb.to_rgba8().into(),
            2 => rgb.to_rgb16().into(),
            _ => rgb.clone(),
        };
        let encoded = |image: &DynamicImage| {
            let mut file = Cursor::new(Vec::new());
            image.write_to(&mut file, format).map(|()| file.into_inner())
        };
        encoded(&other).or_else(|_| encoded(&rgb)).unwrap()
    }

    /// Or a PNG's checksums would stop nearly all damage before it reached the decoder.
    fn mend_checksums(png: &mut [u8]) {
        let mut chunk = 8;
        while let Some(length) = png.get(chunk..).and_then(|rest| rest.first_chunk()).copied().map(u32::from_be_bytes)
            && let end = chunk + 8 + length as usize
            && end + 4 <= png.len()
        {
            let checksum = crc32fast::hash(&png[chunk + 4..end]);
            png[end..end + 4].copy_from_slice(&checksum.to_be_bytes());
            chunk = end + 4;
        }
    }

    #[test]
    fn fuzz_photos() {
        let detector = Detector::new(&Detector::built_in_weights().unwrap(), &Runtime::Int8).unwrap();
        let mut read = 0;
        let cases = fuzz(600, |random| {
            let format = *ALL.choose(random).unwrap();
            let mut file = noise(format, random);
            for _ in 0..random.random_range(1..4) {
                damage(&mut file, random);
            }
            if format == ImageFormat::Png {
                mend_checksums(&mut file);
            }
            let Ok(photo) = Photo::decode(&file) else { return };
            let picture = photo.picture();
            assert!(picture.size().iter().all(|&side| (1..=MAX_SIDE as usize).contains(&side)));
            assert_eq!(picture.sample(picture.bounds(), [8, 4]).len(), 8 * 4 * 3);
            // The detector is slow, and all that can trouble it is a size that the damage has made.
            if picture.size().iter().any(|&side| side >= 40) {
                let found = detector.detect(picture).unwrap();
                assert!(found.iter().all(|found| found.rect.share_in(picture.bounds()) > 0.99));
            }
            read += 1;
        });
        assert!(read > cases / 10, "only {read} were read");
    }
}
