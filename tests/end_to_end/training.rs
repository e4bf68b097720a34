//! `train` and `eval`, for a few steps.

use crate::fixtures::Folder;
use crate::images::{PEOPLE, crop};
use crate::wardrobe::save_outfits;
use reidd_core::domain::Rect;

#[test]
fn a_resumed_embedder_is_the_same_as_an_unbroken_one() {
    let folder = Folder::new();
    let still = folder.still();
    for (person, rect) in PEOPLE.into_iter().enumerate() {
        for view in 0..3 {
            let image = crop(&still, Rect { x: rect.x + view as f32 - 1.0, ..rect });
            image.save(folder.path(&format!("market/000{}_c{view}s1_000001_00.jpg", person + 1))).unwrap();
            image.save(folder.path(&format!("folders/person {person}/{view}.png"))).unwrap();
        }
    }
    let train = |more: &str| folder.run(&format!("train embedder market folders --batch 8 --hold-out 0.34 {more}"));
    // The first step's rate is the same in a run of one step as in a run of three.
    let logs =
        ["--out whole --steps 3", "--out parts --steps 1", "--out parts --steps 3", "--out other --steps 3 --seed 1"]
            .map(train);
    assert!(
        logs.iter().all(|outcome| outcome.code == Some(0) && outcome.log.contains("held out: rank-1")),
        "{}",
        logs[0].log
    );
    assert!(logs[2].log.contains("from step 1 to 3"));
    let [whole, parts, other] = ["whole", "parts", "other"]
        .map(|out| std::fs::read(folder.path(&format!("{out}/embedder.safetensors"))).unwrap());
    assert!(whole == parts && whole != other);
    train("--out parts --steps 4 --seed 1").assert_fails(1, "another --seed");

    folder
        .run("detect still.png --weights whole/embedder.safetensors")
        .assert_fails(1, "cannot use whole/embedder.safetensors");
}

#[test]
fn the_embedder_learns_what_tells_the_labelled_people_apart() {
    let folder = Folder::new();
    // A person is the colour of their shorts. Their coat, which the shipped weights go by, changes with the camera.
    save_outfits(&folder, 16, |outfit| {
        format!("{}/000{}_c{}s1_00000{}_00.png", outfit.split(), outfit.trousers + 1, outfit.coat, outfit.body)
    });
    folder.run("train embedder train --out out --steps 60 --batch 16 --hold-out 0").lines();
    let mean_precision = |more: &str| {
        let figures = folder.run(&format!("eval embedder test --json {more}")).lines().remove(0);
        assert_eq!(figures["queries"], 16);
        figures["map"].as_f64().unwrap()
    };
    let before = mean_precision("");
    let after = mean_precision("--weights out/embedder.safetensors");
    assert!(before < 70.0 && after > 90.0, "mAP went from {before} to {after}");
}

/// For a box in the footage's pixels.
pub fn yolo_line(rect: Rect) -> String {
    format!("0 {} {} {} {}\r\n", rect.centre()[0] / 768.0, rect.centre()[1] / 576.0, rect.w / 768.0, rect.h / 576.0)
}

#[test]
fn the_detector_learns_what_the_labels_say() {
    let folder = Folder::new();
    folder.still().save(folder.path("set/images/a.png")).unwrap();
    // Upper halves, which the shipped weights do not give.
    folder.write("set/labels/a.txt", PEOPLE.map(|rect| yolo_line(Rect { h: rect.h * 0.45, ..rect })).concat());
    let precision =
        |more: &str| folder.run(&format!("eval detector set --json {more}")).lines()[0]["ap50"].as_f64().unwrap();
    // Long enough to converge. Half way there, the result depends on the seed and on the CPU's rounding.
    folder.run("train detector set --out out --steps 150 --batch 4").lines();
    let before = precision("");
    let after = precision("--weights out/detector.safetensors");
    assert!(before < 40.0 && after > 80.0, "AP50 went from {before} to {after}");

    let student = |out: &str, more: &str| {
        folder.run(&format!("train detector set --out {out} --steps 2 --batch 2 {more}")).lines();
        std::fs::read(folder.path(&format!("{out}/detector.safetensors"))).unwrap()
    };
    let teacher = "--teacher out/detector.safetensors";
    let taught = student("taught", teacher);
    assert!(taught == student("again", teacher) && taught != student("alone", ""));

    folder.write("set/labels/a.txt", "\n0 251 219 33 90\n");
    folder.run("train detector set --out out").assert_fails(1, "a.txt:2:");
}
