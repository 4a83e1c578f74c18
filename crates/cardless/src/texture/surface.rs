//! Surfaces, through which kernels read and write the texels of an array.

use std::sync::Arc;

use super::object::describe_array;
use crate::kernel::Loaded;
use crate::resource::{Kind, Resource};
use crate::sys::*;
use crate::usage::Access;
use crate::{Array, Module, Result, Texel};

/// An array as a kernel argument: a `cudaSurfaceObject_t`. It keeps the array allocated.
#[derive(Debug)]
pub struct SurfaceObject {
    pub(crate) resource: Arc<Resource>,
    raw: CUsurfObject,
}

impl SurfaceObject {
    /// A surface over an array whose shape has [`with_surface`](crate::ArrayShape::with_surface).
    pub fn new<T: Texel>(array: &Array<T>) -> Result<Self> {
        array.check_allows_surface("surface object")?;
        let raw = query!(array.context().enter()?, cuSurfObjectCreate(_, &describe_array(array.as_raw())))?;
        Ok(Self { resource: Resource::over(&array.resource, Access::Write, Kind::Surface(raw)), raw })
    }

    /// The driver's handle.
    #[inline]
    pub fn as_raw(&self) -> CUsurfObject {
        self.raw
    }
}

/// A module's `.surfref`. A bound array stays allocated until another is bound, or the module is unloaded.
#[derive(Clone, Debug)]
pub struct SurfaceReference {
    module: Arc<Loaded>,
    raw: CUsurfref,
    slot: usize,
}

impl Module {
    /// The surface reference with this name.
    pub fn surface(&self, name: &str) -> Result<SurfaceReference> {
        let (driver, symbol) = (self.context().enter()?, Self::symbol(name)?);
        let raw = query!(driver, cuModuleGetSurfRef(_, self.as_raw(), symbol.as_ptr()), "surface `{name}`")?;
        Ok(SurfaceReference { module: self.0.clone(), raw, slot: self.0.references.register(raw.0, None) })
    }
}

impl SurfaceReference {
    /// Binds an array whose shape has [`with_surface`](crate::ArrayShape::with_surface).
    pub fn bind_array<T: Texel>(&self, array: &Array<T>) -> Result<()> {
        let context = &self.module.resource.context;
        context.must_own("the array", array.context(), "bind_array")?;
        array.check_allows_surface("bind_array")?;
        let _released = {
            let mut slots = self.module.references.slots();
            call!(context.enter()?, cuSurfRefSetArray(self.raw, array.as_raw(), 0))?;
            slots[self.slot].bound.replace(array.resource.clone())
        };
        Ok(())
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUsurfref {
        self.raw
    }
}
