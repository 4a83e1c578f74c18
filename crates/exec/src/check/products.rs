//! `wgmma`, whose operands and sums are in flight until a wait for its group. A warp's first lane stands for it.

use cardless_ptx::ir::BinaryOp::Join;
use cardless_ptx::ir::UnaryOp::{High, Low};
use cardless_ptx::ir::matrix::{Product, Role, WARPGROUP_SIZE};
use cardless_ptx::ir::{Instruction, Location, Op, WgmmaOp, window};
use smallvec::SmallVec;

use super::asynchronous::{Groups, Span, push_span};
use super::monitor::Monitor;
use super::problem::Problem;
use crate::Operation;
use crate::lanes::Lanes;
use crate::observe::{Taint, Undefined};

const LINE_BYTES: u64 = 16;

/// The rows and columns of a warp's sums that have had an unwritten operand.
pub(super) struct UndefinedSums {
    source: Undefined,
    groups: usize,
    rows: u16,
    /// A bit for each column, in groups of eight.
    columns: [u8; 32],
}

/// Lowering completes an accumulator's products before anything touches it, as NVIDIA's assembler does. Gives the first
/// instruction `after` such a `completion` that does more than move the sums, unless a wait comes first.
pub(super) fn early_use(completion: &Instruction, after: &[Instruction]) -> Option<Location> {
    let mut sums: rustc_hash::FxHashSet<_> = completion.results.iter().copied().collect();
    for instruction in after.iter().take_while(|next| !matches!(next.op, Op::Wgmma(WgmmaOp::Wait { .. }))) {
        let reads =
            instruction.operands.iter().filter_map(|operand| operand.as_register()).any(|it| sums.contains(&it));
        match instruction.op {
            Op::Wgmma(_) => continue,
            Op::Move | Op::Unary(Low | High) | Op::Binary(Join) if reads => sums.extend(&instruction.results),
            _ if reads => return Some(instruction.location),
            _ => instruction.results.iter().for_each(|result| _ = sums.remove(result)),
        }
    }
    None
}

impl Monitor<'_> {
    pub(super) fn product(&mut self, op: WgmmaOp, operands: &[Lanes]) {
        match op {
            WgmmaOp::Issue(product) => self.issue_product(product, operands),
            WgmmaOp::Commit => self.commit(0, Groups::Products),
            WgmmaOp::Wait { keep } => self.wait(0, Groups::Products, keep.into()),
            WgmmaOp::Complete { accumulator, .. } => {
                let Some(&location) = self.launch.sites.early_uses.get(&self.at.location.site) else { return };
                let pending = self.block.queues.get(&(self.at.thread(0), Groups::Products)).into_iter();
                let mut sites =
                    pending.flat_map(|queue| &queue.pending).map(|(_, product)| &self.launch.sites[product.site]);
                let adds = |op| matches!(op, Op::Wgmma(WgmmaOp::Issue(product)) if product.accumulator == accumulator);
                if let Some(product) = sites.rfind(|site| adds(site.op)).map(|site| site.location) {
                    self.report_at(self.moment(self.at.lanes.first()), location, Problem::SumsInFlight { product });
                }
            }
            WgmmaOp::Fence => {}
        }
    }

    fn issue_product(&mut self, product: Product, operands: &[Lanes]) {
        let (mut lines, mut spans) = (Vec::new(), SmallVec::new());
        if operands[1][0] & 1 == 0 {
            self.block.undefined_sums.remove(&(self.at.warp, product.accumulator));
        }
        let tiles =
            |role, descriptor: &Lanes| product.core_matrices(role, descriptor[0], self.at.warp as u32 % WARPGROUP_SIZE);
        let factors = [(Role::A, &operands[2]), (Role::B, &operands[0])]
            .map(|(role, descriptor)| (role, tiles(role, descriptor)));
        for (role, tiles) in factors.into_iter().skip(product.a_in_registers.into()) {
            let first = lines.len();
            lines.extend(tiles.flatten().map(|line| window::SHARED + u64::from(line)));
            self.note_undefined_factor(product, role, &lines[first..]);
        }
        lines.sort_unstable();
        lines.dedup();
        for address in lines {
            push_span(&mut spans, Span { address, bytes: LINE_BYTES, operation: Operation::Read });
        }
        spans.iter().for_each(|&span| self.check_proxy_fences(0, span));
        let operation = self.issue(0, spans);
        self.enqueue(Groups::Products, operation);
    }

    /// `lines` are those of the factor's core matrices, in order.
    fn note_undefined_factor(&mut self, product: Product, role: Role, lines: &[u64]) {
        let steps = lines.len() / 8 / if role == Role::A { 2 } else { usize::from(product.groups) };
        for (index, &line) in lines.iter().enumerate() {
            for hole in self.holes(line, LINE_BYTES) {
                let source = self.undefined_at(hole.start).unwrap_or(Undefined::new(self.at, 0, hole.start)).spread();
                let halves = (hole.start - line) / 2..(hole.end - line).div_ceil(2);
                let is_transposed = product.transposed[usize::from(role == Role::B)];
                let bits: u8 = if is_transposed { halves.map(|half| 1 << half).sum() } else { 1 << (index % 8) };
                let sums = self.block.undefined_sums.entry((self.at.warp, product.accumulator));
                let sums =
                    sums.or_insert(UndefinedSums { source, groups: product.groups.into(), rows: 0, columns: [0; 32] });
                match role {
                    Role::A => sums.rows |= u16::from(bits) << (index / 8 % 2 * 8),
                    _ => sums.columns[index / 8 / steps] |= bits,
                }
            }
        }
    }

    /// The taint that products have added to each of the accumulator's `registers` since this was last asked.
    pub(super) fn undefined_sums(&mut self, accumulator: u16, registers: usize) -> Option<Vec<Taint>> {
        let sums = self.block.undefined_sums.remove(&(self.at.warp, accumulator))?;
        // A lane has two neighbouring columns of two rows in each group: four floats, or two pairs of halves.
        let each = registers / sums.groups;
        let taint = |register: usize| {
            std::array::from_fn(|lane| {
                let (row, pair) =
                    (lane / 4 + 8 * (register % each * 2 / each), if each == 2 { 3 } else { 1 << (register % 2) });
                let is_undefined =
                    sums.rows >> row & 1 != 0 || sums.columns[register / each] >> (lane % 4 * 2) & pair != 0;
                is_undefined.then_some(sums.source)
            })
        };
        Some((0..registers).map(taint).collect())
    }
}
