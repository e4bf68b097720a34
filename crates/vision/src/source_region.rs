//! `Picture::sample` for a GPU: copies the bytes that it will need, and leaves the rest to the device.

use super::picture::{BytePlane, Chroma, Picture};
use reidd_core::domain::Rect;
use reidd_kernels::gpu::{Channel, SourceRegion};

const UNCHANGED: [[f32; 4]; 3] = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];

/// Appends what resampling `region` to `out` reads of a plane of `N` interleaved channels.
fn copy<const N: usize>(plane: BytePlane, region: Rect, out: Rect, bytes: &mut Vec<u8>) -> [Channel; N] {
    let span = |from: f32, length: f32, pixels: f32, side: usize| {
        let reach = (length / pixels).max(1.0);
        let start = ((from - reach) as usize).min(side - 1);
        start..((from + length + reach) as usize + 1).clamp(start + 1, side)
    };
    let rows = span(region.y, region.h, out.h, plane.size[0]);
    let columns = span(region.x, region.w, out.w, plane.size[1]);
    let first = Channel {
        offset: bytes.len() as u32,
        row: (columns.len() * N) as u32,
        step: N as u32,
        size: [rows.len() as u32, columns.len() as u32],
        region: [region.x - columns.start as f32, region.y - rows.start as f32, region.w, region.h],
    };
    bytes.reserve(rows.len() * columns.len() * N);
    for row in rows {
        bytes.extend(&plane.bytes[(row * plane.stride + columns.start) * N..][..columns.len() * N]);
    }
    std::array::from_fn(|index| Channel { offset: first.offset + index as u32, ..first })
}

impl Picture<'_> {
    pub fn source_region(self, region: Rect, size: [usize; 2]) -> SourceRegion {
        let mut upload = SourceRegion::default();
        let Some((source, covered)) = self.placement(region, size) else { return upload };
        let bytes = &mut upload.bytes;
        let part_of = |plane: BytePlane| source.mapped(self.bounds(), Rect::of_size(plane.size));
        (upload.job.channels, upload.job.colours) = match self {
            Self::Rgb(plane) => (copy(plane, source, covered, bytes), UNCHANGED),
            Self::Yuv(luma, chroma, matrix) => {
                let [y] = copy(luma, source, covered, bytes);
                let [u, v] = match chroma {
                    Chroma::Planes(planes) => planes.map(|plane| copy::<1>(plane, part_of(plane), covered, bytes)[0]),
                    Chroma::Interleaved(both) => copy(both, part_of(both), covered, bytes),
                };
                let (black, [gain, red, blue, green_v, green_u]) = matrix.factors();
                let mix = |u: f32, v: f32| [gain, u, v, -gain * black as f32 - 128.0 * (u + v)];
                ([y, u, v], [mix(0.0, red), mix(-green_u, -green_v), mix(blue, 0.0)])
            }
        };
        upload.job.covered = covered.edges().map(|edge| edge as u32);
        upload
    }
}
