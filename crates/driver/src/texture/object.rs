//! Texture objects, which never change once they are made.

use std::sync::Arc;

use cardless_abi::*;
use cardless_exec::texture::{Shape, Texture};

use super::error::{bad_handle_as_value, check_limit};
use super::resource::check_alignment;
use super::{ChannelFormat, Resource, sampler, widest_buffer};
use crate::context::Context;
use crate::{Handle, HandleKind, HandleTable, Result, require};

static OBJECTS: HandleTable<TextureObject> = HandleTable::new(HandleKind::TextureObject, CUDA_ERROR_INVALID_VALUE);

pub struct TextureObject {
    context: Arc<Context>,
    pub resource: Resource,
    pub sampler: CUDA_TEXTURE_DESC,
    pub view: Option<CUDA_RESOURCE_VIEW_DESC>,
}

impl TextureObject {
    pub fn create(
        context: &Arc<Context>,
        resource: Resource,
        description: &CUDA_TEXTURE_DESC,
        view: Option<&CUDA_RESOURCE_VIEW_DESC>,
    ) -> Result<Handle> {
        check_memory(context, &resource)?;
        let image = view.map_or_else(|| resource.image(), |view| resource.viewed(view));
        let image = image.map_err(bad_handle_as_value)?;
        check_sampler(description, image.shape)?;
        let is_srgb = resource.array()?.is_some_and(|array| array.format().is_srgb());
        require!(!is_srgb || description.flags & CU_TRSF_SRGB != 0, "an sRGB format needs CU_TRSF_SRGB");
        let texture = Texture { name: None, image: Some(image), sampler: sampler::sampler(description, &resource) };
        // The real driver does not give the border colour back.
        let sampler = CUDA_TEXTURE_DESC { borderColor: [0.0; 4], ..*description };
        let object = Self { context: context.clone(), resource, sampler, view: view.copied() };
        let handle = OBJECTS.insert(Arc::new(object))?;
        context.textures().insert(handle.0, texture);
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

fn check_memory(context: &Context, resource: &Resource) -> Result<()> {
    match *resource {
        Resource::Buffer { address, bytes, format } => {
            require!(!address.is_null(), "the resource's address is null");
            check_alignment(address)?;
            check_plain(format)?;
            let width = bytes / format.resolve()?.bytes() as usize;
            Ok(check_limit("number of texels", width, widest_buffer(context.device(), format)?)?)
        }
        Resource::Rows(rows) => {
            require!(!rows.address.is_null(), "the resource's address is null");
            check_plain(rows.format)?;
            Ok(rows.check(context.device())?)
        }
        Resource::Array(_) | Resource::Mipmapped(_) => Ok(()),
    }
}

fn check_plain(format: ChannelFormat) -> Result<()> {
    require!(!format.resolve()?.normalized, "only arrays can have the format {:?}", format.format);
    Ok(())
}

fn check_sampler(description: &CUDA_TEXTURE_DESC, shape: Shape) -> Result<()> {
    for mode in description.addressMode {
        require!(sampler::address_mode(mode).is_some(), "{} is not an address mode", mode.0);
    }
    sampler::check_filter(description.filterMode)?;
    sampler::check_filter(description.mipmapFilterMode)?;
    let is_cube = matches!(shape, Shape::Cube | Shape::LayeredCube);
    require!(is_cube || description.flags & CU_TRSF_SEAMLESS_CUBEMAP == 0, "only a cube map can be seamless");
    let unknown = description.flags & !(sampler::REFERENCE_FLAGS | CU_TRSF_SEAMLESS_CUBEMAP);
    require!(unknown == 0, "the flags {unknown:#x} mean nothing to a texture");
    Ok(())
}

pub(super) fn release_all(context: &Context) {
    OBJECTS.remove_where(|object| *object.context == *context);
}
