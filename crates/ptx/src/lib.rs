//! Parses, checks, links and lowers PTX.

#![forbid(unsafe_code)]

pub mod ir;
pub mod passes;
