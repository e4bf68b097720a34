//! Tokens, rights, search and the audit record.

use super::*;
use reidd_core::domain::ATTRIBUTES;

#[test]
fn search_finds_by_photo_and_description_within_a_range_and_is_audited() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let seen: Vec<_> = (0..9).map(|clothes| site.see(0, 10.0 * clothes as f32, clothes)).collect();
    let best = |search: Search| {
        let found = site.admin().search(&search)?;
        anyhow::Ok(found.first().filter(|best| best.score > 0.7).map(|best| best.visit.track))
    };
    let described = |name: &str| Search { attributes: vec![name.to_owned()], limit: 3, ..Search::default() };
    let later = Scope { from: Some(Time::new(START.plus(45.0), 0)), ..Scope::default() };
    assert_eq!(best(photo_of(4)).unwrap(), Some(seen[4].track));
    assert_eq!(best(Search { scope: later, ..photo_of(4) }).unwrap(), None);
    assert_eq!(best(described(ATTRIBUTES[3])).unwrap(), Some(seen[3].track));
    assert!(matches!(refusal(best(described("female"))), Refusal::Invalid(_)));
    assert_eq!(site.audited_actions(), ["search"; 3]);
}

#[test]
fn a_token_has_only_its_rights_and_only_until_revoked() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let first = site.make_first_token().unwrap().unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("token")).unwrap().trim(), first);
    std::fs::remove_file(site.token_file().unwrap()).unwrap();
    assert_eq!(site.token_file(), None);
    assert_eq!(site.authenticate(&first).unwrap().as_ref(), Some(site.admin().caller()));
    assert_eq!(site.make_first_token().unwrap(), None);
    let new = site.admin().add_token("guard".to_owned(), [Right::View].into()).unwrap();
    assert!(!String::from_utf8_lossy(&bytes_in(folder.path())).contains(&new.token));
    let guard = site.session(new.caller);
    assert!(matches!(refusal(guard.erase(Erasure::Everything, true)), Refusal::Forbidden(_)));
    assert!(matches!(refusal(guard.add_token("more".to_owned(), Right::ALL.into())), Refusal::Forbidden(_)));
    site.admin().revoke_token("guard".to_owned()).unwrap();
    assert_eq!(site.authenticate(&new.token).unwrap(), None);
}

#[test]
fn one_who_may_only_search_sees_only_the_thumbnails_that_they_found_and_each_view_is_audited() {
    let folder = tempfile::tempdir().unwrap();
    let site = open(folder.path());
    let [wanted, other] = [site.see(0, 0.0, 1), site.see(0, 10.0, 2)];
    let searcher = |name: &str| site.session(Caller { name: name.to_owned(), rights: [Right::Search].into() });
    let is_forbidden =
        |name, seen: &Seen| matches!(refusal(searcher(name).thumbnail(seen.track)), Refusal::Forbidden(_));
    assert!(is_forbidden("desk", &wanted));
    searcher("desk").search(&photo_of(1)).unwrap();
    assert!(is_forbidden("desk", &other) && is_forbidden("gate", &wanted));
    for session in [searcher("desk"), searcher("desk"), site.admin()] {
        session.thumbnail(wanted.track).unwrap();
    }
    let records = site.admin().audit_records(None, 10).unwrap();
    let records: Vec<_> = records.iter().map(|record| [&record.who[..], &record.action]).collect();
    assert_eq!(records, [["admin", "thumbnail"], ["desk", "thumbnail"], ["desk", "search"]]);
}
