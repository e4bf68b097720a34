//! Serves two parts of one street scene as RTSP cameras, runs reidd on them and tells what it finds.
//! `scripts/demo` builds and runs it.

#[path = "../tests/support/mod.rs"]
mod support;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::io::IsTerminal;
use std::process::Command;
use std::time::Instant;
use support::footage;
use support::process::{Running, links_cameras};
use support::server::Server;

fn main() -> Result<()> {
    let reidd =
        std::env::current_exe()?.ancestors().nth(2).context("the demo is not in a cargo build folder")?.join("reidd");
    let server =
        Server::start(0, &[("west", footage::camera(footage::WEST)), ("east", footage::camera(footage::EAST))], None);
    let folder = tempfile::tempdir()?;
    let cameras = [server.camera("west"), server.camera("east")].join("\n");
    std::fs::write(folder.path().join("cams.toml"), &cameras)?;
    println!(
        "Two cameras with a blind strip between them, live for 80 seconds. This is the whole of cams.toml:\n\n{cameras}"
    );
    println!("$ reidd --cameras cams.toml\n");

    let mut running =
        Running::start(Command::new(reidd).args(["--cameras", "cams.toml", "--state", "state"]).current_dir(&folder));
    let start = Instant::now();
    running.until(|_| true);
    let [url, token] = ["url", "token"].map(|name| std::fs::read_to_string(folder.path().join("state").join(name)));
    println!("\nWatch it in the console: {}#token={}\n", url?.trim(), token?.trim());
    running.until(|event| {
        if let Some(story) = tell(event) {
            println!("{:5.1} s  {story}", start.elapsed().as_secs_f32());
        }
        event["type"] == "camera.down"
    });
    drop(server);
    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        println!("\nThe footage has ended. The console stays open until you press Enter.");
        std::io::stdin().read_line(&mut String::new())?;
    }
    ensure!(running.stop().success(), "reidd failed");

    let count = |kind: &str| running.events.iter().filter(|event| event["type"] == kind).count();
    let across = running.events.iter().filter(|event| links_cameras(event)).count();
    let [tracks, links, revisions] =
        [count("track.ended"), count("person.linked"), count("person.corrected") + count("person.merged")];
    println!("\n{tracks} tracks, {links} links ({across} from one camera to the other) and {revisions} revisions.");
    ensure!(across > 0, "nobody was linked between the cameras");
    Ok(())
}

fn tell(event: &Value) -> Option<String> {
    let person = &event["person"];
    let camera = event["camera"].as_str().unwrap_or_default();
    let from = event["from_camera"].as_str();
    let sure = 100.0 * event["confidence"].as_f64().unwrap_or_default();
    Some(match event["type"].as_str()? {
        "person.new" => format!("{camera}: somebody new, person {person}"),
        "person.linked" if links_cameras(event) => {
            format!("{camera}: person {person} arrives from {} ({sure:.0}% sure)  <-- across cameras", from?)
        }
        "person.linked" => format!("{camera}: person {person} is back ({sure:.0}% sure)"),
        "person.corrected" => format!("{camera}: that was person {person}, not {}", event["was"]),
        "person.merged" => format!("person {} turns out to be person {person}", event["was"]),
        _ => return None,
    })
}
