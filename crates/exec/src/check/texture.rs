//! Checks texture and surface instructions.
//!
//! One that names a single texel is checked as a load or a store is. A filtered fetch counts as a read of its whole
//! texture.

use cardless_ptx::ir::TextureOp;

use super::monitor::Monitor;
use super::problem::Problem;
use super::site::Site;
use crate::Operation;
use crate::lanes::{LaneMask, Lanes};
use crate::observe::{DEFINED, Taint, Undefined};

impl Monitor<'_> {
    /// Gives the taint of texels that nothing wrote.
    pub(super) fn check_texture(&mut self, op: TextureOp, operands: &[Lanes]) -> Option<Box<Taint>> {
        let (launch, lanes, handles) = (self.launch.launch, self.at.lanes, &operands[0]);
        if let Some((lane, concern)) = launch.textures.concern(launch.memory, op, lanes.0, operands) {
            let texels = launch.textures.texel_range(handles[lane]).map(|texels| texels.start);
            self.report(lane, Problem::Texture { concern, texels });
            return None;
        }
        let (mut rest, mut taint) = (lanes, None::<Box<Taint>>);
        while !rest.is_empty() {
            let handle = handles[rest.first()];
            let alike = rest.filter(|lane| handles[lane] == handle);
            rest -= alike;
            let mut addresses = [0; _];
            let unwritten = match launch.textures.exact_texels(launch.memory, op, alike, operands, &mut addresses) {
                Some((inside, bytes)) => {
                    let site = Site { bytes, ..*self.site() };
                    let changes = |lane| launch.textures.store_changes(launch.memory, op, lane, operands);
                    self.check_access(site, inside, &addresses, &mut |lanes: LaneMask| lanes.filter(changes))
                }
                None if matches!(op, TextureOp::Fetch(_)) => {
                    let Some(start) = self.sample_all(handle, alike.first()) else { continue };
                    addresses.fill(start);
                    alike
                }
                None => continue,
            };
            for lane in unwritten {
                taint.get_or_insert_with(|| Box::new(DEFINED))[lane] =
                    Some(Undefined::new(self.at, lane, addresses[lane]));
            }
        }
        if let (Some(taint), Operation::Atomic) = (&taint, self.site().operation) {
            self.report_undefined(taint);
        }
        taint
    }

    /// Notes a read of a whole texture. Gives its address if none of it was ever written.
    fn sample_all(&mut self, handle: u64, lane: usize) -> Option<u64> {
        if let Some(&unwritten) = self.sampled.get(&handle) {
            return unwritten;
        }
        let texels = self.launch.launch.textures.texel_range(handle)?;
        let entry = self.launch.entry_at(texels.start)?;
        // Memory that went back to a pool is still mapped, so only the checker's table knows that it is free.
        if entry.is_freed() {
            self.report(lane, Problem::UseAfterFree { address: texels.start });
            return None;
        }
        let (texels, origin) = (texels.start..texels.end.min(entry.range().end), entry.range().start);
        let is_blank =
            entry.written.is_some_and(|written| !written.has_any(texels.start - origin..texels.end - origin));
        let unwritten = is_blank.then_some(texels.start);
        self.launch.texture_reads.lock().entry(texels).or_insert(self.at.location.site);
        self.sampled.insert(handle, unwritten);
        unwritten
    }
}
