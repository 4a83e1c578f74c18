//! cuBLASLt: products that are described by attributes, with epilogues and scales.

pub(crate) mod algorithm;
pub(crate) mod descriptor;
mod epilogue;
pub(crate) mod matmul;
mod plan;
