//! Cosine softmax on the whole feature and on each stripe alone, and soft batch-hard triplets.

use super::run::with_gradient;
use anyhow::Result;
use candle_core::{D, Tensor};
use std::ops::Range;

const WHOLE_SCALE: f32 = 24.0;
const WHOLE_MARGIN: f32 = 0.1;
const STRIPE_SCALE: f32 = 16.0;
const SMOOTHING: f32 = 0.1;
const TRIPLET_SCALE: f32 = 10.0;

pub struct Identity {
    pub person: usize,
    /// The people of the same data set. Telling data sets apart would only teach the network their cameras.
    pub rivals: Range<usize>,
}

pub fn unit_rows(tensor: &Tensor) -> Result<Tensor> {
    Ok(tensor.broadcast_mul(&(tensor.sqr()?.sum_keepdim(D::Minus1)? + 1e-12)?.powf(-0.5)?)?)
}

/// `features` is `[image][stripe][feature]` and `classifier` is `[stripe][person][feature]`.
pub fn loss(features: &Tensor, classifier: &Tensor, truth: &[Identity]) -> Result<(f32, Tensor)> {
    let (stripes, classes, _) = classifier.dims3()?;
    let whole = unit_rows(&features.flatten_from(1)?)?;
    // A stripe keeps its share of the whole feature's length, so one that sees nothing can say nothing.
    let parts = (whole.reshape(features.shape())?.transpose(0, 1)?.contiguous()? * (stripes as f64).sqrt())?;
    let cosines = parts.matmul(&unit_rows(classifier)?.t()?)?;
    let pairs = whole.matmul(&whole.t()?)?;

    let (identity, identity_slopes) = identity_loss(&cosines.flatten_all()?.to_vec1()?, classes, truth);
    let people: Vec<_> = truth.iter().map(|identity| identity.person).collect();
    let (triplets, triplet_slopes) = triplet_loss(&pairs.flatten_all()?.to_vec1()?, &people);
    Ok((identity + triplets, (with_gradient(&cosines, identity_slopes)? + with_gradient(&pairs, triplet_slopes)?)?))
}

/// Smoothed cross-entropy, and its gradient at the logits.
pub fn softmax_loss(logits: &[f32], truth: usize, smoothing: f32) -> (f32, Vec<f32>) {
    let target = |class: usize| smoothing / logits.len() as f32 + if class == truth { 1.0 - smoothing } else { 0.0 };
    let most = logits.iter().copied().fold(f32::MIN, f32::max);
    let odds: Vec<_> = logits.iter().map(|logit| (logit - most).exp()).collect();
    let total: f32 = odds.iter().sum();
    let loss = most + total.ln() - (0..logits.len()).map(|class| target(class) * logits[class]).sum::<f32>();
    (loss, odds.iter().enumerate().map(|(class, odds)| odds / total - target(class)).collect())
}

/// The same, at cosines.
fn cross_entropy(cosines: &[f32], truth: usize, scale: f32, margin: f32) -> (f32, Vec<f32>) {
    let logit = |class: usize| scale * (cosines[class] - if class == truth { margin } else { 0.0 });
    let (loss, slopes) = softmax_loss(&(0..cosines.len()).map(logit).collect::<Vec<_>>(), truth, SMOOTHING);
    (loss, slopes.into_iter().map(|slope| scale * slope).collect())
}

/// `cosines` is `[stripe][image][person]`.
fn identity_loss(cosines: &[f32], classes: usize, people: &[Identity]) -> (f32, Vec<f32>) {
    let stripes = cosines.len() / classes / people.len();
    let share = 1.0 / (stripes * people.len()) as f32;
    let mut loss = 0.0;
    let mut slopes = vec![0.0; cosines.len()];
    for (image, Identity { person, rivals }) in people.iter().enumerate() {
        let starts = (0..stripes).map(|stripe| (stripe * people.len() + image) * classes + rivals.start);
        let person = person - rivals.start;
        let classes = rivals.len();
        let mean =
            (0..classes).map(|class| starts.clone().map(|start| cosines[start + class]).sum::<f32>() / stripes as f32);
        let (whole, whole_slopes) = cross_entropy(&mean.collect::<Vec<_>>(), person, WHOLE_SCALE, WHOLE_MARGIN);
        for start in starts {
            let (part, part_slopes) = cross_entropy(&cosines[start..][..classes], person, STRIPE_SCALE, 0.0);
            loss += share * (whole + part);
            for (slope, (whole, part)) in slopes[start..].iter_mut().zip(whole_slopes.iter().zip(part_slopes)) {
                *slope = share * (whole + part);
            }
        }
    }
    (loss, slopes)
}

/// `pairs` holds the cosine of every two images.
fn triplet_loss(pairs: &[f32], people: &[usize]) -> (f32, Vec<f32>) {
    let share = 1.0 / people.len() as f32;
    let mut loss = 0.0;
    let mut slopes = vec![0.0; pairs.len()];
    for ((cosines, slopes), person) in pairs.chunks(people.len()).zip(slopes.chunks_mut(people.len())).zip(people) {
        let others = |same: bool| (0..people.len()).filter(move |&other| (people[other] == *person) == same);
        let by_cosine = |a: &usize, b: &usize| cosines[*a].total_cmp(&cosines[*b]);
        if let (Some(same), Some(different)) = (others(true).min_by(by_cosine), others(false).max_by(by_cosine)) {
            let odds = (TRIPLET_SCALE * (cosines[different] - cosines[same])).exp();
            loss += share * odds.ln_1p();
            slopes[different] = share * TRIPLET_SCALE * odds / (1.0 + odds);
            slopes[same] = -slopes[different];
        }
    }
    (loss, slopes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use reidd_testing::{Noise, assert_slopes};

    #[test]
    fn slopes_match_finite_differences() {
        let cosines = |count| Noise::new(3).many(count).into_iter().map(|value| value as f32 / 2.0).collect::<Vec<_>>();
        let truth = [(0, 0..2), (0, 0..2), (3, 2..5), (3, 2..5)].map(|(person, rivals)| Identity { person, rivals });
        assert_slopes(&cosines(2 * 4 * 5), |cosines| identity_loss(cosines, 5, &truth));
        assert_slopes(&cosines(4 * 4), |pairs| triplet_loss(pairs, &[0, 0, 2, 2]));
    }
}
