//! Small PTX kernels, run through the public interface.

mod arithmetic;
mod blackwell;
mod checker;
mod clusters;
mod compiled;
mod control;
mod exit;
mod faults;
mod observers;
mod progress;
mod rig;
mod services;
mod wgmma;
