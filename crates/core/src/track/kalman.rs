//! A Kalman filter for a box, in seconds. Noise is in heights of the person, so near and far people are alike.

use crate::domain::{Rect, UNIT};

/// For the centre's x and y, the width and the height.
const MEASUREMENT_NOISE: [f32; 4] = [0.035, 0.05, 0.15, 0.16];
const ACCELERATION: [f32; 4] = [0.15, 0.06, 0.04, 0.05];
/// Errors have heavy tails, since boxes break at every occlusion. These are the degrees of freedom of Student's t.
const DEGREES_OF_FREEDOM: f32 = 7.0;
/// The spreads at which a perfect fit says nothing.
const UNINFORMATIVE_SPREAD: [f32; 4] = [1.0, 0.5, 0.15, 0.3];
/// Heights a second.
const STANDING: f32 = 0.08;
const FIRST_SPEED: [f32; 4] = [1.0, 0.3, 0.03, 0.08];

#[derive(Clone, Copy, Debug)]
struct Axis {
    value: f32,
    speed: f32,
    /// Of the value, of the two together, and of the speed.
    covariance: [f32; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct KalmanFilter {
    axes: [Axis; 4],
    /// The frame's width over its height.
    pub aspect: f32,
}

fn coordinates(rect: Rect) -> [f32; 4] {
    [rect.centre()[0], rect.centre()[1], rect.w, rect.h]
}

/// The person's height in the units of each coordinate.
fn units(rect: Rect, aspect: f32) -> [f32; 4] {
    [rect.h / aspect, rect.h, rect.h / aspect, rect.h]
}

impl KalmanFilter {
    pub fn new(rect: Rect, aspect: f32) -> Self {
        let values = coordinates(rect);
        let units = units(rect, aspect);
        let axis = |i: usize| {
            let covariance = [(MEASUREMENT_NOISE[i] * units[i]).powi(2), 0.0, (FIRST_SPEED[i] * units[i]).powi(2)];
            Axis { value: values[i], speed: 0.0, covariance }
        };
        Self { axes: std::array::from_fn(axis), aspect }
    }

    pub fn rect(&self) -> Rect {
        let [x, y, w, h] = self.axes.map(|axis| axis.value);
        Rect::around([x, y], w.max(1e-3), h.max(1e-3))
    }

    pub fn velocity(&self) -> [f32; 2] {
        [self.axes[0].speed, self.axes[1].speed]
    }

    pub fn is_standing(&self) -> bool {
        let [across, down] = self.velocity();
        (across * self.aspect).hypot(down) < STANDING * self.rect().h
    }

    /// The standard deviation of the centre's x and y.
    pub fn uncertainty(&self) -> [f32; 2] {
        [0, 1].map(|axis| self.axes[axis].covariance[0].sqrt())
    }

    /// The distance between two boxes' centres.
    pub fn heights_between(&self, a: Rect, b: Rect) -> f32 {
        let [across, down] = [0, 1].map(|axis| a.centre()[axis] - b.centre()[axis]);
        (across * self.aspect).hypot(down) / a.h.max(b.h)
    }

    /// The log of how much likelier `seen` is if it is this box than if it is any other.
    pub fn log_likelihood_ratio(&self, seen: Rect) -> f32 {
        let rect = self.rect();
        let values = coordinates(seen);
        let expected = coordinates(rect.intersection(UNIT));
        let units = units(rect, self.aspect);
        let mut squares = 0.0;
        let mut spreads = 1.0;
        for (index, axis) in self.axes.iter().enumerate() {
            let variance = axis.covariance[0] + (MEASUREMENT_NOISE[index] * units[index]).powi(2);
            squares += (values[index] - expected[index]).powi(2) / variance;
            spreads *= variance / (UNINFORMATIVE_SPREAD[index] * units[index]).powi(2);
        }
        -((DEGREES_OF_FREEDOM + 4.0) * (squares / DEGREES_OF_FREEDOM).ln_1p() + spreads.ln()) / 2.0
    }

    pub fn shift(&mut self, [across, down]: [f32; 2]) {
        self.axes[0].value += across;
        self.axes[1].value += down;
    }

    pub fn predict(&mut self, seconds: f32) {
        let units = units(self.rect(), self.aspect);
        for (index, axis) in self.axes.iter_mut().enumerate() {
            let [value, both, speed] = axis.covariance;
            let noise = (ACCELERATION[index] * units[index]).powi(2) * seconds;
            axis.value += axis.speed * seconds;
            axis.covariance = [
                value + seconds * (2.0 * both + seconds * (speed + noise / 3.0)),
                both + seconds * (speed + noise / 2.0),
                speed + noise,
            ];
        }
    }

    /// `noise_factor` multiplies the measurement's noise.
    pub fn correct(&mut self, seen: Rect, noise_factor: f32) {
        let values = coordinates(seen);
        let units = units(self.rect(), self.aspect);
        for (index, axis) in self.axes.iter_mut().enumerate() {
            let [value, both, speed] = axis.covariance;
            let total = value + (noise_factor * MEASUREMENT_NOISE[index] * units[index]).powi(2);
            let error = values[index] - axis.value;
            axis.value += value / total * error;
            axis.speed += both / total * error;
            axis.covariance = [value - value * value / total, both - value * both / total, speed - both * both / total];
        }
    }
}
