//! The texture references that are bound, in each context.
//!
//! A binding fixes a reference's memory and format. The rest of a `texture<>` is plain fields that the program may
//! change at any time, so, as in NVIDIA's runtime, every launch reads them again for all that are bound.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use cardless_abi::*;
use parking_lot::Mutex;

use crate::driver::Driver;
use crate::entry::output;
use crate::error::{Error, Result};
use crate::registry::{self, HostAddress, Kind, Symbol};
use crate::types::{ChannelFormat, TextureReference};

/// By the context's identifier, which a reset changes, and the address of the `texture<>`.
static BOUND: Mutex<BTreeMap<(u64, HostAddress), Binding>> = Mutex::new(BTreeMap::new());

struct Binding {
    /// It is gone once the library that holds the `texture<>` has been closed.
    symbol: Weak<Symbol>,
    handle: CUtexref,
    format: ChannelFormat,
    /// How far the address was rounded down. An array has none.
    offset: Option<usize>,
    /// The fields that the driver has.
    applied: Option<TextureReference>,
}

/// A program's `texture<>` in the current context.
pub(crate) struct Reference {
    key: (u64, HostAddress),
    symbol: Arc<Symbol>,
    pub handle: CUtexref,
}

fn context_id(cu: &Driver) -> Result<u64> {
    // SAFETY: the pointer is to a local.
    output(|id| unsafe { cu.cuCtxGetId(CUcontext::NULL, id) })
}

impl Reference {
    pub fn find(cu: &Driver, address: *const TextureReference) -> Result<Self> {
        let symbol = registry::symbol(Kind::Texture, address as HostAddress).ok_or(Error::InvalidTexture)?;
        let handle = symbol.in_module(cu, Driver::cuModuleGetTexRef, Error::InvalidTexture)?;
        Ok(Self { key: (context_id(cu)?, address as HostAddress), symbol, handle })
    }

    /// Refuses texels that are not of the reference's type. Halves can be read as floats.
    pub fn check_format(&self, texels: ChannelFormat) -> Result {
        // SAFETY: the address was registered, and its symbol is alive.
        let declared = unsafe { (*(self.key.1 as *const TextureReference)).format }.to_driver()?;
        match texels.to_driver()? {
            (CU_AD_FORMAT_HALF, channels) if declared == (CU_AD_FORMAT_FLOAT, channels) => Ok(()),
            given if given == declared => Ok(()),
            _ => Err(Error::InvalidValue),
        }
    }

    pub fn unbind(&self, cu: &Driver) -> Result {
        BOUND.lock().remove(&self.key);
        // SAFETY: the offset may be null.
        unsafe { cu.cuTexRefSetAddress_v2(std::ptr::null_mut(), self.handle, 0, 0) }
    }

    /// Binds by a call of the driver. If that fails, the reference is left unbound.
    pub fn bind(
        &self,
        cu: &Driver,
        format: ChannelFormat,
        offset: Option<usize>,
        call: impl FnOnce() -> Result,
    ) -> Result {
        self.unbind(cu)?;
        let (element, channels) = format.to_driver()?;
        // SAFETY: the call takes no pointer.
        unsafe { cu.cuTexRefSetFormat(self.handle, element, channels as i32) }?;
        call()?;
        let binding =
            Binding { symbol: Arc::downgrade(&self.symbol), handle: self.handle, format, offset, applied: None };
        BOUND.lock().insert(self.key, binding);
        Ok(())
    }

    pub fn offset(&self) -> Result<usize> {
        BOUND.lock().get(&self.key).and_then(|binding| binding.offset).ok_or(Error::InvalidTextureBinding)
    }
}

/// Hands the driver the fields of the current context's bound references, before a launch.
pub(crate) fn apply(cu: &Driver) -> Result {
    let mut bound = BOUND.lock();
    if bound.is_empty() {
        return Ok(());
    }
    let context = context_id(cu)?;
    for (&(_, address), binding) in bound.range_mut((context, 0)..=(context, HostAddress::MAX)) {
        let Some(symbol) = binding.symbol.upgrade() else { continue };
        // SAFETY: the address was registered, and its symbol is alive.
        let fields = unsafe { *(address as *const TextureReference) };
        if binding.applied != Some(fields) {
            binding.applied = None;
            fields.apply(cu, binding.handle, symbol.texture_type, binding.format)?;
            binding.applied = Some(fields);
        }
    }
    Ok(())
}
