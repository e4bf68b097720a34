//! Users' own models, through the real ONNX Runtime.

use crate::adapting::MadeUpEmbedder;
use crate::fixtures::{Folder, Outcome};
use crate::support::footage;
use crate::tiny_onnx::{affine, detector, embedder};
use crate::wardrobe::save_outfits;
use image::{Rgb, RgbImage};
use reidd_core::domain::{Descriptor, Detection, PersonId, Rect, Sighting};
use reidd_site::control::{self, Request};
use std::path::Path;
use std::sync::Arc;

const NONE: [f32; 3] = [0.0; 3];

/// With the library in it as `runtime.so`.
fn folder_with_runtime() -> Folder {
    let wheel = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/onnxruntime/onnxruntime/capi");
    let mut files = wheel.read_dir().expect("scripts/setup downloads ONNX Runtime").map(|file| file.unwrap().path());
    let folder = Folder::new();
    let library = files.find(|file| file.to_string_lossy().contains("libonnxruntime.so")).unwrap();
    std::os::unix::fs::symlink(library, folder.path("runtime.so")).unwrap();
    folder
}

fn run(folder: &Folder, command: &str, model: Vec<u8>) -> Outcome {
    folder.write("model.onnx", model);
    folder.run(&format!("{command} --weights model.onnx --onnx-runtime runtime.so"))
}

/// Scores red, in BGR bytes, and gives each cell its own square.
fn raw_yolox(input: [i64; 4]) -> Vec<u8> {
    let redness = [0.0, -1.0 / 255.0, 1.0 / 255.0];
    detector(input, &[NONE, NONE, NONE, NONE, NONE, redness], &[0.5, 0.5, 0.0, 0.0, 0.9, 0.0], true)
}

/// Each field of each cell's square, in pixels of a 64 x 64 input, then `more` fields of one value each.
fn squares(more: &[f32]) -> Vec<f32> {
    let level = |side: usize| {
        let across = 64 / side;
        let length = side as f32;
        let centre = move |index: usize| (index as f32 + 0.5) * length;
        (0..across * across).map(move |cell| [centre(cell % across), centre(cell / across), length, length])
    };
    let cells: Vec<_> = [8, 16, 32].into_iter().flat_map(level).map(|square| [&square, more].concat()).collect();
    (0..cells[0].len()).flat_map(|field| cells.iter().map(move |cell| cell[field])).collect()
}

#[test]
fn every_detector_layout_finds_the_red_square_where_it_is() {
    let folder = folder_with_runtime();
    let square = Rect::new(400.0, 160.0, 80.0, 80.0);
    let pixel = |x, y| Rgb([if square.contains([x as f32 + 0.5, y as f32 + 0.5]) { 255 } else { 0 }, 0, 0]);
    RgbImage::from_fn(640, 400, pixel).save(folder.path("red.png")).unwrap();
    let fixed = [1, 3, 64, 64];
    let decoded =
        detector(fixed, &[NONE, NONE, NONE, NONE, NONE, [0.0, -1.0 / 255.0, 1.0 / 255.0]], &squares(&[0.9, 0.0]), true);
    let yolov8 = detector(fixed, &[NONE, NONE, NONE, NONE, [0.9, -0.9, 0.0]], &squares(&[0.0]), false);
    let boxes = |model| -> Vec<Detection> {
        serde_json::from_value(run(&folder, "detect red.png", model).lines()[0]["boxes"].take()).unwrap()
    };
    for model in [raw_yolox(fixed), raw_yolox([2, 3, 64, 64]), decoded, yolov8] {
        let best = boxes(model)[0];
        assert!(best.rect.iou(square) > 0.99 && (0.6..0.9).contains(&best.score), "{best:?}");
    }
    // A model of free size sees this picture unscaled, so its cells are smaller than the square.
    let sure: Vec<_> = boxes(raw_yolox([0, 3, 0, 0])).into_iter().filter(|found| found.score > 0.89).collect();
    assert!(sure.len() >= 100 && sure.iter().all(|found| found.rect.share_in(square) > 0.99), "{sure:?}");
}

#[test]
fn an_embedder_sees_imagenets_colours_whatever_its_batch() {
    let folder = folder_with_runtime();
    for (name, colour) in [
        ("a_1", [200, 30, 90]),
        ("a_2", [190, 35, 80]),
        ("b_1", [10, 200, 90]),
        ("b_2", [0, 190, 99]),
        ("b_3", [5, 180, 80]),
    ] {
        RgbImage::from_pixel(20, 50, Rgb(colour)).save(folder.path(&format!("crops/{name}.png"))).unwrap();
    }
    let expected = Descriptor::new(&[
        (200.0 / 255.0 - 0.485) / 0.229,
        (30.0 / 255.0 - 0.456) / 0.224,
        (90.0 / 255.0 - 0.406) / 0.225,
    ]);
    for input in [[0, 3, 16, 8], [2, 3, 16, 8], [0, 3, 0, 0]] {
        let line = run(&folder, "embed crops/a_1.png", embedder(input)).lines().remove(0);
        let vector: Descriptor = serde_json::from_value(line["vector"].clone()).unwrap();
        assert!(vector.similarity(&expected) > 0.9999 && line["attributes"] == serde_json::json!({}), "{line}");
        let figures = run(&folder, "eval embedder crops --json", embedder(input)).lines();
        assert!(figures[0]["queries"] == 5 && figures[0]["map"] == 100.0, "{figures:?}");
    }
}

#[test]
fn an_embedder_that_normalises_its_own_input_is_given_plain_bytes() {
    let folder = folder_with_runtime();
    RgbImage::from_pixel(20, 50, Rgb([200, 30, 90])).save(folder.path("crop.png")).unwrap();
    let gains = [[1.0 / 58.395, 0.0, 0.0], [0.0, 1.0 / 57.12, 0.0], [0.0, 0.0, 1.0 / 57.375]];
    let normalising = affine([0, 3, 16, 8], &gains, &[-123.675 / 58.395, -116.28 / 57.12, -103.53 / 57.375]);
    let [plain, inside] = [embedder([0, 3, 16, 8]), normalising].map(|model| run(&folder, "embed crop.png", model));
    assert!(inside.log.contains("it takes rgb-255") && !plain.log.contains("it takes"), "{}", inside.log);
    let [plain, inside] = [plain, inside]
        .map(|outcome| serde_json::from_value::<Descriptor>(outcome.lines()[0]["vector"].take()).unwrap());
    assert!(plain.similarity(&inside) > 0.9999);
}

#[test]
fn a_detector_of_rows_gets_the_scaling_with_which_it_finds_people_or_the_one_that_is_stated() {
    let folder = folder_with_runtime();
    RgbImage::from_pixel(1280, 1280, Rgb([160; 3])).save(folder.path("grey.png")).unwrap();
    // Its one box is where the test picture's first person stands, and its score is the green over 200.
    let gains = [NONE, NONE, NONE, NONE, [0.0, 1.0 / 200.0, 0.0], NONE];
    let model = affine([1, 3, 640, 640], &gains, &[54.0, 50.0, 136.0, 290.0, 0.0, 0.0]);
    let tried = run(&folder, "detect grey.png", model.clone());
    let found: Vec<Detection> = serde_json::from_value(tried.lines()[0]["boxes"].take()).unwrap();
    assert!(tried.log.contains("it takes bgr-255") && found.len() == 1, "{}", tried.log);
    assert!(found[0].rect.iou(Rect::new(108.0, 100.0, 164.0, 480.0)) > 0.999 && (found[0].score - 0.8).abs() < 0.01);

    let stated = run(&folder, "detect grey.png --scaling rgb-1", model);
    assert!(stated.log.contains("does not find the people"), "{}", stated.log);
    assert_eq!(stated.lines()[0]["boxes"], serde_json::json!([]));
}

#[test]
fn what_cannot_run_says_what_to_do() {
    let folder = folder_with_runtime();
    for (command, model, saying) in [
        ("detect .", embedder([1, 3, 64, 64]), "must be [1, 84, 5 + classes]"),
        ("embed .", raw_yolox([1, 3, 64, 64]), "must be [batch, features]"),
        ("embed .", embedder([1, 64, 64, 3]), "[batch, 3, height, width]"),
        ("embed .", embedder([1, 3, 5000, 5000]), "4096 pixels a side"),
        ("embed .", affine([1, 3, 16, 8], &[NONE; 2], &[f32::NAN; 2]), "its output is NaN"),
        ("embed .", affine([1, 3, 16, 8], &[NONE; 2], &[0.6, 0.8]), "gives different people the same vector"),
        ("embed .", affine([1, 3, 16, 8], &[NONE; 2], &[0.0; 2]), "gives different people the same vector"),
        ("detect .", affine([1, 3, 64, 64], &[NONE; 6], &[f32::NAN; 6]), "its output is NaN"),
        ("detect .", affine([1, 3, 64, 64], &[NONE; 6], &[0.0; 6]), "it finds nobody"),
        ("detect .", affine([1, 3, 64, 64], &[NONE; 6], &[0.1, 0.1, 0.3, 0.9, 0.9, 0.0]), "it finds nobody"),
        ("embed .", b"not a model".to_vec(), "cannot load it"),
        ("embed . --onnx-provider tensorrt", embedder([1, 3, 8, 8]), "onnxruntime-gpu"),
    ] {
        run(&folder, command, model).assert_fails(1, saying);
    }
    folder.run("embed . --weights model.onnx --onnx-runtime absent.so").assert_fails(1, "pip install onnxruntime");
}

#[test]
fn the_daemon_follows_people_with_a_configured_model() {
    let folder = folder_with_runtime();
    folder.record("clip.mkv", 15, &format!("{} ! matroskamux", footage::H264));
    folder.write("colours.onnx", embedder([0, 3, 16, 8]));
    let camera =
        "[[camera]]\nname = 'a'\nurl = 'clip.mkv'\n[models]\nembedder = 'colours.onnx'\nonnx_runtime = 'runtime.so'\n";
    folder.write("cams.toml", camera);
    for (state, option, is_described) in [("few", "", true), ("every", "embed_every_crop = true", false)] {
        folder.write("cams.toml", format!("{camera}{option}"));
        let events = folder.run(&format!("--cameras cams.toml --state {state}")).lines();
        assert!(events.iter().filter(|event| event["type"] == "person.new").count() >= 3, "{events:?}");
        let request = Request::Sightings { limit: 100 };
        let tracks: Vec<(Option<PersonId>, Sighting)> =
            control::ask(&folder.path(state), Arc::new(MadeUpEmbedder), request).unwrap();
        let appearances: Vec<_> = tracks.into_iter().filter_map(|(_, track)| track.appearance).collect();
        assert!(appearances.len() >= 3, "{appearances:?}");
        for appearance in appearances {
            // The built-in embedder's descriptions are kept, but never its vectors.
            assert_eq!((appearance.descriptor.values().len(), appearance.description.is_some()), (3, is_described));
        }
    }
    folder.write("cams.toml", format!("{camera}onnx_provider = 'gpu'"));
    folder.run("--cameras cams.toml").assert_fails(2, "cams.toml:7");
}

#[test]
fn an_embedder_grows_and_learns_to_copy_a_teacher_from_crops_with_no_labels() {
    let folder = folder_with_runtime();
    save_outfits(&folder, 40, |outfit| format!("crops/{} {} {}.png", outfit.coat, outfit.trousers, outfit.body));
    folder.write("colours.onnx", embedder([0, 3, 16, 8]));
    folder.write("shipped.safetensors", include_bytes!("../../weights/embedder.safetensors"));
    let train = |more: &str| folder.run(&format!("train embedder crops --batch 8 --onnx-runtime runtime.so {more}"));
    let width = |run: &str| {
        let line = folder.run(&format!("embed crops --weights {run}/embedder.safetensors")).lines().remove(0);
        line["vector"].as_array().unwrap().len()
    };
    train("--teacher colours.onnx --out grown --steps 1 --crop-height 128 --blocks 4 5 --hold-out 0").lines();
    assert_eq!(width("grown"), 3);

    // That cost it its last layer, so it must learn a new one.
    let held_out_cosine = |steps: u32| -> f32 {
        let start = "--start grown/embedder.safetensors --teacher shipped.safetensors";
        let log = train(&format!("{start} --out run --steps {steps} --views 200 --rate 0.003 --hold-out 0.1")).log;
        let (_, figure) = log.rsplit_once("mean cosine to the teacher ").unwrap_or_else(|| panic!("{log}"));
        figure.split_whitespace().next().unwrap().parse().unwrap()
    };
    let before = held_out_cosine(1);
    let after = held_out_cosine(60);
    assert!(before < 0.3 && after > 0.45, "the cosine went from {before} to {after}");
    assert_eq!(width("run"), 256);
    // Each view's answer is stored once, however often it was shown.
    let answers = std::fs::read_dir(folder.path("run/answers")).unwrap();
    assert!(answers.map(|file| file.unwrap().metadata().unwrap().len()).any(|bytes| bytes == 200 * 256 * 2));
}
