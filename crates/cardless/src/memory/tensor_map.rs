//! Tensor maps, through which kernels copy whole tiles between device memory and shared memory.

use std::fmt;
use std::ptr::without_provenance_mut;
use std::sync::Arc;

use crate::resource::Resource;
use crate::sys::*;
use crate::{ErrorKind, Pod, Result, View};

const CALL: &str = "tensor map";

/// What a tensor can hold.
pub trait TensorElement: Pod + sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        const TYPE: crate::sys::CUtensorMapDataType;
    }
}

macro_rules! elements {
    ($($kind:ty = $name:ident),*) => {$(
        impl TensorElement for $kind {}
        impl sealed::Sealed for $kind {
            const TYPE: CUtensorMapDataType = $name;
        }
    )*};
}

elements! {
    u8 = CU_TENSOR_MAP_DATA_TYPE_UINT8, i8 = CU_TENSOR_MAP_DATA_TYPE_UINT8, u16 = CU_TENSOR_MAP_DATA_TYPE_UINT16,
    u32 = CU_TENSOR_MAP_DATA_TYPE_UINT32, i32 = CU_TENSOR_MAP_DATA_TYPE_INT32, f32 = CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
    u64 = CU_TENSOR_MAP_DATA_TYPE_UINT64, i64 = CU_TENSOR_MAP_DATA_TYPE_INT64, f64 = CU_TENSOR_MAP_DATA_TYPE_FLOAT64
}
#[cfg(feature = "half")]
elements! { half::f16 = CU_TENSOR_MAP_DATA_TYPE_FLOAT16, half::bf16 = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 }

/// How the 16-byte pieces of a tile's rows change places in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Swizzle {
    /// They stay in order.
    None,
    /// Within 32 bytes, which a row must not exceed.
    Bytes32,
    /// Within 64 bytes.
    Bytes64,
    /// Within 128 bytes.
    Bytes128,
}

/// What one copy through a [`TensorMap`] moves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    sizes: Vec<u32>,
    swizzle: Swizzle,
    fills_with_nan: bool,
}

impl Tile {
    /// So many elements along each of the tensor's axes, from the one that varies fastest. What lies outside reads as 0.
    pub fn new(sizes: impl Into<Vec<u32>>) -> Self {
        Self { sizes: sizes.into(), swizzle: Swizzle::None, fills_with_nan: false }
    }

    /// Lays it out in shared memory with `swizzle`.
    #[must_use]
    pub fn swizzle(self, swizzle: Swizzle) -> Self {
        Self { swizzle, ..self }
    }

    /// Makes floats outside the tensor read as NaN.
    #[must_use]
    pub fn nan_outside(self) -> Self {
        Self { fills_with_nan: true, ..self }
    }
}

/// A tensor and its tile: a `CUtensorMap`, for a kernel's `__grid_constant__` parameter. It keeps the memory allocated.
pub struct TensorMap {
    pub(crate) memory: Arc<Resource>,
    raw: CUtensorMap,
}

impl fmt::Debug for TensorMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TensorMap({:?})", self.memory)
    }
}

impl TensorMap {
    /// Over a volume, a buffer or a view, with as many axes as `tile` has, up to three.
    pub fn of<'a, T: TensorElement>(elements: impl Into<View<'a, T>>, tile: &Tile) -> Result<Self> {
        let region = elements.into().region?;
        let ((owner, linear), extent) = (region.on_device(CALL)?, region.extent);
        let axes =
            [(extent.width, size_of::<T>()), (extent.height, linear.pitch), (extent.depth, linear.pitch * linear.rows)];
        match axes.split_at_checked(tile.sizes.len()) {
            Some((axes, rest)) if rest.iter().all(|&(size, _)| size == 1) => {
                Self::encode::<T>(owner, linear.base, axes, tile)
            }
            _ => ErrorKind::Invalid("the tile must have a size for each axis of the view").fail(CALL),
        }
    }

    /// Over one row of elements, with up to five `axes`. Each is a size and a stride in elements, and the first stride is 1.
    pub fn strided<'a, T: TensorElement>(
        elements: impl Into<View<'a, T>>,
        axes: &[(usize, usize)],
        tile: &Tile,
    ) -> Result<Self> {
        let region = elements.into().region?;
        let ((owner, linear), length) = (region.on_device(CALL)?, region.extent.width);
        if axes.len() != tile.sizes.len() || axes.first().is_none_or(|&(_, stride)| stride != 1) {
            return ErrorKind::Invalid("the tile must have a size for each axis, and the first stride must be 1")
                .fail(CALL);
        }
        let reach = |&(size, stride): &(usize, usize)| size.saturating_sub(1).saturating_mul(stride);
        let end = axes.iter().map(reach).fold(1, usize::saturating_add);
        if end > length {
            return ErrorKind::OutOfRange { axis: 'x', range: 0..end, length }.fail(CALL);
        }
        let axes: Vec<_> = axes.iter().map(|&(size, stride)| (size, stride.saturating_mul(size_of::<T>()))).collect();
        Self::encode::<T>(owner, linear.base, &axes, tile)
    }

    /// Here strides are in bytes.
    fn encode<T: TensorElement>(
        owner: &Arc<Resource>,
        address: u64,
        axes: &[(usize, usize)],
        tile: &Tile,
    ) -> Result<Self> {
        let (sizes, strides): (Vec<u64>, Vec<u64>) =
            axes.iter().map(|&(size, stride)| (size as u64, stride as u64)).unzip();
        // The first axis has no stride, and the driver wants a list even if there is no other.
        let (strides, steps) = ([strides.get(1..).unwrap_or_default(), &[0]].concat(), vec![1; axes.len()]);
        let swizzle = match tile.swizzle {
            Swizzle::None => CU_TENSOR_MAP_SWIZZLE_NONE,
            Swizzle::Bytes32 => CU_TENSOR_MAP_SWIZZLE_32B,
            Swizzle::Bytes64 => CU_TENSOR_MAP_SWIZZLE_64B,
            Swizzle::Bytes128 => CU_TENSOR_MAP_SWIZZLE_128B,
        };
        let fill = match tile.fills_with_nan {
            true => CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
            false => CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        };
        let (driver, mut raw) = (owner.context.enter()?, CUtensorMap::default());
        // SAFETY: each list has an element for each axis.
        unsafe {
            call_raw!(
                driver,
                cuTensorMapEncodeTiled(
                    &mut raw,
                    T::TYPE,
                    axes.len() as u32,
                    without_provenance_mut(address as usize),
                    sizes.as_ptr(),
                    strides.as_ptr(),
                    tile.sizes.as_ptr(),
                    steps.as_ptr(),
                    CU_TENSOR_MAP_INTERLEAVE_NONE,
                    swizzle,
                    CU_TENSOR_MAP_L2_PROMOTION_NONE,
                    fill
                ),
                "{tile:?} of the sizes and strides in bytes {axes:?} at {address:#x}"
            )
        }?;
        Ok(Self { memory: owner.clone(), raw })
    }

    /// The driver's bytes.
    pub fn as_raw(&self) -> &CUtensorMap {
        &self.raw
    }
}
