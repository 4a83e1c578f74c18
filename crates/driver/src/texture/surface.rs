//! Surface objects and references: arrays that kernels read and write without a sampler.

use std::sync::Arc;

use cardless_abi::*;
use cardless_exec::texture::Texture;
use parking_lot::Mutex;

use super::error::bad_handle_as_value;
use super::{Array, Resource, TextureError};
use crate::context::Context;
use crate::{Error, Handle, HandleKind, HandleTable, Result, require};

static OBJECTS: HandleTable<SurfaceObject> = HandleTable::new(HandleKind::SurfaceObject, CUDA_ERROR_INVALID_VALUE);
static REFERENCES: HandleTable<SurfaceReference> =
    HandleTable::new(HandleKind::SurfaceReference, CUDA_ERROR_INVALID_HANDLE);

pub struct SurfaceObject {
    context: Arc<Context>,
    pub resource: Resource,
}

impl SurfaceObject {
    /// The real driver does not ask here whether the array was made for surfaces.
    pub fn create(context: &Arc<Context>, resource: Resource) -> Result<Handle> {
        if !matches!(resource, Resource::Array(_)) {
            return Err(Error::invalid_value("a surface's resource must be an array")
                .with_help("cuMipmappedArrayGetLevel gives one level as an array"));
        }
        let image = resource.image().map_err(bad_handle_as_value)?;
        require!(image.format.codec.is_none() && !image.is_sparse, "a compressed or sparse array cannot be a surface");
        let handle = OBJECTS.insert(Arc::new(Self { context: context.clone(), resource }))?;
        context.textures().insert(handle.0, Texture { image: Some(image), ..Texture::default() });
        context.sweep_if_destroyed(super::release_all)?;
        Ok(handle)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(OBJECTS.get(handle)?)
    }

    /// Kernels that have been launched can still use it. Destroying 0 does nothing.
    pub fn destroy(handle: Handle) -> Result<()> {
        if !handle.is_null() {
            OBJECTS.remove(handle)?.context.textures().remove(handle.0);
        }
        Ok(())
    }
}

pub struct SurfaceReference {
    handle: Handle,
    context: Arc<Context>,
    name: Arc<str>,
    /// Held while the context's table is brought up to date.
    array: Mutex<Option<Handle>>,
}

impl SurfaceReference {
    pub(crate) fn create(context: &Arc<Context>, name: &str) -> Result<Handle> {
        let array = Mutex::new(None);
        let reference =
            REFERENCES.insert_with(|handle| Self { handle, context: context.clone(), name: name.into(), array })?;
        reference.publish(None);
        Ok(reference.handle)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(REFERENCES.get(handle)?)
    }

    pub fn bind(&self, array: &Array) -> Result<(), TextureError> {
        if !array.allows_surfaces() {
            return Err(TextureError::NotASurface);
        }
        self.publish(Some(array));
        Ok(())
    }

    pub fn array(&self) -> Result<Handle, TextureError> {
        self.array.lock().ok_or(TextureError::NotBoundTo("an array"))
    }

    pub(crate) fn release(handle: Handle) {
        if let Ok(reference) = REFERENCES.remove(handle) {
            reference.context.textures().remove(handle.0);
        }
    }

    fn publish(&self, array: Option<&Array>) {
        let mut bound = self.array.lock();
        *bound = array.map(Array::handle);
        let (name, image) = (Some(self.name.clone()), array.map(|array| array.image().clone()));
        self.context.textures().insert(self.handle.0, Texture { name, image, ..Texture::default() });
    }
}

pub(super) fn release_all(context: &Context) {
    OBJECTS.remove_where(|object| *object.context == *context);
}
