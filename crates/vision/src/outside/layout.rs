//! The ways in which detectors lay out their output.

use super::{Output, Scaling};
use anyhow::{Result, bail};
use reidd_core::domain::{Detection, Rect, UNIT};
use reidd_kernels::grid;

pub const STRIDES: [usize; 3] = [8, 16, 32];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// `[cell][box, objectness, classes]`, as YOLOv6 has it too. Unless `decoded`, a box is an offset from its cell and
    /// a log size.
    Yolox { decoded: bool },
    /// `[box, classes][cell]`
    Yolov8,
    /// `[row][left, top, right, bottom, score, class]`, from an end-to-end export.
    Rows,
    /// `[row][image, class, score, left, top, right, bottom]`, in fractions. Class 0 is the background.
    Ssd,
}

/// The row, column and stride of each cell, in the output's order.
fn cells(canvas: [usize; 2]) -> impl Iterator<Item = (usize, usize, usize)> {
    let level = move |stride| grid(canvas.map(|side| side.div_ceil(stride))).map(move |(y, x)| (y, x, stride));
    STRIDES.into_iter().flat_map(level)
}

impl Layout {
    /// From a model's output for an input of `[height, width]`.
    pub fn of(output: &Output, canvas: [usize; 2]) -> Result<Self> {
        let Output { shape, values } = output;
        // YOLOX with one class has six columns too, but its last is a probability.
        let ends_in_classes = || values.chunks(6).all(|row| row[5].fract() == 0.0);
        let yolox = Self::Yolox { decoded: false };
        if Self::Rows.fits(output, canvas) && (!yolox.fits(output, canvas) || ends_in_classes()) {
            return Ok(Self::Rows);
        }
        if yolox.fits(output, canvas) {
            // The last cell is at the right edge: far from 0 in pixels, and near it as an offset.
            return Ok(Self::Yolox { decoded: values[(shape[1] - 1) * shape[2]] > canvas[1] as f32 / 2.0 });
        }
        if let Some(layout) = [Self::Yolov8, Self::Ssd].into_iter().find(|layout| layout.fits(output, canvas)) {
            return Ok(layout);
        }
        let count = cells(canvas).count();
        bail!(
            "its output is {shape:?}, but a detector's must be [1, {count}, 5 + classes] as YOLOX's is, \
             [1, 4 + classes, {count}] as YOLOv8's is, [1, boxes, 6] as an end-to-end export's is, or \
             [1, 1, boxes, 7] as SSD's is"
        )
    }

    pub fn fits(self, output: &Output, canvas: [usize; 2]) -> bool {
        match (self, &output.shape[..]) {
            (Self::Yolox { .. }, &[(1..), rows, (6..)]) => rows == cells(canvas).count(),
            (Self::Yolov8, &[(1..), (5..), columns]) => columns == cells(canvas).count(),
            (Self::Rows, [_, 6] | [(1..), _, 6]) | (Self::Ssd, [1, 1, _, 7]) => true,
            _ => false,
        }
    }

    /// The likeliest first.
    pub fn usual_scalings(self) -> [Scaling; 3] {
        match self {
            Self::Yolox { .. } | Self::Ssd => [Scaling::Bgr255, Scaling::Rgb1, Scaling::Imagenet],
            Self::Yolov8 | Self::Rows => [Scaling::Rgb1, Scaling::Bgr255, Scaling::Imagenet],
        }
    }

    /// The people in the first image who score `min_score` or more, in pixels of the input. The output must fit.
    pub fn people(self, Output { shape, values }: &Output, canvas: [usize; 2], min_score: f32) -> Vec<Detection> {
        let is_likely = |found: &Detection| found.score >= min_score;
        match self {
            Self::Yolox { decoded } => {
                let found = cells(canvas).zip(values.chunks(shape[2])).map(|((row, column, stride), fields)| {
                    let [x, y, w, h] = [fields[0], fields[1], fields[2], fields[3]];
                    let in_cells = || [x + column as f32, y + row as f32, w.exp(), h.exp()];
                    let [x, y, w, h] = if decoded { [x, y, w, h] } else { in_cells().map(|n| n * stride as f32) };
                    Detection { rect: Rect::around([x, y], w, h), score: fields[4] * fields[5] }
                });
                found.filter(is_likely).collect()
            }
            Self::Yolov8 => {
                let found = (0..shape[2]).map(|cell| {
                    let [x, y, w, h, score] = std::array::from_fn(|field| values[field * shape[2] + cell]);
                    Detection { rect: Rect::around([x, y], w, h), score }
                });
                found.filter(is_likely).collect()
            }
            Self::Rows => {
                let rows = values.as_chunks::<6>().0.iter().take(shape[shape.len() - 2]);
                let found = rows.filter(|[.., class]| *class == 0.0).map(|&[left, top, right, bottom, score, _]| {
                    Detection { rect: Rect::from_edges([left, top, right, bottom]), score }
                });
                found.filter(is_likely).collect()
            }
            Self::Ssd => {
                // A row of image -1 ends the list, and what follows it is left from earlier runs.
                let rows = values.as_chunks::<7>().0.iter().take_while(|row| row[0] == 0.0);
                let found = rows.filter_map(|&[_, class, score, edges @ ..]| {
                    let rect = Rect::from_edges(edges).mapped(UNIT, Rect::of_size(canvas));
                    (class == 1.0).then_some(Detection { rect, score })
                });
                found.filter(is_likely).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CANVAS: [usize; 2] = [32, 64];
    const PERSON: Detection = Detection { rect: Rect::new(16.0, 8.0, 16.0, 16.0), score: 0.75 };

    fn read(shape: &[usize], first_rows: &[f32]) -> (Layout, Vec<Detection>) {
        let mut values = first_rows.to_vec();
        values.resize(shape.iter().product(), 0.0);
        let output = Output { shape: shape.to_vec(), values };
        let layout = Layout::of(&output, CANVAS).unwrap();
        (layout, layout.people(&output, CANVAS, 0.05))
    }

    #[test]
    fn rows_give_only_people_however_many_there_are() {
        let rows = [[1.0, 1.0, 9.0, 9.0, 0.9, 56.0], [16.0, 8.0, 32.0, 24.0, 0.75, 0.0]];
        for shape in [&[1, 300, 6][..], &[2, 6], &[1, cells(CANVAS).count(), 6]] {
            assert_eq!(read(shape, rows.as_flattened()), (Layout::Rows, vec![PERSON]), "{shape:?}");
        }
        assert_eq!(read(&[1, 0, 6], &[]), (Layout::Rows, Vec::new()));
    }

    #[test]
    fn yolox_with_one_class_is_not_taken_for_rows() {
        let (layout, _) = read(&[1, cells(CANVAS).count(), 6], &[0.5, 0.5, 0.0, 0.0, 0.9, 0.8]);
        assert_eq!(layout, Layout::Yolox { decoded: false });
    }

    #[test]
    fn ssd_ends_at_its_marker() {
        let person = [0.0, 1.0, 0.75, 0.25, 0.25, 0.5, 0.75];
        let rows = [person, [0.0, 2.0, 0.9, 0.0, 0.0, 1.0, 1.0], [-1.0; 7], person];
        assert_eq!(read(&[1, 1, 200, 7], rows.as_flattened()), (Layout::Ssd, vec![PERSON]));
    }
}
