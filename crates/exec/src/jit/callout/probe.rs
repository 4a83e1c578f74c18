//! Shows a probe to the worker's observer. Probes are frequent, so compiled code calls this without the trampoline.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cardless_ptx::ir::{Op, Type, WARP_SIZE};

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
        let (mut first, mut second, mut all, many): (_, _, Vec<Lanes>, Vec<Values<'_>>);
        (first, second) = (None, None);
        let operands = match &site.operands[..] {
            [] => &[][..],
            [only] => &[self.values(only, &mut row, &mut first)],
            [one, other] => &[self.values(one, &mut row, &mut first), self.values(other, &mut row, &mut second)],
            encodings => {
                all = vec![[0; WARP_SIZE]; encodings.len()];
                self.decode_operands(site, &mut all);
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
        let start = self.row(*row);
        let values = match *encoding {
            Encoding::Scalar { ty, stride } => {
                Values::Affine { first: self.arena.read_value(start, stored_bytes(ty)), stride }
            }
            // SAFETY: a row is aligned and holds so many lanes, and nothing writes it during a probe.
            Encoding::Vector(Type::B64) => Values::Each(unsafe { &*self.arena.at(start) }),
            Encoding::Indexed { ref index, scale, signed } => {
                let Some((first, step)) = self.run_of(index, *row + 1, signed) else {
                    return Values::Each(self.decode(encoding, row, room.insert([0; WARP_SIZE])));
                };
                *row += 1;
                let first = self.arena.read::<u64>(start).wrapping_add(first.wrapping_mul(scale) as u64);
                Values::Affine { first, stride: step.wrapping_mul(scale) }
            }
            Encoding::Truths => Values::Truths(LaneMask(self.arena.read(start))),
            Encoding::Vector(_) => return Values::Each(self.decode(encoding, row, room.insert([0; WARP_SIZE]))),
        };
        *row += 1;
        values
    }

    /// The first of a group's widened indices and their step, if they are evenly spaced.
    #[inline(always)]
    fn run_of(&self, index: &Encoding, row: usize, signed: bool) -> Option<(i64, i64)> {
        let Encoding::Scalar { stride, .. } = *index else { return None };
        let widen = |index: i64| if signed { i64::from(index as i32) } else { i64::from(index as u32) };
        let first = widen(self.arena.read::<u32>(self.row(row)).into());
        let last = first.wrapping_add(stride.wrapping_mul(WARP_SIZE as i64 - 1));
        (widen(last) == last).then_some((first, stride))
    }
}
