//! Decoded photos, kept while there is room: training sees each of them many times.

use anyhow::Result;
use reidd_vision::Photo;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

const BUDGET_BYTES: usize = 3 << 30;
static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

pub struct CachedPhoto {
    pub path: PathBuf,
    kept: OnceLock<Arc<Photo>>,
}

impl CachedPhoto {
    pub fn new(path: PathBuf) -> Self {
        Self { path, kept: OnceLock::new() }
    }

    pub fn get(&self) -> Result<Arc<Photo>> {
        if let Some(photo) = self.kept.get() {
            return Ok(photo.clone());
        }
        let photo = Arc::new(Photo::read(&self.path)?);
        if USED_BYTES.fetch_add(3 * photo.picture().size().iter().product::<usize>(), Ordering::Relaxed) < BUDGET_BYTES
        {
            self.kept.get_or_init(|| photo.clone());
        }
        Ok(photo)
    }
}
