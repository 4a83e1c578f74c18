//! The front end through its public interface: what it accepts, what it refuses, and what it links.

mod against_ptxas;
mod fat_binaries;
mod fuzz;
mod harness;
mod limits;
mod linking;
mod lowering;
mod pressure;
mod soundness;
mod spellings;
