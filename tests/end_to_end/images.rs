//! `detect` and `embed`, with the shipped weights.

use crate::fixtures::Folder;
use image::imageops::{self, FilterType};
use reidd_core::domain::{ATTRIBUTES, Descriptor, Detection, Rect};
use serde_json::Value;

/// The three people in the footage's first frame, model-labelled.
pub const PEOPLE: [Rect; 3] =
    [Rect::new(251.0, 219.0, 33.0, 90.0), Rect::new(499.0, 157.0, 31.0, 77.0), Rect::new(641.0, 239.0, 45.0, 84.0)];

pub fn crop(image: &image::RgbImage, rect: Rect) -> image::RgbImage {
    imageops::crop_imm(image, rect.x as u32, rect.y as u32, rect.w as u32, rect.h as u32).to_image()
}

fn confident(line: &Value) -> Vec<Rect> {
    let found: Vec<Detection> = serde_json::from_value(line["boxes"].clone()).unwrap();
    assert!(found.iter().all(|found| (0.05..=1.0).contains(&found.score)));
    found.iter().filter(|found| found.score > 0.35).map(|found| found.rect).collect()
}

#[test]
fn people_are_found_from_a_twentieth_of_the_height_to_taller_than_the_frame() {
    let folder = Folder::new();
    let still = folder.still();
    let mut far = image::RgbImage::from_pixel(1400, 1800, image::Rgb([110, 120, 100]));
    imageops::overlay(&mut far, &still, 0, 0);
    far.save(folder.path("sizes/far.png")).unwrap();
    let close = crop(&still, Rect::new(215.0, 215.0, 110.0, 70.0));
    imageops::resize(&close, 550, 350, FilterType::Triangle).save(folder.path("sizes/near.jpg")).unwrap();

    let lines = folder.run("detect still.png sizes").lines();
    assert_eq!(
        lines.iter().map(|line| &line["file"]).collect::<Vec<_>>(),
        ["still.png", "sizes/far.png", "sizes/near.jpg"]
    );
    let finds = |line: usize, person: Rect| confident(&lines[line]).iter().any(|found| found.iou(person) > 0.5);
    assert!(PEOPLE.iter().all(|&person| finds(0, person)) && confident(&lines[0]).len() == 3, "{}", lines[0]);
    assert!(finds(1, PEOPLE[0]), "{}", lines[1]);
    assert!(finds(2, Rect::new(180.0, 20.0, 165.0, 330.0)), "{}", lines[2]);
}

#[test]
fn a_person_looks_more_like_their_dim_mirror_image_than_like_anybody_else() {
    let folder = Folder::new();
    let still = folder.still();
    for (index, person) in PEOPLE.into_iter().enumerate() {
        crop(&still, person).save(folder.path(&format!("crops/{index}a.png"))).unwrap();
        imageops::brighten(&imageops::flip_horizontal(&crop(&still, person)), -15)
            .save(folder.path(&format!("crops/{index}b.jpg")))
            .unwrap();
    }
    let vectors = folder
        .run("embed crops")
        .lines()
        .into_iter()
        .map(|mut line| serde_json::from_value(line["vector"].take()).unwrap());
    let vectors: Vec<Descriptor> = vectors.collect();
    assert_eq!((vectors.len(), vectors[0].values().len()), (6, 256));
    for (own, other) in [(0, 2), (0, 4), (2, 0), (2, 4), (4, 0), (4, 2)] {
        assert!(vectors[own].similarity(&vectors[own + 1]) > vectors[own].similarity(&vectors[other + 1]) + 0.1);
    }
}

#[test]
fn a_description_follows_the_colour_of_the_coat() {
    let folder = Folder::new();
    let person = crop(&folder.still(), PEOPLE[0]);
    for (name, coat) in [("upper_red", [170, 25, 30]), ("upper_green", [40, 150, 60]), ("upper_yellow", [225, 205, 50])]
    {
        let mut dressed = person.clone();
        imageops::replace(&mut dressed, &image::RgbImage::from_pixel(23, 33, coat.into()), 5, 13);
        dressed.save(folder.path("dressed.png")).unwrap();
        let line = folder.run("embed dressed.png").lines().remove(0);
        let attributes = line["attributes"].as_object().unwrap();
        let upper = attributes.iter().filter(|(name, _)| name.starts_with("upper_"));
        let likeliest = upper.max_by(|a, b| a.1.as_f64().unwrap().total_cmp(&b.1.as_f64().unwrap())).unwrap();
        assert_eq!((&**likeliest.0, attributes.len()), (name, ATTRIBUTES.len()), "{attributes:?}");
    }
}

#[test]
fn a_bad_image_is_named_and_the_rest_are_still_done() {
    let folder = Folder::new();
    folder.write("photos/broken.jpg", "not a picture");
    image::GrayAlphaImage::new(1, 1).save(folder.path("photos/dot.png")).unwrap();
    image::RgbImage::new(3000, 2).save(folder.path("photos/line.png")).unwrap();
    for command in ["detect", "embed"] {
        let outcome = folder.run(&format!("{command} absent.png photos"));
        outcome.assert_fails(1, "photos/broken.jpg");
        assert!(outcome.log.contains("absent.png") && outcome.out.lines().count() == 2, "{}", outcome.log);
    }
}
