use super::opening::FORMATS;
use super::*;
use std::path::Path;

fn refusal(folder: &Path) -> String {
    format!("{:#}", Store::open(folder).err().expect("a refusal"))
}

#[test]
fn a_site_keeps_its_id_and_numbers_and_shares_neither() {
    let folder = tempfile::tempdir().unwrap();
    let counters = Counters { seq: 9, track: 5, person: 3 };
    let mut first = Store::open(folder.path()).unwrap();
    first.checkpoint.counters = counters;
    first.flush().unwrap();
    assert!(refusal(folder.path()).contains("another reidd"));
    let site = first.site.clone();
    drop(first);
    let second = Store::open(folder.path()).unwrap();
    assert_eq!((&second.site, second.checkpoint.counters), (&site, counters));
    assert_ne!(Store::in_memory().unwrap().site, site);
}

#[test]
fn a_newer_or_damaged_store_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("site.sqlite");
    Connection::open(&path).unwrap().pragma_update(None, "user_version", FORMATS.len() as u32 + 1).unwrap();
    assert!(refusal(folder.path()).contains("upgrade reidd"));
    std::fs::write(&path, [7; 5000]).unwrap();
    assert!(refusal(folder.path()).contains("not a database"));
    assert_eq!(std::fs::read(&path).unwrap(), [7; 5000]);

    std::fs::remove_file(&path).unwrap();
    drop(Store::open(folder.path()).unwrap());
    let mut scratched = std::fs::read(&path).unwrap();
    scratched[10 * 4096..][..4096].fill(7);
    for (bytes, why) in [(scratched, "damaged"), (Vec::new(), "emptied")] {
        std::fs::write(&path, &bytes).unwrap();
        assert!(refusal(folder.path()).contains(why), "{}", refusal(folder.path()));
        assert_eq!(std::fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn a_portrait_of_format_2_is_read_whatever_its_padding() {
    for padding in 0..6 {
        let parts: [&[u8]; 5] = [&[0; 489], &2u32.to_le_bytes(), &[0x00, 0x3c], &1u32.to_le_bytes(), &[9]];
        let portrait = Portrait::from_bytes(&[parts.concat(), vec![0; padding]].concat()).unwrap();
        assert_eq!(portrait.descriptor.unwrap().values(), [1.0]);
        assert_eq!((&portrait.thumbnail.unwrap().0[..], portrait.renewed), (&[9][..], None));
    }
}
