//! A kernel in a context, and the attributes that can be read and set on it.

use std::ffi::CStr;
use std::sync::Arc;

use cardless_ptx::{KernelInfo, Program, VariableKind};
use cardless_abi::*;
use parking_lot::{Mutex, MutexGuard};

use super::Module;
use super::code::Lowered;
use crate::context::Context;
use crate::device::limits;
use crate::launch::Resources;
use crate::{Driver, Error, Handle, HandleKind, HandleTable, Result, require};

static FUNCTIONS: HandleTable<Function> = HandleTable::new(HandleKind::Function, CUDA_ERROR_INVALID_HANDLE);

pub struct Function {
    handle: Handle,
    module: Arc<Module>,
    index: usize,
    staged: Mutex<StagedLaunch>,
}

/// What `cuFuncSetBlockShape`, `cuParamSet*` and their kin have set for the next `cuLaunchGrid`.
#[derive(Clone, Default)]
pub struct StagedLaunch {
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: Vec<u8>,
    /// What the program says that its parameters come to.
    pub size: usize,
}

/// The attributes of a kernel that a program can set.
#[derive(Clone, Copy, Default)]
pub struct Tuning {
    max_dynamic_shared: Option<u32>,
    carveout: Option<i32>,
    cluster: [u32; 3],
    large_clusters: bool,
    cluster_policy: i32,
}

impl Function {
    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(FUNCTIONS.get(handle)?)
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    pub fn context(&self) -> &Arc<Context> {
        self.module.context()
    }

    /// Its place among the program's kernels.
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn info(&self) -> &KernelInfo {
        &self.module.program().kernels()[self.index]
    }

    pub fn name(&self) -> &str {
        &self.info().name
    }

    pub fn c_name(&self) -> &CStr {
        self.module.code.c_name(self.index)
    }

    pub fn staged(&self) -> MutexGuard<'_, StagedLaunch> {
        self.staged.lock()
    }

    pub fn resources(&self) -> Resources {
        self.tuning().resources(self.module.program(), self.index)
    }

    pub fn attribute(&self, attribute: CUfunction_attribute) -> Result<i32> {
        self.tuning().get(self.module.program(), self.index, attribute)
    }

    pub fn set_attribute(&self, attribute: CUfunction_attribute, value: i32) -> Result<()> {
        self.tuning().set(self.module.program(), self.index, attribute, value)
    }

    /// Prepares the kernel to run. Fails if it needs something that cardless lacks.
    pub fn load(&self) -> Result<()> {
        self.lowered().map(drop)
    }

    pub(crate) fn lowered(&self) -> Result<&Lowered> {
        self.module.code.lowered(self.index)
    }

    pub(super) fn create(module: &Arc<Module>, index: usize) -> Result<Arc<Self>> {
        Ok(FUNCTIONS.insert_with(|handle| Self { handle, module: module.clone(), index, staged: Mutex::default() })?)
    }

    pub(super) fn destroy(handle: Handle) {
        let _ = FUNCTIONS.remove(handle);
    }

    fn tuning(&self) -> MutexGuard<'_, Tuning> {
        self.module.tunings[self.index].lock()
    }
}

impl Tuning {
    /// There are no registers to count here. This many never limit a block's size or a multiprocessor's occupancy.
    const REGISTERS: u32 = limits::REGISTERS_PER_MULTIPROCESSOR / limits::THREADS_PER_MULTIPROCESSOR;

    pub(super) fn resources(&self, program: &Program, index: usize) -> Resources {
        let declared = &program.kernels()[index].tuning;
        let static_shared = program.footprint(index).shared_bytes;
        let bound = declared.max_threads.or(declared.required_threads);
        let bound = bound.map_or(u32::MAX, |shape| shape.into_iter().fold(1, u32::saturating_mul));
        Resources {
            max_threads: bound.min(limits::THREADS_PER_BLOCK),
            required_block: declared.required_threads,
            required_cluster: declared.required_cluster.or((self.cluster != [0; 3]).then_some(self.cluster)),
            large_clusters: self.large_clusters,
            static_shared,
            max_dynamic_shared: self
                .max_dynamic_shared
                .unwrap_or(limits::SHARED_PER_BLOCK.saturating_sub(static_shared)),
        }
    }

    pub(super) fn get(&self, program: &Program, index: usize, attribute: CUfunction_attribute) -> Result<i32> {
        let (info, resources) = (&program.kernels()[index], self.resources(program, index));
        let cluster = resources.required_cluster.unwrap_or_default();
        let constants = program.variables().iter().filter(|variable| variable.kind == VariableKind::Constant);
        let value = match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => resources.max_threads,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => resources.static_shared,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => constants.map(|variable| variable.bytes as u32).sum(),
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => program.footprint(index).local_bytes,
            CU_FUNC_ATTRIBUTE_NUM_REGS => info.tuning.max_registers.unwrap_or(u32::MAX).min(Self::REGISTERS),
            CU_FUNC_ATTRIBUTE_PTX_VERSION => info.header.sm,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => Driver::running().settings.compute_capability,
            CU_FUNC_ATTRIBUTE_CACHE_MODE_CA => 0,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => resources.max_dynamic_shared,
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => return Ok(self.carveout.unwrap_or(-1)),
            CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET => info.tuning.required_cluster.is_some().into(),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH => cluster[0],
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT => cluster[1],
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => cluster[2],
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => self.large_clusters.into(),
            CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => return Ok(self.cluster_policy),
            _ => return Err(Error::invalid_value(format!("{} is no attribute of a function", attribute.0))),
        };
        Ok(value as i32)
    }

    pub(super) fn set(
        &mut self,
        program: &Program,
        index: usize,
        attribute: CUfunction_attribute,
        value: i32,
    ) -> Result<()> {
        let within = |least: i32, most: i32| {
            require!((least..=most).contains(&value), "{attribute:?} must be from {least} to {most}, not {value}");
            Ok(value)
        };
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let room = limits::SHARED_PER_BLOCK_OPT_IN.saturating_sub(program.footprint(index).shared_bytes);
                self.max_dynamic_shared = Some(within(0, room as i32)? as u32);
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => self.carveout = Some(within(-1, 100)?),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH
            | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT
            | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => {
                if program.kernels()[index].tuning.required_cluster.is_some() {
                    return Err(Error::new(CUDA_ERROR_NOT_PERMITTED, "the kernel's code fixes its cluster's shape"));
                }
                let axis = (attribute.0 - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH.0) as usize;
                self.cluster[axis] = within(0, i32::MAX)? as u32;
            }
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => self.large_clusters = value != 0,
            CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => self.cluster_policy = within(0, 2)?,
            _ => return Err(Error::invalid_value(format!("{attribute:?} cannot be set"))),
        }
        Ok(())
    }
}
