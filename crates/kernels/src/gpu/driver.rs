//! The few things that a GPU must do. Work runs in the order that it is given.

use super::arguments::Arguments;
use anyhow::Result;

/// The kernels of kernels.cu.
pub const KERNELS: [&str; 6] = ["sample", "total", "scale", "gather", "blend", "normalise"];

/// `out = rows * weights + bias + residual`, in row-major halves, summed in f32.
#[derive(Clone, Copy)]
pub struct MatMul {
    pub rows: u64,
    pub weights: u64,
    pub bias: u64,
    pub residual: Option<u64>,
    pub out: u64,
    pub count: usize,
    pub depth: usize,
    pub filters: usize,
    pub relu: bool,
}

/// Addresses are the device's own. Callers must pass only those of live allocations that are large enough.
pub trait Driver: Send + Sync {
    /// The memory is zeroed.
    fn allocate(&self, bytes: usize) -> Result<u64>;
    unsafe fn free(&self, address: u64);
    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()>;
    /// Waits for all earlier work.
    unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()>;
    unsafe fn launch(&self, kernel: &'static str, arguments: Arguments) -> Result<()>;
    unsafe fn multiply(&self, product: MatMul) -> Result<()>;
}
