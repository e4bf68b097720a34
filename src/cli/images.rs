//! `reidd detect` and `reidd embed`.

use super::device::{DeviceChoice, ModelArguments};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use reidd_core::domain::{Description, Descriptor, Detection};
use reidd_vision::{Photo, Picture, find_photos};
use serde::Serialize;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

/// Images that each thread takes before their lines are printed, in order.
const ROUND: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    /// JPEG, PNG, WebP, TIFF, GIF or BMP files, or folders of them
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    #[command(flatten)]
    models: ModelArguments,
}

#[derive(Serialize)]
struct Line<'a, T> {
    file: Cow<'a, str>,
    #[serde(flatten)]
    result: T,
}

pub fn detect(arguments: &Arguments, device: DeviceChoice) -> Result<()> {
    #[derive(Serialize)]
    struct People {
        boxes: Vec<Detection>,
    }
    let detector = arguments.models.detector(&device.runtime()?)?;
    print_each(&arguments.images, |picture| Ok(People { boxes: detector.detect(picture)? }))
}

pub fn embed(arguments: &Arguments, device: DeviceChoice) -> Result<()> {
    #[derive(Serialize)]
    struct Appearance {
        vector: Descriptor,
        attributes: BTreeMap<&'static str, f32>,
    }
    let embedder = arguments.models.embedder(&device.runtime()?)?;
    print_each(&arguments.images, |picture| {
        let seen = embedder.describe([(picture, picture.bounds())])?.swap_remove(0);
        let rounded = |(name, probability): (_, f32)| (name, (probability * 1e3).round() / 1e3);
        let attributes = seen.description.into_iter().flat_map(Description::probabilities).map(rounded).collect();
        Ok(Appearance { vector: seen.descriptor, attributes })
    })
}

/// A bad image is reported, and the rest are still done.
fn print_each<T: Serialize>(paths: &[PathBuf], describe: impl Fn(Picture) -> Result<T> + Sync) -> Result<()> {
    let mut failures = 0;
    let mut report = |error: anyhow::Error| {
        eprintln!("reidd: {error:#}");
        failures += 1;
    };
    let photos: Vec<_> =
        paths.iter().filter_map(|path| find_photos(path).map_err(&mut report).ok()).flatten().collect();
    for round in photos.chunks(ROUND * rayon::current_num_threads()) {
        let lines = round.par_iter().map(|path| {
            let result = describe(Photo::read(path)?.picture())?;
            Ok(serde_json::to_string(&Line { file: path.to_string_lossy(), result })?)
        });
        for line in lines.collect::<Vec<Result<_>>>().into_iter().filter_map(|line| line.map_err(&mut report).ok()) {
            writeln!(std::io::stdout(), "{line}")?;
        }
    }
    ensure!(failures == 0, "{failures} of the inputs could not be read");
    Ok(())
}
