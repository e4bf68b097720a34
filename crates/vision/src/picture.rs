//! Cropping and resizing straight from a decoder's planes. Only the pixels of the result are converted to RGB.

use crate::nn::PIXEL_SCALE;
use fast_image_resize::images::{TypedCroppedImage, TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x2, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use reidd_core::domain::Rect;
use reidd_kernels::Isa;
use std::cell::RefCell;

/// Greyness is judged at this many points each way, which may stray this far from the picture's tint.
const GREY_PROBES: usize = 20;
const GREY_NOISE: i16 = 2;

#[derive(Clone, Copy)]
pub struct BytePlane<'a> {
    pub bytes: &'a [u8],
    /// `[height, width]` in pixels.
    pub size: [usize; 2],
    /// Pixels from one row to the next.
    pub stride: usize,
}

/// How YUV becomes RGB.
#[derive(Clone, Copy, Debug)]
pub struct YuvMatrix {
    /// The shares of red and blue in luma.
    pub red: f32,
    pub blue: f32,
    pub full_range: bool,
}

#[derive(Clone, Copy)]
pub enum Picture<'a> {
    Rgb(BytePlane<'a>),
    Yuv(BytePlane<'a>, Chroma<'a>, YuvMatrix),
}

/// U and V, with any subsampling.
#[derive(Clone, Copy)]
pub enum Chroma<'a> {
    Planes([BytePlane<'a>; 2]),
    /// As hardware decoders give them.
    Interleaved(BytePlane<'a>),
}

thread_local! {
    static SCRATCH: RefCell<(Resizer, [Vec<u8>; 4])> = RefCell::default();
}

impl BytePlane<'_> {
    fn resize<P: PixelTrait>(
        self,
        resizer: &mut Resizer,
        region: Rect,
        [height, width]: [usize; 2],
        out: &mut Vec<u8>,
    ) {
        const FITS: &str = "a plane holds its rows, and the region is cut to it";
        out.resize(height * width * size_of::<P>(), 0);
        let [rows, columns] = self.size.map(|side| side as u32);
        let padded = TypedImageRef::<P>::from_buffer(self.stride as u32, rows, self.bytes).expect(FITS);
        let source = TypedCroppedImage::from_ref(&padded, 0, 0, columns, rows).expect(FITS);
        let mut target = TypedImage::<P>::from_buffer(width as u32, height as u32, out).expect(FITS);
        // Sixty-fourths of a pixel add up exactly, so the library's own bounds check cannot trip on rounding.
        let span = |from: f32, to: f32, side: u32| {
            let [from, to, side] = [from, to, side as f32].map(|at| f64::from(at * 64.0).round());
            let from = from.clamp(0.0, side - 1.0);
            (from / 64.0, (to.clamp(from + 1.0, side) - from) / 64.0)
        };
        let (x, w) = span(region.x, region.right(), columns);
        let (y, h) = span(region.y, region.bottom(), rows);
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear)).crop(x, y, w, h);
        // Or the library would take V for the opacity of U.
        resizer.resize_typed(&source, &mut target, &options.use_alpha(false)).expect(FITS);
    }
}

impl YuvMatrix {
    /// Luma's black and gain, then red for V, blue for U, and the green that V and U take away.
    #[inline(always)]
    pub(super) fn factors(self) -> (i32, [f32; 5]) {
        let (black, luma_gain, chroma_gain) =
            if self.full_range { (0, 1.0, 1.0) } else { (16, 255.0 / 219.0, 255.0 / 224.0) };
        let red = 2.0 * (1.0 - self.red) * chroma_gain;
        let blue = 2.0 * (1.0 - self.blue) * chroma_gain;
        let green = 1.0 - self.red - self.blue;
        (black, [luma_gain, red, blue, red * self.red / green, blue * self.blue / green])
    }

    #[inline(always)]
    fn convert(self, [luma, u, v]: [&[u8]; 3], out: &mut [u8]) {
        let (black, factors) = self.factors();
        let [gain, red, blue, green_v, green_u] = factors.map(|factor| (factor * 4096.0) as i32);
        let byte = |fixed: i32| (fixed >> 12).clamp(0, 255) as u8;
        for (((out, &luma), &u), &v) in out.as_chunks_mut().0.iter_mut().zip(luma).zip(u).zip(v) {
            let luma = (i32::from(luma) - black) * gain + 2048;
            let u = i32::from(u) - 128;
            let v = i32::from(v) - 128;
            *out = [byte(luma + red * v), byte(luma - green_v * v - green_u * u), byte(luma + blue * u)];
        }
    }
}

impl<'a> Picture<'a> {
    /// From rows that have no padding.
    pub fn rgb(bytes: &'a [u8], size: [usize; 2]) -> Self {
        Self::Rgb(BytePlane { bytes, size, stride: size[1] })
    }

    /// `[height, width]`
    pub fn size(self) -> [usize; 2] {
        let (Self::Rgb(plane) | Self::Yuv(plane, ..)) = self;
        plane.size
    }

    pub fn bounds(self) -> Rect {
        Rect::of_size(self.size())
    }

    /// The mean brightness of each whole square of `cell` pixels, row by row. RGB gives its green.
    pub fn brightness(self, cell: usize, out: &mut Vec<u8>) {
        let (plane, bytes) = match self {
            Self::Rgb(plane) => (plane, 3),
            Self::Yuv(luma, ..) => (luma, 1),
        };
        // Every other row will do, and halves what is read from memory.
        let [height, width] = plane.size;
        let count = cell.div_ceil(2) * cell;
        let mut sums = vec![0u16; width * bytes];
        let reciprocal = (1 << 20) / count as u32 + 1;
        out.clear();
        for top in (0..height / cell).map(|row| row * cell) {
            sums.fill(0);
            for y in (top..top + cell).step_by(2) {
                let row = &plane.bytes[y * plane.stride * bytes..];
                for (sum, &byte) in sums.iter_mut().zip(row) {
                    *sum += u16::from(byte);
                }
            }
            out.extend(sums.chunks_exact(cell * bytes).map(|sums| {
                let sum: u32 = if bytes == 1 {
                    sums.iter().map(|&sum| u32::from(sum)).sum()
                } else {
                    sums[1..].iter().step_by(3).map(|&sum| u32::from(sum)).sum()
                };
                ((sum * reciprocal) >> 20) as u8
            }));
        }
    }

    /// Two measures of colour at a point given in fractions of the picture, both near zero for grey.
    fn colour_at(self, [x, y]: [f32; 2]) -> [i16; 2] {
        let byte = |plane: BytePlane, bytes: usize, index: usize| {
            let [row, column] =
                [(y, plane.size[0]), (x, plane.size[1])].map(|(at, side)| ((at * side as f32) as usize).min(side - 1));
            i16::from(plane.bytes[(row * plane.stride + column) * bytes + index])
        };
        match self {
            Self::Rgb(plane) => [0, 2].map(|index| (byte(plane, 3, index) - byte(plane, 3, 1)) / 2),
            Self::Yuv(_, Chroma::Planes(planes), _) => planes.map(|plane| byte(plane, 1, 0) - 128),
            Self::Yuv(_, Chroma::Interleaved(both), _) => [0, 1].map(|index| byte(both, 2, index) - 128),
        }
    }

    /// Whether `region`, in fractions of the picture, has no colour but for one even tint, as under infrared.
    pub fn is_grey(self, region: Rect) -> bool {
        let at = |index: usize| (index as f32 + 0.5) / GREY_PROBES as f32;
        let colours: [_; GREY_PROBES * GREY_PROBES] = std::array::from_fn(|index| {
            self.colour_at([
                region.x + at(index % GREY_PROBES) * region.w,
                region.y + at(index / GREY_PROBES) * region.h,
            ])
        });
        let tint = [0, 1].map(|axis| *colours.map(|colour| colour[axis]).select_nth_unstable(colours.len() / 2).1);
        let coloured =
            colours.iter().filter(|colour| (0..2).any(|axis| (colour[axis] - tint[axis]).abs() > GREY_NOISE));
        coloured.count() <= colours.len() / 50
    }

    /// The part of `region` that is in the picture, and the whole pixels that it covers once stretched to `size`.
    pub(super) fn placement(self, region: Rect, size: [usize; 2]) -> Option<(Rect, Rect)> {
        let canvas = Rect::of_size(size);
        let covered =
            Rect::from_edges(self.bounds().mapped(region, canvas).intersection(canvas).edges().map(f32::round));
        (region.area() > 0.0 && covered.area() > 0.0)
            .then(|| (covered.mapped(canvas, region).intersection(self.bounds()), covered))
    }

    /// `region` stretched to `[height, width]`, as RGB. What lies outside the picture is grey.
    pub fn sample(self, region: Rect, size: [usize; 2]) -> Vec<u8> {
        let mut out = vec![PIXEL_SCALE.zero; size[0] * size[1] * 3];
        let Some((source, covered)) = self.placement(region, size) else { return out };
        let [height, width] = [covered.h as usize, covered.w as usize];
        let rows = out.chunks_mut(size[1] * 3).skip(covered.y as usize).take(height);
        let rows = rows.map(|row| &mut row[covered.x as usize * 3..][..width * 3]).enumerate();
        SCRATCH.with_borrow_mut(|(resizer, scratch)| match self {
            Self::Rgb(plane) => {
                plane.resize::<U8x3>(resizer, source, [height, width], &mut scratch[0]);
                for (y, row) in rows {
                    row.copy_from_slice(&scratch[0][y * width * 3..][..width * 3]);
                }
            }
            Self::Yuv(luma, chroma, matrix) => {
                let [y_out, u_out, v_out, pairs] = scratch;
                let size = [height, width];
                let part_of = |plane: BytePlane| source.mapped(self.bounds(), Rect::of_size(plane.size));
                luma.resize::<U8>(resizer, source, size, y_out);
                match chroma {
                    Chroma::Planes([u, v]) => {
                        u.resize::<U8>(resizer, part_of(u), size, u_out);
                        v.resize::<U8>(resizer, part_of(v), size, v_out);
                    }
                    Chroma::Interleaved(both) => {
                        both.resize::<U8x2>(resizer, part_of(both), size, pairs);
                        for (index, out) in [&mut *u_out, &mut *v_out].into_iter().enumerate() {
                            out.clear();
                            out.extend(pairs.as_chunks::<2>().0.iter().map(|pair| pair[index]));
                        }
                    }
                }
                Isa::best().vectorise(
                    #[inline(always)]
                    || {
                        for (y, row) in rows {
                            matrix.convert([&*y_out, u_out, v_out].map(|plane| &plane[y * width..]), row);
                        }
                    },
                );
            }
        });
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    proptest! {
            #![proptest_config(seeded(200))]

            #[test]
            fn any_region_of_any_frame_has_its_colour_and_none_of_its_padding(
                size in [1..40usize, 1..40], out in [1..20usize, 1..20], [x, y, w, h] in [-9f32..40.0, -9f32..40.0, 0f32..50.0, 0f32..50.0], full_range: bool, interleaved: bool,
            ) {
                let half = size.map(|side| side.div_ceil(2));
                let red = if full_range { [76, 85, 255] } else { [81, 90, 240] };
                let planes = [(size, red[0]), (half, red[1]), (half, red[2])];
                let bytes = planes.map(|([height, width], value)| [vec![value; width], vec![0; 3]].concat().repeat(height));
                let planes = [0, 1, 2].map(|i| BytePlane { bytes: &bytes[i], size: planes[i].0, stride: planes[i].0[1] + 3 });
                let pairs = [red[1..].repeat(half[1]), vec![0; 6]].concat().repeat(half[0]);
                let chroma = if interleaved { Chroma::Interleaved(BytePlane { bytes: &pairs, ..planes[1] }) } else { Chroma::Planes([planes[1], planes[2]]) };
    let picture = Picture::Yuv(planes[0], chroma, YuvMatrix { red: 0.299, blue: 0.114, full_range });
    let region = Rect::new(x, y, w, h);
                for pixel in picture.sample(region, out).chunks(3) {
                    let outside = pixel == [PIXEL_SCALE.zero; 3] && region.share_in(picture.bounds()) < 0.999;
                    prop_assert!(outside || pixel[0] >= 253 && pixel[1] <= 1 && pixel[2] <= 1, "{pixel:?}");
                }
            }
        }
}
