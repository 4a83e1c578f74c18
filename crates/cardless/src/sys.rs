//! The raw layer: the driver API's types and constants under their C names, and a table of its functions.
//!
//! Each struct has C's layout, a zeroed `Default` and chained setters. The setter of a pointer field borrows its
//! target, and a slice sets the count that goes with it.
//!
//! ```
//! use cardless::sys::*;
//!
//! let context = cardless::Driver::from_env()?.device(0)?.primary_context()?;
//! context.make_current()?;
//! let (source, mut target) = ([1u8, 2, 3, 4], [0u8; 4]);
//! let copy = CUDA_MEMCPY3D::default()
//!     .srcMemoryType(CU_MEMORYTYPE_HOST).srcHost(&source).srcPitch(2).srcHeight(2)
//!     .dstMemoryType(CU_MEMORYTYPE_HOST).dstHost(&mut target).dstPitch(2).dstHeight(2)
//!     .WidthInBytes(1).Height(2).Depth(1);
//! // SAFETY: both sides hold two rows of two bytes.
//! assert_eq!(unsafe { context.driver().functions().cuMemcpy3D_v2(&copy) }, CUDA_SUCCESS);
//! assert_eq!(target, [1, 0, 3, 0]);
//! # Ok::<(), cardless::Error>(())
//! ```

pub use cardless_abi::*;
pub use cardless_loader::Functions;
