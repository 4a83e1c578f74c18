//! The parameters and attributes of kernel nodes.

use cardless_driver::graph::{Content, KernelNode, NodeRef};
use cardless_driver::launch::{KernelLaunch, Shape};
use cardless_driver::stream::PRIORITIES;

use super::{Parameters, wrong_type};
use crate::calls::prelude::*;
use crate::calls::{check_hint, hint_or_default, kernel_arguments};

/// The attributes that only tune hardware, and are kept to be read back.
const HINTS: [CUkernelNodeAttrID; 5] = [
    CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
    CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
];

/// Every version of the parameters begins with these fields.
macro_rules! kernel_parameters {
    ($($version:ident $(with $kernel:ident in $context:ident)?;)*) => {$(
        impl Parameters for $version<'_> {
            unsafe fn content(&self) -> Result<Content> {
                let grid = [self.gridDimX, self.gridDimY, self.gridDimZ];
                let shape = Shape::new(grid, [self.blockDimX, self.blockDimY, self.blockDimZ], self.sharedMemBytes);
                let named = [(self.func, CUcontext::NULL) $(, (CUfunction(self.$kernel.0), self.$context))?];
                let (function, _) = named.into_iter().find(|(function, _)| !function.is_null()).unwrap_or_default();
                let function = objects::function(function, || objects::context_or_current(named[named.len() - 1].1))?;
                // SAFETY: the caller's promise.
                let arguments = unsafe { kernel_arguments(&function, self.kernelParams, self.extra) }?;
                KernelNode::new(KernelLaunch::new(function, shape, arguments)?).map(Content::Kernel)
            }
        }
    )*};
}

kernel_parameters! {
    CUDA_KERNEL_NODE_PARAMS_v1;
    CUDA_KERNEL_NODE_PARAMS_v2 with kern in ctx;
    CUDA_KERNEL_NODE_PARAMS_v3 with kern in ctx;
}

/// `new`, which if it is a kernel keeps the attributes of the kernel that it replaces.
pub(super) fn replace_kernel(old: &Content, new: Content) -> Result<Content> {
    match (old, new) {
        (Content::Kernel(old), Content::Kernel(new)) => with_attributes_of(old, new.launch),
        (_, new) => Ok(new),
    }
}

fn with_attributes_of(source: &KernelNode, launch: KernelLaunch) -> Result<Content> {
    let &Shape { is_cooperative, cluster, .. } = source.launch.shape();
    let launch = reshaped(&launch, Shape { is_cooperative, cluster, ..*launch.shape() })?;
    Ok(Content::Kernel(KernelNode { launch, priority: source.priority, hints: source.hints.clone() }))
}

fn reshaped(launch: &KernelLaunch, shape: Shape) -> Result<KernelLaunch> {
    KernelLaunch::new(launch.function().clone(), shape, launch.arguments().into())
}

fn as_kernel(content: &Content) -> Result<&KernelNode> {
    if let Content::Kernel(kernel) = content { Ok(kernel) } else { Err(wrong_type(content)) }
}

/// For `kernelParams`: the address of each argument, and the copy of them that those point into.
fn argument_list(launch: &KernelLaunch) -> (Vec<usize>, Vec<u128>) {
    let mut values = vec![0; launch.arguments().len().div_ceil(size_of::<u128>())];
    for (value, bytes) in values.iter_mut().zip(launch.arguments().chunks(size_of::<u128>())) {
        *value = u128::from_ne_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)));
    }
    let start = values.as_mut_ptr().expose_provenance();
    let addresses = launch.function().info().parameters.iter().map(|parameter| start + parameter.offset as usize);
    (addresses.collect(), values)
}

macro_rules! parameter_queries {
    ($($query:ident: $version:ident $(with $context:ident)?;)*) => {$(
        pub(crate) fn $query(node: NodeRef, out: Out<$version<'_>>) -> Result<()> {
            let content = node.content()?;
            let (launch, mut all) = (&as_kernel(&content)?.launch, $version::default());
            all.func = launch.function().handle().into_c();
            [all.gridDimX, all.gridDimY, all.gridDimZ] = launch.shape().grid;
            [all.blockDimX, all.blockDimY, all.blockDimZ] = launch.shape().block;
            all.sharedMemBytes = launch.shape().shared_bytes;
            all.kernelParams = node.lend(|_| Ok(argument_list(launch)))?.cast();
            $(all.$context = launch.function().context().handle().into_c();)?
            out.give(all)
        }
    )*};
}

parameter_queries! {
    cuGraphKernelNodeGetParams: CUDA_KERNEL_NODE_PARAMS_v1;
    cuGraphKernelNodeGetParams_v2: CUDA_KERNEL_NODE_PARAMS_v2 with ctx;
}

pub(crate) fn cuGraphKernelNodeGetAttribute(
    node: NodeRef,
    id: CUkernelNodeAttrID,
    out: Out<CUkernelNodeAttrValue>,
) -> Result<()> {
    let content = node.content()?;
    let (kernel, mut value) = (as_kernel(&content)?, CUkernelNodeAttrValue::default());
    match id {
        CU_LAUNCH_ATTRIBUTE_COOPERATIVE => value.cooperative = kernel.launch.shape().is_cooperative.into(),
        CU_LAUNCH_ATTRIBUTE_PRIORITY => value.priority = kernel.priority,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
            [value.clusterDim.x, value.clusterDim.y, value.clusterDim.z] =
                kernel.launch.shape().cluster.unwrap_or_default();
        }
        CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => {}
        _ if HINTS.contains(&id) => value = hint_or_default(&kernel.hints, id),
        _ => return Err(not_of_nodes(id)),
    }
    out.give(value)
}

pub(crate) fn cuGraphKernelNodeSetAttribute(
    node: NodeRef,
    id: CUkernelNodeAttrID,
    value: &CUkernelNodeAttrValue,
) -> Result<()> {
    node.change(|content| {
        let mut kernel = as_kernel(content)?.clone();
        let mut shape = *kernel.launch.shape();
        // SAFETY: any bytes are a value of each member, and `id` says which the program has set.
        unsafe {
            match id {
                CU_LAUNCH_ATTRIBUTE_COOPERATIVE => shape.is_cooperative = value.cooperative != 0,
                CU_LAUNCH_ATTRIBUTE_PRIORITY => {
                    kernel.priority = value.priority.clamp(*PRIORITIES.start(), *PRIORITIES.end())
                }
                CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                    let cluster = [value.clusterDim.x, value.clusterDim.y, value.clusterDim.z];
                    shape.cluster = (cluster != [0; 3]).then_some(cluster);
                }
                CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
                    if value.deviceUpdatableKernelNode.deviceUpdatable != 0 =>
                {
                    return Err(Error::not_supported("kernels cannot update graph nodes"));
                }
                CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => {}
                _ if HINTS.contains(&id) => kernel.hints.set(id, check_hint(id, value)?),
                _ => return Err(not_of_nodes(id)),
            }
        }
        kernel.launch = reshaped(&kernel.launch, shape)?;
        Ok(Content::Kernel(kernel))
    })
}

pub(crate) fn cuGraphKernelNodeCopyAttributes(target: NodeRef, source: NodeRef) -> Result<()> {
    let source = source.content()?;
    let source = as_kernel(&source)?;
    target.change(|content| {
        let launch = &as_kernel(content)?.launch;
        require!(
            launch.function().context() == source.launch.function().context(),
            "the nodes are in different contexts"
        );
        with_attributes_of(source, launch.clone())
    })
}

fn not_of_nodes(id: CUkernelNodeAttrID) -> Error {
    Error::invalid_value(format!("{id:?} is no attribute of a kernel node"))
}
