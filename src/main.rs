// glibc hands large freed buffers back to the kernel, and faulting them in again costs more than filling them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    reidd::cli::main()
}
