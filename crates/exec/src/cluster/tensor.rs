//! Copies through a tensor map: from its [`Tile`] to pieces, with swizzling and what fills in outside the tensor.

use cardless_ptx::ir::tensor_map::{MAX_RANK, OUTSIDE_NAN, TensorElement, TensorMap};
use cardless_ptx::ir::{Reduction, TensorAccess, Transfer};
use smallvec::SmallVec;

use super::copy::{Copy, Treatment};
use super::issue::CHUNK;
use super::tile::Tile;
use super::{Caller, Cluster};
use crate::{FaultKind, Operation};

const MAP_ALIGNMENT: u32 = 64;
const SHARED_ALIGNMENT: u32 = 128;
/// The operand that holds the first coordinate.
const COORDINATES: usize = 4;

/// Bytes that follow each other in shared memory before swizzling, and in the tensor unless they are outside it.
struct Run {
    shared: u64,
    global: Option<u64>,
    bytes: u32,
}

impl Cluster {
    pub(super) fn tensor_copy(
        &mut self,
        caller: &Caller<'_>,
        transfer: Transfer,
        access: TensorAccess,
    ) -> Result<Copy, FaultKind> {
        let extent = [size_of::<TensorMap>() as u32, MAP_ALIGNMENT];
        let place = self.locate(caller, Operation::Read, caller.operand(1), extent)?;
        // SAFETY: the place is valid for a map, and any bits are one.
        let map = unsafe { place.host.cast::<TensorMap>().read_unaligned() };
        let is_store = transfer == Transfer::ToGlobal;
        let (mut tile, element) =
            read_map(caller, &map, access, is_store).map_err(|reason| FaultKind::IllegalInstruction { reason })?;
        let operation = if is_store { Operation::Read } else { Operation::Write };
        caller.check_alignment(operation, caller.operand(0), SHARED_ALIGNMENT)?;
        let treatment = match element {
            TensorElement::TF32 | TensorElement::FlushedTF32 if !is_store => Treatment::RoundToTf32,
            _ => Treatment::of(access.reduce.map(|reducer| Reduction { reducer, scalar: element.scalar() }))?,
        };
        // A box that is larger than shared memory fails here, and not after all of its rows.
        let last = tile.pitch.saturating_mul(tile.rows - 1).min(u32::MAX.into()) as u32;
        self.locate(caller, operation, caller.operand(0), [last.saturating_add(CHUNK), 1])?;

        let mut copy = Copy { treatment, ..Copy::default() };
        for row in 0..tile.rows {
            let (shared, address) = (caller.operand(0) + row * tile.pitch, tile.next_row());
            let before = if address.is_some() { (-tile.start).clamp(0, tile.width) } else { tile.width };
            let end = (tile.length - tile.start).clamp(before, tile.width);
            let inside = address.map(|address| address.wrapping_add_signed(tile.start + before));
            for (from, to, global) in [(0, before, None), (before, end, inside), (end, tile.width, None)] {
                let run = Run { shared: shared + from as u64, global, bytes: (to - from) as u32 };
                self.add_run(caller, &map, is_store, &mut copy, run)?;
            }
        }
        Ok(copy)
    }

    fn add_run(
        &mut self,
        caller: &Caller<'_>,
        map: &TensorMap,
        is_store: bool,
        copy: &mut Copy,
        run: Run,
    ) -> Result<(), FaultKind> {
        let fill = if map.fills_with_nan == 0 { 0 } else { OUTSIDE_NAN };
        let mut done = 0;
        while done < run.bytes {
            let (shared, global) =
                (run.shared + u64::from(done), run.global.map(|start| start.wrapping_add(done.into())));
            let bytes = (run.bytes - done).min(if map.swizzle == 0 { u32::MAX } else { CHUNK - shared as u32 % CHUNK });
            // Swizzling mixes the number of a line of 128 bytes into those of its chunks.
            let shared = shared ^ ((shared >> 7) % (1 << map.swizzle)) << 4;
            match (is_store, global) {
                (false, _) => self.extend(caller, copy, shared, global.ok_or(fill), bytes)?,
                (true, Some(global)) => self.extend(caller, copy, global, Ok(shared), bytes)?,
                (true, None) => {}
            }
            done += bytes;
        }
        Ok(())
    }
}

/// A kernel can put any bits in a map.
fn read_map(
    caller: &Caller<'_>,
    map: &TensorMap,
    access: TensorAccess,
    is_store: bool,
) -> Result<(Tile, TensorElement), String> {
    let (rank, own_rank) = (usize::from(access.rank), usize::from(map.last_dimension) + 1);
    let is_sound = map.swizzle <= 3
        && (map.interleave == 0 || (map.interleave <= 2 && own_rank >= 3))
        && map.box_lasts.iter().all(|&last| last < 1024)
        && map.strides[..rank - 1].iter().chain([&map.address]).all(|bytes| bytes.is_multiple_of(CHUNK.into()));
    let element = TensorElement::numbered(map.element).filter(|_| is_sound).ok_or("this is not a valid tensor map")?;
    if own_rank != rank {
        return Err(format!("a copy in {rank} dimensions through a tensor map of {own_rank}"));
    } else if (map.is_im2col != 0) != access.is_im2col {
        return Err("the copy and its tensor map differ in whether they are tiled or im2col".to_owned());
    }
    let numbers = (COORDINATES..caller.operands.len()).map(|index| i64::from(caller.operand(index) as i32));
    let numbers: SmallVec<[i64; 2 * MAX_RANK]> = numbers.collect();
    let (at, offsets) = numbers.split_at(rank);
    Ok((Tile::new(map, element.scalar().bytes().into(), at, offsets, is_store)?, element))
}
