//! Who is where in the footage.

use reidd_core::domain::Rect;

const KEY_BOXES: &str = include_str!("people.csv");
/// Between key boxes that are further apart than this, the person is out of the picture.
const KEY_FRAMES_APART: u32 = 5;

/// One person in one frame, in pixels. Frames count from 1.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub frame: u32,
    pub person: u64,
    pub rect: Rect,
}

/// Reads MOTChallenge text.
pub fn parse(text: &str) -> Vec<Row> {
    let row = |line: &str| {
        let fields: Vec<f32> = line.split(',').map(|field| field.parse().unwrap()).collect();
        let rect = Rect::new(fields[2], fields[3], fields[4], fields[5]);
        Row { frame: fields[0] as u32, person: fields[1] as u64, rect }
    };
    text.lines().filter(|line| !line.starts_with('#')).map(row).collect()
}

/// Everybody in every frame of the whole picture.
pub fn people() -> Vec<Row> {
    let keys = parse(KEY_BOXES);
    let mut rows = keys.clone();
    for (from, to) in keys.iter().zip(&keys[1..]) {
        if from.person != to.person || to.frame - from.frame > KEY_FRAMES_APART {
            continue;
        }
        for frame in from.frame + 1..to.frame {
            let share = (frame - from.frame) as f32 / (to.frame - from.frame) as f32;
            rows.push(Row { frame, person: from.person, rect: from.rect.towards(to.rect, share) });
        }
    }
    rows
}
