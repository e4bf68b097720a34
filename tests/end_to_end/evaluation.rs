//! `eval`'s protocols and pictures, and the two papers' methods, on the footage's three people.

use crate::fixtures::Folder;
use crate::images::{PEOPLE, crop};
use crate::wardrobe::save_outfits;
use reidd_core::domain::Rect;

/// Saves `views` crops of each person, under the names that `name` gives for a person and a view.
fn save_crops(folder: &Folder, views: usize, name: impl Fn(usize, usize) -> String) {
    let still = folder.still();
    for (person, rect) in PEOPLE.into_iter().enumerate() {
        for view in 0..views {
            let image = crop(&still, Rect { x: rect.x + view as f32 - 1.0, ..rect });
            image.save(folder.path(&name(person + 1, view))).unwrap();
        }
    }
}

#[test]
fn a_mislabelled_query_is_counted_plotted_and_shown() {
    let folder = Folder::new();
    save_crops(&folder, 3, |person, view| match (person, view) {
        (3, 0) => "market/query/0001_c4s1_000001_00.jpg".to_owned(),
        (_, 0) => format!("market/query/000{person}_c1s1_000001_00.jpg"),
        _ => format!("market/bounding_box_test/000{person}_c{view}s1_000002_00.jpg"),
    });
    let command = "eval embedder market --video --cache kept";
    let figures = folder.run(&format!("{command} --json --plot cmc.svg --mistakes wrong.png")).lines().remove(0);
    assert!(figures["protocol"] == "market1501" && figures["queries"] == 3 && figures["cmc"][19] == 100.0, "{figures}");
    assert_eq!(figures["rank_1"].as_f64().unwrap().round(), 67.0);
    assert!(figures["multiple_query"]["queries"] == 3 && figures["tracks_max_pooled"]["queries"] == 7, "{figures}");
    assert_eq!(folder.read("cmc.svg").matches("<polyline").count(), 4);
    assert_eq!(image::image_dimensions(folder.path("wrong.png")).unwrap(), (720, 136));
    assert_eq!(folder.run(command).out.lines().count(), 5);

    // The kept vectors must not outlive their crops.
    let [wrong, right] = ["query/0001_c4s1_000001", "bounding_box_test/0001_c1s1_000002"]
        .map(|name| folder.path(&format!("market/{name}_00.jpg")));
    std::fs::copy(right, wrong).unwrap();
    assert_eq!(folder.run(&format!("{command} --json")).lines()[0]["rank_1"], 100.0);
    folder.run("eval embedder market/query --protocol cuhk01").assert_fails(1, "test people");
}

#[test]
fn attributes_are_learned_in_three_stages_for_one_embedder() {
    let folder = Folder::new();
    save_outfits(&folder, 40, |outfit| {
        format!("{}/{}{}_{}.png", outfit.split(), outfit.coat, outfit.trousers, outfit.body)
    });
    // The labels spell out the colours, which is not what the shipped head means by them.
    let mut labels = "\u{feff}key,hat,skirt,bag,backpack\r\n".to_owned();
    for coat in 0..4 {
        for trousers in 0..4 {
            labels += &format!("{coat}{trousers},{},{},{},{}\r\n", coat % 2, coat / 2, trousers % 2, trousers / 2);
        }
    }
    folder.write("train/attributes.csv", &labels);
    folder.write("test/attributes.csv", &labels);
    let outcome =
        folder.run("train attributes train --people train --out run --hold-out 0 --steps 100 --batch 32 --rate 0.003");
    assert!(outcome.lines().is_empty() && outcome.log.contains("stage 3"), "{}", outcome.log);

    let figures = |command: String| folder.run(&format!("{command} --json")).lines().remove(0);
    let accuracy = |more: &str| figures(format!("eval descriptions test {more}"))["mean_accuracy"].as_f64().unwrap();
    assert!(accuracy("") < 70.0);
    for head in ["attributes-stage-1", "attributes-stage-2", "attributes"] {
        let head = format!("--attributes run/{head}.safetensors");
        let accuracy = accuracy(&head);
        assert!(accuracy > 80.0, "{head}: {accuracy}");
        // Chance would find one of these 16 people.
        let found = figures(format!("eval attributes test train --xqda train {head}"));
        let rank_1 = |row: &serde_json::Value| row["rank_1"].as_f64().unwrap();
        assert!(rank_1(&found) > 50.0 && rank_1(&found["attributes_with_xqda"]) > 30.0, "{head}: {found}");
    }
    let own = |command: &str| folder.run(&format!("{command} --attributes run/attributes.safetensors"));
    let hat = |crop: &str| own(&format!("embed train/{crop}.png")).lines()[0]["attributes"]["hat"].as_f64().unwrap();
    assert!(hat("10_0") > 0.5 && hat("00_0") < 0.5);

    folder.run("train embedder train --out other --steps 1 --batch 8").lines();
    own("embed test --weights other/embedder.safetensors").assert_fails(1, "another embedder");
}

#[test]
fn the_published_mudeep_trains_resumes_and_is_scored() {
    let folder = Folder::new();
    save_crops(&folder, 4, |person, view| format!("cuhk01/{:04}00{}.png", 869 + person, view + 1));
    let train =
        |steps: u32| folder.run(&format!("train mudeep cuhk01 --out run --features 8 --batch 4 --steps {steps}"));
    assert!(train(1).lines().is_empty() && train(2).log.contains("from step 1 to 2"));
    // Of people 0870 to 0872, the last is for testing alone.
    let weights = reidd_vision::nn::Weights::read(&folder.path("run/mudeep.safetensors")).unwrap();
    assert_eq!(weights.filters("classifier"), Some(2));
    let figures = folder.run("eval mudeep cuhk01 --weights run/mudeep.safetensors --json").lines();
    assert!(figures[0]["protocol"] == "cuhk01" && figures[0]["queries"] == 2, "{figures:?}");
}

#[test]
fn false_people_are_counted_from_the_score_of_a_recall() {
    let folder = Folder::new();
    let still = folder.still();
    for name in ["set/a.png", "nobody/wrongly.png"] {
        still.save(folder.path(name)).unwrap();
    }
    crop(&still, Rect::new(0.0, 420.0, 300.0, 150.0)).save(folder.path("nobody/grass.png")).unwrap();
    folder.write("set/a.txt", PEOPLE.map(crate::training::yolo_line).concat());
    let figures = folder.run("eval detector set --nobody nobody --recall 0.5 --json").lines().remove(0);
    assert!(figures["ap50"] == 100.0 && figures["ap"].as_f64().unwrap() < 100.0, "{figures}");
    assert!(figures["nobody"]["photos"] == 2 && figures["nobody"]["false_people"] == 2, "{figures}");
}
