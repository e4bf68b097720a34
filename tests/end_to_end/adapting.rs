//! `adapt` and `replay`, on little data.

use crate::fixtures::Folder;
use crate::support::footage::H264;

#[test]
fn adapt_changes_nothing_without_evidence_and_leaves_no_crops() {
    let folder = Folder::new();
    folder.record("square.mp4", 150, &format!("{H264} ! mp4mux"));
    folder.write("cams.toml", "[[camera]]\nname = \"square\"\nurl = \"square.mp4\"\n");
    folder.run("--cameras cams.toml --state state").lines();
    folder.run("adapt --state state").assert_fails(1, "a metric needs 30");
    assert_eq!(folder.run("adapt --state state --reset").code, Some(0));

    let tuned = folder.run("adapt --tune cams.toml --out tuned --steps 1");
    assert!(tuned.out.contains("rank-1") && tuned.out.contains("not kept"), "{}{}", tuned.out, tuned.log);
    assert_eq!(std::fs::read_dir(folder.path("tuned")).unwrap().count(), 0);
}

#[test]
fn the_benchmarks_that_need_no_data_run() {
    let folder = Folder::new();
    let index = &folder.run("replay index --tracks 3000 --queries 50").lines()[0];
    assert!(index["recall_at_1"].as_f64().unwrap() >= 0.98, "{index}");
    let load = &folder.run("replay load --cameras 8 --people 200 --tracks-a-second 2 --seconds 300").lines()[0];
    assert!(["precision", "recall"].iter().all(|share| load["links"][1][share].as_f64().unwrap() > 0.8), "{load}");
}
