//! AVX2 and AVX-512.
//!
//! SAFETY, for every block here: the tokens come only from `detect`, which checks each feature that is used, and
//! slices are cut to length before their pointers are taken.

use super::{Kernel, Simd};
use std::arch::x86_64::*;

#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    pub fn enter<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx2,fma")]
        fn run<K: Kernel>(simd: Avx2, kernel: K) -> K::Output {
            kernel.run(simd)
        }
        unsafe { run(self, kernel) }
    }
}

impl Simd for Avx2 {
    type V = __m256;
    const LANES: usize = 8;
    const FLOAT_ROWS: usize = 6;
    const INTEGER_ROWS: usize = 4;
    const NARROW_SUMS: bool = true;

    #[inline(always)]
    fn splat_word(self, word: u32) -> __m256 {
        unsafe { _mm256_castsi256_ps(_mm256_set1_epi32(word as i32)) }
    }

    #[inline(always)]
    fn add(self, a: __m256, b: __m256) -> __m256 {
        unsafe { _mm256_add_ps(a, b) }
    }

    #[inline(always)]
    fn mul(self, a: __m256, b: __m256) -> __m256 {
        unsafe { _mm256_mul_ps(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, sum: __m256) -> __m256 {
        unsafe { _mm256_fmadd_ps(a, b, sum) }
    }

    #[inline(always)]
    fn dot_bytes(self, a: __m256, b: __m256, sum: __m256) -> __m256 {
        unsafe {
            let products = _mm256_maddubs_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b));
            // The sums never saturate, but the compiler may not reorder saturating adds, and so keeps them in registers.
            _mm256_castsi256_ps(_mm256_adds_epi16(_mm256_castps_si256(sum), products))
        }
    }

    #[inline(always)]
    fn dot_shorts(self, a: __m256, b: __m256, sum: __m256) -> __m256 {
        unsafe {
            let ints = _mm256_madd_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b));
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sum), ints))
        }
    }

    #[inline(always)]
    fn int_to_float(self, ints: __m256) -> __m256 {
        unsafe { _mm256_cvtepi32_ps(_mm256_castps_si256(ints)) }
    }

    #[inline(always)]
    fn load_bytes(self, bytes: &[u8]) -> __m256 {
        unsafe { _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(bytes[..8].as_ptr().cast()))) }
    }

    #[inline(always)]
    fn store_bytes(self, floats: __m256, bytes: &mut [u8]) {
        unsafe {
            let ints = _mm256_cvtps_epi32(floats);
            let shorts = _mm_packs_epi32(_mm256_castsi256_si128(ints), _mm256_extracti128_si256::<1>(ints));
            _mm_storel_epi64(bytes[..8].as_mut_ptr().cast(), _mm_packus_epi16(shorts, shorts));
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Avx512<const BF16: bool>(());

impl<const BF16: bool> Avx512<BF16> {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni")
            && (!BF16 || is_x86_feature_detected!("avx512bf16"));
        present.then_some(Self(()))
    }
}

impl Avx512<false> {
    pub fn enter<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
        fn run<K: Kernel>(simd: Avx512<false>, kernel: K) -> K::Output {
            kernel.run(simd)
        }
        unsafe { run(self, kernel) }
    }
}

impl Avx512<true> {
    pub fn enter<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni,avx512bf16")]
        fn run<K: Kernel>(simd: Avx512<true>, kernel: K) -> K::Output {
            kernel.run(simd)
        }
        unsafe { run(self, kernel) }
    }
}

impl<const BF16: bool> Simd for Avx512<BF16> {
    type V = __m512;
    const LANES: usize = 16;
    const FLOAT_ROWS: usize = 8;
    const INTEGER_ROWS: usize = 8;
    const HAS_BF16: bool = BF16;
    const NARROW_SUMS: bool = false;

    #[inline(always)]
    fn splat_word(self, word: u32) -> __m512 {
        unsafe { _mm512_castsi512_ps(_mm512_set1_epi32(word as i32)) }
    }

    #[inline(always)]
    fn add(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_add_ps(a, b) }
    }

    #[inline(always)]
    fn mul(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_mul_ps(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, sum) }
    }

    #[inline(always)]
    fn dot_bf16(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        assert!(BF16);
        unsafe {
            let [a, b] = std::mem::transmute::<[__m512; 2], [__m512bh; 2]>([a, b]);
            _mm512_dpbf16_ps(sum, a, b)
        }
    }

    #[inline(always)]
    fn dot_bytes(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        unsafe {
            let unsigned = _mm512_castps_si512(a);
            let signed = _mm512_castps_si512(b);
            _mm512_castsi512_ps(_mm512_dpbusd_epi32(_mm512_castps_si512(sum), unsigned, signed))
        }
    }

    #[inline(always)]
    fn dot_shorts(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        unsafe {
            let a = _mm512_castps_si512(a);
            let b = _mm512_castps_si512(b);
            _mm512_castsi512_ps(_mm512_dpwssd_epi32(_mm512_castps_si512(sum), a, b))
        }
    }

    #[inline(always)]
    fn int_to_float(self, ints: __m512) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(_mm512_castps_si512(ints)) }
    }

    #[inline(always)]
    fn load_bytes(self, bytes: &[u8]) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(bytes[..16].as_ptr().cast()))) }
    }

    #[inline(always)]
    fn store_bytes(self, floats: __m512, bytes: &mut [u8]) {
        unsafe {
            // The narrowing reads its input as unsigned, so negatives go first.
            let ints = _mm512_max_epi32(_mm512_cvtps_epi32(floats), _mm512_setzero_si512());
            _mm_storeu_si128(bytes[..16].as_mut_ptr().cast(), _mm512_cvtusepi32_epi8(ints));
        }
    }
}
