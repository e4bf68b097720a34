//! `reidd probe`: a device's agreement with the CPU, and its speed at each size of batch.

use super::device::DeviceChoice;
use super::print_json;
use anyhow::Result;
use reidd_core::domain::Rect;
use reidd_vision::nn::detector::FRAME;
use reidd_vision::nn::mudeep::CROP;
use reidd_vision::parity::{BuiltInNetwork, TestCard};
use serde_json::json;
use std::time::{Duration, Instant};

/// As many callers as keep a GPU's streams busy.
const CALLERS: usize = 6;

#[derive(clap::Args)]
pub struct Arguments {
    /// Images in each call
    #[arg(long, value_delimiter = ',', default_value = "1,16,256")]
    batches: Vec<usize>,
    /// For each timing
    #[arg(long, default_value_t = 2)]
    seconds: u16,
}

/// Calls a second, from so many threads at once.
fn rate(callers: usize, seconds: u16, call: impl Fn() -> Result<()> + Sync) -> Result<f64> {
    let start = Instant::now();
    let limit = Duration::from_secs(seconds.into());
    let repeat = || {
        let mut calls = 0.0;
        while calls == 0.0 || start.elapsed() < limit {
            call()?;
            calls += 1.0;
        }
        Ok(calls)
    };
    let calls: Result<f64> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..callers).map(|_| scope.spawn(repeat)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).sum()
    });
    Ok(calls? / start.elapsed().as_secs_f64())
}

pub fn run(Arguments { batches, seconds }: &Arguments, device: DeviceChoice) -> Result<()> {
    let runtime = device.runtime()?;
    let card = TestCard::new([1080, 1920]);
    let views = [(card.picture().bounds(), FRAME), (Rect::new(800.0, 400.0, 100.0, 250.0), CROP)];
    for (network, (region, size)) in BuiltInNetwork::both()?.into_iter().zip(views) {
        let backend = network.backend(&runtime)?;
        let mut timings = Vec::new();
        for &batch in batches {
            let call = || backend.run(vec![(card.picture(), region); batch], size).map(drop);
            rate(CALLERS, 0, call)?;
            let [alone, together] =
                [1, CALLERS].map(|callers| rate(callers, *seconds, call).map(|calls| calls * batch as f64));
            timings.push(json!({"batch": batch, "one_caller": alone?, "many_callers": together?}));
        }
        print_json(&json!({
            "network": network.name,
            "device": runtime.to_string(),
            "output_cosine": network.output_cosine(&runtime)?,
            "gradient_cosine": network.gradient_cosine(&runtime.device())?,
            "images_a_second": timings,
            "size": size,
            "graph": network.graph,
        }))?;
    }
    Ok(())
}
