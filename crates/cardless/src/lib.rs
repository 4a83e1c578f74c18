//! A safe API for CUDA that runs on a GPU or on the CPU.
