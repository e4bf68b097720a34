// glibc hands large freed buffers back to the kernel, and faulting them in again costs more than filling them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// GStreamer still uses glibc, which would give its threads many heaps that each keep their peak, so that memory
/// would grow with every reconnection.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the declaration of `mallopt`")]
fn use_one_c_heap() {
    const M_ARENA_MAX: i32 = -8;
    unsafe extern "C" {
        safe fn mallopt(parameter: i32, value: i32) -> i32;
    }
    mallopt(M_ARENA_MAX, 1);
}

fn main() -> std::process::ExitCode {
    #[cfg(target_env = "gnu")]
    use_one_c_heap();
    reidd::cli::main()
}
