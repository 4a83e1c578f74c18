//! A function's attributes, and its occupancy.

use cardless_driver::module::Function;
use cardless_ptx::KernelInfo;

use super::launch::read_config;
use super::prelude::*;
use super::{check_bank_size, check_cache_preference};

pub(crate) fn cuFuncGetAttribute(
    value: Out<i32>,
    attribute: CUfunction_attribute,
    function: Arc<Function>,
) -> Result<()> {
    value.give(function.attribute(attribute)?)
}

pub(crate) fn cuFuncSetAttribute(function: Arc<Function>, attribute: CUfunction_attribute, value: i32) -> Result<()> {
    function.set_attribute(attribute, value)
}

pub(crate) fn cuFuncSetCacheConfig(_: Arc<Function>, preference: CUfunc_cache) -> Result<()> {
    check_cache_preference(preference)
}

pub(crate) fn cuFuncSetSharedMemConfig(_: Arc<Function>, size: CUsharedconfig) -> Result<()> {
    check_bank_size(size)
}

pub(crate) fn cuFuncGetModule(module: Out<CUmodule>, function: Arc<Function>) -> Result<()> {
    module.give(function.module().handle())
}

pub(crate) fn cuFuncGetName(name: Out<*const c_char>, function: Arc<Function>) -> Result<()> {
    name.give(function.c_name().as_ptr())
}

pub(crate) fn cuFuncGetParamInfo(
    function: Arc<Function>,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result<()> {
    give_parameter(function.info(), index, offset, size)
}

pub(super) fn give_parameter(
    kernel: &KernelInfo,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result<()> {
    require!(index < kernel.parameters.len(), "kernel `{}` has no parameter {index}", kernel.name);
    set_optional(size, kernel.parameters[index].bytes as usize);
    offset.give(kernel.parameters[index].offset as usize)
}

/// A function that has a handle can be launched without another step.
pub(crate) fn cuFuncIsLoaded(state: Out<CUfunctionLoadingState>, _: Arc<Function>) -> Result<()> {
    state.give(CU_FUNCTION_LOADING_STATE_LOADED)
}

pub(crate) fn cuFuncLoad(function: Arc<Function>) -> Result<()> {
    function.load()
}

pub(crate) fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<i32>,
    function: Arc<Function>,
    threads: i32,
    dynamic_shared: usize,
) -> Result<()> {
    require!(threads > 0, "a block cannot have {threads} threads");
    blocks.give(function.resources().resident_blocks(threads as u32, dynamic_shared) as i32)
}

pub(crate) fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<i32>,
    function: Arc<Function>,
    threads: i32,
    dynamic_shared: usize,
    flags: u32,
) -> Result<()> {
    check_flags(flags, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE.0)?;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared)
}

pub(crate) unsafe fn cuOccupancyMaxPotentialBlockSize(
    grid: Out<i32>,
    block: Out<i32>,
    function: Arc<Function>,
    shared_for: CUoccupancyB2DSize,
    dynamic_shared: usize,
    limit: i32,
) -> Result<()> {
    require!(limit >= 0, "a block cannot be limited to {limit} threads");
    // SAFETY: the program gave the function to be called so.
    let shared = |threads| shared_for.map_or(dynamic_shared, |shared_for| unsafe { shared_for(threads as i32) });
    let (blocks, threads) = function.resources().best_shape((limit > 0).then_some(limit as u32), shared);
    grid.set(blocks as i32);
    block.give(threads as i32)
}

pub(crate) unsafe fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    grid: Out<i32>,
    block: Out<i32>,
    function: Arc<Function>,
    shared_for: CUoccupancyB2DSize,
    dynamic_shared: usize,
    limit: i32,
    flags: u32,
) -> Result<()> {
    check_flags(flags, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE.0)?;
    // SAFETY: the program's promise.
    unsafe { cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_for, dynamic_shared, limit) }
}

pub(crate) fn cuOccupancyAvailableDynamicSMemPerBlock(
    size: Out<usize>,
    function: Arc<Function>,
    blocks: i32,
    threads: i32,
) -> Result<()> {
    let available = function.resources().available_shared(blocks.max(0) as u32, threads.max(0) as u32);
    let too_many = || Error::invalid_value(format!("no multiprocessor holds {blocks} blocks of {threads} threads"));
    size.give(available.ok_or_else(too_many)?)
}

pub(crate) unsafe fn cuOccupancyMaxPotentialClusterSize(
    size: Out<i32>,
    function: Arc<Function>,
    config: &CUlaunchConfig<'_>,
) -> Result<()> {
    // SAFETY: the program's promise.
    let (shape, _) = unsafe { read_config(config) }?;
    size.give(shape.largest_cluster(&function.resources())? as i32)
}

pub(crate) unsafe fn cuOccupancyMaxActiveClusters(
    clusters: Out<i32>,
    function: Arc<Function>,
    config: &CUlaunchConfig<'_>,
) -> Result<()> {
    // SAFETY: the program's promise.
    let (shape, _) = unsafe { read_config(config) }?;
    clusters.give(shape.resident_clusters(&function.resources())? as i32)
}
