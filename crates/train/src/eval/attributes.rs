//! How true descriptions are, and how far they alone identify people.

use super::protocol::Benchmark;
use super::retrieval;
use super::table::ResultsTable;
use crate::data::attributes::Truth;
use crate::xqda::Differences;
use anyhow::{Context, Result, ensure};
use reidd_core::domain::{ATTRIBUTES, Descriptor};
use reidd_vision::nn::attributes::{AttributeHead, Probabilities};
use serde::Serialize;
use std::fmt;

const XQDA_SHRINKAGE: f32 = 0.05;
/// The cosine that a unit of squared distance between descriptions is worth, when the two are fused.
const FUSION_WEIGHT: f32 = 0.001;

/// Percentages, calling an attribute present from a probability of one half.
#[derive(Debug, PartialEq, Serialize)]
pub struct Accuracy {
    /// The share of all labels that are met.
    pub accuracy: f32,
    /// The mean of the rates on crops with and without an attribute, over the attributes that have both.
    pub mean_accuracy: f32,
    pub attributes: Vec<AttributeAccuracy>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct AttributeAccuracy {
    pub name: &'static str,
    /// Crops that have it.
    pub present: usize,
    pub precision: f32,
    pub recall: f32,
}

impl Accuracy {
    pub fn summary(&self) -> String {
        format!("accuracy {:.1}, mean accuracy {:.1}", self.accuracy, self.mean_accuracy)
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "attribute       crops precision  recall")?;
        for AttributeAccuracy { name, present, precision, recall } in &self.attributes {
            writeln!(out, "{name:<13} {present:7} {precision:9.1} {recall:7.1}")?;
        }
        out.write_str(&self.summary())
    }
}

pub fn accuracy(crops: impl IntoIterator<Item = (Probabilities, Truth)>) -> Result<Accuracy> {
    // `[attribute][truth][guess]`
    let mut counts = [[[0usize; 2]; 2]; ATTRIBUTES.len()];
    for (probabilities, truth) in crops {
        for ((counts, probability), truth) in counts.iter_mut().zip(probabilities).zip(truth) {
            if let Some(truth) = truth {
                counts[usize::from(truth)][usize::from(probability >= 0.5)] += 1;
            }
        }
    }
    let percent = |part: usize, rest: usize| 100.0 * part as f32 / (part + rest).max(1) as f32;
    let mut attributes = Vec::new();
    let mut balanced = 0.0;
    for (name, [[true_no, false_yes], [false_no, true_yes]]) in ATTRIBUTES.into_iter().zip(counts) {
        let present = true_yes + false_no;
        let recall = percent(true_yes, false_no);
        if present > 0 && true_no + false_yes > 0 {
            balanced += (recall + percent(true_no, false_yes)) / 2.0;
            attributes.push(AttributeAccuracy { name, present, precision: percent(true_yes, false_yes), recall });
        }
    }
    ensure!(!attributes.is_empty(), "no attribute is labelled as present in one crop and absent in another");
    let total = |flip: usize| counts.iter().map(|counts| counts[0][flip] + counts[1][1 - flip]).sum();
    Ok(Accuracy {
        accuracy: percent(total(0), total(1)),
        mean_accuracy: balanced / attributes.len() as f32,
        attributes,
    })
}

fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    (0..a.len().min(b.len())).map(|at| (a[at] - b[at]).powi(2)).sum()
}

/// As probabilities, all the unlikely attributes would look equally absent.
fn log_odds(head: &AttributeHead, vectors: &[Descriptor]) -> Result<Vec<Probabilities>> {
    let of_chance = |probability: f32| (probability.max(f32::EPSILON) / (1.0 - probability).max(f32::EPSILON)).ln();
    Ok(head.probabilities(vectors)?.into_iter().map(|probabilities| probabilities.map(of_chance)).collect())
}

/// `people` holds other people's vectors, each one's apart, to fit XQDA on. It may be empty.
pub fn identify(
    head: &AttributeHead,
    benchmark: &Benchmark,
    vectors: &[Descriptor],
    people: &[Vec<Descriptor>],
) -> Result<ResultsTable> {
    let by = |score: &(dyn Fn(usize, usize) -> f32 + Sync)| {
        retrieval::score_with(&benchmark.crops, &benchmark.trials, |query, gallery| {
            Ok(gallery.iter().map(|&other| score(query, other)).collect())
        })
    };
    let odds = log_odds(head, vectors)?;
    let distance = |a: usize, b: usize| squared_distance(&odds[a], &odds[b]);
    let mut rows = vec![("attributes", by(&|a, b| -distance(a, b))?)];
    if !people.is_empty() {
        let known = people.iter().map(|views| log_odds(head, views)).collect::<Result<Vec<_>>>()?;
        let known: Vec<Vec<_>> = known.iter().map(|views| views.iter().map(|view| &view[..]).collect()).collect();
        let metric = Differences::of_people(&known).and_then(|differences| differences.metric(XQDA_SHRINKAGE));
        let metric = metric.context("XQDA needs several people who differ, with several crops each")?;
        let mapped: Vec<_> = odds.iter().map(|odds| metric.apply(odds)).collect();
        rows.push(("attributes_with_xqda", by(&|a, b| -squared_distance(&mapped[a], &mapped[b]))?));
    }
    rows.push(("fused_with_vectors", by(&|a, b| vectors[a].similarity(&vectors[b]) - FUSION_WEIGHT * distance(a, b))?));
    Ok(ResultsTable { protocol: benchmark.protocol, rows })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn always_saying_no_is_accurate_on_a_rare_attribute_but_not_on_the_mean() {
        let crop = |present| (Probabilities::default(), std::array::from_fn(|index| (index == 0).then_some(present)));
        let found = accuracy([crop(true), crop(false), crop(false), crop(false)]).unwrap();
        assert_eq!((found.accuracy, found.mean_accuracy, found.attributes.len()), (75.0, 50.0, 1));
    }
}
