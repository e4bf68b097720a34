//! `reidd discover`.

use super::{Entry, printable};
use crate::config::read_secret;
use anyhow::{Context, Result, ensure};
use log::warn;
use reidd_net::onvif::{self, Device, MULTICAST, Stream};
use std::collections::HashSet;
use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

/// A stream of this many lines is taken over any larger one, since decoding is most of a camera's cost.
const ENOUGH_LINES: u32 = 480;
/// Devices that are asked at once.
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    /// The cameras' ONVIF user. Every device that answers is sent a digest of its password
    #[arg(long, requires = "password_file")]
    user: Option<String>,
    /// A file that holds that user's password
    #[arg(long, value_name = "FILE", requires = "user")]
    password_file: Option<PathBuf>,
    /// Ask only this address, as for a camera on another network. May be repeated [default: everybody, by multicast]
    #[arg(long, value_name = "IP[:PORT]", value_parser = target)]
    to: Vec<SocketAddr>,
    /// This machine's address on the cameras' network, if it is on several
    #[arg(long, value_name = "IP", default_value = "0.0.0.0")]
    from: IpAddr,
    /// How long to wait for answers
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=60))]
    seconds: u64,
}

fn target(text: &str) -> Result<SocketAddr, &'static str> {
    let at_usual_port = |_| text.parse().map(|address| SocketAddr::new(address, MULTICAST.port()));
    text.parse().or_else(at_usual_port).map_err(|_| "write an address, as in 192.0.2.10")
}

/// The streams of each source, in the device's order of sources, with the one to use first.
fn by_source(streams: Vec<Stream>) -> Vec<Vec<Stream>> {
    let mut sources: Vec<Vec<Stream>> = Vec::new();
    for stream in streams {
        match sources.iter_mut().find(|source| source[0].source == stream.source) {
            Some(source) => source.push(stream),
            None => sources.push(vec![stream]),
        }
    }
    for source in &mut sources {
        source.sort_by_key(|&Stream { size: [lines, _], .. }| (lines < ENOUGH_LINES, lines.abs_diff(ENOUGH_LINES)));
    }
    sources
}

/// Named by its address, and by a number too if that is `taken`.
fn entry(device: &Device, source: &[Stream], taken: &mut HashSet<String>) -> Entry {
    let mut entry = Entry::default();
    let by_address = format!("camera-{}", device.address).replace(['.', ':'], "-");
    let mut names = [by_address.clone()].into_iter().chain((2..).map(|number| format!("{by_address}-{number}")));
    entry.set("name", names.find(|name| taken.insert(name.clone())).expect("there are always more numbers"));
    if let Some(name) = &device.name {
        entry.set("label", printable(name));
    }
    entry.set("url", source[0].url.as_str());
    for (index, Stream { size: [height, width], url, .. }) in source.iter().enumerate() {
        entry.notes.push(match index {
            0 => format!("{width} x {height}"),
            _ => format!("It also has {width} x {height} at {url}"),
        });
    }
    entry
}

pub fn run(Arguments { user, password_file, to, from, seconds }: Arguments) -> Result<()> {
    let password_file = password_file.map(std::path::absolute).transpose()?;
    let read = |path: &PathBuf| read_secret(path).with_context(|| format!("cannot read {}", path.display()));
    let login = user.zip(password_file.as_ref().map(read).transpose()?);
    let targets = if to.is_empty() { vec![MULTICAST] } else { to };
    let devices = onvif::discover(from, &targets, Duration::from_secs(seconds))?;
    ensure!(
        !devices.is_empty(),
        "no camera answered; switch ONVIF on in the camera, name this machine's address on its network with --from, \
         or ask the camera's own address with --to"
    );

    let mut names = HashSet::new();
    let mut failures = 0;
    for devices in devices.chunks(AT_ONCE) {
        let answers: Vec<_> = std::thread::scope(|scope| {
            let asking = devices.iter().map(|device| scope.spawn(|| onvif::streams(device, login.as_ref())));
            Vec::from_iter(asking).into_iter().map(|asked| asked.join().expect("it does not panic")).collect()
        });
        for (device, answer) in devices.iter().zip(answers) {
            let streams = answer.unwrap_or_else(|error| {
                let name = printable(device.name.as_deref().unwrap_or("a camera"));
                warn!("{name} at {}: {error:#}", device.service.authority());
                failures += 1;
                Vec::new()
            });
            for source in by_source(streams) {
                let mut entry = entry(device, &source, &mut names);
                if let (Some((user, _)), Some(file)) = (&login, &password_file) {
                    entry.set("user", user.as_str());
                    entry.set("password_file", file.to_string_lossy().as_ref());
                }
                writeln!(std::io::stdout(), "{entry}")?;
            }
        }
    }
    ensure!(failures == 0, "{failures} of the {} devices that answered gave no stream", devices.len());
    Ok(())
}
