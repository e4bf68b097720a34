//! `reidd manual` and `reidd completions`, both made from the command line's own definition.

use super::Call;
use anyhow::{Context, Result};
use clap::CommandFactory;
use std::io::Write;
use std::path::Path;

pub fn pages(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Call::command(), folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Call::command(), "reidd", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
