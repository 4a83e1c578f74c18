//! Reading and writing an instruction's operands, under `ptxas`'s rules for types.
//!
//! A value narrower than its IR register has the upper bits zero.

use smallvec::SmallVec;

use super::Context;
use super::context::Guard;
use super::scope::{Key, Named};
use super::state::storage;
use crate::error::{Rejection, Result};
use crate::ir::{self, BinaryOp, Operand, Register, UnaryOp};
use crate::syntax::{self, Class, OperandKind, Prefix, Shape, Type};

pub(crate) type Values = SmallVec<[Operand; 8]>;

/// Which registers may stand where an instruction names a type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// Of the same size, and of the same kind unless one of the two is untyped.
    Exact,
    /// Also wider ones, as in `ld`, `st` and `cvt`.
    Wide,
    /// Any of the same size. `ptxas` lets one untyped element of a vector excuse the others.
    SameSize,
    AtLeast,
}

impl Fit {
    pub(super) fn admits(self, register: Type, wanted: Type) -> bool {
        if register == Type::Pred || wanted == Type::Pred {
            return register == wanted;
        }
        let untyped = register.class() == Class::Bits || wanted.class() == Class::Bits;
        let integers = wanted.is_integer() && (register.is_integer() || register == Type::F16x2);
        let kind = register == wanted || untyped || integers || matches!(self, Self::SameSize | Self::AtLeast);
        let size = match self {
            Self::Exact | Self::SameSize => register.bits() == wanted.bits(),
            Self::Wide | Self::AtLeast => register.bits() >= wanted.bits(),
        };
        kind && size
    }

    fn for_elements(self, elements: &[Element<'_, '_>]) -> Self {
        let untyped = elements.iter().any(|element| match element {
            Element::Register(place) => place.ty.class() == Class::Bits,
            Element::Other(_) => false,
        });
        match self {
            Self::Exact if untyped => Self::SameSize,
            Self::Wide if untyped => Self::AtLeast,
            _ => self,
        }
    }
}

/// A scalar PTX register. A `.b128` also has the IR register after this one.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) register: Register,
    pub(super) ty: Type,
    offset: u32,
}

impl Place {
    pub(super) fn halves(self) -> [Register; 2] {
        [self.register, Register(self.register.0 + 1)]
    }
}

enum Element<'a, 't> {
    Register(Place),
    Other(&'a syntax::Operand<'t>),
}

impl<'a, 't> Context<'a, 't> {
    pub(crate) fn operand_count(&self) -> usize {
        self.instruction.operands.len()
    }

    pub(super) fn operand(&mut self, index: usize) -> Result<&'a syntax::Operand<'t>> {
        self.operands_taken = self.operands_taken.max(index + 1);
        let missing = || self.error(format!("it needs more than {} operands", self.operand_count()));
        self.instruction.operands.get(index).ok_or_else(missing)
    }

    /// The IR registers of a declared PTX register, which are consecutive.
    pub(super) fn registers_of(&mut self, key: Key, shape: &Shape) -> Register {
        let count = if shape.ty == Type::B128 { 2 } else { shape.vector };
        let (state, function) = self.parts();
        state.registers(function, (key, 0), storage(shape.ty), count)
    }

    fn find_register(&mut self, name: &str) -> Option<(Register, Shape)> {
        let key = self.state.scopes.find(name)?;
        let &Named::Register(shape) = self.state.scopes.get(key) else { return None };
        Some((self.registers_of(key, &shape), shape))
    }

    pub(super) fn is_register(&self, name: &str) -> bool {
        self.state.scopes.find(name).is_some_and(|key| matches!(self.state.scopes.get(key), Named::Register(_)))
    }

    #[cold]
    pub(super) fn wrong_name(&self, name: &str, offset: u32, wanted: &str) -> Rejection {
        if self.state.scopes.find(name).is_some() || self.state.find_symbol(name).is_some() {
            self.error_at(offset, format!("`{name}` is not {wanted}"))
        } else if super::instructions::is_special_register(name) {
            self.error_at(offset, format!("only `mov` and `cvt` can read the special register `{name}`"))
        } else {
            self.error_at(offset, format!("`{name}` is not declared"))
        }
    }

    pub(super) fn place(&mut self, name: &str, selector: Option<&str>, offset: u32) -> Result<Place> {
        let (first, shape) = self.find_register(name).ok_or_else(|| self.wrong_name(name, offset, "a register"))?;
        let component = match selector {
            None if shape.vector == 1 => 0,
            None => return Err(self.error_at(offset, format!("`{name}` is a vector, and a scalar is needed"))),
            Some(selector) => {
                let component = component(selector).filter(|&index| shape.vector > 1 && index < shape.vector);
                component.ok_or_else(|| self.error_at(offset, format!("`{name}` has no part `.{selector}` here")))?
            }
        };
        Ok(Place { register: Register(first.0 + u32::from(component)), ty: shape.ty, offset })
    }

    /// The register that `operand` names, with no prefix.
    pub(super) fn place_of(&mut self, operand: &syntax::Operand<'t>) -> Result<Place> {
        match operand.kind {
            OperandKind::Name { name, selector, prefix: Prefix::None } => self.place(name, selector, operand.offset),
            _ => Err(self.error_at(operand.offset, "this operand must be a register")),
        }
    }

    pub(super) fn check_fit(&self, place: Place, ty: Type, fit: Fit) -> Result<()> {
        if fit.admits(place.ty, ty) {
            return Ok(());
        }
        Err(self.error_at(place.offset, format!("this register is {}, where {ty} is needed", place.ty)))
    }

    /// The low bits of the register, in the IR type of `ty`. Bits above `ty` are not cleared.
    fn read_place(&mut self, place: Place, ty: Type, fit: Fit) -> Result<Operand> {
        self.check_fit(place, ty, fit)?;
        Ok(self.resize(place.register.into(), storage(ty)))
    }

    fn read_clean(&mut self, place: Place, ty: Type, fit: Fit) -> Result<Operand> {
        let value = self.read_place(place, ty, fit)?;
        Ok(if place.ty.bits() > ty.bits() { self.truncate(value, ty.bits()) } else { value })
    }

    pub(super) fn read(&mut self, operand: &syntax::Operand<'t>, ty: Type, fit: Fit) -> Result<Operand> {
        let offset = operand.offset;
        match operand.kind {
            OperandKind::Name { name, selector, prefix } => {
                let place = self.place(name, selector, offset)?;
                let value = self.read_clean(place, ty, fit)?;
                match prefix {
                    Prefix::None => Ok(value),
                    Prefix::Not if ty == Type::Pred => Ok(self.unary(UnaryOp::Not, value)),
                    _ => Err(self.error_at(offset, "this operand cannot be negated")),
                }
            }
            OperandKind::Constant(constant) => match constant.bits_as(ty) {
                Some(bits) => Ok(Operand::constant(storage(ty), bits)),
                None => Err(self.error_at(offset, format!("this constant is not of type {ty}"))),
            },
            OperandKind::Sum { name, addend } if !ty.is_float() && ty != Type::Pred => {
                let base = if self.is_register(name) {
                    let place = self.place(name, None, offset)?;
                    self.read_place(place, ty, fit)?
                } else {
                    self.address_of(name, ty, offset)?
                };
                let sum = self.plus(base, addend);
                Ok(self.truncate(sum, ty.bits()))
            }
            _ => Err(self.error_at(offset, format!("this operand must be a register or a constant of type {ty}"))),
        }
    }

    /// Operand `index`, without the selector and the sign that were taken from it.
    fn stripped(&mut self, index: usize) -> Result<Option<syntax::Operand<'t>>> {
        let operand = self.operand(index)?;
        let taken = |mask: u32| index < 32 && mask >> index & 1 == 1;
        Ok(match operand.kind {
            OperandKind::Name { name, selector, prefix } if taken(self.selectors_taken | self.signs_taken) => {
                let selector = selector.filter(|_| !taken(self.selectors_taken));
                let prefix = if taken(self.signs_taken) { Prefix::None } else { prefix };
                Some(syntax::Operand { kind: OperandKind::Name { name, selector, prefix }, offset: operand.offset })
            }
            _ => None,
        })
    }

    /// The bytes or halves that a video instruction picks from an operand, such as `b0` or `h10`.
    pub(crate) fn take_selector(&mut self, index: usize) -> Option<&'t str> {
        let OperandKind::Name { selector, .. } = self.instruction.operands.get(index)?.kind else { return None };
        let selector = selector.filter(|selector| component(selector).is_none())?;
        self.selectors_taken |= 1 << index;
        Some(selector)
    }

    pub(crate) fn take_minus(&mut self, index: usize) -> bool {
        let kind = self.instruction.operands.get(index).map(|operand| &operand.kind);
        let found = matches!(kind, Some(OperandKind::Name { prefix: Prefix::Minus, .. }));
        self.signs_taken |= u32::from(found) << index;
        found
    }

    pub(crate) fn source(&mut self, index: usize, ty: Type) -> Result<Operand> {
        let operand = self.operand(index)?;
        let stripped = self.stripped(index)?;
        self.read(stripped.as_ref().unwrap_or(operand), ty, Fit::Exact)
    }

    /// Operands 1 to `N`.
    pub(super) fn sources<const N: usize>(&mut self, ty: Type) -> Result<[Operand; N]> {
        let mut values = [Operand::b32(0); N];
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.source(index + 1, ty)?;
        }
        Ok(values)
    }

    /// The source of a `cvt`: the register may be wider than `ty`, and between integers it may be a special one.
    pub(crate) fn source_wide(&mut self, index: usize, ty: Type) -> Result<Operand> {
        let operand = self.operand(index)?;
        let is_float = |modifier: &&str| Type::named(modifier).is_some_and(Type::is_float);
        if let Some((value, size)) = self.special_register(operand)?
            && (size.bits() >= ty.bits() && !self.instruction.modifiers.iter().any(is_float))
        {
            let value = self.resize(value, storage(ty));
            return Ok(self.truncate(value, ty.bits()));
        }
        self.read(operand, ty, Fit::Wide)
    }

    /// Whether an operand is written as a number. A shared variable's address is a constant too, but only once linked.
    pub(super) fn is_literal(&mut self, index: usize) -> bool {
        self.operand(index).is_ok_and(|operand| matches!(operand.kind, OperandKind::Constant(_)))
    }

    /// An operand that must be an integer constant.
    pub(super) fn immediate(&mut self, index: usize) -> Result<u64> {
        let operand = self.operand(index)?;
        match operand.kind {
            OperandKind::Constant(syntax::Constant::Integer { value, .. }) => Ok(value),
            _ => Err(self.error_at(operand.offset, "this operand must be an integer constant")),
        }
    }

    pub(super) fn guard_operand(&mut self, guard: &syntax::Operand<'t>) -> Result<Guard> {
        let OperandKind::Name { name, selector: None, prefix: prefix @ (Prefix::None | Prefix::Not) } = guard.kind
        else {
            return Err(self.error_at(guard.offset, "a guard is a predicate register"));
        };
        let place = self.place(name, None, guard.offset)?;
        Ok(Guard { predicate: self.read_place(place, Type::Pred, Fit::Exact)?, negated: prefix == Prefix::Not })
    }

    /// Extends `value` by the sign of `ty` if the register is wider.
    fn write_place(&mut self, place: Place, ty: Type, mut value: Operand, fit: Fit) -> Result<()> {
        self.check_fit(place, ty, fit)?;
        if place.ty.bits() > ty.bits() {
            value = if place.ty.bits() > 32 { self.widen(value, ty) } else { self.extend(value, ty) };
            if ty.is_signed() {
                value = self.truncate(value, place.ty.bits());
            }
        }
        self.assign_at_end(place.register, value);
        if place.ty == Type::B128 {
            let sign = ty.is_signed().then(|| self.binary_with(BinaryOp::ShiftRightSigned, value, 63));
            self.assign_at_end(place.halves()[1], sign.unwrap_or(Operand::b64(0)));
        }
        Ok(())
    }

    pub(super) fn write_to(&mut self, operand: &syntax::Operand<'t>, ty: Type, value: Operand, fit: Fit) -> Result<()> {
        let place = self.place_of(operand)?;
        self.write_place(place, ty, value, fit)
    }

    pub(super) fn write_or_discard(&mut self, operand: &syntax::Operand<'t>, ty: Type, value: Operand) -> Result<()> {
        if operand.is_sink() { Ok(()) } else { self.write_to(operand, ty, value, Fit::Exact) }
    }

    pub(crate) fn write(&mut self, index: usize, ty: Type, value: Operand) -> Result<()> {
        let operand = self.operand(index)?;
        let stripped = self.stripped(index)?;
        self.write_to(stripped.as_ref().unwrap_or(operand), ty, value, Fit::Exact)
    }

    pub(crate) fn write_wide(&mut self, index: usize, ty: Type, value: Operand) -> Result<()> {
        let operand = self.operand(index)?;
        self.write_to(operand, ty, value, Fit::Wide)
    }

    /// The `d` and the `p` of a first operand `d` or `d|p`.
    pub(super) fn destinations(&mut self) -> Result<(&'a syntax::Operand<'t>, Option<&'a syntax::Operand<'t>>)> {
        let operand = self.operand(0)?;
        Ok(if let OperandKind::Pair(pair) = &operand.kind { (&pair[0], Some(&pair[1])) } else { (operand, None) })
    }

    /// How many elements an operand has: 1 unless it is in braces or is a vector register.
    pub(super) fn length_of(&self, operand: &syntax::Operand<'t>) -> usize {
        if let OperandKind::Vector(elements) = &operand.kind {
            return elements.len();
        }
        let key = operand.bare_name().and_then(|name| self.state.scopes.find(name));
        if let Some(Named::Register(shape)) = key.map(|key| self.state.scopes.get(key)) {
            shape.vector.into()
        } else {
            1
        }
    }

    fn elements(&mut self, operand: &'a syntax::Operand<'t>, count: usize) -> Result<SmallVec<[Element<'a, 't>; 4]>> {
        let found = self.length_of(operand);
        if found != count {
            return Err(self.error_at(operand.offset, format!("this operand has {found} elements, not {count}")));
        }
        if count > 1
            && let Some((first, shape)) = operand.bare_name().and_then(|name| self.find_register(name))
        {
            let place = |index| Place { register: Register(first.0 + index), ty: shape.ty, offset: operand.offset };
            return Ok((0..count as u32).map(place).map(Element::Register).collect());
        }
        let parts = if let OperandKind::Vector(parts) = &operand.kind { parts } else { std::slice::from_ref(operand) };
        let (mut elements, mut bits) = (SmallVec::new(), None);
        for part in parts {
            let OperandKind::Name { prefix: Prefix::None, .. } = part.kind else {
                elements.push(Element::Other(part));
                continue;
            };
            let place = self.place_of(part)?;
            if *bits.get_or_insert(place.ty.bits()) != place.ty.bits() {
                return Err(self.error_at(part.offset, "the elements of a vector must have one size"));
            }
            elements.push(Element::Register(place));
        }
        Ok(elements)
    }

    /// With `Fit::Wide`, bits above `ty` are not cleared: only stores read that way.
    pub(super) fn read_vector(
        &mut self,
        operand: &'a syntax::Operand<'t>,
        ty: Type,
        count: usize,
        fit: Fit,
    ) -> Result<Values> {
        let elements = self.elements(operand, count)?;
        if ty == Type::B128 {
            return self
                .halves(&elements, operand.offset)
                .map(|halves| halves.into_iter().map(Operand::from).collect());
        }
        let fit = fit.for_elements(&elements);
        let read = |element| match element {
            Element::Register(place) => self.read_place(place, ty, fit),
            Element::Other(part) => self.read(part, ty, fit),
        };
        elements.into_iter().map(read).collect()
    }

    /// A `.b128` takes two values, low first.
    pub(super) fn write_elements(
        &mut self,
        operand: &'a syntax::Operand<'t>,
        ty: Type,
        values: &[Operand],
        fit: Fit,
    ) -> Result<()> {
        if ty == Type::B128 {
            let elements = self.elements(operand, 1)?;
            let halves = self.halves(&elements, operand.offset)?;
            halves.into_iter().zip(values).for_each(|(register, &value)| self.assign_at_end(register, value));
            return Ok(());
        }
        let elements = self.elements(operand, values.len())?;
        let fit = fit.for_elements(&elements);
        elements.into_iter().zip(values).try_for_each(|(element, &value)| match element {
            Element::Register(place) => self.write_place(place, ty, value, fit),
            Element::Other(part) if part.is_sink() && values.len() > 1 => Ok(()),
            Element::Other(part) => Err(self.error_at(part.offset, "this operand must be a register")),
        })
    }

    fn halves(&self, elements: &[Element<'_, '_>], offset: u32) -> Result<[Register; 2]> {
        match elements {
            [Element::Register(place)] if place.ty == Type::B128 => Ok(place.halves()),
            _ => Err(self.error_at(offset, "this operand must be a .b128 register")),
        }
    }

    pub(crate) fn source_vector(&mut self, index: usize, ty: Type, count: usize) -> Result<Values> {
        let operand = self.operand(index)?;
        self.read_vector(operand, ty, count, Fit::Exact)
    }

    pub(crate) fn write_vector(&mut self, index: usize, ty: Type, values: &[Operand]) -> Result<()> {
        let operand = self.operand(index)?;
        self.write_elements(operand, ty, values, Fit::Exact)
    }

    /// Appends an instruction with `count` new results.
    pub(super) fn values(&mut self, op: ir::Op, ty: ir::Type, count: usize, operands: &[Operand]) -> Values {
        let results: SmallVec<[_; 8]> = (0..count).map(|_| self.function.new_register(ty)).collect();
        self.push(op, &results, operands);
        results.into_iter().map(Operand::from).collect()
    }
}

pub(super) fn component(selector: &str) -> Option<u8> {
    match selector {
        "x" | "r" => Some(0),
        "y" | "g" => Some(1),
        "z" | "b" => Some(2),
        "w" | "a" => Some(3),
        _ => None,
    }
}
