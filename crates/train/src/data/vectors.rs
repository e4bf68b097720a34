//! The vectors of many crops, optionally kept on disk: embedding is nearly all the cost of an evaluation.

use anyhow::{Context, Result};
use rayon::prelude::*;
use reidd_core::domain::Descriptor;
use reidd_vision::nn::attributes::stack;
use reidd_vision::nn::{Weights, fingerprint};
use reidd_vision::{Embedder, Photo};
use std::path::Path;

/// Floats prepare their weights anew for each batch, so single crops would be several times slower.
const BATCH: usize = 32;
const VECTORS: &str = "vectors";

#[derive(Clone, Copy)]
pub struct Vectors<'a> {
    pub embedder: &'a Embedder,
    /// A folder with a file for each embedder and list of crops.
    pub cache: Option<&'a Path>,
}

/// Changes if a file is added, removed, moved or written to.
pub fn fingerprint_of_files(files: &[impl AsRef<Path>]) -> Result<String> {
    let identity = |path: &Path| {
        let about = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        anyhow::Ok(format!("{:?} {} {:?}", path.canonicalize()?, about.len(), about.modified()?))
    };
    let identities = files.iter().map(|file| identity(file.as_ref())).collect::<Result<Vec<_>>>()?;
    Ok(fingerprint(identities))
}

impl Vectors<'_> {
    pub fn of(self, crops: &[impl AsRef<Path> + Sync]) -> Result<Vec<Descriptor>> {
        let Some(folder) = self.cache.filter(|_| !crops.is_empty()) else { return self.embed(crops) };
        let file = folder.join(format!("{}-{}.safetensors", self.embedder.fingerprint(), fingerprint_of_files(crops)?));
        if !file.exists() {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
            Weights([(VECTORS.to_owned(), stack(self.embed(crops)?.iter())?)].into()).write(&file)?;
        }
        let kept = Weights::read(&file)?;
        let rows = kept.get(VECTORS, [crops.len(), kept.filters(VECTORS).unwrap_or(0)]);
        let rows = rows.with_context(|| format!("{} is damaged; delete it", file.display()))?.to_vec2::<f32>()?;
        Ok(rows.into_iter().map(Descriptor::from).collect())
    }

    fn embed(self, crops: &[impl AsRef<Path> + Sync]) -> Result<Vec<Descriptor>> {
        let batches = crops.par_chunks(BATCH).map(|crops| {
            let photos = crops.iter().map(|crop| Photo::read(crop.as_ref())).collect::<Result<Vec<_>>>()?;
            self.embedder.embed(photos.iter().map(|photo| (photo.picture(), photo.picture().bounds())))
        });
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    }
}
