//! `cuLink*`: collects PTX from several images, checks that it links, and packs it as one fat binary.

use std::sync::Arc;

use cardless_ptx::{self as ptx, Program, fatbin};
use cardless_abi::*;
use parking_lot::Mutex;

use super::{LoadError, code};
use crate::{Handle, HandleKind, HandleTable, Result};

static LINKERS: HandleTable<Linker> = HandleTable::new(HandleKind::Linker, CUDA_ERROR_INVALID_HANDLE);

pub struct Linker {
    handle: Handle,
    /// The options that it was created with, which name the caller's log buffers.
    options: Box<dyn std::any::Any + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    modules: Vec<ptx::Module>,
    /// Members of archives, which count only if a symbol is missing without them.
    archived: Vec<ptx::Module>,
    /// Callers point into these until the linker is destroyed.
    outputs: Vec<Box<[u8]>>,
}

impl Linker {
    pub fn create(options: Box<dyn std::any::Any + Send + Sync>) -> Result<Arc<Self>> {
        Ok(LINKERS.insert_with(|handle| Self { handle, options, state: Mutex::default() })?)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(LINKERS.get(handle)?)
    }

    pub fn destroy(handle: Handle) -> Result<()> {
        LINKERS.remove(handle)?;
        Ok(())
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn options<T: 'static>(&self) -> Option<&T> {
        self.options.downcast_ref()
    }

    pub fn add(&self, image: &[u8]) -> Result<()> {
        if fatbin::classify(image) != fatbin::ImageKind::Archive {
            let modules = code::parse(image)?;
            self.state.lock().modules.extend(modules);
        } else if !is_device_runtime(image) {
            let modules = code::parse(image)?;
            self.state.lock().archived.extend(modules);
        }
        Ok(())
    }

    /// An image that the loaders accept. It stays where it is until the linker is destroyed.
    pub fn complete(&self) -> Result<*const [u8]> {
        let mut state = self.state.lock();
        let mut modules = state.modules.clone();
        match Program::link(modules.clone()) {
            Ok(_) => {}
            Err(error) if error.kind == ptx::ErrorKind::Unresolved && !state.archived.is_empty() => {
                modules.extend(state.archived.iter().cloned());
                Program::link(modules.clone()).map_err(LoadError::from)?;
            }
            Err(error) => return Err(LoadError::from(error).into()),
        }
        let texts: Vec<&str> = modules.iter().map(|module| &**module.text()).collect();
        state.outputs.push(fatbin::pack(&texts).into());
        Ok(&raw const *state.outputs[state.outputs.len() - 1])
    }
}

/// Whether an archive is `libcudadevrt.a`, whose functions are built in. Its symbol table comes first.
fn is_device_runtime(archive: &[u8]) -> bool {
    const MEMBER: &[u8] = b"cuda_device_runtime";
    archive[..archive.len().min(1 << 16)].windows(MEMBER.len()).any(|window| window == MEMBER)
}
