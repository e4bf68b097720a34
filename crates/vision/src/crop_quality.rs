//! How clear a crop is.

use super::Picture;

/// Differences this many pixels apart outlast the blur that flattens those between neighbours.
const COARSE: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct CropQuality {
    /// The standard deviation of its brightness, in grey levels.
    pub contrast: f32,
    /// Fine detail over coarse detail: 0.25 when all is blurred, and 1 for noise.
    pub sharpness: f32,
}

impl CropQuality {
    pub fn of(crop: Picture) -> Self {
        let mut levels = Vec::new();
        crop.brightness(1, &mut levels);
        let mean_of =
            |power| levels.iter().map(|&level| f32::from(level).powi(power)).sum::<f32>() / levels.len() as f32;
        // Across only, since that is the way that walking blurs.
        let detail = |apart: usize| {
            let pairs = levels.chunks(crop.size()[1]).flat_map(|row| row.windows(COARSE + 1));
            pairs.map(|run| f32::from(run[0].abs_diff(run[apart])).powi(2)).sum::<f32>().sqrt()
        };
        Self {
            contrast: (mean_of(2) - mean_of(1).powi(2)).max(0.0).sqrt(),
            sharpness: detail(1) / detail(COARSE).max(1.0),
        }
    }
}
