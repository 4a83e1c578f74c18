//! The `wgmma` products that one warp has issued and not completed.

use cardless_ptx::ir::matrix::{Product, Role, WARPGROUP_SIZE};
use cardless_ptx::ir::{Space, WARP_SIZE};

use super::{Plan, Register};
use crate::lanes::{LaneMask, Lanes};
use crate::{BadAccess, FaultKind, Launch, Operation};

const LINE_BYTES: usize = 16;

#[derive(Default)]
pub(crate) struct Queue {
    products: Vec<Pending>,
    commits: u64,
    /// Room for the tiles of B.
    columns: Vec<Register>,
}

/// The lanes that run an operation, and where they are.
#[derive(Clone, Copy)]
pub(crate) struct Issuer<'a> {
    pub(crate) warp: u32,
    pub(crate) lanes: LaneMask,
    pub(crate) shared: &'a [u8],
}

struct Pending {
    product: Product,
    /// How many commits came before it.
    group: u64,
    /// The lanes whose sums still lack it.
    lanes: LaneMask,
    adds: bool,
    descriptors: [u64; 2],
    /// Those of A if it is in registers, and then any metadata.
    registers: Vec<Register>,
}

impl Queue {
    pub(crate) fn clear(&mut self) {
        self.products.clear();
    }

    pub(crate) fn commit(&mut self) {
        self.commits += 1;
    }

    pub(crate) fn issue(
        &mut self,
        product: Product,
        launch: &Launch<'_>,
        Issuer { warp, lanes, shared }: Issuer<'_>,
        operands: &[Lanes],
    ) -> Result<(), FaultKind> {
        let warpgroup_end = (warp + 1).next_multiple_of(WARPGROUP_SIZE) * WARP_SIZE as u32;
        if lanes != LaneMask::ALL || launch.threads_per_block() < warpgroup_end {
            return Err(FaultKind::IllegalInstruction { reason: "wgmma needs all 128 threads of a warpgroup".into() });
        }
        let descriptors = [operands[2][0], operands[0][0]];
        for (role, descriptor) in [Role::A, Role::B].into_iter().zip(descriptors).skip(product.a_in_registers.into()) {
            // No stride is negative, so the last core matrix is the highest.
            let last = product.core_matrices(role, descriptor, warp % WARPGROUP_SIZE).next_back();
            if let Some(address) = last.into_iter().flatten().find(|&line| line as usize + LINE_BYTES > shared.len()) {
                let (operation, space, bytes) = (Operation::Read, Space::Shared, LINE_BYTES as u32);
                return Err(FaultKind::IllegalAddress(BadAccess { operation, space, address: address.into(), bytes }));
            }
        }
        let registers = &operands[if product.a_in_registers { 2 } else { 3 }..];
        let registers = registers.iter().map(|lanes| lanes.map(|bits| bits as u32)).collect();
        let adds = operands[1][0] & 1 != 0;
        self.products.push(Pending { product, group: self.commits, lanes, adds, descriptors, registers });
        Ok(())
    }

    pub(crate) fn complete(&mut self, accumulator: u16, keep: Option<u8>, issuer: Issuer<'_>, sums: &mut [Register]) {
        for pending in &mut self.products {
            let is_due = keep.is_none_or(|keep| pending.group + u64::from(keep) < self.commits);
            if pending.product.accumulator != accumulator || !is_due || (pending.lanes & issuer.lanes).is_empty() {
                continue;
            }
            // Lanes that used a sum on a path of their own have had this product.
            let served = issuer.lanes - pending.lanes;
            let before = if served.is_empty() { Vec::new() } else { sums.to_vec() };
            pending.apply(issuer, &mut self.columns, sums);
            for (sums, before) in sums.iter_mut().zip(before) {
                served.into_iter().for_each(|lane| sums[lane] = before[lane]);
            }
            pending.lanes -= issuer.lanes;
        }
        self.products.retain(|pending| !pending.lanes.is_empty());
    }
}

impl Pending {
    fn apply(&self, Issuer { warp, shared, .. }: Issuer<'_>, columns: &mut Vec<Register>, sums: &mut [Register]) {
        let product = self.product;
        let tiles = |role, index: usize| {
            let core_matrices = product.core_matrices(role, self.descriptors[index], warp % WARPGROUP_SIZE);
            core_matrices.map(move |lines| read_tile(shared, lines, product.transposed[index]))
        };
        let mut rows = [[0; WARP_SIZE]; 4];
        if product.a_in_registers {
            rows.copy_from_slice(&self.registers[..4]);
        } else {
            rows.iter_mut().zip(tiles(Role::A, 0)).for_each(|(register, tile)| *register = tile);
        }
        if product.negated {
            let bits = product.op.a.bits();
            let signs = (u32::MAX / (u32::MAX >> (32 - bits))) << (bits - 1);
            rows.as_flattened_mut().iter_mut().for_each(|word| *word ^= signs);
        }
        columns.clear();
        columns.extend(tiles(Role::B, 1));
        if !self.adds {
            sums.fill([0; WARP_SIZE]);
        }
        let plan = Plan::of(product.op).expect("wgmma has sums of one type");
        plan.accumulate(&rows, columns, sums, product.op.sparsity.and(self.registers.last()));
    }
}

#[inline]
fn read_tile(shared: &[u8], addresses: [u32; 8], transposed: bool) -> Register {
    let (lines, _) = shared.as_chunks::<LINE_BYTES>();
    let mut tile = [[0u16; 8]; 8];
    for (line, address) in tile.iter_mut().zip(addresses) {
        *line = lines.get(address as usize / LINE_BYTES).map_or([0; 8], |&bytes| bytemuck::cast(bytes));
    }
    bytemuck::cast(if transposed { shuffled(shuffled(shuffled(tile))) } else { tile })
}

/// Interleaves the first four lines with the last four. Three rounds transpose a tile.
#[inline(always)]
fn shuffled(tile: [[u16; 8]; 8]) -> [[u16; 8]; 8] {
    use std::arch::x86_64::{__m128i, _mm_unpackhi_epi16, _mm_unpacklo_epi16};
    let lines: [__m128i; 8] = bytemuck::cast(tile);
    // SAFETY: every x86-64 processor has SSE2.
    let mix = |a, b| unsafe { [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)] };
    bytemuck::cast([0, 1, 2, 3].map(|line| mix(lines[line], lines[line + 4])))
}
