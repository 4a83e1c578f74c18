//! The calls that copy and fill: what else they are ordered with, and when they return.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{operation, wait};
use crate::Result;
use crate::context::Context;
use crate::graph::capture;
use crate::lifecycle::primary;
use crate::memory::{DeviceAddress, space};
use crate::operation::Operation;
use crate::stream::{Stream, Work};
use crate::texture::Array;
use crate::transfer::{Fill, HostWait, PitchedRange, Transfer};

/// Up to this size, pageable memory is always staged. Above it, copying twice is only worth it to avoid a wait.
const ALWAYS_STAGED: usize = 64 << 10;

/// For a call that names no stream. The copy also takes a place in the legacy stream of every other context whose
/// memory it names. Programs for several devices rely on that: a `cuMemcpyPeer` follows the kernel that filled its
/// source, and precedes the one that reads its target, whichever device is current.
pub fn copy(stream: &Arc<Stream>, transfer: Transfer) -> Result<()> {
    let Some(sides) = transfer.ranges() else { return Ok(()) };
    let others = sides.iter().filter_map(|side| other_owner(side, stream.context()));
    let others: SmallVec<[_; 2]> = others.filter_map(|context| context.legacy_stream().ok()).collect();
    others.iter().try_for_each(|other| order(other, stream))?;
    match transfer.host_wait(false) {
        HostWait::None => operation(stream, Operation::Copy(transfer))?,
        HostWait::UntilSourceIsRead => {
            // The card waits for the stream, but returns while the last bytes are still on their way.
            complete(stream, Operation::NOTHING)?;
            upload(stream, transfer)?;
        }
        HostWait::UntilDone => complete(stream, Operation::Copy(transfer))?,
    }
    others.iter().try_for_each(|other| order(stream, other))
}

/// When this returns, pageable memory is the program's again.
pub fn copy_async(stream: &Arc<Stream>, transfer: Transfer) -> Result<()> {
    let is_quicker_to_wait = || transfer.extent().volume() > ALWAYS_STAGED && stream.is_ready();
    match transfer.host_wait(true) {
        _ if transfer.extent().is_empty() => Ok(()),
        HostWait::None if crate::check::is_on() && !capture::is_capturing(stream) => {
            operation(stream, Operation::Copy(transfer.clone()))?;
            transfer.watch_source(stream.tail().position());
            Ok(())
        }
        wait if wait == HostWait::None || capture::is_capturing(stream) => operation(stream, Operation::Copy(transfer)),
        HostWait::UntilSourceIsRead if !is_quicker_to_wait() => operation(stream, Operation::Copy(transfer.staged()?)),
        HostWait::UntilSourceIsRead => upload(stream, transfer),
        _ => complete(stream, Operation::Copy(transfer)),
    }
}

/// For a call that names no stream.
pub fn fill(stream: &Arc<Stream>, fill: Fill) -> Result<()> {
    let waits = fill.makes_calls_wait();
    fill_async(stream, fill)?;
    if waits { wait::reach(&stream.ends(), stream.context()) } else { Ok(()) }
}

pub fn fill_async(stream: &Arc<Stream>, fill: Fill) -> Result<()> {
    if fill.range().is_none() { Ok(()) } else { operation(stream, Operation::Fill(fill)) }
}

/// Copies from pageable memory in a wait that the checker does not see, where the card would stage the bytes.
fn upload(stream: &Arc<Stream>, transfer: Transfer) -> Result<()> {
    operation(stream, Operation::Copy(transfer))?;
    stream.tail().reach_unobserved();
    stream.context().check()
}

fn complete(stream: &Arc<Stream>, work: Operation) -> Result<()> {
    capture::forbid(stream)?;
    operation(stream, work)?;
    wait::reach(&stream.ends(), stream.context())
}

fn other_owner(side: &PitchedRange, current: &Arc<Context>) -> Option<Arc<Context>> {
    let owner = match side.array {
        Some((array, _)) => Array::get(array).ok()?.context().clone(),
        None if side.is_allocated => {
            let allocation = space::find(DeviceAddress(side.start)).ok()?;
            match (allocation.context(), allocation.device()) {
                _ if allocation.kind().is_host_visible() => return None,
                (owner, _) if !owner.is_null() => Context::get(owner).ok()?,
                (_, device) if device == current.device() => return None,
                // A pool's memory and mapped memory have a device, but no context.
                (_, device) => primary::active(device)?,
            }
        }
        None => return None,
    };
    (owner != *current && owner.check().is_ok()).then_some(owner)
}

fn order(earlier: &Stream, later: &Stream) -> Result<()> {
    for stream in [earlier, later] {
        stream.check_accepts_work()?;
        capture::forbid(stream)?;
    }
    later.push(Work::NOTHING, &[earlier.push(Work::NOTHING, &[])]);
    Ok(())
}
