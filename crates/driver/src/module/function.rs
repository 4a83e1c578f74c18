//! A kernel in a context.

use std::ffi::CStr;
use std::sync::Arc;

use cardless_abi::*;
use cardless_ptx::KernelInfo;
use parking_lot::{Mutex, MutexGuard};

use super::code::Lowered;
use super::{Module, Tuning};
use crate::context::Context;
use crate::device::{Resources, Shape};
use crate::{Handle, HandleKind, HandleTable, Result};

static FUNCTIONS: HandleTable<Function> = HandleTable::new(HandleKind::Function, CUDA_ERROR_INVALID_HANDLE);

pub struct Function {
    handle: Handle,
    module: Arc<Module>,
    index: usize,
    tuning: Mutex<Tuning>,
    staged: Mutex<StagedLaunch>,
}

/// What `cuFuncSetBlockShape`, `cuParamSet*` and their kin have set for the next `cuLaunchGrid`.
#[derive(Clone, Default)]
pub struct StagedLaunch {
    pub block: Option<[u32; 3]>,
    pub shared_bytes: u32,
    pub parameters: Vec<u8>,
    /// What the program says that its parameters come to.
    pub size: usize,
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
        Resources {
            registers: self.module.code.registers(self.index),
            ..self.tuning().resources(self.module.program(), self.index)
        }
    }

    /// What it takes to judge one launch, which seldom needs the count of registers.
    pub(crate) fn resources_for(&self, shape: &Shape) -> Resources {
        let threads = shape.block.into_iter().fold(1, u32::saturating_mul);
        if !shape.is_cooperative && self.module.code.surely_fits(self.index, threads) {
            return self.tuning().resources(self.module.program(), self.index);
        }
        self.resources()
    }

    pub fn attribute(&self, attribute: CUfunction_attribute) -> Result<i32> {
        self.tuning().get(&self.module.code, self.index, attribute)
    }

    pub fn set_attribute(&self, attribute: CUfunction_attribute, value: i32) -> Result<()> {
        self.tuning.lock().set(self.module.program(), self.index, attribute, value)
    }

    /// Prepares the kernel to run. Fails if it needs something that cardless lacks.
    pub fn load(&self) -> Result<()> {
        self.lowered().map(drop)
    }

    pub(crate) fn lowered(&self) -> Result<&Lowered> {
        self.module.code.lowered(self.index)
    }

    pub(super) fn create(module: &Arc<Module>, index: usize) -> Result<Arc<Self>> {
        Ok(FUNCTIONS.insert_with(|handle| Self {
            handle,
            module: module.clone(),
            index,
            tuning: Mutex::default(),
            staged: Mutex::default(),
        })?)
    }

    pub(super) fn destroy(handle: Handle) {
        let _ = FUNCTIONS.remove(handle);
    }

    fn tuning(&self) -> Tuning {
        let own = *self.tuning.lock();
        self.module.library_tunings.as_ref().map_or(own, |inherited| own.or(*inherited[self.index].lock()))
    }
}
