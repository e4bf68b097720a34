//! Distillation: the embedder learns to give a better one's vectors, from crops that need no labels.

mod answers;
mod clothes;
mod views;

use super::embedder_loss::unit_rows;
use super::run::{Plan, make_batch};
use super::tuning::Task;
use answers::Answers;
use anyhow::Result;
use candle_core::{Tensor, Var};
use rand::rngs::StdRng;
use rayon::prelude::*;
use reidd_core::domain::Descriptor;
use reidd_vision::nn::attributes::stack;
use reidd_vision::nn::mudeep::{Head, Layout};
use reidd_vision::nn::{Graph, Runtime, Weights};
use reidd_vision::{Embedder, standardise};
use std::path::PathBuf;
use views::{View, Views};

/// Views of the held-out crops on which each export is compared with the teacher.
const VALIDATION_VIEWS: u64 = 512;

/// What the student is shown.
pub struct Course<'a> {
    pub folders: &'a [PathBuf],
    /// The share of the crops that is kept for validation.
    pub hold_out: f32,
    pub batch: usize,
    /// Training goes round these in order. The teacher is asked about each once.
    pub views: u64,
}

/// Views, and what the teacher makes of them.
struct Lessons {
    views: Views,
    answers: Answers,
}

pub struct DistilTask {
    teacher: Embedder,
    layout: Layout,
    training: Lessons,
    held_out: Option<Lessons>,
    batch: usize,
    views: u64,
}

impl Lessons {
    fn get(&self, number: u64, teacher: &Embedder) -> Result<(View, Descriptor)> {
        let view = self.views.get(number)?;
        let answer = self.answers.get_or_ask(number, || view.embedded_by(teacher))?;
        Ok((view, answer))
    }
}

impl DistilTask {
    /// The student is `layout`, with a last layer as wide as the teacher's.
    pub fn new(course: &Course, mut layout: Layout, teacher: Embedder, plan: &Plan) -> Result<Self> {
        let (training, held_out) = Views::read(course.folders, course.hold_out, plan.seed)?;
        let features = training.get(0)?.embedded_by(&teacher)?.values().len();
        layout.head = Head::AllStripes(features);
        let with_answers = |views: Views| {
            let name = format!("{}-{}.f16", teacher.fingerprint(), views.fingerprint()?);
            let answers = Answers::open(&plan.out.join("answers").join(name), features)?;
            anyhow::Ok(Lessons { views, answers })
        };
        let training = with_answers(training)?;
        let held_out = held_out.map(with_answers).transpose()?;
        Ok(Self { teacher, layout, training, held_out, batch: course.batch, views: course.views })
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }
}

impl Task for DistilTask {
    const NAME: &str = "embedder";
    type Truth = Descriptor;

    fn graph(&self, weights: &Weights) -> Result<Graph> {
        self.layout.graph(weights)
    }

    fn constants(&self) -> Result<Weights> {
        self.layout.constants()
    }

    fn extra_variables(&self) -> Vec<(&str, &Var)> {
        Vec::new()
    }

    fn batch(&self, step: u32, rng: &mut StdRng) -> Result<(Tensor, Vec<Descriptor>)> {
        let first = u64::from(step) * self.batch as u64;
        let crop = self.layout.crop();
        make_batch(rng, self.batch, crop, |index, rng| {
            let (view, answer) = self.training.get((first + index as u64) % self.views, &self.teacher)?;
            Ok((standardise(view.through_another_camera(crop, rng)?), answer))
        })
    }

    /// One less the mean cosine to the teacher's vectors.
    fn loss(&self, output: &Tensor, answers: &[Descriptor]) -> Result<(f32, Tensor)> {
        let answers = stack(answers.iter())?.to_device(output.device())?;
        let cosines = (unit_rows(&output.flatten_from(1)?)? * answers)?.sum(1)?;
        let loss = (1.0 - cosines.mean_all()?)?;
        Ok((loss.to_scalar()?, loss))
    }

    fn validate(&self, weights: &Weights) -> Result<Option<String>> {
        let Some(held_out) = &self.held_out else { return Ok(None) };
        let student = Embedder::new(weights, &Runtime::Int8)?;
        let cosines = (0..VALIDATION_VIEWS).into_par_iter().map(|number| {
            let (view, answer) = held_out.get(number, &self.teacher)?;
            Ok(view.embedded_by(&student)?.similarity(&answer))
        });
        let total: f32 = cosines.collect::<Result<Vec<_>>>()?.iter().sum();
        Ok(Some(format!("mean cosine to the teacher {:.4}", total / VALIDATION_VIEWS as f32)))
    }
}
