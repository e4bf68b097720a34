//! kernels.cu compiled for the CPU, and a plain product in place of cuBLASLt's.

use super::arguments::Arguments;
use super::driver::{Driver, KERNELS, MatMul};
use anyhow::Result;
use half::f16;
use libloading::Library;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::process::Command;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::LazyLock;

/// Words after each allocation that no kernel may touch.
const GUARD: [u64; 64] = [u64::MAX; 64];

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/gpu/kernels.cu");
    let library = folder.path().join("kernels.so");
    let flags = "-O2 -shared -fPIC -Wall -Wextra -Werror -x c++".split(' ');
    assert!(Command::new("c++").args(flags).arg(source).arg("-o").arg(&library).status().unwrap().success());
    unsafe { Library::new(library) }.unwrap()
});

#[derive(Default)]
pub struct Emulated(Mutex<BTreeMap<u64, Vec<u64>>>);

impl Driver for Emulated {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut words = [&vec![0; bytes.div_ceil(8)][..], &GUARD].concat();
        let address = words.as_mut_ptr() as u64;
        self.0.lock().insert(address, words);
        Ok(address)
    }

    unsafe fn free(&self, address: u64) {
        assert!(self.0.lock().remove(&address).unwrap().ends_with(&GUARD));
    }

    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        unsafe { from_raw_parts_mut(address as *mut u8, bytes.len()) }.copy_from_slice(bytes);
        Ok(())
    }

    unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(unsafe { from_raw_parts(address as *const u8, bytes.len()) });
        assert!(self.0.lock().values().all(|words| words.ends_with(&GUARD)), "a kernel wrote past its output");
        Ok(())
    }

    unsafe fn launch(&self, kernel: &'static str, arguments: Arguments) -> Result<()> {
        assert!(KERNELS.contains(&kernel));
        unsafe { LIBRARY.get::<unsafe extern "C" fn(Arguments)>(kernel.as_bytes())?(arguments) };
        Ok(())
    }

    unsafe fn multiply(&self, product: MatMul) -> Result<()> {
        let MatMul { rows, weights, bias, residual, out, count, depth, filters, relu } = product;
        assert!(depth % 8 == 0 && filters % 8 == 0, "tensor cores need multiples of 8");
        let floats = |address: u64, length| -> Vec<f32> {
            unsafe { from_raw_parts(address as *const f16, length) }.iter().map(|value| value.to_f32()).collect()
        };
        let rows = floats(rows, count * depth);
        let weights = floats(weights, depth * filters);
        let bias = floats(bias, filters);
        let mut sums = residual.map_or(vec![0.0; count * filters], |residual| floats(residual, count * filters));
        for (sums, row) in sums.chunks_mut(filters).zip(rows.chunks(depth)) {
            for (factor, line) in row.iter().zip(weights.chunks(filters)).chain([(&1.0, &bias[..])]) {
                for filter in 0..filters {
                    sums[filter] += factor * line[filter];
                }
            }
        }
        let out = unsafe { from_raw_parts_mut(out as *mut f16, count * filters) };
        for (out, sum) in out.iter_mut().zip(sums) {
            *out = f16::from_f32(if relu { sum.max(0.0) } else { sum });
        }
        Ok(())
    }
}
