//! Inference on a GPU, in NHWC halves. Only `cuda` needs one: the tests run the rest, device code included, on the CPU.

#![cfg_attr(not(any(feature = "emulated-gpu", feature = "cuda")), expect(dead_code, reason = "there is no driver"))]

mod arguments;
#[cfg(feature = "cuda")]
mod cuda;
mod driver;
#[cfg(feature = "emulated-gpu")]
mod emulated;
mod stream;

pub use arguments::{Channel, SampleJob};
pub use stream::{Blend, Buffer, Filters, Images, SourceRegion, Stream};

use anyhow::Result;
use candle_core::Device;
use driver::Driver;
use std::sync::Arc;

#[derive(Clone)]
pub struct Gpu {
    pub name: String,
    /// For candle's own operations.
    pub device: Device,
    new_stream: Arc<dyn Fn() -> Result<Arc<dyn Driver>> + Send + Sync>,
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.name)
    }
}

impl Gpu {
    #[cfg(feature = "cuda")]
    pub fn open(index: usize) -> Result<Self> {
        let device = Device::new_cuda(index)?;
        let card = device.as_cuda_device()?.clone();
        let name = format!("cuda:{index} ({})", cuda::inspect(&card)?);
        Ok(Self { name, device, new_stream: Arc::new(move || Ok(Arc::new(cuda::Cuda::new(&card)?))) })
    }

    #[cfg(not(feature = "cuda"))]
    pub fn open(_: usize) -> Result<Self> {
        anyhow::bail!("this reidd was built without --features cuda")
    }

    #[cfg(feature = "emulated-gpu")]
    pub fn emulated() -> Self {
        let new_stream = Arc::new(|| Ok(Arc::new(emulated::Emulated::default()) as Arc<dyn Driver>));
        Self { name: "an emulated GPU".to_owned(), device: Device::Cpu, new_stream }
    }

    /// Streams run side by side, so one's copies overlap another's arithmetic.
    pub fn stream(&self) -> Result<Stream> {
        (self.new_stream)().map(Stream::new)
    }
}
