//! From an image to kernels that can run. Code belongs to no context, so a library compiles each kernel only once.

use std::ffi::{CStr, CString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cardless_abi::*;
use cardless_ptx::fatbin::{self, FatbinError, ImageKind};
use cardless_ptx::ir::{Op, Service};
use cardless_ptx::{self as ptx, ErrorKind, LowerOptions, Program, Variable, VariableKind};

use crate::{Cause, Driver, Error, Result};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error(transparent)]
    Ptx(#[from] ptx::Error),
    #[error(transparent)]
    Fatbin(#[from] FatbinError),
    #[error("cannot read {path:?}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("the PTX is for sm_{target}, but the device is sm_{device}")]
    TargetTooNew { target: u32, device: u32 },
}

impl Cause for LoadError {
    fn status(&self) -> CUresult {
        match self {
            Self::Ptx(error) => match error.kind {
                ErrorKind::NotPtx => CUDA_ERROR_INVALID_IMAGE,
                ErrorKind::UnsupportedVersion => CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                _ => CUDA_ERROR_INVALID_PTX,
            },
            Self::TargetTooNew { .. } => CUDA_ERROR_INVALID_PTX,
            Self::Fatbin(FatbinError::NoPtx { .. }) => CUDA_ERROR_NO_BINARY_FOR_GPU,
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
}

#[derive(Default)]
struct LazyKernel {
    c_name: OnceLock<CString>,
    lowered: OnceLock<Result<Lowered>>,
}

pub(crate) struct Lowered {
    pub kernel: cardless_exec::Kernel,
    pub uses_heap: bool,
    pub uses_textures: bool,
    /// It names a texture or surface reference.
    pub uses_references: bool,
}

impl Code {
    /// Each image is PTX, a fat binary, or an object file with fat binaries in it.
    pub fn link<'a>(images: impl IntoIterator<Item = &'a [u8]>) -> Result<Self, LoadError> {
        let mut modules = Vec::new();
        for image in images {
            modules.extend(parse(image)?);
        }
        let program = Program::link(modules)?;
        Ok(Self { kernels: program.kernels().iter().map(|_| LazyKernel::default()).collect(), program })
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
            let options = LowerOptions { shared_gaps: Driver::running().settings.is_checking() };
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
            Ok(Lowered { kernel: cardless_exec::Kernel::new(Arc::new(ir)), uses_heap, uses_textures, uses_references })
        };
        let lowered = &self.kernels[index].lowered;
        lowered.get_or_init(lower).as_ref().map_err(Clone::clone)
    }
}

/// The PTX modules in an image, parsed and checked.
pub(super) fn parse(image: &[u8]) -> Result<Vec<ptx::Module>, LoadError> {
    // A lower capability only changes what programs are told: PTX that an H100 runs is never refused.
    let device = Driver::running().settings.compute_capability.max(90);
    if fatbin::classify(image) != ImageKind::Text {
        return fatbin::unpack(image, device)?.iter().map(|text| Ok(ptx::Module::parse(text)?)).collect();
    }
    let module = ptx::Module::parse(image)?;
    let target = module.header().sm;
    if target <= device { Ok(vec![module]) } else { Err(LoadError::TargetTooNew { target, device }) }
}

/// The contents of an image's file.
pub fn read_file(path: &Path) -> Result<Vec<u8>, LoadError> {
    fatbin::read_file(path).map_err(|cause| LoadError::File { path: path.to_owned(), cause })
}
