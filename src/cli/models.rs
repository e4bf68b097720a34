//! `reidd models`.

use crate::published::{CATALOGUE, Origin, Published, folder_to_install_in};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::io::Write;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Download a model from its publisher, check it against its pinned checksum, and install it
    Add {
        #[arg(value_name = "NAME", value_parser = model_by_name())]
        model: &'static Published<'static>,
        /// A folder or a url that holds the publisher's files, to take them from in its place
        #[arg(long, value_name = "FOLDER_OR_URL")]
        from: Option<Origin>,
    },
    /// Print the models that can be added, with their licences and where each is installed
    List,
}

fn model_by_name() -> impl TypedValueParser<Value = &'static Published<'static>> {
    PossibleValuesParser::new(CATALOGUE.iter().map(|model| model.name))
        .map(|name| Published::named(&name).expect("it is one of the catalogue's"))
}

fn describe(out: &mut impl Write, model: &Published) -> Result<()> {
    writeln!(out, "{}: {}, for the {}", model.name, model.title, model.role.key())?;
    Ok(writeln!(out, "  licence: {}, at {}", model.licence, model.licence_url)?)
}

pub fn run(command: Command) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match command {
        Command::Add { model, from } => {
            describe(&mut out, model)?;
            // The service runs as another user, and a model is no secret.
            rustix::process::umask(0o022.into());
            let file = model.install(&from.unwrap_or_else(|| model.url.into()), &folder_to_install_in()?)?;
            writeln!(out, "  installed: {}", file.display())?;
            writeln!(out, "To use it, install OpenVINO:\n\n    pip install --no-deps --target /opt/intel openvino\n")?;
            writeln!(out, "and add this to cams.toml:\n\n    [models]\n    {} = {:?}", model.role.key(), model.name)?;
            writeln!(out, "    openvino_runtime = \"/opt/intel/openvino/libs\"")?;
        }
        Command::List => {
            for model in CATALOGUE {
                describe(&mut out, model)?;
                for file in model.files {
                    writeln!(out, "  file: {}/{}", model.url, file.name)?;
                }
                match model.installed() {
                    Some(file) => writeln!(out, "  installed: {}", file.display())?,
                    None => writeln!(out, "  not installed")?,
                }
            }
        }
    }
    Ok(())
}
