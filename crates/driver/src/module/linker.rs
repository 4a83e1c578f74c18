//! `cuLink*`: collects PTX from several images, checks that it links, and packs it as one fat binary.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cardless_abi::*;
use cardless_ptx::{self as ptx, Program, fatbin};
use parking_lot::Mutex;

use super::code;
use crate::{Error, Handle, HandleKind, HandleTable, Result};

static LINKERS: HandleTable<Linker> = HandleTable::new(HandleKind::Linker, CUDA_ERROR_INVALID_HANDLE);

type Log = dyn Fn(Option<&Error>, Duration) + Send + Sync;

pub struct Linker {
    handle: Handle,
    /// Writes how a call went, and how long it took, to the caller's log buffers.
    log: Box<Log>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    modules: Vec<ptx::Module>,
    /// Members of archives, which count only if a symbol is missing without them.
    archived: Vec<ptx::Module>,
    max_registers: Option<u32>,
    /// Callers point into these until the linker is destroyed.
    outputs: Vec<Box<[u8]>>,
}

impl Linker {
    pub fn create(log: impl Fn(Option<&Error>, Duration) + Send + Sync + 'static) -> Result<Arc<Self>> {
        Ok(LINKERS.insert_with(|handle| Self { handle, log: Box::new(log), state: Mutex::default() })?)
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

    pub fn logging<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (start, outcome) = (Instant::now(), work());
        (self.log)(outcome.as_ref().err(), start.elapsed());
        outcome
    }

    pub fn limit_registers(&self, count: Option<u32>) {
        let mut state = self.state.lock();
        state.max_registers = count.into_iter().chain(state.max_registers).min();
    }

    pub fn add(&self, image: &[u8]) -> Result<()> {
        let is_archive = fatbin::classify(image) == fatbin::ImageKind::Archive;
        if is_archive && is_device_runtime(image) {
            return Ok(());
        }
        let code::Parsed { modules: added, max_registers, .. } = code::parse(&[image])?;
        self.limit_registers(max_registers);
        let mut state = self.state.lock();
        if is_archive {
            state.archived.extend(added);
            return Ok(());
        }
        // A clash is the fault of the input that brings it. A missing symbol may yet come.
        let modules = [&state.modules[..], &added].concat();
        match Program::link(modules.clone()) {
            Err(error) if error.kind != ptx::ErrorKind::Unresolved => return Err(link_failure(error)),
            _ => state.modules = modules,
        }
        Ok(())
    }

    /// An image that the loaders accept. It stays where it is until the linker is destroyed.
    pub fn complete(&self) -> Result<*const [u8]> {
        let mut state = self.state.lock();
        let mut modules = state.modules.clone();
        if Program::link(modules.clone()).is_err() {
            modules.extend(state.archived.iter().cloned());
            Program::link(modules.clone()).map_err(link_failure)?;
        }
        let texts: Vec<&str> = modules.iter().map(|module| &**module.text()).collect();
        let image = fatbin::pack(&texts, state.max_registers);
        state.outputs.push(image.into());
        Ok(&raw const *state.outputs[state.outputs.len() - 1])
    }
}

fn link_failure(error: ptx::Error) -> Error {
    Error::new(CUDA_ERROR_INVALID_SOURCE, error.to_string())
}

/// Whether an archive is `libcudadevrt.a`, whose functions are built in. Its symbol table comes first.
fn is_device_runtime(archive: &[u8]) -> bool {
    const MEMBER: &[u8] = b"cuda_device_runtime";
    archive[..archive.len().min(1 << 16)].windows(MEMBER.len()).any(|window| window == MEMBER)
}
