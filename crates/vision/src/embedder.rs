//! Describes the appearance of people.

use super::backend::Backend;
use super::outside::{OutsideEmbedder, OutsideModel};
use super::picture::Picture;
use crate::nn::attributes::AttributeHead;
use crate::nn::mudeep::{self, Layout};
use crate::nn::{PIXEL_SCALE, Runtime, Weights};
use anyhow::{Result, ensure};
use reidd_core::domain::{Appearance, Description, Descriptor, Rect};

/// Keeps the noise of a flat crop from being stretched into texture.
pub(super) const LEAST_SPREAD: f32 = 12.0;
/// A crop's width and height over its box's, and its least width over its box's height.
const CROP_MARGINS: [f32; 2] = [1.0, 1.04];
const NARROWEST_CROP: f32 = 0.4;

pub struct Embedder {
    engine: Engine,
    fingerprint: String,
    head: Option<AttributeHead>,
    /// A cheaper one, for following people within a camera.
    tracking: Option<Box<Embedder>>,
}

enum Engine {
    Own { backend: Backend, crop: [usize; 2], features: usize },
    Outside(OutsideEmbedder),
}

impl Embedder {
    pub fn built_in_weights() -> Result<Weights> {
        Weights::from_bytes(include_bytes!("../../../weights/embedder.safetensors"))
    }

    pub fn built_in_fingerprint() -> Result<String> {
        let weights = Self::built_in_weights()?;
        Ok(weights.fingerprint(&mudeep::compact(&weights)?))
    }

    /// It describes people only if these are the weights that the built-in attribute head was trained for.
    pub fn new(weights: &Weights, runtime: &Runtime) -> Result<Self> {
        let layout = Layout::of(weights)?;
        let graph = layout.graph(weights)?;
        let crop = layout.crop();
        let features = graph.output(crop).values();
        let fingerprint = weights.fingerprint(&graph);
        let head =
            AttributeHead::new(&Weights::from_bytes(include_bytes!("../../../weights/attributes.safetensors"))?)?;
        let head = (head.embedder == fingerprint).then_some(head);
        let backend = Backend::new(graph, weights, runtime, true)?;
        Ok(Self { engine: Engine::Own { backend, crop, features }, fingerprint, head, tracking: None })
    }

    pub fn outside(model: &OutsideModel) -> Result<Self> {
        let model = OutsideEmbedder::open(model)?;
        Ok(Self { fingerprint: model.fingerprint(), engine: Engine::Outside(model), head: None, tracking: None })
    }

    /// Cameras then give this embedder only each track's few best crops.
    pub fn with_tracking(self, tracking: Self) -> Self {
        Self { tracking: Some(Box::new(tracking)), ..self }
    }

    pub fn tracking(&self) -> Option<&Self> {
        self.tracking.as_deref()
    }

    pub fn with_head(self, head: AttributeHead) -> Result<Self> {
        ensure!(
            head.embedder == self.fingerprint,
            "it was trained for another embedder; make one for this embedder with `reidd train attributes --weights`"
        );
        Ok(Self { head: Some(head), ..self })
    }

    pub fn head(&self) -> Option<&AttributeHead> {
        self.head.as_ref()
    }

    /// The `[height, width]` to which people are stretched.
    pub fn crop(&self) -> [usize; 2] {
        match &self.engine {
            Engine::Own { crop, .. } => *crop,
            Engine::Outside(model) => model.crop(),
        }
    }

    /// Vectors can be compared only if their embedders have the same fingerprint, on whatever device they ran.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    /// Describes each person, given as a box in a picture, in one batch.
    pub fn describe<'a>(&self, people: impl IntoIterator<Item = (Picture<'a>, Rect)>) -> Result<Vec<Appearance>> {
        let descriptors = self.embed(people)?;
        let probabilities = self.head.as_ref().map_or(Ok(Vec::new()), |head| head.probabilities(&descriptors))?;
        let mut descriptions = probabilities.into_iter().map(Description::new);
        let described = |descriptor| Appearance { description: descriptions.next(), ..Appearance::new(descriptor, 1) };
        Ok(descriptors.into_iter().map(described).collect())
    }

    /// The vectors alone.
    pub fn embed<'a>(&self, people: impl IntoIterator<Item = (Picture<'a>, Rect)>) -> Result<Vec<Descriptor>> {
        match &self.engine {
            Engine::Own { backend, crop, features } => {
                Ok(backend.run(people, *crop)?.chunks(*features).map(Descriptor::new).collect())
            }
            Engine::Outside(model) => model.embed(people),
        }
    }
}

/// What to embed of a detected person, in the pixels of `picture`. A detector's box is tighter than the crops that
/// embedders learn from, and stretching a thin one would fatten the person.
pub fn crop_around(person: Rect, picture: Picture) -> Rect {
    let width = (person.w * CROP_MARGINS[0]).max(person.h * NARROWEST_CROP);
    Rect::around(person.centre(), width, person.h * CROP_MARGINS[1]).intersection(picture.bounds())
}

/// Takes a camera's exposure and contrast out of a crop, and leaves its colours.
pub fn standardise(mut crop: Vec<u8>) -> Vec<u8> {
    let mean_of = |power| crop.iter().map(|&byte| u64::from(byte).pow(power)).sum::<u64>() as f32 / crop.len() as f32;
    let mean = mean_of(1);
    let spread = (mean_of(2) - mean * mean).max(0.0).sqrt().hypot(LEAST_SPREAD);
    let table: [u8; 256] = std::array::from_fn(|byte| {
        ((byte as f32 - mean) / (spread * PIXEL_SCALE.step) + f32::from(PIXEL_SCALE.zero) + 0.5) as u8
    });
    for byte in crop.iter_mut() {
        *byte = table[usize::from(*byte)];
    }
    crop
}
