//! From an image to kernels that can run. Code belongs to no context, so a library compiles each kernel only once.

use std::ffi::{CStr, CString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cardless_abi::*;
use cardless_ptx::fatbin::{self, FatbinError, ImageKind};
use cardless_ptx::ir::{Op, Service};
use cardless_ptx::{self as ptx, Architecture, ErrorKind, LowerOptions, Program, Variable, VariableKind, dotted};

use super::registers::{self, FEW_REGISTERS};
use crate::device::registers_for;
use crate::device::{capability_for, holder};
use crate::{Cause, Driver, Error, Result};

/// No kernel of so few statements needs more than the 64 registers with which any block fits.
const SHORT_KERNEL: usize = 128;
/// A program seldom launches more than a few kernels of a fat binary with so many bytes of PTX.
const LARGE_MODULE: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error(transparent)]
    Ptx(#[from] ptx::Error),
    #[error(transparent)]
    Fatbin(#[from] FatbinError),
    #[error("cannot read {path:?}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("the image has no machine code for the device, and CUDA_DISABLE_PTX_JIT or CUDA_DISABLE_JIT is set")]
    JitDisabled,
    #[error("{file}: {cause}")]
    InFile { file: String, cause: Box<LoadError> },
    #[error(
        "the PTX is for sm_{target}, which a card of capability {} cannot run; run with `--compute-capability {}`",
        dotted(*device), dotted(target.sm)
    )]
    OtherTarget { target: Architecture, device: u32 },
}

impl LoadError {
    /// Errors in PTX have their own line and context.
    fn in_file(self, file: Option<String>) -> Self {
        match (self, file) {
            (cause @ Self::Fatbin(_), Some(file)) => Self::InFile { file, cause: cause.into() },
            (cause, _) => cause,
        }
    }
}

impl Cause for LoadError {
    fn status(&self) -> CUresult {
        match self {
            Self::Ptx(error) => match error.kind {
                ErrorKind::NotPtx => CUDA_ERROR_INVALID_IMAGE,
                ErrorKind::UnsupportedVersion => CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                _ => CUDA_ERROR_INVALID_PTX,
            },
            Self::JitDisabled => CUDA_ERROR_JIT_COMPILATION_DISABLED,
            Self::InFile { cause, .. } => cause.status(),
            Self::OtherTarget { .. } => CUDA_ERROR_INVALID_PTX,
            Self::Fatbin(FatbinError::NoPtx { .. } | FatbinError::Mismatch(_)) => CUDA_ERROR_NO_BINARY_FOR_GPU,
            Self::Fatbin(FatbinError::NoMemory { .. }) => CUDA_ERROR_OUT_OF_MEMORY,
            Self::Fatbin(_) => CUDA_ERROR_INVALID_IMAGE,
            Self::File { cause, .. } if cause.kind() == io::ErrorKind::FileTooLarge => CUDA_ERROR_INVALID_IMAGE,
            Self::File { cause, .. } if cause.kind() == io::ErrorKind::OutOfMemory => CUDA_ERROR_OUT_OF_MEMORY,
            Self::File { .. } => CUDA_ERROR_FILE_NOT_FOUND,
        }
    }
}

/// A linked program, whose kernels are lowered when first launched.
pub struct Code {
    program: Program,
    kernels: Vec<LazyKernel>,
    max_registers: Option<u32>,
}

#[derive(Default)]
struct LazyKernel {
    c_name: OnceLock<CString>,
    lowered: OnceLock<Result<Lowered>>,
    registers: OnceLock<u32>,
}

pub(crate) struct Lowered {
    pub kernel: cardless_exec::Kernel,
    pub uses_heap: bool,
    pub uses_textures: bool,
    pub uses_runtime: bool,
    pub launches_graphs: bool,
    /// It names a texture or surface reference.
    pub uses_references: bool,
}

impl Code {
    /// Each image is PTX, a fat binary, or an object file with fat binaries in it.
    pub fn link(images: &[&[u8]]) -> Result<Self, LoadError> {
        let Parsed { modules, registers, max_registers } = parse(images)?;
        let program = Program::link(modules)?;
        let kernels: Vec<_> = program.kernels().iter().map(|_| LazyKernel::default()).collect();
        for (index, count) in registers.iter().filter_map(|(name, count)| Some((program.find_kernel(name)?, *count))) {
            _ = kernels[index].registers.set(count.min(registers::MAX_REGISTERS));
        }
        Ok(Self { program, kernels, max_registers })
    }

    pub fn read(path: &Path) -> Result<Self, LoadError> {
        Self::link(&[&read_file(path)?]).map_err(|cause| cause.in_file(Some(path.display().to_string())))
    }

    /// As `CU_JIT_MAX_REGISTERS` does, which changes no machine code.
    pub fn with_max_registers(self, count: Option<u32>) -> Self {
        Self { max_registers: count.or(self.max_registers), ..self }
    }

    /// The registers of each of a kernel's threads. This may run the assembler.
    pub(super) fn registers(&self, index: usize) -> u32 {
        let count = |lowered: &Lowered| {
            registers::count(&self.program.kernels()[index], lowered.kernel.ir(), self.max_registers)
        };
        *self.kernels[index].registers.get_or_init(|| self.lowered(index).map_or(FEW_REGISTERS, count))
    }

    /// Whether a block is sure to fit, however many registers the kernel turns out to have.
    pub(super) fn surely_fits(&self, index: usize, threads: u32) -> bool {
        self.kernels[index].registers.get().is_none()
            && (self.program.footprint(index).statement_count <= SHORT_KERNEL
                || registers::allowed(&self.program.kernels()[index], self.max_registers) <= registers_for(threads))
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub(super) fn find_kernel(&self, name: &str) -> Result<usize> {
        self.program.find_kernel(name).ok_or_else(|| {
            let error = Error::new(CUDA_ERROR_NOT_FOUND, format!("there is no kernel named {name:?}"));
            let mangled = format!("{}{name}", name.len());
            match self.program.kernels().iter().find(|kernel| kernel.name.contains(&mangled)) {
                Some(kernel) => {
                    error.with_help(format!("there is {}: extern \"C\" keeps a name as it is", kernel.name))
                }
                None => error,
            }
        })
    }

    pub(super) fn find_variable(&self, name: &str, fits: impl Fn(&Variable) -> bool) -> Result<(usize, &Variable)> {
        let found = self.program.find_variable(name).map(|id| (id.index(), &self.program.variables()[id.index()]));
        found
            .filter(|(_, variable)| fits(variable))
            .ok_or_else(|| Error::new(CUDA_ERROR_NOT_FOUND, format!("there is no such variable named {name:?}")))
    }

    pub(super) fn c_name(&self, index: usize) -> &CStr {
        let name = || CString::new(self.program.kernels()[index].name.as_bytes()).unwrap_or_default();
        self.kernels[index].c_name.get_or_init(name)
    }

    pub(super) fn lowered(&self, index: usize) -> Result<&Lowered> {
        let lower = || {
            let options = LowerOptions { for_checker: Driver::running().settings.is_checking() };
            let ir = self.program.lower(index, options).map_err(|missing| {
                Error::not_supported(format!("kernel `{}`: {missing}", self.program.kernels()[index].name))
            })?;
            let ops = || ir.functions.iter().flat_map(|function| function.instructions()).map(|each| each.op);
            let uses_heap = ops().any(|op| matches!(op, Op::Service(Service::Malloc | Service::Free)));
            let uses_textures = ops().any(|op| matches!(op, Op::Texture(_)));
            let is_reference = |index: usize| {
                matches!(self.program.variables()[index].kind, VariableKind::Texture | VariableKind::Surface)
            };
            let uses_references = ops().any(|op| matches!(op, Op::Address(variable) if is_reference(variable.index())));
            let uses_runtime = ops().any(|op| matches!(op, Op::Service(Service::Runtime)));
            let launches_graphs = ir.functions.iter().any(|function| &*function.name == "cudaGraphLaunch");
            Ok(Lowered {
                uses_runtime,
                launches_graphs,
                kernel: cardless_exec::Kernel::new(Arc::new(ir)),
                uses_heap,
                uses_textures,
                uses_references,
            })
        };
        let lowered = &self.kernels[index].lowered;
        lowered.get_or_init(lower).as_ref().map_err(Clone::clone)
    }
}

/// The PTX modules in some images, parsed and checked, with what the images say of registers.
#[derive(Default)]
pub(super) struct Parsed {
    pub modules: Vec<ptx::Module>,
    registers: Vec<(String, u32)>,
    pub max_registers: Option<u32>,
}

pub(super) fn parse(images: &[&[u8]]) -> Result<Parsed, LoadError> {
    let (device, mut parsed) = (capability_for(images), Parsed::default());
    for &image in images {
        let has_machine_code =
            || fatbin::architectures(image).is_ok_and(|[_, all]| all.iter().any(|it| it.has_machine_code_for(device)));
        if crate::environment::get().forbids_jit && !has_machine_code() {
            return Err(LoadError::JitDisabled);
        }
        if fatbin::classify(image) == ImageKind::Text {
            parsed.modules.push(ptx::Module::parse(image)?);
            continue;
        }
        let contents = fatbin::unpack(image, device).map_err(|cause| LoadError::from(cause).in_file(holder(image)))?;
        for text in contents.texts {
            let read = if text.len() > LARGE_MODULE { ptx::Module::skim } else { ptx::Module::parse };
            parsed.modules.push(read(&text)?);
        }
        parsed.registers.extend(contents.registers);
        parsed.max_registers = contents.max_registers.into_iter().chain(parsed.max_registers).min();
    }
    match parsed.modules.iter().map(|module| module.header().architecture()).find(|it| !it.has_ptx_for(device)) {
        Some(target) => Err(LoadError::OtherTarget { target, device }),
        None => Ok(parsed),
    }
}

/// The contents of an image's file.
pub fn read_file(path: &Path) -> Result<Vec<u8>, LoadError> {
    fatbin::read_file(path).map_err(|cause| LoadError::File { path: path.to_owned(), cause })
}
