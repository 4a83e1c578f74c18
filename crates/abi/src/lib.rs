//! The C types, constants and function table of the CUDA 13.0 driver API, under their C names.
//!
//! - An enum is an integer newtype with free constants, since C may pass any value.
//! - A handle is an address-sized newtype, which is never dereferenced.
//! - A struct has C's layout, a zeroed [`Default`] and a chained setter for each field. The setter of a pointer field
//!   borrows its target, so such a struct has a lifetime. A nested type without a name is called `Outer_field`, and a
//!   union member without a name is the field `u`.
//! - [`for_each_function!`] is the one list of exported functions, and [`FUNCTIONS`] is the same list as data.
//!
//! ```
//! use cardless_abi::*;
//!
//! let device = CUmemLocation::default().r#type(CU_MEM_LOCATION_TYPE_DEVICE).id(0);
//! let access = [CUmemAccessDesc::default().location(device).flags(CU_MEM_ACCESS_FLAGS_PROT_READWRITE)];
//! let node = CUDA_MEM_ALLOC_NODE_PARAMS::default().accessDescs(&access).bytesize(4096);
//! assert_eq!(node.accessDescCount, 1);
//! ```
//!
//! A struct cannot outlive what it points to:
//!
//! ```compile_fail,E0597
//! use cardless_abi::*;
//!
//! let node = {
//!     let access = [CUmemAccessDesc::default()];
//!     CUDA_MEM_ALLOC_NODE_PARAMS::default().accessDescs(&access)
//! };
//! ```

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![warn(missing_docs)]

#[macro_use]
mod declare;
mod closed_library;
mod describe;
mod description;
mod functions;
pub mod graph_identity;
mod table;
pub mod task;
mod types;

pub use std::ffi::{c_char, c_void};
use std::marker::PhantomData;

pub use closed_library::is_closed_library;
pub use describe::Describe;
pub use table::{FUNCTIONS, FunctionInfo, Unresolved, resolve};
pub use types::*;
