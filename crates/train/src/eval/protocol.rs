//! Who is looked for among whom, under each data set's own rules.

use crate::data::people::{self, CUHK01_TEST_PEOPLE, Crop};
use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::Path;

/// CUHK03 numbers each person's crops; those from here on are the second camera's.
const CUHK03_SECOND_CAMERA: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Each query against the whole gallery, less its own person in its own camera
    Folders,
    /// The same, for a folder that holds `query` and `bounding_box_test`
    Market1501,
    /// People 0872 to 0971, from the first camera to one crop of the second; 10 trials
    Cuhk01,
    /// PERSON_NN names, from the first camera to one crop of the second; 20 trials
    Cuhk03,
    /// From `cam_a` to `cam_b`, for a random half of the people; 10 trials
    Viper,
}

/// Indices into a benchmark's crops.
#[derive(Debug)]
pub struct Trial {
    pub queries: Vec<usize>,
    pub gallery: Vec<usize>,
}

pub struct Benchmark {
    pub protocol: Protocol,
    pub crops: Vec<Crop>,
    pub trials: Vec<Trial>,
}

impl Benchmark {
    /// Without a `protocol`, the folder's layout decides.
    pub fn read(folder: &Path, gallery: Option<&Path>, protocol: Option<Protocol>) -> Result<Self> {
        let holds = |names: [&str; 2]| names.map(|name| folder.join(name)).map(|part| part.is_dir()) == [true; 2];
        let protocol = match protocol {
            Some(protocol) => protocol,
            None if gallery.is_some() => Protocol::Folders,
            None if holds(["query", "bounding_box_test"]) => Protocol::Market1501,
            None if holds(["cam_a", "cam_b"]) => Protocol::Viper,
            None if people::is_cuhk01(&reidd_vision::find_photos(folder)?) => Protocol::Cuhk01,
            None => Protocol::Folders,
        };
        ensure!(gallery.is_none() || protocol == Protocol::Folders, "this protocol takes one folder, and no gallery");
        let part = |name: &str| people::read(&folder.join(name));
        Ok(match protocol {
            Protocol::Folders => Self::of_crops(people::read(folder)?, gallery.map(people::read).transpose()?),
            Protocol::Market1501 => {
                Self { protocol, ..Self::of_crops(part("query")?, Some(part("bounding_box_test")?)) }
            }
            Protocol::Cuhk01 => {
                let mut crops = people::read(folder)?;
                crops.retain(|crop| crop.number().is_some_and(|person| CUHK01_TEST_PEOPLE.contains(&person)));
                Self::single_shot(protocol, crops, 10, 1.0)?
            }
            Protocol::Cuhk03 => {
                let crops = people::read(folder)?.into_iter().map(with_cuhk03_camera).collect::<Result<_>>()?;
                Self::single_shot(protocol, crops, 20, 1.0)?
            }
            Protocol::Viper => {
                let seen_by = |crops: Vec<Crop>, camera| crops.into_iter().map(move |crop| Crop { camera, ..crop });
                let crops = seen_by(part("cam_a")?, Some(1)).chain(seen_by(part("cam_b")?, Some(2))).collect();
                Self::single_shot(protocol, crops, 10, 0.5)?
            }
        })
    }

    /// Without a gallery, each query is looked for among the others.
    pub fn of_crops(mut crops: Vec<Crop>, gallery: Option<Vec<Crop>>) -> Self {
        let count = crops.len();
        let start = if gallery.is_some() { crops.len() } else { 0 };
        crops.extend(gallery.into_iter().flatten());
        let trial = Trial { queries: (0..count).collect(), gallery: (start..crops.len()).collect() };
        Self { protocol: Protocol::Folders, crops, trials: vec![trial] }
    }

    /// Each trial takes a `share` of the people: all their crops from camera 1, and one from camera 2.
    fn single_shot(protocol: Protocol, crops: Vec<Crop>, trials: u64, share: f32) -> Result<Self> {
        let mut views = BTreeMap::<_, [Vec<usize>; 2]>::new();
        for (index, crop) in crops.iter().enumerate() {
            views.entry(&crop.person).or_default()[usize::from(crop.camera == Some(2))].push(index);
        }
        let people: Vec<_> = views.into_values().filter(|views| !views.iter().any(Vec::is_empty)).collect();
        ensure!(!people.is_empty(), "none of this protocol's test people is there, seen by both cameras");
        let trial = |seed| {
            let rng = &mut StdRng::seed_from_u64(seed);
            let chosen: Vec<_> = people.sample(rng, (people.len() as f32 * share).ceil() as usize).collect();
            Trial {
                queries: chosen.iter().flat_map(|[first, _]| first).copied().collect(),
                gallery: chosen.iter().filter_map(|[_, second]| second.choose(rng)).copied().collect(),
            }
        };
        Ok(Self { protocol, trials: (0..trials).map(trial).collect(), crops })
    }
}

fn with_cuhk03_camera(crop: Crop) -> Result<Crop> {
    let number = crop.photo.path.file_stem().and_then(|name| name.to_str()?.rsplit_once('_')?.1.parse::<u32>().ok());
    let number = number.with_context(|| format!("{} is not named PERSON_NN", crop.photo.path.display()))?;
    Ok(Crop { camera: Some(1 + u32::from(number >= CUHK03_SECOND_CAMERA)), ..crop })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(names: impl Iterator<Item = String>, protocol: Option<Protocol>) -> Benchmark {
        let folder = tempfile::tempdir().unwrap();
        for path in names.map(|name| folder.path().join(name)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        Benchmark::read(folder.path(), None, protocol).unwrap()
    }

    #[test]
    fn single_shot_protocols_look_across_cameras_at_one_crop_of_each_person() {
        let pairs = |people: std::ops::Range<u32>, views| people.flat_map(move |p| (0..views).map(move |v| (p, v)));
        let cuhk01 = read(pairs(869..875, 4).map(|(p, v)| format!("campus/{p:04}{:03}.png", v + 1)), None);
        let cuhk03 = read(pairs(0..4, 8).map(|(p, v)| format!("{p:04}_{v:02}.jpg")), Some(Protocol::Cuhk03));
        let viper = read(pairs(0..10, 2).map(|(p, v)| format!("cam_{}/{p:03}_45.bmp", ["a", "b"][v as usize])), None);
        for (set, protocol, sizes) in [
            (cuhk01, Protocol::Cuhk01, [10, 6, 3]),
            (cuhk03, Protocol::Cuhk03, [20, 20, 4]),
            (viper, Protocol::Viper, [10, 5, 5]),
        ] {
            assert_eq!(set.protocol, protocol);
            for Trial { queries, gallery } in &set.trials {
                assert_eq!([set.trials.len(), queries.len(), gallery.len()], sizes);
                for query in queries.iter().map(|&query| &set.crops[query]) {
                    let same =
                        gallery.iter().map(|&other| &set.crops[other]).filter(|other| other.person == query.person);
                    assert_eq!((query.camera, same.map(|other| other.camera).collect()), (Some(1), vec![Some(2)]));
                }
            }
            assert!(set.trials.iter().any(|trial| trial.gallery != set.trials[0].gallery));
        }
    }

    #[test]
    fn numbered_frames_in_a_folder_for_each_person_are_not_cuhk01() {
        let set = read(["a/0000001.png", "a/0000002.png", "b/0000003.png"].map(str::to_owned).into_iter(), None);
        assert_eq!((set.protocol, set.crops[2].person.as_deref()), (Protocol::Folders, Some("b")));
    }
}
