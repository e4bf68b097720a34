use super::*;
use crate::wire::Suggestion;

/// Ann leaves the lobby. Bob, at the dock, is named and then turns out to look just like her.
fn ann_and_bob(site: &Site) -> [Seen; 2] {
    let seen = [site.see(0, 0.0, 1), site.report(1, START.plus(20.0), 2, Presence::Visible)];
    for (seen, name) in seen.iter().zip(["Ann", "Bob"]) {
        site.admin().set_name(shown(&site.person(seen)), Some(name.to_owned())).unwrap();
    }
    look_like_ann(site, Presence::Visible);
    seen
}

fn look_like_ann(site: &Site, presence: Presence) {
    site.record([track(1, 1, START.plus(20.0), 1, presence).0], Vec::new()).unwrap();
}

fn suggestions(site: &Site) -> Vec<Suggestion> {
    site.admin().suggestions(None, 10).unwrap()
}

#[test]
fn a_merge_of_two_named_people_is_suggested_once_and_can_be_accepted_and_undone() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let [ann, bob] = ann_and_bob(&site);
    look_like_ann(&site, Presence::Ended);
    drop(site);
    let site = open(folder.path());
    let [made] = &suggestions(&site)[..] else { panic!("{:?}", suggestions(&site)) };
    assert_eq!((made.merge, made.visit.track, made.to_visit.track), (true, bob.track, ann.track));
    for seen in [&ann, &bob] {
        assert_eq!(site.admin().suggestions(site.owner(seen), 10).unwrap(), std::slice::from_ref(made));
    }

    let stale = site.admin().accept_suggestion(made.suggestion, [Some(made.from.version + 1), None]);
    assert!(matches!(refusal(stale), Refusal::Conflict(_)));
    let both = site.admin().accept_suggestion(made.suggestion, [made.from.version, made.to.version].map(Some)).unwrap();
    assert_eq!((both.tracks, suggestions(&site).len()), (2, 0));
    site.admin().undo(shown(&both)).unwrap();
    assert_eq!(site.person(&bob).name.as_deref(), Some("Bob"));
}

#[test]
fn a_held_persons_track_that_turns_out_to_be_anothers_is_suggested_alone() {
    let site = open_store(Store::in_memory().unwrap(), "first", Timing::Recorded);
    let [other, held] = [site.see(0, 0.0, 1), site.see(0, 5.0, 2)];
    let doubtful = site.report(1, START.plus(20.0), 2, Presence::Visible);
    site.admin().set_held(shown(&site.person(&held)), true).unwrap();
    site.record([track(2, 1, START.plus(20.0), 1, Presence::Ended).0], Vec::new()).unwrap();
    assert_eq!(site.owner(&doubtful), site.owner(&held));

    let [made] = &suggestions(&site)[..] else { panic!("{:?}", suggestions(&site)) };
    assert!(!made.merge);
    site.admin().accept_suggestion(made.suggestion, [None; 2]).unwrap();
    assert_eq!((site.owner(&doubtful), site.person(&held).tracks), (site.owner(&other), 1));
}

#[test]
fn what_was_dismissed_or_split_is_not_suggested_again() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    ann_and_bob(&site);
    site.admin().dismiss_suggestion(suggestions(&site)[0].suggestion).unwrap();
    look_like_ann(&site, Presence::Ended);
    assert_eq!(site.audited_actions().last().unwrap(), "dismiss suggestion");

    let pair = [site.see(0, 100.0, 3), site.report(1, START.plus(120.0), 3, Presence::Visible)];
    assert_eq!(site.owner(&pair[0]), site.owner(&pair[1]));
    site.admin().reassign(split(&pair[1])).unwrap();
    site.record([track(3, 1, START.plus(120.0), 3, Presence::Ended).0], Vec::new()).unwrap();
    assert_eq!(suggestions(&site), []);
}

#[test]
fn erasure_and_expiry_reach_suggestions() {
    for erases in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let site = open(folder.path());
        let [ann, _] = ann_and_bob(&site);
        assert_eq!(suggestions(&site).len(), 1);
        if erases {
            site.admin().erase(Erasure::Person(shown(&site.person(&ann))), false).unwrap();
        } else {
            site.age_by(73.0 * HOUR).unwrap();
        }
        assert_eq!(rows_in(folder.path(), "suggestion"), 0);
    }
}
