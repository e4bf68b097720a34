//! Publishers' models that reidd knows by name, and where they are installed.

mod install;

pub use install::Origin;

use crate::folders;
use anyhow::{Context, Result};
use reidd_vision::Scaling;
use std::path::{Path, PathBuf};

/// For every user, and so for the service.
const SYSTEM_FOLDER: &str = "/usr/local/share/reidd/models";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Detector,
    Embedder,
}

impl Role {
    /// Its key under `[models]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Detector => "detector",
            Self::Embedder => "embedder",
        }
    }
}

pub struct PinnedFile<'a> {
    pub name: &'a str,
    pub bytes: u64,
    pub sha384: &'a str,
}

pub struct Published<'a> {
    pub name: &'a str,
    pub role: Role,
    pub title: &'a str,
    pub licence: &'a str,
    pub licence_url: &'a str,
    /// The publisher's folder that holds `files`.
    pub url: &'a str,
    /// The one that is opened comes first.
    pub files: &'a [PinnedFile<'a>],
    pub scaling: Scaling,
}

const ZOO_LICENCE: &str = "https://raw.githubusercontent.com/openvinotoolkit/open_model_zoo/master/LICENSE";

/// Sizes, checksums and addresses are those in each model's `model.yml` in Intel's Open Model Zoo.
pub const CATALOGUE: &[Published] = &[
    Published {
        name: "intel-reid",
        role: Role::Embedder,
        title: "Intel's person-reidentification-retail-0277",
        licence: "Apache-2.0",
        licence_url: ZOO_LICENCE,
        url: "https://storage.openvinotoolkit.org/repositories/open_model_zoo/2023.0/models_bin/1/person-reidentification-retail-0277/FP16",
        files: &[
            PinnedFile {
                name: "person-reidentification-retail-0277.xml",
                bytes: 616_140,
                sha384: "554b403108fea776cb54c971c4c8acfaaeaae3884b5945eefbcbad8b9ed3c84f0382cb72c666c02c07129826a668d79e",
            },
            PinnedFile {
                name: "person-reidentification-retail-0277.bin",
                bytes: 4_178_806,
                sha384: "0466aa71c44a14aa902a609c6500f4bc087cabbfa09c1e5bfb309f0a7e89fcdd9971e0359663e31803e3611bfa4d2353",
            },
        ],
        scaling: Scaling::Bgr255,
    },
    Published {
        name: "intel-detector",
        role: Role::Detector,
        title: "Intel's person-detection-retail-0013",
        licence: "Apache-2.0",
        licence_url: ZOO_LICENCE,
        url: "https://storage.openvinotoolkit.org/repositories/open_model_zoo/2023.0/models_bin/1/person-detection-retail-0013/FP16",
        files: &[
            PinnedFile {
                name: "person-detection-retail-0013.xml",
                bytes: 571_233,
                sha384: "99ad3d4580a0123bef05ff77b6f46ccec16de974d1f5699fb94cd842e3242c6aa641f4977f9a5bb2f0fab42fe51cbb63",
            },
            PinnedFile {
                name: "person-detection-retail-0013.bin",
                bytes: 1_445_734,
                sha384: "a67422e3b5ec76057651d2a0237eab862de00e968c7eef1e5f333849ae64f91900bcd30a23e1b7dbaa07313e358759b9",
            },
        ],
        scaling: Scaling::Bgr255,
    },
];

/// Root installs for everybody, unless it asks for a folder of its own.
pub fn folder_to_install_in() -> Result<PathBuf> {
    if rustix::process::geteuid().is_root() && folders::from_variable("XDG_DATA_HOME").is_none() {
        return Ok(SYSTEM_FOLDER.into());
    }
    Ok(folders::data().context("there is no home folder; set XDG_DATA_HOME")?.join("models"))
}

impl Published<'_> {
    pub fn named(name: &str) -> Option<&'static Published<'static>> {
        CATALOGUE.iter().find(|model| model.name.eq_ignore_ascii_case(name))
    }

    /// The file to open, from this user's models or else the system's.
    pub fn installed(&self) -> Option<PathBuf> {
        let folders = folders::data().map(|data| data.join("models")).into_iter().chain([SYSTEM_FOLDER.into()]);
        folders.map(|models| self.file_in(&models)).find(|file| file.is_file())
    }

    /// As `installed`, for use in this role. An error completes the sentence "... names NAME, which ...".
    pub fn file_for(&self, role: Role) -> Result<PathBuf, String> {
        if role != self.role {
            return Err(format!("is for the {}, not the {}", self.role.key(), role.key()));
        }
        self.installed().ok_or_else(|| format!("is not installed; run `reidd models add {}`", self.name))
    }

    fn file_in(&self, models: &Path) -> PathBuf {
        models.join(self.name).join(self.files[0].name)
    }
}
