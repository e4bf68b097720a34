use super::*;

fn name(site: &Site, seen: &Seen, name: &str) -> Person {
    site.admin().set_name(shown(&site.person(seen)), Some(name.to_owned())).unwrap()
}

fn hold(site: &Site, seen: &Seen, held: bool) -> Person {
    site.admin().set_held(shown(&site.person(seen)), held).unwrap()
}

fn undo(site: &Site, seen: &Seen) -> Result<Person> {
    site.admin().undo(shown(&site.person(seen)))
}

/// The name, hold and number of tracks of the track's person.
fn about(site: &Site, seen: &Seen) -> (String, bool, u64) {
    let person = site.person(seen);
    (person.name.unwrap_or_default(), person.held, person.tracks)
}

#[track_caller]
fn assert_conflict<T>(outcome: Result<T>) {
    assert!(matches!(refusal(outcome), Refusal::Conflict(_)));
}

#[test]
fn an_operators_corrections_are_events_and_outlast_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = [site.see(0, 0.0, 1), site.see(1, 20.0, 1), site.see(0, 40.0, 2)];
    let [red, _, blue] = seen.each_ref().map(|seen| site.owner(seen).unwrap());
    let last = site.log().last_seq();
    let other = site.admin().reassign(split(&seen[1])).unwrap().person;
    name(&site, &seen[2], "<b>");
    assert_eq!(site.admin().merge([blue.into(), red.into()]).unwrap().name.as_deref(), Some("<b>"));
    assert!(matches!(site.events(last)[..], [Body::PersonCorrected { .. }, Body::PersonMerged { .. }]));
    assert_conflict(site.admin().reassign(split(&seen[1])));
    drop(site);
    let site = open(folder.path());
    assert_eq!(seen.each_ref().map(|seen| site.owner(seen).unwrap()), [red, other, red]);
    assert_eq!(site.admin().journey(blue).unwrap().person.person, red);
    let archive = site.admin().export(red).unwrap();
    assert_eq!((tar::Archive::new(&archive[..]).entries().unwrap().count(), seen[2].traces_in(&archive)), (3, 1));
    assert_eq!(site.audited_actions(), ["reassign", "name", "merge", "view", "export"]);
}

#[test]
fn the_linker_leaves_a_named_track_with_its_name_though_it_turns_out_to_look_like_somebody_else() {
    // Returns the people of an earlier track, and of one that comes to look like it.
    let people_after = |names: [Option<&str>; 2]| {
        let folder = tempfile::tempdir().unwrap();
        let site = open(folder.path());
        let seen = [site.see(0, 0.0, 1), site.report(1, START.plus(20.0), 2, Presence::Visible)];
        for (seen, given) in seen.iter().zip(names) {
            if let Some(given) = given {
                name(&site, seen, given);
            }
        }
        site.record([track(1, 1, START.plus(20.0), 1, Presence::Ended).0], Vec::new()).unwrap();
        seen.each_ref().map(|seen| site.person(seen))
    };
    let [first, second] = people_after([None, None]);
    assert_eq!(first.person, second.person);
    let [first, second] = people_after([Some("Courier"), Some("Guard")]);
    assert_eq!([first.name.unwrap(), second.name.unwrap()], ["Courier", "Guard"]);
    let [first, second] = people_after([None, Some("Guard")]);
    assert_eq!([first.name, second.name], [None, Some("Guard".to_owned())]);
}

#[test]
fn an_action_on_somebody_who_has_changed_since_they_were_shown_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let admin = site.admin();
    let [held, passer_by, third] = [site.see(0, 0.0, 1), site.see(0, 10.0, 2), site.see(0, 20.0, 3)];
    hold(&site, &held, true);
    let stale = shown(&site.person(&passer_by));
    admin.merge([shown(&site.person(&held)), stale]).unwrap();
    let fresh = shown(&site.person(&third));
    assert_conflict(admin.erase(Erasure::Person(stale), false));
    assert_conflict(admin.erase(Erasure::Person(stale), true));
    assert_conflict(admin.set_name(stale, Some("Courier".to_owned())));
    assert_conflict(admin.set_held(stale, false));
    assert_conflict(admin.merge([fresh, stale]));
    assert_conflict(admin.undo(stale));
    assert_conflict(admin.reassign(Reassignment { from: Some(stale.id), ..split(&passer_by) }));
    assert_conflict(admin.reassign(Reassignment { from_version: stale.version, ..split(&passer_by) }));
    assert_conflict(admin.reassign(Reassignment { to: Some(stale), ..split(&third) }));
    assert_eq!(about(&site, &held), (String::new(), true, 2));

    assert_eq!(site.owner(&site.see(1, 40.0, 3)), Some(fresh.id));
    assert_conflict(admin.erase(Erasure::Person(fresh), false));
}

#[test]
fn what_is_split_from_somebody_held_stays_held() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = [site.see(0, 0.0, 1), site.see(1, 20.0, 1)];
    name(&site, &seen[0], "Courier");
    hold(&site, &seen[0], true);
    site.age_by(100.0 * HOUR).unwrap();
    site.admin().reassign(split(&seen[0])).unwrap();
    site.age_by(100.0 * HOUR).unwrap();
    assert_eq!(seen.each_ref().map(|seen| about(&site, seen)), [(String::new(), true, 1), ("Courier".into(), true, 1)]);
}

#[test]
fn edits_are_undone_last_first_also_after_a_restart_but_not_after_a_day() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen = [site.see(0, 0.0, 1), site.see(0, 10.0, 2), site.see(1, 30.0, 2), site.see(0, 50.0, 3)];
    let everybody = |site: &Site| seen.each_ref().map(|seen| about(site, seen));
    let edits: [&dyn Fn() -> Person; 6] = [
        &|| name(&site, &seen[0], "Courier"),
        &|| name(&site, &seen[1], "Guard"),
        &|| hold(&site, &seen[1], true),
        &|| site.admin().merge([0, 1].map(|at| shown(&site.person(&seen[at])))).unwrap(),
        &|| site.admin().reassign(Reassignment { to: Some(shown(&site.person(&seen[3]))), ..split(&seen[2]) }).unwrap(),
        &|| hold(&site, &seen[3], false),
    ];
    let mut before = Vec::new();
    for edit in edits {
        before.push(everybody(&site));
        edit();
    }
    drop(site);
    let site = open(folder.path());
    assert_eq!(about(&site, &seen[1]), ("Courier".into(), true, 2));
    assert_conflict(undo(&site, &seen[0]));
    for (at, action) in [(3, "release"), (0, "reassign"), (0, "merge"), (1, "hold"), (2, "name")] {
        assert_eq!(site.person(&seen[at]).undo.unwrap(), action);
        undo(&site, &seen[at]).unwrap();
        assert_eq!(everybody(&site), before.pop().unwrap(), "{action}");
    }
    assert_eq!(site.audited_actions()[6..], ["undo"; 5]);
    site.age_by(25.0 * HOUR).unwrap();
    assert_conflict(undo(&site, &seen[0]));
}
