//! The variables for which the driver finds memory or a handle.

use std::borrow::Cow;
use std::sync::Arc;

use super::linker::{Definition, Links};
use crate::ir::VariableId;
use crate::syntax::{Opaque, Slot, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    Global,
    /// Those of one program must lie within 2 GiB of each other, since PTX may keep only 32 bits of their addresses.
    Constant,
    Texture,
    Surface,
    Sampler,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    pub name: String,
    pub kind: VariableKind,
    pub managed: bool,
    pub bytes: u64,
    pub alignment: u32,
    /// The initialiser of a texture, surface or sampler, such as `("filter_mode", "linear")`.
    pub fields: Vec<(String, String)>,
    contents: Arc<Vec<u8>>,
    addresses: Vec<(Slot, Pointee)>,
}

#[derive(Clone, Copy, Debug)]
enum Pointee {
    Variable(VariableId),
    Function(u64),
}

impl Variable {
    pub(super) fn new(links: &Links, definition: Definition) -> Option<Self> {
        let symbol = links.symbol(definition);
        let variable = symbol.as_variable()?;
        let kind = match variable.shape.opaque {
            Some(Opaque::Texture) => VariableKind::Texture,
            Some(Opaque::Surface) => VariableKind::Surface,
            Some(Opaque::Sampler) => VariableKind::Sampler,
            None if variable.shape.space == Space::Const => VariableKind::Constant,
            None => VariableKind::Global,
        };
        let addresses = variable.addresses.iter().map(|&(slot, symbol)| {
            let target = links.target(definition.beside(symbol));
            (
                slot,
                links.variable_id(target).map_or(Pointee::Function(links.function_address(target)), Pointee::Variable),
            )
        });
        Some(Self {
            name: symbol.name.to_string(),
            kind,
            managed: variable.managed,
            bytes: variable.shape.bytes,
            alignment: variable.shape.alignment,
            fields: variable.fields.clone(),
            contents: Arc::clone(&variable.contents),
            addresses: addresses.collect(),
        })
    }

    /// What the variable starts as, given where the others lie. The bytes after these are zero.
    pub fn initial_bytes(&self, mut address_of: impl FnMut(VariableId) -> u64) -> Cow<'_, [u8]> {
        let mut contents = Cow::from(self.contents.as_slice());
        for &(slot, pointee) in &self.addresses {
            let address = match pointee {
                Pointee::Variable(id) => address_of(id),
                Pointee::Function(address) => address,
            };
            slot.fill(contents.to_mut(), address);
        }
        contents
    }
}
