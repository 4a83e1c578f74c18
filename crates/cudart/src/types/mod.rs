//! The runtime's C structs that differ from the driver's, and their translation.
//!
//! Where CUDA 13 only added reserved space to a struct, it is declared here as CUDA 12 has it.

mod channel;
mod copy;
mod launch;
mod properties;
mod texture;

pub(crate) use channel::{ChannelFormat, describe_array};
pub(crate) use copy::{Copy3D, CopyKind, Extent, PeerCopy3D, PitchedPointer, Side};
pub(crate) use launch::{Dim3, FunctionAttributes, KernelNode, LaunchConfig, Shape};
pub(crate) use properties::{Layout, device_properties};
pub(crate) use texture::{Resource, ResourceView, Sampler};
