//! Linking, edits, undo, expiry, erasure and crashes in any order.

use super::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::collections::{BTreeMap, BTreeSet};

/// The name and hold of each stored track's person.
type View = BTreeMap<TrackId, (PersonId, Option<String>, bool)>;

fn view(site: &Site) -> View {
    let read = |reader: store::Reader| {
        let mut view = View::new();
        reader.each_track(|track| {
            let person = track.verdict.expect("it has been decided").person;
            let annotation = reader.annotation(person).unwrap();
            view.insert(track.id, (person, annotation.name, annotation.held));
        })?;
        Ok(view)
    };
    site.0.shared.readers.read(read).unwrap()
}

struct Trial {
    random: StdRng,
    seconds: f32,
    /// The tracks that had a name or a hold when an operator last touched their person, with it.
    vouched: BTreeMap<TrackId, (Option<String>, bool)>,
    erased: BTreeSet<TrackId>,
}

impl Trial {
    /// Some tracks change their look before they end, so that the linker revises.
    fn link(&mut self, site: &Site) {
        self.seconds += 15.0;
        let time = START.plus(self.seconds);
        let camera = self.random.random_range(0..2);
        let clothes = self.random.random_range(0..5);
        let seen = site.report(camera, time, clothes, Presence::Visible);
        if self.random.random_bool(0.3) {
            self.edit(site, seen.track);
        }
        let clothes = if self.random.random_bool(0.4) { self.random.random_range(0..5) } else { clothes };
        site.record([track(seen.track.0 - 1, camera, time, clothes, Presence::Ended).0], Vec::new()).unwrap();
    }

    fn any_track(&mut self, view: &View) -> Option<TrackId> {
        view.keys().nth(self.random.random_range(0..view.len().max(1))).copied()
    }

    fn edit(&mut self, site: &Site, track: TrackId) {
        let admin = site.admin();
        let before = view(site);
        let person = before[&track].0;
        let other_track = self.any_track(&before).unwrap();
        let other = before[&other_track].0;
        let reassignment = Reassignment { track, from: None, from_version: None, to: None };
        let kind = self.random.random_range(0..6);
        let outcome = match kind {
            0 => admin.set_name(person.into(), Some(format!("name {}", self.random.random::<u32>()))),
            1 => admin.set_held(person.into(), self.random.random_bool(0.8)),
            2 => admin.merge([person.into(), other.into()]),
            3 => admin.reassign(reassignment),
            4 => admin.reassign(Reassignment { to: Some(other.into()), ..reassignment }),
            _ => admin.undo(person.into()),
        };
        let edited = match outcome {
            Ok(edited) => edited.person,
            Err(error) => return assert!(matches!(error.downcast_ref(), Some(Refusal::Conflict(_))), "{error:#}"),
        };
        let after = view(site);
        for (track, (name, held)) in &mut self.vouched {
            let is_move = (2..=4).contains(&kind);
            assert!(!is_move || !*held || after[track].2, "{track:?} lost its hold in an edit of kind {kind}");
            (_, *name, *held) = after[track].clone();
        }
        if kind < 2 {
            let theirs = after.iter().filter(|(_, (person, ..))| *person == edited);
            self.vouched.extend(theirs.map(|(&track, (_, name, held))| (track, (name.clone(), *held))));
        }
        self.vouched.retain(|_, (name, held)| name.is_some() || *held);
    }

    /// With `crash`, the site stops as soon as the erasure has begun.
    fn erase(&mut self, site: &Site, track: TrackId, crash: bool) {
        let before = view(site);
        let person = before[&track].0;
        self.erased.extend(before.iter().filter(|(_, (owner, ..))| *owner == person).map(|(&track, _)| track));
        self.vouched.retain(|track, _| !self.erased.contains(track));
        let erasure = Erasure::Person(person.into());
        if crash {
            let begin = move |writer: &mut writer::Writer| {
                writer.stop();
                writer.begin_erasure("admin".to_owned(), &erasure)
            };
            site.0.writer.call(begin).unwrap();
        } else {
            site.admin().erase(erasure, false).unwrap();
        }
    }

    fn check(&mut self, site: &Site) {
        let view = view(site);
        assert!(view.keys().all(|track| !self.erased.contains(track)), "an erased track is back");
        self.vouched.retain(|track, (name, held)| {
            assert!(!*held || view.get(track).is_some_and(|(.., held)| *held), "{track:?} was held");
            assert!(view.get(track).is_none_or(|(_, now, _)| name.is_none() || now == name), "{track:?} was {name:?}");
            view.contains_key(track)
        });
    }
}

#[test]
fn no_held_track_or_name_is_lost_and_nothing_erased_comes_back() {
    for seed in 0..8 {
        let folder = tempfile::tempdir().unwrap();
        let mut site = open(folder.path());
        let random = StdRng::seed_from_u64(seed);
        let mut trial = Trial { random, seconds: 0.0, vouched: BTreeMap::new(), erased: BTreeSet::new() };
        for _ in 0..150 {
            match (trial.random.random_range(0..20), trial.any_track(&view(&site))) {
                (0..6, Some(track)) => trial.edit(&site, track),
                (6, Some(track)) => trial.erase(&site, track, false),
                (7, _) => site.age_by(trial.random.random_range(0.0..40.0) * HOUR).unwrap(),
                (8, track) => {
                    if let Some(track) = track.filter(|_| trial.random.random_bool(0.5)) {
                        trial.erase(&site, track, true);
                    }
                    drop(site);
                    site = open(folder.path());
                    let is_finished = |reader: store::Reader| Ok(reader.unfinished_erasures()?.is_empty());
                    eventually("any erasure is finished", || site.0.shared.readers.read(is_finished).unwrap());
                }
                _ => trial.link(&site),
            }
            trial.check(&site);
        }
    }
}
