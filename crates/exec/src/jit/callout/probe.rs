//! Shows a probe to the worker's observer. Probes are frequent, so compiled code calls this without the trampoline.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cardless_ptx::ir::Op;

use super::Context;
use crate::FaultKind;
use crate::jit::arena::{Header, stored_bytes};
use crate::jit::site::Encoding;
use crate::lanes::{LaneMask, Lanes};
use crate::observe::{At, Values};

/// [`Header::probe`]
pub(in crate::jit) unsafe extern "C" fn reach(arena: *mut u8, site: u32, lanes: u32, group: u32) -> bool {
    // SAFETY: compiled code passes its arena, whose header points at the context of the turn that is running.
    let context = unsafe { &mut *(*arena.cast::<Header>()).context.cast::<Context<'_>>() };
    let kind = match catch_unwind(AssertUnwindSafe(|| context.show(site, LaneMask(lanes), group))) {
        Ok(true) => return true,
        Ok(false) => FaultKind::Cancelled,
        Err(_) => FaultKind::Internal { reason: "a panic under compiled code".into() },
    };
    context.fault = Some(context.worker.run.fault(kind));
    false
}

impl Context<'_> {
    #[inline(always)]
    fn show(&mut self, site: u32, lanes: LaneMask, group: u32) -> bool {
        let (site, mut row) = (&self.description.sites[site as usize], 0);
        let Op::Probe(probe) = site.op else { unreachable!("only probes come here") };
        let (mut first, mut second, all, many): (_, _, Vec<Lanes>, Vec<Values<'_>>);
        (first, second) = (None, None);
        let operands = match &site.operands[..] {
            [] => &[][..],
            [only] => &[self.values(only, &mut row, &mut first)],
            [one, other] => &[self.values(one, &mut row, &mut first), self.values(other, &mut row, &mut second)],
            encodings => {
                all = encodings.iter().map(|encoding| self.decode(encoding, &mut row)).collect();
                many = all.iter().map(Values::Each).collect();
                &many
            }
        };
        // A probe sees lanes, so each group is a warp.
        let at = At { block: self.block, warp: group as usize, lanes, location: site.location };
        self.observer.as_mut().is_none_or(|observer| observer.reach(at, probe, operands))
    }

    #[inline(always)]
    fn values<'v>(&self, encoding: &Encoding, row: &mut usize, room: &'v mut Option<Lanes>) -> Values<'v> {
        let Encoding::Scalar { ty, stride } = *encoding else {
            return Values::Each(room.insert(self.decode(encoding, row)));
        };
        *row += 1;
        Values::Affine { first: self.arena.read_value(self.row(*row - 1), stored_bytes(ty)), stride }
    }
}
