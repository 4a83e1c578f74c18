//! `wmma`: products of fragments, and their loads and stores as ordinary accesses by each lane.

use super::mma::take_method;
use super::{LAYOUTS, append_product, lane, meet, register_type, take_element, take_shape};
use crate::error::Result;
use crate::ir::matrix::{Element, Fragment, Role, Shape};
use crate::ir::rare::Format;
use crate::ir::{self, Access, MatrixOp, Operand};
use crate::lower::Context;
use crate::lower::address::Address;
use crate::lower::numeric::formula::formula;
use crate::syntax::{Space, Type};

const HALF: Element = Element::Float(Format::F16);
/// A fragment of halves has this many registers in every shape. Those that it does not need repeat the others.
const HALF_FACTOR_REGISTERS: usize = 8;

pub(crate) fn wmma(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.needs(70, (6, 0))?;
    cx.require("sync")?;
    cx.take("aligned");
    let shape = take_shape(cx)?;
    if cx.take("load") {
        let role = cx.require_one(&[("a", Role::A), ("b", Role::B), ("c", Role::C)])?;
        Transfer::take(cx, shape, role, 1)?.load(cx)
    } else if cx.take("store") {
        cx.require("d")?;
        Transfer::take(cx, shape, Role::D, 0)?.store(cx)
    } else {
        cx.require("mma")?;
        multiply(cx, shape)
    }
}

fn check(cx: &Context<'_, '_>, Fragment { role, element, shape }: Fragment, by_rows: bool) -> Result<()> {
    use Element::{Float, Signed, Tf32, Unsigned};
    let (factors, sums): (&[_], &[_]) = match (shape.m, shape.n, shape.k) {
        (16, 16, 16) | (8, 32, 16) | (32, 8, 16) => {
            (&[HALF, Float(Format::BF16), Signed(8), Unsigned(8)], &[HALF, Float(Format::F32), Signed(32)])
        }
        (16, 16, 8) => (&[Tf32], &[Float(Format::F32)]),
        (8, 8, 4) => (&[Float(Format::F64)], &[Float(Format::F64)]),
        (8, 8, 32) => (&[Signed(4), Unsigned(4)], &[Signed(32)]),
        (8, 8, 128) => (&[Unsigned(1)], &[Signed(32)]),
        _ => (&[], &[]),
    };
    if !(if matches!(role, Role::A | Role::B) { factors } else { sums }).contains(&element) {
        Err(cx.error("there is no fragment of this shape and type"))
    } else if element.bits() < 8 && by_rows != (role == Role::A) {
        Err(cx.error("with elements smaller than a byte, A is .row and B is .col"))
    } else {
        Ok(())
    }
}

fn multiply(cx: &mut Context<'_, '_>, shape: Shape) -> Result<()> {
    let layouts = [cx.require_one(LAYOUTS)?, cx.require_one(LAYOUTS)?, true, true];
    let d = take_element(cx)?;
    let [a, b] = if cx.types().len() == 1 { [HALF; 2] } else { [take_element(cx)?, take_element(cx)?] };
    let c = take_element(cx)?;
    if a != b {
        return Err(cx.error("A and B must have one type"));
    }
    let method = take_method(cx, [d, a, b, c], if a == Element::Tf32 { 128 } else { 256 })?;
    let op = MatrixOp { shape, a, b, c, d, method, sparsity: None };
    for (role, by_rows) in [Role::A, Role::B, Role::C, Role::D].into_iter().zip(layouts) {
        check(cx, op.fragment(role), by_rows)?;
    }
    append_product(cx, op, (a == HALF).then_some(HALF_FACTOR_REGISTERS), None)
}

/// Where memory runs `along_lines` of the fragment, a piece is a whole register, and otherwise one element.
fn locate_pieces(
    cx: &mut Context<'_, '_>,
    fragment: Fragment,
    along_lines: bool,
    address: Address,
    stride: Operand,
) -> Vec<(Access, Operand)> {
    let (bits, run, lane) = (fragment.element.bits(), fragment.run_length(), lane(cx));
    let piece_bits = if along_lines { fragment.register_bits() } else { bits };
    let pitch = formula(cx, [stride], |[stride]| (stride * bits as u64) >> 3);
    let own = formula(cx, [lane, pitch], |[lane, pitch]| {
        let (line, place) = (lane >> 2, (lane & 3) * run as u64);
        let (major, minor) = if along_lines { (line, place) } else { (place, line) };
        major * pitch + ((minor * bits as u64) >> 3)
    });
    let mut pieces = Vec::new();
    for (line, first) in fragment.tiles() {
        for place in (first..first + run).step_by(piece_bits / bits) {
            let (major, minor) = if along_lines { (line, place) } else { (place, line) };
            let start = formula(cx, [address.base, own, pitch], |[base, own, pitch]| {
                let distance = own + pitch * major as u64;
                base + if base.ty() == ir::Type::B64 { distance.extend(false) } else { distance }
            });
            let offset = address.offset + (minor * bits / 8) as i32;
            pieces.push((Access::weak(address.space, (piece_bits / 8) as u8, offset), start));
        }
    }
    pieces
}

/// Where one lane's share of a fragment is in memory.
struct Transfer {
    element: Element,
    has_spare_registers: bool,
    /// The pieces of the lane's registers, in order. All have one size.
    pieces: Vec<(Access, Operand)>,
}

impl Transfer {
    fn take(cx: &mut Context<'_, '_>, shape: Shape, role: Role, address_operand: usize) -> Result<Self> {
        let (by_rows, element) = (cx.require_one(LAYOUTS)?, take_element(cx)?);
        let fragment = Fragment { role, element, shape };
        check(cx, fragment, by_rows)?;
        let space =
            cx.take_one(&[("global", Space::Global), ("shared", Space::Shared), ("shared::cta", Space::Shared)]);
        let address = cx.address(address_operand, space)?;
        let (along_lines, (lines, length)) = (by_rows != fragment.lines_are_columns(), fragment.extent());
        let dense = Operand::b32(if along_lines { length } else { lines } as u32);
        let stride = if cx.operand_count() > 2 { cx.source(2, Type::U32)? } else { dense };
        let pieces = locate_pieces(cx, fragment, along_lines, address, stride);
        Ok(Self { element, has_spare_registers: element == HALF && matches!(role, Role::A | Role::B), pieces })
    }

    fn piece_bits(&self) -> u32 {
        8 * u32::from(self.pieces[0].0.bytes)
    }

    fn pieces_per_register(&self) -> usize {
        (32 / self.piece_bits()).max(1) as usize
    }

    fn load(&self, cx: &mut Context<'_, '_>) -> Result<()> {
        meet(cx);
        let pieces: Vec<_> = self.pieces.iter().map(|&(access, address)| cx.load(access, address)).collect();
        meet(cx);
        let mut registers: Vec<_> =
            pieces.chunks(self.pieces_per_register()).map(|pieces| cx.pack(pieces, self.piece_bits())).collect();
        if self.has_spare_registers {
            registers = registers.into_iter().cycle().take(HALF_FACTOR_REGISTERS).collect();
        }
        cx.write_vector(0, register_type(self.element), &registers)
    }

    fn store(&self, cx: &mut Context<'_, '_>) -> Result<()> {
        let registers = self.pieces.chunks(self.pieces_per_register());
        let values = cx.source_vector(1, register_type(self.element), registers.len())?;
        meet(cx);
        for (pieces, value) in registers.zip(values) {
            for (&(access, address), index) in pieces.iter().zip(0..) {
                let piece = cx.field(value, index * self.piece_bits(), self.piece_bits());
                cx.store(access, address, piece);
            }
        }
        meet(cx);
        Ok(())
    }
}
