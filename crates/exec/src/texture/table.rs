//! From handles to textures, and the one entry point of both engines.

use cardless_ptx::ir::{TextureOp, WARP_SIZE};
use rpds::RedBlackTreeMapSync;
use smallvec::SmallVec;

use super::fetch::{Fetcher, Operands};
use super::surface::Surface;
use super::texels::Texels;
use super::{Image, Sampler, Texture, query};
use crate::{AddressMap, FaultKind};

/// One operand or result in every lane of a warp.
pub type Lanes = [u64; WARP_SIZE];

/// The textures and surfaces that a launch's handles name. A clone is a snapshot, and shares all that a change leaves alone.
#[derive(Clone, Debug, Default)]
pub struct TextureTable {
    textures: RedBlackTreeMapSync<u64, Texture>,
}

impl TextureTable {
    /// Makes `handle` name a texture. An image with no texels, or beyond the card's limits, counts as none.
    pub fn insert(&mut self, handle: u64, mut texture: Texture) {
        texture.image = texture.image.filter(Image::is_sound);
        self.textures.insert_mut(handle, texture);
    }

    /// Makes `handle` name nothing.
    pub fn remove(&mut self, handle: u64) {
        self.textures.remove_mut(&handle);
    }

    pub(super) fn get(&self, handle: u64) -> Option<&Texture> {
        self.textures.get(&handle)
    }

    pub(super) fn locate<'a>(&'a self, handle: u64, memory: &'a AddressMap) -> Option<(Texels<'a>, &'a Sampler)> {
        let texture = self.get(handle)?;
        Some((Texels::locate(texture.image.as_ref()?, memory)?, &texture.sampler))
    }

    /// Performs an operation in the lanes whose bits are set in `active`, and leaves the other lanes' results alone.
    /// Only a surface access can fail; the error has the lane.
    pub fn perform(
        &self,
        memory: &AddressMap,
        op: TextureOp,
        active: u32,
        operands: &[Lanes],
        results: &mut [Lanes],
    ) -> Result<(), (usize, FaultKind)> {
        let (handles, operands) = (&operands[0], &operands[1..]);
        let mut give = |lane: usize, values: [u64; 4]| {
            results.iter_mut().zip(values).for_each(|(result, value)| result[lane] = value);
        };
        let mut waiting = active;
        while let Some(first) = lanes(waiting).next() {
            let alike =
                lanes(waiting).filter(|&lane| handles[lane] == handles[first]).fold(0, |all, lane| all | 1 << lane);
            waiting &= !alike;
            let found = self.locate(handles[first], memory);
            if let TextureOp::Fetch(fetch) = op {
                let fetcher = found.and_then(|(texels, sampler)| Fetcher::new(fetch, texels, sampler));
                for lane in lanes(alike) {
                    let operands = Operands::new(fetch, operands.iter().map(|operand| operand[lane] as u32), 0);
                    give(lane, fetcher.as_ref().map_or([0; 4], |fetcher| fetcher.fetch(&operands)).map(u64::from));
                }
                continue;
            }
            for lane in lanes(alike) {
                let operands: SmallVec<[u64; 8]> = operands.iter().map(|operand| operand[lane]).collect();
                give(lane, query_or_access(op, found, &operands).map_err(|fault| (lane, fault))?);
            }
        }
        Ok(())
    }
}

fn query_or_access(op: TextureOp, found: Option<(Texels, &Sampler)>, operands: &[u64]) -> Result<[u64; 4], FaultKind> {
    let surface = |access| Surface { texels: found.map(|(texels, _)| texels), access };
    match op {
        TextureOp::Query(query) | TextureOp::SurfaceQuery(query) => {
            let level = operands.first().map_or(0, |&level| level as u32);
            Ok([found.map_or(0, |(texels, sampler)| query::answer(query, texels.image, sampler, level)).into(); 4])
        }
        TextureOp::SurfaceLoad(access) => surface(access).load(operands),
        TextureOp::SurfaceStore(access) => surface(access).store(operands).map(|_| [0; 4]),
        TextureOp::SurfaceReduce(access, op) => surface(access).reduce(op, operands).map(|()| [0; 4]),
        TextureOp::Fetch(_) => unreachable!("fetches are performed a warp at a time"),
    }
}

/// The lanes whose bits are set.
pub(super) fn lanes(mask: u32) -> impl Iterator<Item = usize> {
    (0..WARP_SIZE).filter(move |lane| mask >> lane & 1 != 0)
}
