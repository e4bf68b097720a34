//! Models for the real OpenVINO runtime, and publishers' models by name.

use crate::fixtures::Folder;
use crate::support::footage;
use crate::support::process::links_cameras;
use crate::tiny_openvino::write_affine;
use image::{Rgb, RgbImage};
use reidd_core::domain::{Descriptor, Detection, Rect};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

const RUNTIME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/openvino/openvino/libs");
const INTEL: &str = "person-reidentification-retail-0277";
const CAMERA: &str = "[[camera]]\nname = 'a'\nurl = 'clip.mkv'\n";

/// With the libraries in it as `runtime`, and a plain picture as `crop.png`.
fn folder_with_runtime() -> Folder {
    assert!(std::fs::exists(RUNTIME).unwrap(), "scripts/setup downloads OpenVINO");
    let folder = Folder::new();
    std::os::unix::fs::symlink(RUNTIME, folder.path("runtime")).unwrap();
    RgbImage::from_pixel(200, 100, Rgb([200, 30, 90])).save(folder.path("crop.png")).unwrap();
    folder
}

/// Returns its url.
fn serve_folder(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let file = std::fs::read(folder.join(request[0].split([' ', '/']).nth(2).unwrap())).unwrap();
            stream.write_all(&[b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n", &file[..]].concat()).unwrap();
        }
    });
    url
}

/// Its vector is the mean of each plane, less 128.
fn write_embedder(folder: &Folder, input: [i64; 4]) {
    let planes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    write_affine(folder, "model", input, &planes, &[-128.0; 3], &[input[0], 3]);
}

#[test]
fn an_embedder_sees_bgr_bytes_unless_told_otherwise() {
    let folder = folder_with_runtime();
    for input in [[1, 3, 16, 8], [-1, 3, -1, -1]] {
        write_embedder(&folder, input);
        for (option, expected) in [("", [-38.0, -98.0, 72.0]), ("--scaling rgb-255", [72.0, -98.0, -38.0])] {
            let mut lines =
                folder.run(&format!("embed crop.png --weights model.xml --openvino-runtime runtime {option}")).lines();
            let vector: Descriptor = serde_json::from_value(lines[0]["vector"].take()).unwrap();
            assert!(vector.similarity(&Descriptor::new(&expected)) > 0.999, "{input:?} {option}: {vector:?}");
        }
    }
}

#[test]
fn an_ssds_fractions_are_of_the_whole_picture() {
    let folder = folder_with_runtime();
    let row = [0.0, 1.0, 0.75, 0.25, 0.5, 0.5, 1.0];
    write_affine(&folder, "ssd", [1, 3, 32, 32], &[[0.0; 3]; 7], &row, &[1, 1, 1, 7]);
    let mut lines = folder.run("detect crop.png --weights ssd.xml --openvino-runtime runtime").lines();
    let found: Vec<Detection> = serde_json::from_value(lines[0]["boxes"].take()).unwrap();
    assert_eq!(found, [Detection { rect: Rect::new(50.0, 50.0, 50.0, 50.0), score: 0.75 }]);
}

#[test]
fn what_openvino_cannot_run_says_what_to_do() {
    let folder = folder_with_runtime();
    let embed = |options: &str| folder.run(&format!("embed crop.png --weights model.xml --openvino-runtime {options}"));
    write_embedder(&folder, [1, 3, 16, 8]);
    embed(".").assert_fails(1, "pip install --no-deps --target /opt/intel openvino");
    embed("runtime --openvino-device abacus").assert_fails(1, "on ABACUS; the devices that it finds are CPU");
    folder.write("model.xml", "<html>Not found</html>");
    embed("runtime").assert_fails(1, "OpenVINO cannot load it");
    std::fs::remove_file(folder.path("model.bin")).unwrap();
    embed("runtime").assert_fails(1, "its weights must be beside it, in model.bin");
}

#[test]
fn a_name_must_be_installed_from_its_pinned_files_and_fit_its_key() {
    let folder = folder_with_runtime();
    let listed = folder.run("models list");
    assert!(listed.out.contains("intel-reid") && listed.out.contains("Apache-2.0"), "{}", listed.out);
    folder.run("models add intel").assert_fails(2, "intel-reid");
    folder.run("models add intel-reid --from zoo").assert_fails(1, "name the folder that holds that file");
    folder.write(&format!("zoo/{INTEL}.xml"), vec![b' '; 616_140]);
    let url = serve_folder(folder.path("zoo"));
    folder.run(&format!("models add intel-reid --from {url}")).assert_fails(1, "the publisher's SHA-384");
    assert!(!folder.path("xdg").exists());

    folder.write("clip.mkv", "");
    folder.write("cams.toml", format!("{CAMERA}[models]\ndetector = 'intel-reid'"));
    folder
        .run("--cameras cams.toml")
        .assert_fails(2, "cams.toml:5: this models section names intel-reid, which is for");

    // Only `add` checks the files, so a stand-in can be put in their place.
    write_embedder(&folder, [1, 3, 16, 8]);
    for extension in ["xml", "bin"] {
        let installed = folder.path(&format!("xdg/reidd/models/intel-reid/{INTEL}.{extension}"));
        std::fs::rename(folder.path(&format!("model.{extension}")), installed).unwrap();
    }
    assert!(folder.run("models list").out.contains("  installed: "));
    folder.record("clip.mkv", 15, &format!("{} ! matroskamux", footage::H264));
    folder.write("cams.toml", format!("{CAMERA}[models]\nembedder = 'intel-reid'\nopenvino_runtime = 'runtime'"));
    let events = folder.run("--cameras cams.toml").lines();
    assert!(events.iter().filter(|event| event["type"] == "person.new").count() >= 3, "{events:?}");
}

#[test]
#[ignore = "needs the two files of intel-reid in the folder that REIDD_INTEL_REID names"]
fn intels_embedder_is_installed_by_name_and_links_two_views() {
    let folder = folder_with_runtime();
    let url = serve_folder(std::env::var_os("REIDD_INTEL_REID").expect("it names a folder").into());
    let added = folder.run(&format!("models add intel-reid --from {url}"));
    assert!(added.code == Some(0) && added.out.contains("Apache-2.0"), "{}", added.log);
    let models = "[models]\nembedder = 'intel-reid'\nopenvino_runtime = 'runtime'";
    folder.write("cams.toml", folder.two_views(100).concat() + models);
    assert!(folder.run("--cameras cams.toml").lines().iter().any(links_cameras));
}
