//! With `--features cuda`, compiles reidd's own device code to PTX, which the driver finishes for whatever GPU it has.

use std::env;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = "src/gpu/kernels.cu";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    if env::var_os("CARGO_FEATURE_CUDA").is_some() {
        let ptx = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("kernels.ptx");
        let flags = ["-ptx", "-arch=compute_80", "-Werror=all-warnings", SOURCE, "-o"];
        let status = Command::new("nvcc").args(flags).arg(ptx).status().expect("nvcc is not on PATH; see docs/gpu.md");
        assert!(status.success(), "nvcc could not compile {SOURCE}");
    }
}
