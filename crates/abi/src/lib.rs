//! The C types, constants and function table of the CUDA driver API.
