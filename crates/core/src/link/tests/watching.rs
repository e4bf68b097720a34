//! The confidence of a match with the watchlist.

use super::*;
use crate::domain::WatchId;
use crate::link::{Watch, WatchPicture};

/// With an entry for each of `listed`, and after so many strangers, the matches that a red coat raises.
fn confidences(listed: &[u64], passers_by: u64) -> Vec<f32> {
    let mut site = Site::new(Vec::new());
    for (id, &clothes) in (0..).zip(listed) {
        let pictures = vec![WatchPicture { appearance: Appearance::new(look(clothes, 9000 + id), 1), seen: None }];
        site.linker.watch(Watch { id: WatchId(id), name: "".into(), is_staff: false, min_confidence: 0.05, pictures });
    }
    for stranger in 0..passers_by {
        site.see(LOBBY, stranger as f32 * 5.0, 100 + stranger);
    }
    site.see(DOCK, passers_by as f32 * 5.0, RED_COAT);
    let confidence = |kind: &EventKind| match *kind {
        EventKind::WatchMatched { subject, confidence, .. } if subject.camera.0 == DOCK => Some(confidence),
        _ => None,
    };
    site.events.iter().filter_map(confidence).collect()
}

fn odds(listed: &[u64], passers_by: u64) -> f32 {
    let [confidence] = confidences(listed, passers_by)[..] else { panic!("there is not one match") };
    confidence / (1.0 - confidence)
}

#[test]
fn one_likeness_is_worth_less_among_more_passers_by_or_on_a_longer_list() {
    let quiet = odds(&[RED_COAT], 100);
    assert!(quiet > 10.0, "{quiet}");
    let long_list = Vec::from_iter([RED_COAT].into_iter().chain(5000..5200));
    for lower in [odds(&[RED_COAT], 1000), odds(&long_list, 100)] {
        assert!(lower < quiet / 4.0, "{lower} against {quiet}");
    }
    assert_eq!(confidences(&[BLUE_SUIT], 100), [0.0; 0]);
}

#[test]
fn somebody_who_is_enrolled_twice_raises_one_sure_match() {
    assert!(odds(&[RED_COAT, RED_COAT], 100) > 10.0);
}
