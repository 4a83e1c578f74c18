//! Small PTX kernels, run through the public interface.

mod checker;
mod control;
mod faults;
mod progress;
mod rig;
mod services;
