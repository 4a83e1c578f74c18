//! Bundles a thread's accesses to neighbouring addresses, such as the fields of a struct or the rounds of an unrolled
//! loop. A bundle is checked once, and where lanes are far apart, it costs each lane one wide access. Takes SSA.

use rustc_hash::FxHashMap;

use super::divergence::Divergence;
use super::facts::Shape;
use super::ssa::Definitions;
use crate::ir::{Access, BinaryOp, BlockId, Builder, Function, Instruction, Op, Operand, Space};

const WIDEST_BUNDLE: i64 = 16;
/// A bundle may be wider if it is the whole of a struct, and the lanes take one struct after another.
const MOST_FIELDS: usize = 7;

#[derive(Clone, Copy)]
struct Member {
    position: usize,
    offset: i64,
}

/// Accesses of one kind, at constant distances from one address, that may be done in any order.
type Families = FxHashMap<(Op, Operand), Vec<Member>>;

struct Bundle {
    base: Operand,
    /// By address.
    members: Vec<Member>,
}

/// Returns whether it changed anything.
pub(super) fn bundle_accesses(function: &mut Function, divergence: &Divergence) -> bool {
    let definitions = Definitions::of(function);
    let found: Vec<Vec<Bundle>> =
        function.blocks.iter().map(|block| find(&block.instructions, &definitions, divergence)).collect();
    let changes = found.iter().any(|bundles| !bundles.is_empty());
    function.block_ids().zip(found).for_each(|(block, bundles)| replace(function, block, bundles));
    changes
}

fn find(instructions: &[Instruction], definitions: &Definitions<'_>, divergence: &Divergence) -> Vec<Bundle> {
    let (mut bundles, mut open) = (Vec::new(), Families::default());
    let mut close = |open: &mut Families| {
        for ((op, base), mut members) in open.drain() {
            let (Op::Load(access) | Op::Store(access)) = op else { continue };
            members.sort_by_key(|member| member.offset);
            if is_whole_struct(&members, access, divergence.facts(base).shape) {
                bundles.push(Bundle { base, members });
                continue;
            }
            let mut rest = &members[..];
            while !rest.is_empty() {
                let (taken, others) = rest.split_at(run_length(rest, access, matches!(op, Op::Load(_))));
                bundles.extend((taken.len() > 1).then(|| Bundle { base, members: taken.to_vec() }));
                rest = others;
            }
        }
    };
    for (position, instruction) in
        instructions.iter().enumerate().filter(|(_, each)| !super::simplify::is_repeatable(each))
    {
        let candidate =
            is_worth_bundling(instruction, divergence).then(|| split_offset(instruction.operands[0], definitions));
        // Loads may pass each other. A store may only pass those of its own family, to other addresses.
        let may_pass = |(op, base): &(Op, Operand), members: &Vec<Member>| match (op, instruction.op) {
            (Op::Load(_), Op::Load(access)) => !access.order.is_strong(),
            _ => candidate.is_some_and(|(own, offset)| {
                (*op, *base) == (instruction.op, own) && members.iter().all(|each| each.offset != offset)
            }),
        };
        if !open.iter().all(|(family, members)| may_pass(family, members)) {
            close(&mut open);
        }
        if let Some((base, offset)) = candidate {
            open.entry((instruction.op, base)).or_default().push(Member { position, offset });
        }
    }
    close(&mut open);
    bundles.sort_by_key(|bundle| bundle.members[0].position);
    bundles
}

fn is_worth_bundling(instruction: &Instruction, divergence: &Divergence) -> bool {
    let (Op::Load(access) | Op::Store(access)) = instruction.op else { return false };
    let is_single = instruction.results.len() + instruction.operands.len() == 2;
    let lanes_are_apart = match divergence.facts(instruction.operands[0]).shape {
        Shape::Uniform => access.space == Space::Global,
        Shape::Affine { stride } => stride.unsigned_abs() > access.bytes.into(),
        Shape::Varying => true,
    };
    is_single && lanes_are_apart && !access.order.is_strong() && matches!(access.space, Space::Global | Space::Shared)
}

fn split_offset(address: Operand, definitions: &Definitions<'_>) -> (Operand, i64) {
    match definitions.instruction(address).map(|each| (each.op, &each.operands[..])) {
        Some((Op::Binary(BinaryOp::Add), &[base, Operand::Constant(ty, offset)])) => (base, ty.signed(offset)),
        _ => (address, 0),
    }
}

fn is_whole_struct(members: &[Member], access: Access, base: Shape) -> bool {
    let bytes = i64::from(access.bytes);
    (2..=MOST_FIELDS).contains(&members.len())
        && bytes >= 4
        && base.stride() == Some(members.len() as i64 * bytes)
        && members.windows(2).all(|pair| pair[1].offset.wrapping_sub(pair[0].offset) == bytes)
}

/// How many of the first members are evenly spaced. Narrow loads may leave gaps, up to a word each.
fn run_length(members: &[Member], access: Access, is_load: bool) -> usize {
    let (bytes, distance) = (i64::from(access.bytes), |at: usize| members[at].offset.wrapping_sub(members[0].offset));
    let spacing = if members.len() > 1 { distance(1) } else { 0 };
    if spacing != bytes && !(is_load && bytes < 4 && spacing == 4) {
        return 1;
    }
    (0..members.len())
        .take_while(|&at| distance(at) == at as i64 * spacing && distance(at) + bytes <= WIDEST_BUNDLE)
        .count()
}

/// A bundle of loads stands where its first did, and one of stores where its last did.
fn replace(function: &mut Function, block: BlockId, bundles: Vec<Bundle>) {
    let mut places: Vec<Vec<Instruction>> =
        std::mem::take(&mut function[block].instructions).into_iter().map(|each| vec![each]).collect();
    let mut builder = Builder::new(function, block);
    for Bundle { base, members } in bundles {
        let parts: Vec<Instruction> = members.iter().flat_map(|member| places[member.position].pop()).collect();
        let (mut op, positions) = (parts[0].op, members.iter().map(|member| member.position));
        let position = if matches!(op, Op::Load(_)) { positions.min() } else { positions.max() };
        if let Op::Load(access) | Op::Store(access) = &mut op {
            access.spacing = (members[1].offset - members[0].offset) as u8;
        }
        builder.location = parts[0].location;
        let address = builder.binary_with(BinaryOp::Add, base, members[0].offset as u64);
        let operands: Vec<Operand> =
            std::iter::once(address).chain(parts.iter().flat_map(|part| part.operands.get(1).copied())).collect();
        let results: Vec<_> = parts.iter().flat_map(|part| part.results.first().copied()).collect();
        builder.push(op, &results, &operands);
        places[position.unwrap_or(0)] = std::mem::take(&mut builder.function[block].instructions);
    }
    function[block].instructions = places.into_iter().flatten().collect();
}
