//! Detectors with the output layout of YOLOX, or of YOLOv8 and YOLO11. Class 0 is a person.

use super::{MAX_SIDE, Model, Normalisation, OnnxOptions, Output};
use crate::Picture;
use anyhow::{Result, bail};
use reidd_core::domain::{Detection, Rect};
use reidd_kernels::grid;
use std::path::Path;

/// A model of free size sees a picture's longer side at this length.
const DEFAULT_SIDE: usize = 640;
const STRIDES: [usize; 3] = [8, 16, 32];
/// The margin that both families are trained with.
const GREY: u8 = 114;
const YOLOX_COLOURS: Normalisation = Normalisation { order: [2, 1, 0], mean: [0.0; 3], std_dev: [1.0; 3] };
const YOLOV8_COLOURS: Normalisation = Normalisation { order: [0, 1, 2], mean: [0.0; 3], std_dev: [255.0; 3] };

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// `[cell][box, objectness, classes]`. Unless `decoded`, a box is an offset from its cell and a log size.
    Yolox { decoded: bool },
    /// `[box, classes][cell]`
    Yolov8,
}

pub struct OnnxDetector {
    model: Model,
    layout: Layout,
}

/// The row, column and stride of each cell, in the output's order.
fn cells(canvas: [usize; 2]) -> impl Iterator<Item = (usize, usize, usize)> {
    let level = move |stride| grid(canvas.map(|side| side.div_ceil(stride))).map(move |(y, x)| (y, x, stride));
    STRIDES.into_iter().flat_map(level)
}

impl Layout {
    fn of(Output { shape, values }: &Output, canvas: [usize; 2]) -> Result<Self> {
        let count = cells(canvas).count();
        match shape[..] {
            [_, rows, columns @ (6..)] if rows == count => {
                // The last cell is at the right edge: far from 0 in pixels, and near it as an offset.
                Ok(Self::Yolox { decoded: values[(rows - 1) * columns] > canvas[1] as f32 / 2.0 })
            }
            [_, (5..), columns] if columns == count => Ok(Self::Yolov8),
            _ => bail!(
                "its output is {shape:?}, but a detector's must be [1, {count}, 5 + classes] as YOLOX's is, or \
                 [1, 4 + classes, {count}] as YOLOv8's and YOLO11's are; export it without NMS"
            ),
        }
    }
}

impl OnnxDetector {
    pub fn open(path: &Path, options: &OnnxOptions) -> Result<Self> {
        let model = Model::open(path, options)?;
        let canvas = model.size.unwrap_or([DEFAULT_SIDE / 2; 2]);
        let layout = Layout::of(&model.run(vec![0.5; 3 * canvas[0] * canvas[1]], canvas)?, canvas)?;
        Ok(Self { model, layout })
    }

    pub fn takes_any_size(&self) -> bool {
        self.model.size.is_none()
    }

    /// The scale that fits an image of `[height, width]` into the model's input.
    pub fn fitting_scale(&self, [height, width]: [f32; 2]) -> f32 {
        let [rows, columns] = self.model.size.unwrap_or([DEFAULT_SIDE; 2]);
        (rows as f32 / height).min(columns as f32 / width)
    }

    /// Every box that scores `min_score` or more, in the picture's pixels.
    pub fn candidates(&self, picture: Picture, region: Rect, scale: f32, min_score: f32) -> Result<Vec<Detection>> {
        let sides = [region.h, region.w];
        let scale = if self.takes_any_size() { scale } else { self.fitting_scale(sides) };
        let max_size = self.model.size.unwrap_or([MAX_SIDE; 2]);
        let size = [0, 1].map(|axis| ((sides[axis] * scale).round() as usize).clamp(1, max_size[axis]));
        let canvas = self.model.size.unwrap_or(size.map(|side| side.next_multiple_of(STRIDES[2])));
        let colours = if self.layout == Layout::Yolov8 { YOLOV8_COLOURS } else { YOLOX_COLOURS };
        let mut planes = Vec::new();
        colours.append(&picture.sample(region, size), size, canvas, GREY, &mut planes);
        let output = self.model.run(planes, canvas)?;
        Layout::of(&output, canvas)?;

        let Output { shape, values } = output;
        let found = cells(canvas).enumerate().filter_map(|(cell, (row, column, stride))| {
            let at = |field: usize| match self.layout {
                Layout::Yolox { .. } => values[cell * shape[2] + field],
                Layout::Yolov8 => values[field * shape[2] + cell],
            };
            let score = if self.layout == Layout::Yolov8 { at(4) } else { at(4) * at(5) };
            (score >= min_score).then(|| {
                let mut fields = [0, 1, 2, 3].map(at);
                if self.layout == (Layout::Yolox { decoded: false }) {
                    let [x, y, w, h] = fields;
                    fields = [x + column as f32, y + row as f32, w.exp(), h.exp()].map(|cells| cells * stride as f32);
                }
                let [x, y, w, h] = fields;
                Detection {
                    rect: Rect::around([x, y], w, h).mapped(Rect::of_size(size), region),
                    score: score.min(1.0),
                }
            })
        });
        Ok(found.filter(|found| found.rect.edges().iter().all(|edge| edge.is_finite())).collect())
    }
}
