//! Exports cardless as libcuda.so.1.
