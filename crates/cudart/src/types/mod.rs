//! The runtime's C structs that differ from the driver's, and their translation.
//!
//! The table has the size of each in every release, and `Runtime` reads and writes by that.

mod channel;
mod copy;
mod external;
mod launch;
mod pointer;
mod properties;
mod reference;
mod texture;

pub(crate) use channel::{ChannelFormat, describe_array};
pub(crate) use copy::{Copy3D, CopyKind, Extent, PeerCopy3D, PitchedPointer, Side};
pub(crate) use external::{ExternalArray, SignalV1, WaitV1};
pub(crate) use launch::{DeviceLaunch, Dim3, FunctionAttributes, KernelNode, LaunchConfig, Shape};
pub(crate) use pointer::PointerAttributes;
pub(crate) use properties::Properties;
pub(crate) use reference::{TextureReference, TextureType};
pub(crate) use texture::{Resource, ResourceView, Sampler, SamplerV2};

/// The flags whose conditions hold.
fn flags<const N: usize>(choices: [(bool, u32); N]) -> u32 {
    choices.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum()
}
