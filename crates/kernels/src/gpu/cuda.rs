//! One stream of an NVIDIA GPU.

use super::arguments::Arguments;
use super::driver::{Driver, KERNELS, MatMul};
use anyhow::{Result, ensure};
use candle_core::CudaDevice;
use candle_core::cuda::cudarc::cublaslt::{result as lt, sys};
use candle_core::cuda::cudarc::driver::{
    CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg, result as driver,
};
use candle_core::cuda::cudarc::nvrtc::Ptx;
use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{from_ref, null};
use std::sync::Arc;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
/// What cuBLASLt asks for on Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;
const BLOCK: u32 = 256;
const MIN_FREE_BYTES: usize = 3 << 30;

pub struct Cuda {
    stream: Arc<CudaStream>,
    kernels: HashMap<&'static str, CudaFunction>,
    products: sys::cublasLtHandle_t,
    workspace: u64,
}

// SAFETY: a cuBLASLt handle may be used from any thread, and `Arguments` is plain data laid out as the kernels expect.
unsafe impl Send for Cuda {}
unsafe impl Sync for Cuda {}
unsafe impl DeviceRepr for Arguments {}

/// The GPU's name, if it will do.
pub fn inspect(device: &CudaDevice) -> Result<String> {
    let context = device.cuda_stream().context().clone();
    let name = context.name()?;
    let (major, minor) = context.compute_capability()?;
    let (free, _) = context.mem_get_info()?;
    ensure!(major >= 8, "{name} has compute capability {major}.{minor}, and reidd needs 8.0 (Ampere) or later");
    let [free, needed] = [free, MIN_FREE_BYTES].map(|bytes| bytes >> 20);
    ensure!(free >= needed, "{name} has {free} MiB of memory free, and reidd needs {needed}");
    Ok(name)
}

/// A cuBLASLt descriptor, and the way to destroy it.
struct Owned<T: Copy>(T, unsafe fn(T) -> Result<(), lt::CublasError>);

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, and cuBLASLt reads descriptors only during a call.
        let _ = unsafe { self.1(self.0) };
    }
}

impl Cuda {
    pub fn new(device: &CudaDevice) -> Result<Self> {
        let context = device.cuda_stream().context().clone();
        let stream = context.new_stream()?;
        let module = context.load_module(Ptx::from_src(PTX))?;
        let kernels = KERNELS.into_iter().map(|name| Ok((name, module.load_function(name)?))).collect::<Result<_>>()?;
        let mut driver = Self { stream, kernels, products: lt::create_handle()?, workspace: 0 };
        driver.workspace = driver.allocate(WORKSPACE_BYTES)?;
        Ok(driver)
    }

    fn bound_stream(&self) -> Result<candle_core::cuda::cudarc::driver::sys::CUstream> {
        self.stream.context().bind_to_thread()?;
        Ok(self.stream.cu_stream())
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: both are ours, and `free` first waits for the stream.
        unsafe {
            self.free(self.workspace);
            let _ = lt::destroy_handle(self.products);
        }
    }
}

// SAFETY of each block: the trait's callers vouch for the addresses.
impl Driver for Cuda {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        let stream = self.bound_stream()?;
        unsafe {
            let address = driver::malloc_sync(bytes)
                .map_err(|error| anyhow::anyhow!("the GPU has no room for {bytes} more bytes: {error}"))?;
            driver::memset_d8_async(address, 0, bytes, stream)?;
            Ok(address)
        }
    }

    unsafe fn free(&self, address: u64) {
        let _ = self.stream.synchronize().and_then(|()| unsafe { driver::free_sync(address) });
    }

    unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // The driver has copied pageable memory by the time that this returns.
        Ok(unsafe { driver::memcpy_htod_async(address, bytes, self.bound_stream()?) }?)
    }

    unsafe fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        unsafe { driver::memcpy_dtoh_async(bytes, address, self.bound_stream()?) }?;
        Ok(self.stream.synchronize()?)
    }

    unsafe fn launch(&self, kernel: &'static str, arguments: Arguments) -> Result<()> {
        let grid_dim = (arguments.threads.div_ceil(BLOCK), 1, 1);
        let config = LaunchConfig { grid_dim, block_dim: (BLOCK, 1, 1), shared_mem_bytes: 0 };
        unsafe { self.stream.launch_builder(&self.kernels[kernel]).arg(&arguments).launch(config) }?;
        Ok(())
    }

    /// cuBLASLt is column-major, so it is given the transpose: `weights' * rows'`, whose bias is then one for each row.
    unsafe fn multiply(&self, product: MatMul) -> Result<()> {
        use sys::cublasLtEpilogue_t::{CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS};
        use sys::cublasLtMatmulDescAttributes_t::{CUBLASLT_MATMUL_DESC_BIAS_POINTER, CUBLASLT_MATMUL_DESC_EPILOGUE};
        let MatMul { rows, weights, bias, residual, out, count, depth, filters, relu } = product;
        let stream = self.bound_stream()?;
        let half = sys::cudaDataType::CUDA_R_16F;
        let single = sys::cudaDataType::CUDA_R_32F;
        let matrix = |rows: usize, columns: usize| {
            lt::create_matrix_layout(half, rows as u64, columns as u64, rows as i64)
                .map(|layout| Owned(layout, lt::destroy_matrix_layout))
        };
        let a = matrix(filters, depth)?;
        let b = matrix(depth, count)?;
        let c = matrix(filters, count)?;
        let how = Owned(
            lt::create_matmul_desc(sys::cublasComputeType_t::CUBLAS_COMPUTE_32F, single)?,
            lt::destroy_matmul_desc,
        );
        let epilogue = if relu { CUBLASLT_EPILOGUE_RELU_BIAS } else { CUBLASLT_EPILOGUE_BIAS };
        let alpha = 1f32;
        let beta = f32::from(residual.is_some());
        unsafe {
            lt::set_matmul_desc_attribute(
                how.0,
                CUBLASLT_MATMUL_DESC_EPILOGUE,
                from_ref(&epilogue).cast(),
                size_of_val(&epilogue),
            )?;
            lt::set_matmul_desc_attribute(
                how.0,
                CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                from_ref(&bias).cast(),
                size_of_val(&bias),
            )?;
            // With no algorithm given, cuBLASLt picks one and remembers it for the shape.
            Ok(lt::matmul(
                self.products,
                how.0,
                from_ref(&alpha).cast(),
                from_ref(&beta).cast(),
                weights as *const c_void,
                a.0,
                rows as *const c_void,
                b.0,
                residual.unwrap_or(out) as *const c_void,
                c.0,
                out as *mut c_void,
                c.0,
                null(),
                self.workspace as *mut c_void,
                WORKSPACE_BYTES,
                stream.cast(),
            )?)
        }
    }
}
