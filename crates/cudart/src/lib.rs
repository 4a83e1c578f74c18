//! The CUDA runtime API, on top of libcuda.so.1.
