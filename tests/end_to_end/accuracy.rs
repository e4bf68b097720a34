//! How well people are followed between two cameras cut from the footage, with default settings.

mod idf1;
mod labels;

use crate::fixtures::Folder;
use crate::support::footage::H264;
use crate::support::process::links_cameras;
use idf1::Idf1;
use labels::Row;
use reidd_core::domain::Rect;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

// A run repeats exactly, so the noise is what a change that should not matter does to the means. With
// REIDD_SHIFT_STRIPS=0, 4, 8 and 12, which moves every strip by so many pixels, IDF1 has a mean of 93.7 and link
// precision 96.9, each with a standard deviation of 1.0. Each floor is about three of those below its mean. Measure both
// again when the weights or the linker change.
const IDF1_FLOOR: f32 = 91.0;
const LINK_PRECISION_FLOOR: f32 = 94.0;

const CUTS: [Cut; 5] = [
    Cut { strip_left: 352, mirrored: false, kilobits: 1500 },
    Cut { strip_left: 352, mirrored: true, kilobits: 800 },
    Cut { strip_left: 288, mirrored: false, kilobits: 500 },
    Cut { strip_left: 480, mirrored: false, kilobits: 800 },
    Cut { strip_left: 256, mirrored: true, kilobits: 1500 },
];

const WIDTH: u32 = 768;
const HEIGHT: f32 = 576.0;
const FRAMES: u32 = 795;
const FRAMES_A_SECOND: f32 = 10.0;
const STRIP_WIDTH: u32 = 64;
const START: &str = "2027-01-04T08:00:00Z";
/// Somebody with less of their box in a view need not be found there.
const REQUIRED_SHARE_IN_VIEW: f32 = 0.5;
/// An event's box that overlaps nobody by this much is of nobody.
const NAMING_IOU: f32 = 0.2;

/// A way to make two cameras of the footage, with a blind strip between them.
#[derive(Clone, Copy, Debug)]
struct Cut {
    strip_left: u32,
    mirrored: bool,
    kilobits: u32,
}

/// One camera, with its labels in its own pixels.
struct View {
    name: &'static str,
    width: f32,
    required: Vec<Row>,
    optional: Vec<Row>,
}

impl View {
    /// Saves the columns from `left` to `right` as `NAME.mp4`.
    fn record(folder: &Folder, name: &'static str, left: u32, right: u32, cut: Cut) -> Self {
        let crop = format!("videocrop left={left} right={}", WIDTH - right);
        let flip = if cut.mirrored { "horiz" } else { "identity" };
        let elements = format!("videoflip video-direction={flip} ! {crop} ! {H264} bitrate={} ! mp4mux", cut.kilobits);
        folder.record(&format!("{name}.mp4"), FRAMES, &elements);

        let window = Rect::from_edges([left as f32, 0.0, right as f32, HEIGHT]);
        let mut view = Self { name, width: window.w, required: Vec::new(), optional: Vec::new() };
        for mut label in labels::people() {
            if cut.mirrored {
                label.rect.x = WIDTH as f32 - label.rect.right();
            }
            let mut rect = label.rect.intersection(window);
            rect.x -= window.x;
            let share = label.rect.share_in(window);
            if share >= REQUIRED_SHARE_IN_VIEW {
                view.required.push(Row { rect, ..label });
            } else if share > 0.0 {
                view.optional.push(Row { rect, ..label });
            }
        }
        view
    }

    /// Who is in the box of one of this camera's events.
    fn person_in(&self, event: &Value) -> Option<u64> {
        let time: jiff::Timestamp = event.get("last_seen").unwrap_or(&event["time"]).as_str()?.parse().unwrap();
        let seconds = time.duration_since(START.parse().unwrap()).as_secs_f32();
        let frame = (seconds * FRAMES_A_SECOND).round() as u32 + 1;
        let [x, y, w, h] = ["x", "y", "w", "h"].map(|field| event["box"][field].as_f64().unwrap() as f32);
        let rect = Rect::new(x * self.width, y * HEIGHT, w * self.width, h * HEIGHT);

        let in_frame = self.required.iter().chain(&self.optional).filter(|label| label.frame == frame);
        let nearest = in_frame.max_by(|a, b| a.rect.iou(rect).total_cmp(&b.rect.iou(rect)))?;
        (nearest.rect.iou(rect) >= NAMING_IOU).then_some(nearest.person)
    }
}

/// For each first answer that links two cameras, whether it is right. A track can pass from one person to another,
/// so it stands for everybody in its events' boxes.
fn judge_links(events: &[Value], views: &[View]) -> Vec<bool> {
    let person_in = |event: &Value| views.iter().find(|view| event["camera"] == view.name)?.person_in(event);
    let mut people_by_track: HashMap<&Value, HashSet<u64>> = HashMap::new();
    for event in events.iter().filter(|event| event.get("box").is_some()) {
        people_by_track.entry(&event["track"]).or_default().extend(person_in(event));
    }
    let is_right =
        |link: &Value| person_in(link).is_some_and(|person| people_by_track[&link["from_track"]].contains(&person));
    events.iter().filter(|event| links_cameras(event)).map(is_right).collect()
}

/// In percent.
struct Score {
    idf1: f32,
    link_precision: f32,
}

fn play(cut: Cut) -> Score {
    let folder = Folder::new();
    let views = [
        View::record(&folder, "west", 0, cut.strip_left, cut),
        View::record(&folder, "east", cut.strip_left + STRIP_WIDTH, WIDTH, cut),
    ];
    let camera = |view: &View| format!("[[camera]]\nname = '{0}'\nurl = '{0}.mp4'\nstart_time = {START}\n", view.name);
    folder.write("cams.toml", views.iter().map(camera).collect::<String>());
    let events = folder.run("--cameras cams.toml --mot-out .").lines();

    let mut boxes = Idf1::default();
    for view in &views {
        let found = labels::parse(&folder.read(&format!("{}.txt", view.name)));
        boxes.add_camera(&view.required, &view.optional, &found);
    }
    let idf1 = boxes.percent();
    let links = judge_links(&events, &views);
    let right = links.iter().filter(|&&is_right| is_right).count();
    println!("{cut:?}: IDF1 {idf1:.1}, {right} of {} links right", links.len());
    Score { idf1, link_precision: 100.0 * right as f32 / links.len().max(1) as f32 }
}

#[test]
fn idf1_and_link_precision_stay_above_their_floors() {
    let shift: u32 = std::env::var("REIDD_SHIFT_STRIPS").map_or(0, |pixels| pixels.parse().unwrap());
    let scores = CUTS.map(|cut| play(Cut { strip_left: cut.strip_left + shift, ..cut }));
    let idf1 = scores.iter().map(|score| score.idf1).sum::<f32>() / scores.len() as f32;
    let link_precision = scores.iter().map(|score| score.link_precision).sum::<f32>() / scores.len() as f32;
    println!("Mean: IDF1 {idf1:.1}, link precision {link_precision:.1}");
    assert!(idf1 >= IDF1_FLOOR, "IDF1 is {idf1:.1}, below {IDF1_FLOOR}");
    assert!(
        link_precision >= LINK_PRECISION_FLOOR,
        "link precision is {link_precision:.1}, below {LINK_PRECISION_FLOOR}"
    );
}
