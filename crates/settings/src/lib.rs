//! The variables and folders that set cardless up. The command judges them, and the driver follows them.

mod execution;
mod host_memory;
pub mod private_folder;
mod variables;

pub use execution::{EngineChoice, Execution, InstructionSet, UnknownChoice};
pub use host_memory::host_memory;
pub use variables::{BadSetting, DEVICE_NAME, Level, MAX_DEVICES, Settings, findings_folder, pci_bus, uuid};
