//! The objects and rules of the CUDA driver, in plain Rust.
