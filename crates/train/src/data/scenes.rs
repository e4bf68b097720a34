//! Photos with YOLO labels: `images/NAME.jpg` with `labels/NAME.txt`, or the two side by side.

use super::CachedPhoto;
use anyhow::{Context, Result, bail, ensure};
use reidd_core::domain::Rect;
use reidd_vision::find_photos;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Boxes in fractions of a photo, or in pixels of a crop.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    pub people: Vec<Rect>,
    /// Finding somebody here is neither right nor wrong.
    pub ignored: Vec<Rect>,
    /// Things of other classes, which might be taken for people.
    pub hard_negatives: Vec<Rect>,
}

pub struct Scene {
    pub photo: CachedPhoto,
    pub labels: Labels,
}

/// A photo with no label file shows nobody, as in YOLO.
pub fn read(folder: &Path) -> Result<Vec<Scene>> {
    let mut scenes = Vec::new();
    let mut labelled = false;
    for path in find_photos(folder)? {
        let file = label_path(&path);
        let labels = match std::fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Labels::default(),
            text => {
                labelled = true;
                parse(&text.with_context(|| format!("cannot read {}", file.display()))?, &file)?
            }
        };
        scenes.push(Scene { photo: CachedPhoto::new(path), labels });
    }
    ensure!(
        labelled,
        "{} has no YOLO labels; expected {}",
        folder.display(),
        label_path(&scenes[0].photo.path).display()
    );
    Ok(scenes)
}

fn label_path(photo: &Path) -> PathBuf {
    let beside = photo.with_extension("txt");
    match beside.ancestors().find(|folder| folder.ends_with("images")) {
        Some(images) if !beside.exists() => {
            images.with_file_name("labels").join(beside.strip_prefix(images).unwrap_or(&beside))
        }
        _ => beside,
    }
}

fn parse(text: &str, file: &Path) -> Result<Labels> {
    let mut labels = Labels::default();
    for (index, line) in
        text.trim_start_matches('\u{feff}').lines().enumerate().filter(|(_, line)| !line.trim().is_empty())
    {
        match parse_line(line).with_context(|| format!("{}:{}: {line:?}", file.display(), index + 1))? {
            (0, rect) if rect.area() > 0.0 => labels.people.push(rect),
            (-1, rect) => labels.ignored.push(rect),
            (1.., rect) if rect.area() > 0.0 => labels.hard_negatives.push(rect),
            _ => {}
        }
    }
    Ok(labels)
}

fn parse_line(line: &str) -> Result<(i32, Rect)> {
    const FORM: &str =
        "expected a class, then centre x, centre y, width and height (or a polygon) as fractions of the image";
    let mut fields = line.split_whitespace();
    let class = fields.next().unwrap_or_default().parse().context(FORM)?;
    let numbers: Vec<f32> = fields.map(str::parse).collect::<Result<_, _>>().context(FORM)?;
    ensure!(numbers.iter().all(|number| (-0.5..=1.5).contains(number)), FORM);
    let rect = match (&numbers[..], numbers.as_chunks()) {
        (&[x, y, w, h], _) => Rect::around([x, y], w, h),
        (_, (points @ [_, _, _, ..], [])) => Rect::bounding(points.iter().copied()),
        _ => bail!(FORM),
    };
    Ok((class, rect))
}
