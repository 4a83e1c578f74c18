//! The addresses of variables, and operands in brackets.

use super::operands::Fit;
use super::scope::{Key, Named, Role};
use super::state::{allocate, storage, stride};
use super::{Context, Placement};
use crate::error::Result;
use crate::ir::{self, BinaryOp, Op, Operand, UnaryOp, VariableId};
use crate::module::SymbolId;
use crate::syntax::{self, OperandKind, Shape, Space, Type};

/// Where an access goes.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub(crate) space: ir::Space,
    pub(crate) base: Operand,
    pub(crate) offset: i32,
}

/// A variable in memory.
#[derive(Clone, Copy)]
pub(super) struct Located {
    pub(super) shape: Shape,
    pub(super) address: Address,
}

impl<'t> Context<'_, 't> {
    pub(super) fn placement(&self, symbol: SymbolId) -> Placement {
        match (self.state.linked, self.state.symbol(symbol).as_variable()) {
            (Some((bindings, _)), _) => bindings.placement(symbol),
            (None, Some(variable)) if variable.shape.space == Space::Shared => Placement::Shared(0),
            (None, Some(_)) => Placement::Variable(VariableId(0)),
            (None, None) => Placement::Function(0),
        }
    }

    fn symbol_address(&mut self, symbol: SymbolId) -> Address {
        let (space, base) = match self.placement(symbol) {
            Placement::Variable(id) => (ir::Space::Global, self.value(Op::Address(id), ir::Type::B64, &[])),
            Placement::Shared(offset) => (ir::Space::Shared, Operand::b32(offset)),
            Placement::Function(address) => (ir::Space::Global, Operand::b64(address)),
        };
        Address { space, base, offset: 0 }
    }

    pub(super) fn in_frame(&mut self, frame_offset: u32) -> Address {
        let base = self.value(Op::FrameAddress, ir::Type::B32, &[]);
        Address { space: ir::Space::Local, base, offset: frame_offset as i32 }
    }

    /// A function's parameter moves to its frame when its address is taken. The check finds that out, and the next
    /// lowering knows it from the start.
    fn parameter_in_frame(&mut self, key: Key, shape: &Shape, declared_at: u32) -> Result<u32> {
        let start = allocate(self.function, shape, 1, declared_at)?;
        self.state.summary.addressed_parameters.insert(declared_at);
        if let Named::Parameter { frame_offset, .. } = self.state.scopes.get_mut(key) {
            *frame_offset = Some(start);
        }
        Ok(start)
    }

    pub(super) fn locate(&mut self, name: &str, offset: u32) -> Result<Located> {
        if let Some(symbol) = self.state.find_symbol(name)
            && let Some(variable) = self.state.symbol(symbol).as_variable()
        {
            let (shape, line) = (variable.shape, self.location.ptx_line);
            self.state.note_use(symbol, line);
            return Ok(Located { shape, address: self.symbol_address(symbol) });
        }
        let found = self.state.scopes.find(name).map(|key| (key, self.state.scopes.get(key)));
        let (shape, address) = match found {
            Some((key, &Named::Local { shape, frame_offset })) => {
                (shape, self.in_frame(frame_offset + key.index * stride(&shape) as u32))
            }
            Some((_, &Named::KernelParameter { shape, offset })) => {
                (shape, Address { space: ir::Space::Parameter, base: Operand::b32(offset), offset: 0 })
            }
            Some((key, &Named::Parameter { shape, role: Role::Input | Role::Result, frame_offset, declared_at })) => {
                let start = frame_offset.map_or_else(|| self.parameter_in_frame(key, &shape, declared_at), Ok)?;
                (shape, self.in_frame(start))
            }
            _ => return Err(self.wrong_name(name, offset, "a variable with an address")),
        };
        Ok(Located { shape, address })
    }

    /// The address as one number, in its own space.
    pub(super) fn flatten(&mut self, address: Address) -> Operand {
        self.plus(address.base, address.offset.into())
    }

    /// The address as the kernel sees it in a register.
    pub(super) fn as_number(&mut self, address: Address) -> Operand {
        let flat = self.flatten(address);
        if address.space == ir::Space::Shared { self.with_own_rank(flat) } else { flat }
    }

    pub(super) fn as_generic(&mut self, address: Address) -> Operand {
        let flat = self.flatten(address);
        self.generic(address.space, flat)
    }

    pub(super) fn generic(&mut self, space: ir::Space, address: Operand) -> Operand {
        space.window().map_or(address, |window| self.binary(BinaryOp::Join, address, window))
    }

    /// The address of a variable or a function, as a number of type `ty`.
    pub(super) fn address_of(&mut self, name: &str, ty: Type, offset: u32) -> Result<Operand> {
        let address = match self.state.find_symbol(name).filter(|&id| self.state.symbol(id).as_function().is_some()) {
            Some(function) => {
                self.state.summary.function_addresses.push(function);
                self.symbol_address(function).base
            }
            None => {
                let located = self.locate(name, offset)?;
                if located.shape.space == Space::Global && ty.bits() < 64 {
                    return Err(self.error_at(offset, format!("the address of `{name}` has 64 bits")));
                }
                self.as_number(located.address)
            }
        };
        let address = self.resize(address, storage(ty));
        Ok(self.truncate(address, ty.bits()))
    }

    /// `array[index + addend]`
    pub(super) fn element(&mut self, array: &str, index: Option<&str>, addend: i64, offset: u32) -> Result<Located> {
        let Located { shape, mut address } = self.locate(array, offset)?;
        if let Some(index) = index {
            let place = self.integer_register(index, offset)?;
            let index = self.widen(place.0, place.1);
            let index = self.resize(index, address.space.address_type());
            let distance = self.binary_with(BinaryOp::Mul, index, shape.element_bytes().into());
            address.base = self.binary(BinaryOp::Add, address.base, distance);
        }
        Ok(Located { shape, address: self.displaced(address, addend.wrapping_mul(shape.element_bytes().into())) })
    }

    pub(super) fn displaced(&mut self, address: Address, displacement: i64) -> Address {
        match i32::try_from(displacement).ok().and_then(|displacement| address.offset.checked_add(displacement)) {
            // Callers may add a little more.
            Some(offset) if offset < 1 << 30 => Address { offset, ..address },
            _ => Address { base: self.plus(address.base, displacement), ..address },
        }
    }

    pub(super) fn integer_register(&mut self, name: &str, offset: u32) -> Result<(Operand, Type)> {
        let place = self.place(name, None, offset)?;
        if place.ty.is_float() || place.ty == Type::B128 {
            return Err(self.error_at(offset, format!("`{name}` is {}, which cannot hold an address", place.ty)));
        }
        self.check_fit(place, Type::B8, Fit::Wide)?;
        Ok((place.register.into(), place.ty))
    }

    /// What the IR calls a space that an instruction names.
    pub(super) fn ir_space(&self, space: Option<Space>) -> ir::Space {
        match space {
            None | Some(Space::Reg) => ir::Space::Generic,
            Some(Space::Global | Space::Const) => ir::Space::Global,
            Some(Space::Shared) => ir::Space::Shared,
            Some(Space::Local) => ir::Space::Local,
            Some(Space::Param) if self.means_own_parameters() => ir::Space::Local,
            Some(Space::Param) => ir::Space::Parameter,
        }
    }

    /// In a device function, a `.param` address in a register is that of its own parameter if it ever takes one.
    fn means_own_parameters(&self) -> bool {
        let summary = self.state.linked.map_or(&self.state.summary, |(_, checked)| checked);
        !summary.addressed_parameters.is_empty() && !self.instruction.modifiers.contains(&"param::entry")
    }

    /// A number as an address in `space`.
    pub(super) fn pointer(&mut self, value: Operand, space: Option<Space>, offset: u32) -> Result<Operand> {
        let wanted = self.ir_space(space).address_type();
        match (self.type_of(value), space, self.state.module.first_constant) {
            (ir::Type::B32, None | Some(Space::Global), _) => Err(self.error_at(offset, "this address needs 64 bits")),
            // Constant variables lie close together, so the low word is enough to find one from another.
            (ir::Type::B32, Some(Space::Const), Some(anchor)) => {
                let anchor = self.symbol_address(anchor).base;
                let low = self.unary(UnaryOp::Low, anchor);
                let distance = self.binary(BinaryOp::Sub, value, low);
                let distance = self.unary(UnaryOp::SignExtend, distance);
                Ok(self.binary(BinaryOp::Add, anchor, distance))
            }
            _ => Ok(self.resize(value, wanted)),
        }
    }

    /// Where an address from a register leads, if it is shared and may have a block's rank in it.
    fn without_rank(&mut self, address: Address) -> Address {
        if address.space != ir::Space::Shared {
            return address;
        }
        // Any kernel's bulk copies name the cluster's space, if only to reach their own block.
        self.state.summary.names_other_blocks |= self.names_cluster_space() && self.opcode() != "cp";
        let window = Operand::b32(self.shared_window() as u32);
        match (self.has_ranked_addresses(), self.names_cluster_space()) {
            (false, _) => address,
            (true, false) => {
                // Another block's address is then far outside, and faults as it does on the card.
                let start = self.with_own_rank(Operand::b32(0));
                Address { base: self.binary(BinaryOp::Sub, address.base, start), ..address }
            }
            (true, true) => Address {
                space: ir::Space::Generic,
                base: self.binary(BinaryOp::Join, address.base, window),
                ..address
            },
        }
    }

    /// Operand `index`, which is an address in `space`, as a generic one.
    pub(super) fn generic_address(&mut self, index: usize, space: Option<Space>) -> Result<Operand> {
        self.address(index, space).map(|address| self.as_generic(address))
    }

    /// Operand `index` as an address in `space`, or as a generic one.
    pub(crate) fn address(&mut self, index: usize, space: Option<Space>) -> Result<Address> {
        let &syntax::Operand { ref kind, offset } = self.operand(index)?;
        let ir_space = self.ir_space(space);
        let (located, displacement) = match *kind {
            OperandKind::Address { base: Some(name), displacement } if self.is_register(name) => {
                let (value, _) = self.integer_register(name, offset)?;
                let base = self.pointer(value, space, offset)?;
                let address = self.without_rank(Address { space: ir_space, base, offset: 0 });
                return Ok(self.displaced(address, displacement));
            }
            OperandKind::Address { base: None, displacement } if space == Some(Space::Local) => {
                return Ok(Address { space: ir_space, base: Operand::b32(displacement as u32), offset: 0 });
            }
            OperandKind::Address { base: Some(name), displacement } => (self.locate(name, offset)?, displacement),
            OperandKind::Element { array, index, addend } => (self.element(array, index, addend, offset)?, 0),
            _ => return Err(self.error_at(offset, "this operand must be a register or a variable in brackets")),
        };
        let declared = located.shape.space;
        if space.map_or(matches!(declared, Space::Const | Space::Param), |space| space != declared) {
            return Err(
                self.error_at(offset, format!("this variable is in {declared}, which the instruction must name"))
            );
        }
        Ok(self.displaced(located.address, displacement))
    }
}
