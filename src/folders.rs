//! Where a user's files go, by the XDG base directory specification.

use std::env;
use std::path::PathBuf;

/// The first folder in a variable, if it is a whole path.
pub fn from_variable(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os(name)?).next().filter(|path| path.is_absolute())
}

fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    Some(from_variable(variable).or_else(|| Some(env::home_dir()?.join(in_home)))?.join("reidd"))
}

pub fn state() -> Option<PathBuf> {
    user_folder("XDG_STATE_HOME", ".local/state")
}

pub fn data() -> Option<PathBuf> {
    user_folder("XDG_DATA_HOME", ".local/share")
}

pub fn cache() -> Option<PathBuf> {
    user_folder("XDG_CACHE_HOME", ".cache")
}
