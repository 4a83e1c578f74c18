//! Kernel launches: checked against the device's and the kernel's limits once, then run any number of times.

mod children;
mod runtime;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cardless_abi::*;
use cardless_exec::texture::TextureTable;
use cardless_exec::{Fault, FaultKind, Launch};
use smallvec::SmallVec;

pub(crate) use self::runtime::GraphLaunch;
use self::runtime::Runtime;
use crate::context::Context;
pub use crate::device::{LaunchError, Resources, Shape, registers_for};
use crate::memory::{self, MemoryKind, space};
use crate::module::Function;
use crate::stream::{Rest, Work};
use crate::{Cause, Driver, Error, Result, check, log};

/// The counters with which the blocks of a cooperative launch meet.
const WORKSPACE_SIZE: usize = 256;

/// A kernel's arguments, laid out as its parameters say.
pub type Arguments = SmallVec<[u8; 64]>;

#[derive(Clone)]
pub struct KernelLaunch {
    function: Arc<Function>,
    shape: Shape,
    /// As the kernel sees it, with what its directives add.
    seen: Shape,
    arguments: Arguments,
    stack_size: u32,
    /// As they were when the launch was submitted. A graph's launch takes them when it runs.
    textures: Option<TextureTable>,
    /// How many kernels wait for it because they launched it, or one another.
    depth: usize,
    graph: Option<Arc<dyn GraphLaunch>>,
}

impl KernelLaunch {
    pub fn new(function: Arc<Function>, shape: Shape, mut arguments: Arguments) -> Result<Self> {
        let context = function.context();
        context.check()?;
        let seen = shape.check(&function.resources_for(&shape))?;
        if function.lowered()?.uses_heap {
            context.heap()?;
        }
        arguments.resize(function.info().parameter_bytes as usize, 0);
        Ok(Self {
            stack_size: context.stack_size(),
            function,
            shape,
            seen,
            arguments,
            textures: None,
            depth: 0,
            graph: None,
        })
    }

    pub fn function(&self) -> &Arc<Function> {
        &self.function
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn arguments(&self) -> &[u8] {
        &self.arguments
    }

    /// For a green context with so many multiprocessors.
    pub(crate) fn check_fits_in(&self, multiprocessors: u32) -> Result<()> {
        let Shape { grid, block, shared_bytes, is_cooperative: true, .. } = self.seen else { return Ok(()) };
        let resident = self.function.resources().resident_blocks(block.iter().product(), shared_bytes as usize);
        let (blocks, limit) = (grid.map(u64::from).iter().product(), u64::from(resident * multiprocessors));
        if blocks <= limit { Ok(()) } else { Err(LaunchError::CooperativeTooLarge { blocks, limit }.into()) }
    }

    /// Readies the launch for a stream of `context`.
    pub(crate) fn bind(mut self, context: &Arc<Context>) -> Result<Self> {
        if context != self.function.context() {
            return Err(LaunchError::OtherContext.into());
        }
        if self.function.lowered()?.uses_textures {
            self.textures = Some(self.function.context().textures().clone());
        }
        Ok(self)
    }

    pub(crate) fn in_graph(self, graph: Arc<dyn GraphLaunch>) -> Self {
        Self { graph: Some(graph), ..self }
    }

    /// As on the card, only a graph's kernels may launch graphs.
    pub(crate) fn check_may_run_alone(&self) -> Result<()> {
        if self.function.lowered()?.launches_graphs {
            return Err(Error::not_supported(
                "as on the card, a kernel that launches graphs must itself be in a graph",
            ));
        }
        Ok(())
    }

    /// Whether the kernel names a texture or surface reference, which keeps it out of a capture.
    pub fn uses_references(&self) -> bool {
        self.function.lowered().is_ok_and(|lowered| lowered.uses_references)
    }

    /// For a launch that was captured, and will run later.
    pub fn forget_textures(&mut self) {
        self.textures = None;
    }

    /// The work ends when all that the kernel launches has.
    pub(crate) fn into_work(self) -> Work {
        Work::on_memory_in_steps("a launch failed", move || self.run())
    }

    fn run(&self) -> Result<Option<Rest>> {
        let context = self.function.context();
        let runtime = self.function.lowered()?.uses_runtime.then(|| Runtime::new(self));
        let workspace = || context.allocate_on_device(WORKSPACE_SIZE, MemoryKind::Internal);
        let workspace = self.shape.is_cooperative.then(workspace).transpose()?;
        let outcome = self.execute(workspace.as_ref().map(|workspace| workspace.address().0), runtime.as_ref());
        workspace.inspect(|workspace| _ = space::unmap(workspace));
        outcome.map(|()| runtime.map(Runtime::start_children))
    }

    fn execute(&self, cooperative_workspace: Option<u64>, runtime: Option<&Runtime<'_>>) -> Result<()> {
        static NEXT_GRID_ID: AtomicU64 = AtomicU64::new(1);
        let (context, lowered) = (self.function.context(), self.function.lowered()?);
        let textures = self.textures.clone().unwrap_or_else(|| context.textures().clone());
        let launch = Launch {
            kernel: &lowered.kernel,
            grid: self.seen.grid,
            block: self.seen.block,
            cluster: self.seen.cluster,
            dynamic_shared_bytes: self.shape.shared_bytes,
            parameters: &self.arguments,
            memory: &context.address_map(),
            variables: self.function.module().addresses(),
            textures: &textures,
            heap: if lowered.uses_heap { Some(context.heap()?) } else { None },
            runtime: runtime.map(|runtime| runtime as _),
            console: context.console(),
            stack_bytes: self.stack_size,
            grid_id: NEXT_GRID_ID.fetch_add(1, Ordering::Relaxed),
            cooperative_workspace,
            cancel: context.cancel_flag(),
        };
        let executor = &Driver::running().executor;
        if let Some(profiler) = executor.profiler() {
            profiler.expect(&lowered.kernel, self.function.resources_for(&self.shape).occupancy(&self.shape));
        }
        let (outcome, touched) = executor.run_observed(&launch);
        check::kernel_ran(self.function.name(), touched);
        outcome.map_err(|fault| self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> Error {
        let context = self.function.context();
        match fault.kind() {
            FaultKind::Assert { message } => {
                context.console().flush();
                log::write(&format!("{}\n", message.trim_end()));
                Error::new(CUDA_ERROR_ASSERT, format!("an assertion failed in kernel `{}`", fault.kernel()))
            }
            FaultKind::IllegalAddress(access) => {
                let help = memory::explain_fault(context.handle(), context.device(), access);
                let error = Error::from(fault);
                if let Some(help) = help { error.with_help(help) } else { error }
            }
            _ => fault.into(),
        }
    }
}

impl Cause for Fault {
    fn status(&self) -> CUresult {
        match self.kind() {
            FaultKind::IllegalAddress(_) | FaultKind::StackOverflow { .. } | FaultKind::OutsideSurface { .. } => {
                CUDA_ERROR_ILLEGAL_ADDRESS
            }
            FaultKind::Misaligned(_) => CUDA_ERROR_MISALIGNED_ADDRESS,
            FaultKind::InvalidAddressSpace(_) => CUDA_ERROR_INVALID_ADDRESS_SPACE,
            FaultKind::Assert { .. } => CUDA_ERROR_ASSERT,
            FaultKind::InvalidFunctionPointer { .. } => CUDA_ERROR_INVALID_PC,
            FaultKind::IllegalInstruction { .. } => CUDA_ERROR_ILLEGAL_INSTRUCTION,
            FaultKind::Timeout { .. } => CUDA_ERROR_LAUNCH_TIMEOUT,
            FaultKind::Unsupported { .. } => CUDA_ERROR_NOT_SUPPORTED,
            FaultKind::OutOfMemory(_) => CUDA_ERROR_OUT_OF_MEMORY,
            FaultKind::Internal { .. } => CUDA_ERROR_UNKNOWN,
            _ => CUDA_ERROR_LAUNCH_FAILED,
        }
    }
}
