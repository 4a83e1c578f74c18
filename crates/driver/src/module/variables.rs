//! The memory of a program's variables. Each is an allocation of its own, so a copy or a check sees its exact size.

use std::sync::{Arc, Once};

use cardless_ptx::ir::VariableId;
use cardless_ptx::{Program, Variable, VariableKind};

use crate::context::Context;
use crate::device::Device;
use crate::memory::{Access, AddressRange, Allocation, Backing, Mapping, MemoryKind, Storage, space};
use crate::texture::{SurfaceReference, TextureReference};
use crate::{Handle, Result, check};

/// The least alignment of a variable, and the least room after it.
const SPACING: usize = 256;

/// Allocations, each with the index of its variable. They are unmapped on drop at the latest.
#[derive(Default)]
struct Placed(Vec<(usize, Arc<Allocation>)>);

impl Placed {
    fn note_addresses(&self, addresses: &mut [u64]) {
        self.0.iter().for_each(|(index, allocation)| addresses[*index] = allocation.address().0);
    }

    /// Writes the initial values of the variables whose index `wanted` picks.
    fn initialise(&self, program: &Program, addresses: &[u64], wanted: impl Fn(usize) -> bool) {
        for (index, allocation) in self.0.iter().filter(|(index, _)| wanted(*index)) {
            check::variable(allocation.bytes(), &program.variables()[*index].name, allocation.kind().is_managed());
            let Storage { backing, offset, .. } = allocation.storage();
            backing.write(offset, &program.variables()[*index].initial_bytes(|id: VariableId| addresses[id.index()]));
        }
    }

    fn unmap(&self) {
        for (_, allocation) in &self.0 {
            space::unmap(allocation);
        }
    }
}

impl Drop for Placed {
    fn drop(&mut self) {
        self.unmap();
    }
}

/// Managed variables, of which a library has one copy for all contexts.
pub(super) struct Managed {
    placed: Placed,
    pointers_written: Once,
}

impl Managed {
    pub(super) fn allocate(program: &Program, device: &'static Device, context: Handle) -> Result<Self> {
        let mut placed = Placed::default();
        for (index, variable) in program.variables().iter().enumerate().filter(|(_, variable)| variable.managed) {
            let size = size_of_variable(variable);
            let (storage, address) = Storage::host_visible(size)?;
            let (kind, access, holds) = (MemoryKind::ManagedVariable, Access::EVERYONE, Box::new(()));
            let mapping = Mapping { address, size, kind, device, context, access, storage, holds };
            placed.0.push((index, space::map(mapping)?));
        }
        placed.initialise(program, &vec![0; program.variables().len()], |_| true);
        Ok(Self { placed, pointers_written: Once::new() })
    }

    pub(super) fn find(&self, index: usize) -> Option<&Arc<Allocation>> {
        self.placed.0.iter().find(|(placed, _)| *placed == index).map(|(_, allocation)| allocation)
    }

    pub(super) fn unmap(&self) {
        self.placed.unmap();
    }

    /// Initialisers that hold addresses can be completed only once a context has placed the other variables.
    fn write_pointers(&self, program: &Program, addresses: &[u64]) {
        let holds_address = |index: usize| {
            let variable = &program.variables()[index];
            variable.initial_bytes(|_| 0) != variable.initial_bytes(|_| u64::MAX >> 1)
        };
        self.pointers_written.call_once(|| self.placed.initialise(program, addresses, holds_address));
    }
}

/// One context's copy of the variables.
pub(super) struct Variables {
    addresses: Vec<u64>,
    placed: Placed,
    references: References,
    managed: Arc<Managed>,
}

impl Variables {
    pub(super) fn allocate(program: &Program, context: &Arc<Context>, managed: Arc<Managed>) -> Result<Self> {
        let placed = place(program, context)?;
        let mut addresses = vec![0; program.variables().len()];
        let references = References::create(program, context, &mut addresses)?;
        placed.note_addresses(&mut addresses);
        managed.placed.note_addresses(&mut addresses);
        placed.initialise(program, &addresses, |_| true);
        managed.write_pointers(program, &addresses);
        Ok(Self { addresses, placed, references, managed })
    }

    pub(super) fn addresses(&self) -> &[u64] {
        &self.addresses
    }

    pub(super) fn managed(&self) -> &Managed {
        &self.managed
    }

    pub(super) fn unmap(&self) {
        self.placed.unmap();
        self.references.release();
    }
}

/// Texture and surface references. The address of each is its handle.
#[derive(Default)]
struct References(Vec<Handle>);

impl References {
    fn create(program: &Program, context: &Arc<Context>, addresses: &mut [u64]) -> Result<Self> {
        let mut references = Self::default();
        for (variable, address) in program.variables().iter().zip(addresses) {
            // The real driver ignores a reference's initialiser.
            let handle = match variable.kind {
                VariableKind::Texture => TextureReference::create(context, Some(&variable.name))?.handle(),
                VariableKind::Surface => SurfaceReference::create(context, &variable.name)?,
                _ => continue,
            };
            *address = handle.0;
            references.0.push(handle);
        }
        Ok(references)
    }

    fn release(&self) {
        for &handle in &self.0 {
            TextureReference::release(handle);
            SurfaceReference::release(handle);
        }
    }
}

/// Lays the variables out in one range. Constants come first and together, since they have 32-bit addresses too.
fn place(program: &Program, context: &Context) -> Result<Placed> {
    let of_kind = |kind| program.variables().iter().enumerate().filter(move |(_, each)| each.kind == kind);
    let variables = of_kind(VariableKind::Constant).chain(of_kind(VariableKind::Global));
    let (mut layout, mut total, mut widest) = (Vec::new(), 0usize, SPACING);
    for (index, variable) in variables.filter(|(_, variable)| !variable.managed) {
        let (size, alignment) = (size_of_variable(variable), SPACING.max(variable.alignment as usize));
        let offset = total.next_multiple_of(alignment);
        total = (offset + size + SPACING).next_multiple_of(SPACING);
        widest = widest.max(alignment);
        layout.push((index, offset, size, total - offset - size));
    }
    let mut placed = Placed::default();
    if layout.is_empty() {
        return Ok(placed);
    }
    let held = Arc::new((context.device().charge(total)?, AddressRange::reserve(total, widest)?));
    let backing = Arc::new(Backing::new(total)?);
    for (index, offset, size, margin) in layout {
        let mapping = Mapping {
            address: held.1.start() + offset,
            size,
            kind: MemoryKind::Internal,
            device: context.device(),
            context: context.handle(),
            access: Access::Owner,
            storage: Storage { backing: backing.clone(), offset, margins: [0, margin] },
            holds: Box::new(held.clone()),
        };
        placed.0.push((index, space::map(mapping)?));
    }
    Ok(placed)
}

fn size_of_variable(variable: &Variable) -> usize {
    variable.bytes.max(1) as usize
}
