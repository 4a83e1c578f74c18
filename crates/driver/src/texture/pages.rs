//! The memory of a sparse or deferred array, which the program maps in stream order from pools of tiles.
//!
//! Kernels find each mapped part as a region of their address map, and copies find it here. What is not mapped reads as
//! zero, and keeps nothing that is written to it.

use std::any::Any;
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;

use cardless_abi::*;
use cardless_exec::Region;
use cardless_exec::texture::Level;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::layout::Layout;
use super::tiles::{TILE, Tiling};
use crate::context::Context;
use crate::memory::{Backing, Span};
use crate::{Error, Result, require};

/// What a mapping concerns. A deferred array is mapped whole, whatever this says.
#[derive(Clone, Copy)]
pub enum ArrayPart {
    /// In texels.
    Level {
        level: u32,
        layer: u32,
        origin: [u32; 3],
        extent: [u32; 3],
    },
    Tail {
        layer: u32,
        offset: u64,
        bytes: u64,
    },
}

/// A place in a pool of tiles.
#[derive(Clone)]
pub struct PoolPlace {
    pub(crate) backing: Arc<Backing>,
    pub(crate) offset: usize,
    /// What keeps the memory charged to its device.
    pub(crate) owner: Arc<dyn Any + Send + Sync>,
}

pub struct Pages {
    context: Arc<Context>,
    address: u64,
    /// `None` for a deferred array, which is one large page.
    tiling: Option<Tiling>,
    page_bytes: u64,
    is_mipmapped: bool,
    /// By offset in the array. `None` once the array is destroyed.
    mapped: Mutex<Option<BTreeMap<u64, PoolPlace>>>,
}

impl Pages {
    pub(super) fn new(
        context: &Arc<Context>,
        address: u64,
        layout: &Layout,
        tiling: Option<Tiling>,
        levels: u32,
        is_mipmapped: bool,
    ) -> Self {
        let page_bytes = if tiling.is_some() { TILE } else { layout.required_bytes(levels) };
        Self {
            context: context.clone(),
            address,
            tiling,
            page_bytes,
            is_mipmapped,
            mapped: Mutex::new(Some(BTreeMap::new())),
        }
    }

    pub fn sparse_properties(&self) -> Result<CUDA_ARRAY_SPARSE_PROPERTIES> {
        let tiling = self.tiling.as_ref().ok_or_else(|| Error::invalid_value("the array is not sparse"))?;
        Ok(tiling.properties(self.is_mipmapped))
    }

    pub fn requirements(&self) -> Result<CUDA_ARRAY_MEMORY_REQUIREMENTS> {
        require!(self.tiling.is_none(), "a sparse array is mapped by tiles, and not whole");
        Ok(CUDA_ARRAY_MEMORY_REQUIREMENTS::default().size(self.page_bytes as usize).alignment(TILE as usize))
    }

    /// Checks a mapping, or with no `memory` its removal, and gives the work that makes it.
    pub fn plan(self: Arc<Self>, part: ArrayPart, memory: Option<PoolPlace>) -> Result<impl FnOnce() + Send + use<>> {
        let pages = match (&self.tiling, part) {
            (None, _) => vec![0],
            (Some(tiling), ArrayPart::Level { level, layer, origin, extent }) => {
                tiling.tiles_of_level(level, layer, origin, extent)?
            }
            (Some(tiling), ArrayPart::Tail { layer, offset, bytes }) => tiling.tiles_of_tail(layer, offset, bytes)?,
        };
        if let Some(PoolPlace { backing, offset, .. }) = &memory {
            let (bytes, size) = (pages.len() * self.page_bytes as usize, backing.size());
            require!(offset.is_multiple_of(TILE as usize), "offset {offset} is not a multiple of {TILE}");
            require!(offset.saturating_add(bytes) <= size, "{bytes} bytes at {offset} overrun a pool of {size}");
        }
        Ok(move || self.remap(&pages, memory))
    }

    fn remap(&self, pages: &[u64], memory: Option<PoolPlace>) {
        let Some(mapped) = &mut *self.mapped.lock() else { return };
        self.context.edit_address_map(|map| {
            for (index, &page) in pages.iter().enumerate() {
                let Some(first) = &memory else {
                    mapped.remove(&page);
                    map.remove(self.address + page);
                    continue;
                };
                let (bytes, offset) = (self.page_bytes, first.offset + index * self.page_bytes as usize);
                let host = NonNull::new(first.backing.at(offset, bytes as usize)).expect("memory is never at null");
                // SAFETY: the owner keeps the backing, which has these bytes, and both addresses are aligned to 4096.
                map.insert(unsafe { Region::new(self.address + page, bytes, bytes, host, first.owner.clone()) });
                mapped.insert(page, PoolPlace { offset, ..first.clone() });
            }
        });
    }

    /// Takes all memory away for good.
    pub(super) fn release(&self) {
        let mapped = self.mapped.lock().take().unwrap_or_default();
        self.context.edit_address_map(|map| mapped.keys().for_each(|page| drop(map.remove(self.address + page))));
    }

    /// Where the rows of a box of a level are now, one after another. The box counts bytes, rows and slices.
    pub(super) fn spans(
        &self,
        level: &Level,
        element_bytes: usize,
        origin: [usize; 3],
        extent: [usize; 3],
    ) -> Result<SmallVec<[Span; 1]>> {
        let (mapped, nowhere) = (self.mapped.lock(), Arc::new(Backing::new(TILE as usize)?));
        let tile_row = level.tile.map_or(usize::MAX, |tile| tile[0] as usize * element_bytes);
        let mut spans = SmallVec::<[Span; 1]>::new();
        for (y, z) in (0..extent[2]).flat_map(|z| (0..extent[1]).map(move |y| (origin[1] + y, origin[2] + z))) {
            let (mut x, end) = (origin[0], origin[0] + extent[0]);
            while x < end {
                let element = [x / element_bytes, y, z].map(|index| index as u32);
                let at = level.element(element, element_bytes as u32) + (x % element_bytes) as u64;
                let size = (end - x).min(tile_row - x % tile_row).min((TILE - at % TILE) as usize);
                let within = at % self.page_bytes;
                let (backing, offset) = match mapped.as_ref().and_then(|mapped| mapped.get(&(at - within))) {
                    Some(place) => (&place.backing, place.offset + within as usize),
                    None => (&nowhere, 0),
                };
                match spans.last_mut() {
                    Some(last) if Arc::ptr_eq(&last.backing, backing) && last.offset + last.size == offset => {
                        last.size += size
                    }
                    _ => spans.push(Span { backing: backing.clone(), offset, size }),
                }
                x += size;
            }
        }
        Ok(spans)
    }
}
