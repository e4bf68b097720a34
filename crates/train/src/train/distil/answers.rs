//! The teacher's vectors on disk: asking it costs about as much as a step of training.

use anyhow::{Context, Result};
use half::f16;
use half::slice::HalfFloatSliceExt;
use reidd_core::domain::Descriptor;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// Half precision keeps a unit vector's squared length this near to 1.
const LENGTH_TOLERANCE: f32 = 0.002;

/// A row of halves for each view, in the order of their numbers.
pub struct Answers {
    path: PathBuf,
    file: File,
    features: usize,
}

impl Answers {
    pub fn open(path: &Path, features: usize) -> Result<Self> {
        let open = || {
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            File::options().read(true).write(true).create(true).truncate(false).open(path)
        };
        let file = open().with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { path: path.to_owned(), file, features })
    }

    /// A fresh answer is rounded as a stored one is, so that a resumed run learns exactly the same.
    pub fn get_or_ask(&self, view: u64, ask: impl FnOnce() -> Result<Descriptor>) -> Result<Descriptor> {
        let mut row = vec![f16::ZERO; self.features];
        let offset = view * size_of_val(&row[..]) as u64;
        match self.file.read_exact_at(bytemuck::cast_slice_mut(&mut row), offset) {
            Ok(()) if is_whole(&row) => return Ok(row.to_f32_vec().into()),
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                return Err(error).with_context(|| format!("cannot read {}", self.path.display()));
            }
            _ => {}
        }
        row.convert_from_f32_slice(ask()?.values());
        anyhow::ensure!(is_whole(&row), "the teacher gave no vector for a crop: its output is zero or not a number");
        let written = self.file.write_all_at(bytemuck::cast_slice(&row), offset);
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(row.to_f32_vec().into())
    }
}

/// A row that was never written, or was torn by a crash, is too short to be a unit vector.
fn is_whole(row: &[f16]) -> bool {
    let squared_length: f32 = row.iter().map(|value| value.to_f32().powi(2)).sum();
    (squared_length - 1.0).abs() < LENGTH_TOLERANCE
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::bail;

    #[test]
    fn the_teacher_is_asked_once_unless_the_row_was_torn() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("answers/teacher.f16");
        let vector = || Ok(Descriptor::new(&[1.0, -2.0, 3.0, 4.0]));
        let first = Answers::open(&path, 4).unwrap().get_or_ask(5, vector).unwrap();
        assert!(first.similarity(&vector().unwrap()) > 0.9999);

        let reopened = Answers::open(&path, 4).unwrap();
        assert_eq!(reopened.get_or_ask(5, || bail!("asked again")).unwrap(), first);
        for unseen in [4, 6] {
            assert_eq!(reopened.get_or_ask(unseen, || bail!("asked")).unwrap_err().to_string(), "asked");
        }

        reopened.file.write_all_at(&[0; 4], 5 * 8 + 4).unwrap();
        assert_eq!(reopened.get_or_ask(5, vector).unwrap(), first);
    }
}
