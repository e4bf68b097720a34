//! 128-bit vectors through `wide`: NEON on Arm, SSE2 on old x86.

use super::Simd;
use bytemuck::cast;
use wide::{f32x4, i16x8, i32x4, u16x8};

#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    type V = f32x4;
    const LANES: usize = 4;
    const FLOAT_ROWS: usize = 6;
    const INTEGER_ROWS: usize = 4;
    const NARROW_SUMS: bool = true;

    #[inline(always)]
    fn splat_word(self, word: u32) -> f32x4 {
        cast(i32x4::splat(word as i32))
    }

    #[inline(always)]
    fn add(self, a: f32x4, b: f32x4) -> f32x4 {
        a + b
    }

    #[inline(always)]
    fn mul(self, a: f32x4, b: f32x4) -> f32x4 {
        a * b
    }

    #[inline(always)]
    fn mul_add(self, a: f32x4, b: f32x4, sum: f32x4) -> f32x4 {
        a.mul_add(b, sum)
    }

    #[inline(always)]
    fn dot_bytes(self, a: f32x4, b: f32x4, sum: f32x4) -> f32x4 {
        let (a, b, sum): (u16x8, i16x8, i16x8) = (cast(a), cast(b), cast(sum));
        let (low, high): (i16x8, i16x8) = (cast(a & u16x8::splat(0xff)), cast::<u16x8, _>(a >> 8));
        cast::<i16x8, _>(sum + low * ((b << 8) >> 8) + high * (b >> 8))
    }

    #[inline(always)]
    fn dot_shorts(self, a: f32x4, b: f32x4, sum: f32x4) -> f32x4 {
        cast(cast::<_, i32x4>(sum) + cast::<_, i16x8>(a).dot(cast(b)))
    }

    #[inline(always)]
    fn int_to_float(self, ints: f32x4) -> f32x4 {
        cast::<_, i32x4>(ints).round_float()
    }

    #[inline(always)]
    fn load_bytes(self, bytes: &[u8]) -> f32x4 {
        f32x4::from_array([bytes[0], bytes[1], bytes[2], bytes[3]].map(f32::from))
    }

    #[inline(always)]
    fn store_bytes(self, floats: f32x4, bytes: &mut [u8]) {
        let ints = floats.fast_max(f32x4::splat(0.0)).fast_min(f32x4::splat(255.0)).fast_round_int();
        bytes[..4].copy_from_slice(&ints.to_array().map(|int| int as u8));
    }
}
