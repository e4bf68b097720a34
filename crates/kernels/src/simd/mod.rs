//! The few vector operations that the kernels are written in, and the choice of instruction set.

#[cfg(test)]
mod emulated;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

/// The widest vector of any instruction set, in 32-bit lanes.
pub const MAX_LANES: usize = 16;

/// An instruction set. Holding a value proves that this CPU has it.
///
/// A lane is 32 bits: one float, one integer, two bf16s, two shorts or four bytes, as each operation says.
pub trait Simd: Copy {
    type V: Copy;
    const LANES: usize;
    /// Rows of a tile that keep the multipliers busy without spilling registers.
    const FLOAT_ROWS: usize;
    const INTEGER_ROWS: usize;
    const HAS_BF16: bool = false;
    /// Whether `dot_bytes` sums into pairs of i16, which `widen` must empty before they overflow.
    const NARROW_SUMS: bool;

    fn splat_word(self, word: u32) -> Self::V;
    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul_add(self, a: Self::V, b: Self::V, sum: Self::V) -> Self::V;
    /// Adds the products of the unsigned bytes of `a` and the signed bytes of `b`.
    fn dot_bytes(self, a: Self::V, b: Self::V, sum: Self::V) -> Self::V;
    /// Adds the products of the signed 16-bit halves of `a` and `b`.
    fn dot_shorts(self, a: Self::V, b: Self::V, sum: Self::V) -> Self::V;
    fn int_to_float(self, ints: Self::V) -> Self::V;
    /// The first `LANES` bytes as floats.
    fn load_bytes(self, bytes: &[u8]) -> Self::V;
    /// Rounds to even and saturates.
    fn store_bytes(self, floats: Self::V, bytes: &mut [u8]);

    fn dot_bf16(self, _a: Self::V, _b: Self::V, _sum: Self::V) -> Self::V {
        unreachable!("only called when HAS_BF16")
    }

    #[inline(always)]
    fn widen(self, pairs: Self::V, sum: Self::V) -> Self::V {
        self.dot_shorts(pairs, self.splat_word(0x0001_0001), sum)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::V {
        self.splat_word(value.to_bits())
    }

    /// Lanes past the end of `floats` are zero.
    #[inline(always)]
    fn load(self, floats: &[f32]) -> Self::V {
        // SAFETY: `V` is `LANES` plain words, and either source holds that many.
        unsafe {
            if floats.len() >= Self::LANES {
                floats.as_ptr().cast::<Self::V>().read_unaligned()
            } else {
                let lanes = padded(floats);
                lanes.as_ptr().cast::<Self::V>().read_unaligned()
            }
        }
    }

    /// Lanes past the end of `floats` are dropped.
    #[inline(always)]
    fn store(self, vector: Self::V, floats: &mut [f32]) {
        // SAFETY: as in `load`.
        unsafe {
            if floats.len() >= Self::LANES {
                floats.as_mut_ptr().cast::<Self::V>().write_unaligned(vector);
            } else {
                let mut lanes = [0.0; MAX_LANES];
                lanes.as_mut_ptr().cast::<Self::V>().write_unaligned(vector);
                floats.copy_from_slice(&lanes[..floats.len()]);
            }
        }
    }
}

#[cold]
fn padded(floats: &[f32]) -> [f32; MAX_LANES] {
    let mut lanes = [0.0; MAX_LANES];
    lanes[..floats.len()].copy_from_slice(floats);
    lanes
}

/// Work that is compiled once for each instruction set. `run` must be `#[inline(always)]`, as must all that it
/// calls with vectors: only inlined code gets the instruction set's features.
pub trait Kernel {
    type Output;
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

#[derive(Clone, Copy, Debug)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16(x86::Avx512<true>),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512<false>),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    Portable,
    #[cfg(test)]
    Emulated,
}

impl Isa {
    /// What this CPU can run, fastest first.
    pub fn available() -> Vec<Isa> {
        let mut all = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            all.extend(x86::Avx512::detect().map(Isa::Avx512Bf16));
            all.extend(x86::Avx512::detect().map(Isa::Avx512));
            all.extend(x86::Avx2::detect().map(Isa::Avx2));
        }
        all.push(Isa::Portable);
        #[cfg(test)]
        all.push(Isa::Emulated);
        all
    }

    pub fn best() -> Isa {
        static BEST: LazyLock<Isa> = LazyLock::new(|| Isa::available()[0]);
        *BEST
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512Bf16(_) => "avx512-bf16",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) => "avx2",
            Isa::Portable => "portable",
            #[cfg(test)]
            Isa::Emulated => "emulated",
        }
    }

    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512Bf16(simd) => simd.enter(kernel),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(simd) => simd.enter(kernel),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(simd) => simd.enter(kernel),
            Isa::Portable => kernel.run(portable::Portable),
            #[cfg(test)]
            Isa::Emulated => kernel.run(emulated::Emulated),
        }
    }

    /// Lets the compiler vectorise the plain loops of an `#[inline(always)]` closure for this instruction set.
    pub fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        struct Plain<F>(F);
        impl<T, F: FnOnce() -> T> Kernel for Plain<F> {
            type Output = T;
            #[inline(always)]
            fn run<S: Simd>(self, _: S) -> T {
                (self.0)()
            }
        }
        self.run(Plain(work))
    }

    /// Output columns in one tile: two vectors.
    pub fn panel_width(self) -> usize {
        2 * self.run(Describe).0
    }

    pub fn has_bf16(self) -> bool {
        self.run(Describe).1
    }
}

struct Describe;

impl Kernel for Describe {
    type Output = (usize, bool);
    fn run<S: Simd>(self, _: S) -> Self::Output {
        (S::LANES, S::HAS_BF16)
    }
}
