//! `reidd search` and `reidd forget`.

use super::state::State;
use super::times;
use crate::cli::print_json;
use anyhow::{Context, Result, ensure};
use clap::ArgGroup;
use clap::builder::PossibleValuesParser;
use log::{info, warn};
use reidd_core::domain::{ATTRIBUTES, PersonId, Timestamp, TrackId, UNIT};
use reidd_net::relay;
use reidd_site::Refusal;
use reidd_site::control::Request;
use reidd_site::store::{Span, expect_site};
use reidd_site::wire::{Erased, Erasure, Likeness, Match, PersonRef, PhotoBox, PhotoPeople, Scope, Search, Time};
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_PHOTO_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
struct Selection {
    /// Only tracks in view at or after this time: 2027-01-04T08:00:00Z, or a span before now such as 2h
    #[arg(long, value_name = "TIME", value_parser = times::past)]
    from: Option<Time>,
    /// Only tracks in view at or before this time
    #[arg(long, value_name = "TIME", value_parser = times::past)]
    to: Option<Time>,
    /// Only this camera's tracks
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// Whom to look for in the photo, in fractions of it [default: the most prominent person]
    #[arg(long = "box", value_name = "X,Y,W,H", requires = "photo")]
    photo_box: Option<PhotoBox>,
    /// The configuration, needed for a photo only if it names its own models and no daemon runs
    #[arg(long, value_name = "FILE")]
    cameras: Option<PathBuf>,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("by").required(true).multiple(true)))]
pub struct SearchArguments {
    /// A crop of one person, or a scene, whose most prominent person is taken
    #[arg(long, value_name = "FILE", group = "by", conflicts_with = "track")]
    photo: Option<PathBuf>,
    /// Whoever looks like this track
    #[arg(long, value_name = "ID", group = "by")]
    track: Option<u64>,
    /// What they wear or carry, separated by commas
    #[arg(long, value_name = "ATTRIBUTES", group = "by", value_delimiter = ',', value_parser = PossibleValuesParser::new(ATTRIBUTES))]
    description: Vec<String>,
    /// People to print, at most
    #[arg(long, default_value_t = 10)]
    limit: usize,
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("what").required(true).multiple(true).args(["person", "photo", "all", "from", "to"])))]
pub struct ForgetArguments {
    /// The person with this id
    #[arg(long, value_name = "ID", conflicts_with_all = ["photo", "all", "from", "to", "camera"])]
    person: Option<u64>,
    /// The one person who looks most like this photo; --from, --to and --camera say where to look
    #[arg(long, value_name = "FILE")]
    photo: Option<PathBuf>,
    /// The likeness that a photo's best match needs
    #[arg(long, value_name = "COSINE", default_value_t = 0.6, requires = "photo")]
    least_score: f32,
    /// Everybody, and all that was learned of the site
    #[arg(long, conflicts_with_all = ["photo", "from", "to", "camera"])]
    all: bool,
    /// Print what would be erased, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn read_photo(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_PHOTO_BYTES + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("cannot read {}", path.display()))? as u64;
    ensure!(length <= MAX_PHOTO_BYTES, "{} is over the limit of {} MiB", path.display(), MAX_PHOTO_BYTES >> 20);
    Ok(bytes)
}

fn log_choice(PhotoPeople { people, chosen }: &PhotoPeople) {
    let Some(chosen) = *chosen else { return };
    if people.is_empty() {
        warn!("nobody was found in the photo, so all of it is taken for one person");
    } else if chosen == UNIT {
        info!("all of the photo is taken for one person");
    } else {
        info!("looking for the person at {:.3}", PhotoBox(chosen));
    }
    for other in people.iter().skip(1) {
        warn!("the photo shows somebody else too; to look for them, give --box {:.3}", PhotoBox(other.rect));
    }
}

impl Selection {
    fn scope(&self) -> Scope {
        Scope { from: self.from, to: self.to, camera: self.camera.clone() }
    }

    /// With no `--box`, it says whom it chose.
    fn photo(&self, path: &Path) -> Result<Likeness> {
        let file = read_photo(path)?;
        if self.photo_box.is_none() {
            log_choice(&self.state.ask_with(self.cameras.as_deref(), Request::PeopleInPhoto(file.clone()))?);
        }
        Ok(Likeness::Photo(file, self.photo_box))
    }

    fn search(&self, likeness: Option<Likeness>, attributes: Vec<String>, limit: usize) -> Result<Vec<Match>> {
        let search = Search { likeness, attributes, scope: self.scope(), limit };
        self.state.ask_with(self.cameras.as_deref(), Request::Search(search))
    }
}

pub fn search(SearchArguments { photo: file, track, description, limit, selection }: SearchArguments) -> Result<()> {
    let photo = file.map(|path| selection.photo(&path)).transpose()?;
    let likeness = photo.or(track.map(|track| Likeness::Track(TrackId(track))));
    selection.search(likeness, description, limit)?.iter().try_for_each(print_json)
}

/// Only the best is erased, since erasing a look-alike cannot be undone.
fn best_match(selection: &Selection, file: &Path, least_score: f32) -> Result<PersonRef> {
    let matches = selection.search(Some(selection.photo(file)?), Vec::new(), 5)?;
    for found in matches.iter().filter(|found| found.score >= least_score) {
        info!("person {} looks like the photo: {:.2}", found.person.person.0, found.score);
    }
    let why = match matches.first() {
        Some(Match { person, score, .. }) if *score >= least_score => {
            return Ok(PersonRef { id: person.person, version: Some(person.version) });
        }
        Some(Match { person, score, .. }) => {
            format!("nobody looks like the photo; the nearest is person {}, at {score:.2}", person.person.0)
        }
        None => "nobody looks like the photo".to_owned(),
    };
    Err(Refusal::NotFound(why).into())
}

pub fn forget(ForgetArguments { person, photo, least_score, all, dry_run, selection }: ForgetArguments) -> Result<()> {
    let folder = selection.state.folder()?;
    // One folder may have served both an edge and a whole site.
    let edge_only = relay::holds_spool(&folder) && expect_site(&folder).is_err();
    if person.is_some() || photo.is_some() {
        ensure!(
            !edge_only,
            "{} is an edge's, and only the linker knows people; give a time range here",
            folder.display()
        );
    } else if relay::holds_spool(&folder) {
        let bound = |time: Option<Time>, open: Timestamp| time.map_or(open, |time| time.on_timeline(0));
        let times = bound(selection.from, Span::ALWAYS.from)..=bound(selection.to, Span::ALWAYS.to);
        let sightings = relay::forget_spooled(&folder, times, selection.camera.as_deref(), dry_run)?;
        print_json(&serde_json::json!({"dry_run": dry_run, "spooled_sightings": sightings}))?;
        if edge_only {
            return Ok(());
        }
    }
    let erasure = match (person, photo) {
        (Some(person), _) => Erasure::Person(PersonId(person).into()),
        (_, Some(file)) => Erasure::Person(best_match(&selection, &file, least_score)?),
        _ if all => Erasure::Everything,
        _ => Erasure::Tracks(selection.scope()),
    };
    print_json(&selection.state.ask::<Erased>(Request::Erase { erasure, dry_run })?)
}
