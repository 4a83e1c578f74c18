//! Checks texture and surface instructions.
//!
//! One that names a single texel is checked as a load or a store is. A filtered fetch counts as a read of its whole
//! texture.

use cardless_ptx::ir::TextureOp;

use super::launch::Site;
use super::problem::{Problem, UnwrittenRead};
use super::watch::Watch;
use crate::lanes::{LaneMask, Lanes};

impl Watch<'_, '_> {
    /// Gives the reads of texels that nothing wrote, each with its lane.
    pub(crate) fn texture(
        &mut self,
        op: TextureOp,
        lanes: LaneMask,
        operands: &[Lanes],
    ) -> Vec<(usize, UnwrittenRead)> {
        let (launch, handles) = (self.monitor.launch, &operands[0]);
        if let Some((lane, concern)) = launch.textures.concern(launch.memory, op, lanes.0, operands) {
            let texels = launch.textures.texel_range(handles[lane]).map(|texels| texels.start);
            self.report(lane, Problem::Texture { concern, texels });
            return Vec::new();
        }
        let (mut rest, mut reads) = (lanes, Vec::new());
        while !rest.is_empty() {
            let handle = handles[rest.first()];
            let alike = rest.filter(|lane| handles[lane] == handle);
            rest -= alike;
            let mut addresses = [0; _];
            let unwritten = match launch.textures.exact_texels(launch.memory, op, alike, operands, &mut addresses) {
                Some((inside, bytes)) => {
                    let site = Site { bytes, ..self.monitor.sites[self.site as usize] };
                    let store = |lane| launch.textures.store_changes(launch.memory, op, lane, operands);
                    self.access_as(site, inside, &addresses, store)
                }
                None if matches!(op, TextureOp::Fetch(_)) => {
                    let Some(start) = self.sample_all(handle, alike.first()) else { continue };
                    addresses.fill(start);
                    alike
                }
                None => continue,
            };
            let read = |lane| UnwrittenRead::new(self.site, self.moment(lane).thread, addresses[lane]);
            reads.extend(unwritten.into_iter().map(|lane| (lane, read(lane))));
        }
        reads
    }

    /// Notes a read of a whole texture. Gives its address if none of it was ever written.
    fn sample_all(&mut self, handle: u64, lane: usize) -> Option<u64> {
        if let Some(&unwritten) = self.block.sampled.get(&handle) {
            return unwritten;
        }
        let texels = self.monitor.launch.textures.texel_range(handle)?;
        let entry = self.monitor.entry_at(texels.start)?;
        // Memory that went back to a pool is still mapped, so only the checker's table knows that it is free.
        if entry.is_freed() {
            self.report(lane, Problem::UseAfterFree { address: texels.start });
            return None;
        }
        let (texels, origin) = (texels.start..texels.end.min(entry.range().end), entry.range().start);
        let is_blank =
            entry.written.is_some_and(|written| !written.has_any(texels.start - origin..texels.end - origin));
        let unwritten = is_blank.then_some(texels.start);
        self.monitor.texture_reads.lock().entry(texels).or_insert(self.site);
        self.block.sampled.insert(handle, unwritten);
        unwritten
    }
}
