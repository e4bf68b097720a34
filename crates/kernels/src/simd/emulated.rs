//! AVX-512's tile shapes and number formats in scalar code, so that every machine tests them.

use super::Simd;
use std::array::from_fn;

#[derive(Clone, Copy)]
pub struct Emulated;

type Words = [u32; 16];

fn float(word: u32) -> f32 {
    f32::from_bits(word)
}

impl Simd for Emulated {
    type V = Words;
    const LANES: usize = 16;
    const FLOAT_ROWS: usize = 8;
    const INTEGER_ROWS: usize = 8;
    const HAS_BF16: bool = true;
    const NARROW_SUMS: bool = false;

    fn splat_word(self, word: u32) -> Words {
        [word; 16]
    }

    fn add(self, a: Words, b: Words) -> Words {
        from_fn(|i| (float(a[i]) + float(b[i])).to_bits())
    }

    fn mul(self, a: Words, b: Words) -> Words {
        from_fn(|i| (float(a[i]) * float(b[i])).to_bits())
    }

    #[inline(never)]
    fn mul_add(self, a: Words, b: Words, sum: Words) -> Words {
        self.add(self.mul(a, b), sum)
    }

    #[inline(never)]
    fn dot_bf16(self, a: Words, b: Words, sum: Words) -> Words {
        let low = |v: Words| v.map(|word| word << 16);
        let high = |v: Words| v.map(|word| word & 0xffff_0000);
        self.mul_add(low(a), low(b), self.mul_add(high(a), high(b), sum))
    }

    #[inline(never)]
    fn dot_bytes(self, a: Words, b: Words, sum: Words) -> Words {
        from_fn(|i| {
            let pairs = a[i].to_le_bytes().into_iter().zip(b[i].to_le_bytes());
            sum[i].wrapping_add_signed(pairs.map(|(a, b)| i32::from(a) * i32::from(b as i8)).sum())
        })
    }

    #[inline(never)]
    fn dot_shorts(self, a: Words, b: Words, sum: Words) -> Words {
        let product = |a: u32, b: u32| i32::from(a as i16) * i32::from(b as i16);
        from_fn(|i| sum[i].wrapping_add_signed(product(a[i], b[i]) + product(a[i] >> 16, b[i] >> 16)))
    }

    fn int_to_float(self, ints: Words) -> Words {
        ints.map(|int| (int as i32 as f32).to_bits())
    }

    #[inline(never)]
    fn load_bytes(self, bytes: &[u8]) -> Words {
        from_fn(|i| f32::from(bytes[i]).to_bits())
    }

    #[inline(never)]
    fn store_bytes(self, floats: Words, bytes: &mut [u8]) {
        bytes[..16].copy_from_slice(&floats.map(|word| float(word).round_ties_even() as u8));
    }
}
