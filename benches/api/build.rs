//! Compiles the C side, against the `cuda.h` in `CUDA_INCLUDE`.

fn main() {
    println!("cargo::rerun-if-changed=src/calls.c");
    println!("cargo::rerun-if-env-changed=CUDA_INCLUDE");
    let include = std::env::var("CUDA_INCLUDE").unwrap_or_else(|_| "/usr/local/cuda/include".into());
    cc::Build::new().file("src/calls.c").include(include).compile("calls");
}
