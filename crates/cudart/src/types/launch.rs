//! The runtime's descriptions of a kernel and of its launch.

use cardless_abi::*;

use crate::driver::Driver;
use crate::entry::output;
use crate::error::{Error, Result};
use crate::registry::{self, HostAddress};

/// `dim3`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Dim3(pub u32, pub u32, pub u32);

/// What goes between `<<<` and `>>>`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: usize,
    pub stream: CUstream,
}

impl Shape {
    pub fn shared_bytes(self) -> Result<u32> {
        self.shared_bytes.try_into().map_err(|_| Error::InvalidValue)
    }
}

/// `cudaLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct LaunchConfig {
    pub shape: Shape,
    attributes: *mut CUlaunchAttribute,
    attribute_count: u32,
}

impl LaunchConfig {
    pub fn to_driver(self) -> Result<CUlaunchConfig<'static>> {
        let Shape { grid, block, stream, .. } = self.shape;
        let config = CUlaunchConfig { attrs: self.attributes, numAttrs: self.attribute_count, ..Default::default() };
        let config = config.gridDimX(grid.0).gridDimY(grid.1).gridDimZ(grid.2);
        let config = config.blockDimX(block.0).blockDimY(block.1).blockDimZ(block.2);
        Ok(config.sharedMemBytes(self.shape.shared_bytes()?).hStream(stream))
    }
}

/// `cudaLaunchParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct DeviceLaunch {
    pub entry: HostAddress,
    pub grid: Dim3,
    pub block: Dim3,
    pub arguments: *mut *mut c_void,
    pub shared_bytes: usize,
    pub stream: CUstream,
}

/// `cudaKernelNodeParams`: the driver's first version of that struct, with a host address for its function.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct KernelNode(CUDA_KERNEL_NODE_PARAMS_v1<'static>);

impl KernelNode {
    pub fn to_driver(self, cu: &Driver) -> Result<CUDA_KERNEL_NODE_PARAMS_v1<'static>> {
        Ok(self.0.func(registry::remembered_function(cu, self.0.func.0 as HostAddress)?))
    }

    pub fn from_driver(node: CUDA_KERNEL_NODE_PARAMS_v1<'static>) -> Self {
        Self(node.func(CUfunction(registry::stub(node.func))))
    }
}

/// `cudaFuncAttributes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct FunctionAttributes {
    sizes: [usize; 3],
    numbers: [i32; 13],
}

impl FunctionAttributes {
    const SIZES: [CUfunction_attribute; 3] =
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES];

    const NUMBERS: [CUfunction_attribute; 13] = [
        CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
        CU_FUNC_ATTRIBUTE_NUM_REGS,
        CU_FUNC_ATTRIBUTE_PTX_VERSION,
        CU_FUNC_ATTRIBUTE_BINARY_VERSION,
        CU_FUNC_ATTRIBUTE_CACHE_MODE_CA,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
    ];

    pub fn of(cu: &Driver, function: CUfunction) -> Result<Self> {
        // SAFETY: the pointer is to a local.
        let ask = |attribute| output(|value| unsafe { cu.cuFuncGetAttribute(value, attribute, function) });
        let mut attributes = Self::default();
        for (size, attribute) in attributes.sizes.iter_mut().zip(Self::SIZES) {
            *size = ask(attribute)? as usize;
        }
        for (number, attribute) in attributes.numbers.iter_mut().zip(Self::NUMBERS) {
            *number = ask(attribute)?;
        }
        Ok(attributes)
    }
}
