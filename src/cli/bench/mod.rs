//! `reidd bench`: the speed of each network, on random weights and pixels, and the cameras that this machine can hold.

#[cfg(feature = "cameras")]
mod capacity;

use super::device::DeviceChoice;
use anyhow::{Context, Result};
use candle_core::{Device, Tensor};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reidd_kernels::Isa;
use reidd_vision::nn::{Graph, Int8Network, Network, detector, mudeep};
use reidd_vision::{Detector, Embedder};
use serde::Serialize;
use std::io::Write;
use std::time::Instant;

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum NetworkName {
    Detector,
    Embedder,
    /// MuDeep as published, up to its saliency fusion
    PaperTrunk,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Time only these, and count no cameras
    #[cfg_attr(feature = "cameras", arg(conflicts_with_all = ["size", "rate", "people", "video"]))]
    networks: Vec<NetworkName>,
    #[cfg(feature = "cameras")]
    #[command(flatten)]
    cameras: capacity::Cameras,
    /// Time training too: a forward and a backward pass
    #[arg(long)]
    training: bool,
    /// avx512-bf16, avx512, avx2 or portable [default: the fastest that this CPU has]
    #[arg(long, value_parser = instruction_set)]
    kernels: Option<Isa>,
    /// Seconds for each timing
    #[arg(long, default_value_t = 3)]
    seconds: u16,
    /// Print JSON, with each network's layers
    #[arg(long)]
    json: bool,
}

fn instruction_set(name: &str) -> Result<Isa> {
    let names: Vec<_> = Isa::available().into_iter().map(Isa::name).collect();
    Isa::available()
        .into_iter()
        .find(|isa| isa.name() == name)
        .with_context(|| format!("this CPU has {}", names.join(", ")))
}

#[derive(Serialize)]
struct Speed {
    network: NetworkName,
    kernels: &'static str,
    threads: usize,
    batch: usize,
    size: [usize; 2],
    gmac: f64,
    /// Images a second.
    inference: f64,
    training: Option<f64>,
    graph: Graph,
}

/// Rounds a second, after one to warm up.
fn rate(seconds: u16, round: impl Fn() -> Result<()>) -> Result<f64> {
    round()?;
    let start = Instant::now();
    let mut rounds = 0.0;
    while rounds == 0.0 || start.elapsed().as_secs() < u64::from(seconds) {
        round()?;
        rounds += 1.0;
    }
    Ok(rounds / start.elapsed().as_secs_f64())
}

fn measure(network: NetworkName, arguments: &Arguments) -> Result<Speed> {
    let isa = arguments.kernels.unwrap_or_else(Isa::best);
    let threads = rayon::current_num_threads();
    let (graph, size, batch) = match network {
        NetworkName::Detector => (detector::graph(&Detector::built_in_weights()?)?, detector::FRAME, threads),
        NetworkName::Embedder => (mudeep::compact(&Embedder::built_in_weights()?)?, mudeep::CROP, threads.max(16)),
        NetworkName::PaperTrunk => (mudeep::published_trunk(), [160, 64], threads.max(16)),
    };
    let mut rng = StdRng::seed_from_u64(0);
    let floats = Network::new(graph.clone(), &Network::fresh_weights(&graph, &mut rng)?, &Device::Cpu, isa)?;
    let pixels = (0..batch * size[0] * size[1] * 3).map(|_| rng.random::<u8>());
    let images = Tensor::from_iter(pixels, &Device::Cpu)?.reshape((batch, size[0], size[1], 3))?;
    let bytes = Int8Network::new(graph.clone(), &floats.export(&[images.narrow(0, 0, 1)?])?, isa)?;

    let inference = batch as f64 * rate(arguments.seconds, || Ok(images.apply_op1_no_bwd(&bytes).map(drop)?))?;
    let step = || Ok(floats.forward(&images, true)?.backward().map(drop)?);
    if arguments.training {
        reidd_train::train::keep_freed_memory();
    }
    let training =
        arguments.training.then(|| rate(arguments.seconds, step)).transpose()?.map(|rate| batch as f64 * rate);
    Ok(Speed {
        network,
        kernels: isa.name(),
        threads,
        batch,
        size,
        gmac: graph.cost(size) as f64 / 1e9,
        inference,
        training,
        graph,
    })
}

#[cfg(not(feature = "cameras"))]
pub fn run(arguments: &Arguments, _: DeviceChoice) -> Result<()> {
    let named = &arguments.networks;
    time_networks(if named.is_empty() { &[NetworkName::Detector, NetworkName::Embedder] } else { named }, arguments)
}

#[cfg(feature = "cameras")]
pub fn run(arguments: &Arguments, device: DeviceChoice) -> Result<()> {
    use super::device::{load_detector, load_embedder};
    if !arguments.networks.is_empty() {
        return time_networks(&arguments.networks, arguments);
    }
    if arguments.cameras.video.is_none() {
        time_networks(&[NetworkName::Detector, NetworkName::Embedder], arguments)?;
    }
    let models = crate::config::Models::default();
    let runtime = device.runtime()?;
    let detector = load_detector(&models, &runtime)?;
    let embedder = load_embedder(&models, &runtime)?;
    let capacity = capacity::measure(&arguments.cameras, detector, embedder, arguments.seconds)?;
    let text = if arguments.json { serde_json::to_string(&capacity)? } else { capacity.to_string() };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn time_networks(networks: &[NetworkName], arguments: &Arguments) -> Result<()> {
    for &network in networks {
        let speed = measure(network, arguments)?;
        let line = if arguments.json {
            serde_json::to_string(&speed)?
        } else {
            let Speed { kernels, threads, size: [height, width], gmac, inference, training, .. } = speed;
            let name = serde_json::to_value(network)?;
            let training = training.map_or(String::new(), |rate| format!(", training {rate:.1}"));
            format!(
                "{}: {inference:.1} images a second{training} ({width} x {height}, {gmac:.2} GMAC, {kernels}, {threads} threads)",
                name.as_str().unwrap_or_default()
            )
        };
        writeln!(std::io::stdout(), "{line}")?;
    }
    Ok(())
}
