//! Specialises texture fetches on the textures that a launch gives them.
//!
//! Where a fetch's handle follows from the launch alone, its texture is looked up before the kernel runs, and the fetch
//! becomes ordinary arithmetic for that kind of texture. Any other fetch calls the general sampler.

use cardless_ptx::ir::texture::Fetch;
use cardless_ptx::ir::{
    self, BinaryOp, BlockId, Builder, Comparison, Function, FunctionId, Instruction, Op, Operand, Register, Relation,
    Space, Terminator, TextureOp, Type, VariableId,
};
use cardless_ptx::passes::{self, Definitions};
use rustc_hash::FxHashMap;

use crate::texture::inline::{self, FIELDS, SamplerKind};
use crate::{Launch, Operation};

/// With more fetches than this, each kind is compiled once, as a subroutine.
const MOST_INLINED: usize = 4;
const DEEPEST_HANDLE: u32 = 8;

/// How to work a handle out from a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Constant(u64),
    Variable(VariableId),
    Load { space: Space, bytes: u8, address: Box<Source> },
    Arithmetic(Op, Type, Vec<Source>),
}

impl Source {
    fn trace(function: &Function, definitions: &Definitions<'_>, value: Operand, depth: u32) -> Option<Self> {
        let Some(instruction) = definitions.instruction(value) else { return value.as_constant().map(Self::Constant) };
        let (depth, operands) = (depth.checked_sub(1)?, &instruction.operands);
        let trace = |&operand: &Operand| Self::trace(function, definitions, operand, depth);
        match instruction.op {
            Op::Address(id) => Some(Self::Variable(id)),
            Op::Load(access) if matches!(access.space, Space::Parameter | Space::Global | Space::Generic) => {
                let element = instruction.results.iter().position(|&result| value == result.into())? as u64;
                let parts = vec![trace(&operands[0])?, Self::Constant(element * u64::from(access.bytes))];
                let address = Box::new(Self::Arithmetic(Op::Binary(BinaryOp::Add), access.space.address_type(), parts));
                Some(Self::Load { space: access.space, bytes: access.bytes, address })
            }
            op if op.is_arithmetic() => Some(Self::Arithmetic(
                op,
                function.type_of(operands[0]),
                operands.iter().map(trace).collect::<Option<_>>()?,
            )),
            _ => None,
        }
    }

    /// Whether the kernel could find another value than the one at its launch.
    fn may_change(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Variable(_) => false,
            Self::Load { space, address, .. } => *space != Space::Parameter || address.may_change(),
            Self::Arithmetic(_, _, operands) => operands.iter().any(Self::may_change),
        }
    }

    pub(super) fn evaluate(&self, launch: &Launch<'_>) -> Option<u64> {
        match self {
            Self::Constant(bits) => Some(*bits),
            Self::Variable(id) => launch.variables.get(id.index()).copied(),
            Self::Arithmetic(op, ty, operands) => {
                let operands: smallvec::SmallVec<[u64; 4]> =
                    operands.iter().map(|each| each.evaluate(launch)).collect::<Option<_>>()?;
                Some(ir::evaluate(*op, *ty, &operands))
            }
            Self::Load { space, bytes, address } => {
                let (address, length, mut value) = (address.evaluate(launch)?, usize::from(*bytes), [0; 8]);
                if *space == Space::Parameter {
                    value[..length].copy_from_slice(launch.parameters.get(address as usize..)?.get(..length)?);
                } else {
                    let region = launch.memory.resolve(Operation::Read, address, (*bytes).into()).ok()?;
                    // SAFETY: the region holds these bytes.
                    unsafe {
                        region
                            .host()
                            .add((address - region.start()) as usize)
                            .as_ptr()
                            .copy_to(value.as_mut_ptr(), length)
                    };
                }
                Some(u64::from_le_bytes(value))
            }
        }
    }
}

/// The handles of a kernel's fetches that can be traced.
#[derive(Debug, Default)]
pub(super) struct Handles {
    pub(super) sources: Vec<Source>,
    numbers: FxHashMap<Operand, usize>,
}

fn as_fetch(instruction: &Instruction) -> Option<Fetch> {
    if let Op::Texture(TextureOp::Fetch(fetch)) = instruction.op { Some(fetch) } else { None }
}

impl Handles {
    pub(super) fn trace(function: &Function) -> Self {
        let (definitions, mut handles) = (Definitions::of(function), Self::default());
        for handle in function.instructions().filter(|each| as_fetch(each).is_some()).map(|each| each.operands[0]) {
            let Some(source) = Source::trace(function, &definitions, handle, DEEPEST_HANDLE) else { continue };
            let known = handles.sources.iter().position(|other| *other == source);
            handles.numbers.insert(handle, known.unwrap_or(handles.sources.len()));
            handles.sources.extend(known.is_none().then_some(source));
        }
        handles
    }

    /// `kinds` has the kind of each source's texture. Returns the subroutines that the function now calls.
    pub(super) fn specialise(&self, function: &mut Function, kinds: &[Option<SamplerKind>]) -> Vec<Function> {
        let known = |instruction: &Instruction| {
            let (fetch, &texture) = (as_fetch(instruction)?, self.numbers.get(instruction.operands.first()?)?);
            kinds[texture].filter(|&kind| inline::can_inline(kind, fetch)).map(|kind| (texture, kind, fetch))
        };
        let outlines = function.instructions().filter_map(known).count() > MOST_INLINED;
        let used = passes::used_registers(function);
        let mut subroutines: Vec<(Variant, Function)> = Vec::new();
        passes::rewrite(function, |builder, instruction| {
            let Some((texture, kind, fetch)) = known(&instruction) else { return Some(instruction) };
            let results = &instruction.results;
            let used = std::array::from_fn(|channel| results.get(channel).is_some_and(|result| used[result.index()]));
            let (variant, coordinates) = (Variant { texture, kind, fetch, used }, &instruction.operands[1..]);
            if outlines {
                let number = subroutines.iter().position(|(known, _)| *known == variant).unwrap_or_else(|| {
                    subroutines.push((variant, variant.subroutine(coordinates.len())));
                    subroutines.len() - 1
                });
                builder.push(Op::Call(FunctionId(number as u32)), &variant.only_used(results), coordinates);
            } else {
                variant.emit(builder, results, coordinates);
            }
            if self.sources[texture].may_change() {
                let bound = bound_handle(builder, texture);
                let has_changed =
                    builder.compare(Comparison::Unsigned(Relation::NotEqual), bound, instruction.operands[0]);
                only_if(builder, has_changed, |builder| builder.push(instruction.op, results, &instruction.operands));
            }
            None
        });
        subroutines.into_iter().map(|(_, subroutine)| subroutine).collect()
    }
}

/// The handle that the launch found.
fn bound_handle(builder: &mut Builder<'_>, texture: usize) -> Operand {
    let [low, high] = [0, 1]
        .map(|word| builder.value(Op::TextureField(FIELDS as u8 + word), Type::B32, &[Operand::b64(texture as u64)]));
    builder.binary(BinaryOp::Join, low, high)
}

fn only_if(builder: &mut Builder<'_>, condition: Operand, body: impl FnOnce(&mut Builder<'_>)) {
    let (then, otherwise) = (builder.function.new_block(), builder.function.new_block());
    builder.finish_block(Terminator::Branch { condition, then, otherwise }, then);
    body(builder);
    builder.finish_block(Terminator::Jump(otherwise), otherwise);
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Variant {
    texture: usize,
    kind: SamplerKind,
    fetch: Fetch,
    used: [bool; 4],
}

impl Variant {
    fn only_used<T: Copy>(self, channels: &[T]) -> Vec<T> {
        channels.iter().zip(self.used).filter_map(|(&channel, is_used)| is_used.then_some(channel)).collect()
    }

    fn emit(self, builder: &mut Builder<'_>, results: &[Register], coordinates: &[Operand]) {
        let mut operands = [&[Operand::b64(self.texture as u64)], coordinates].concat();
        let inlined =
            inline::emit(builder, self.kind, self.fetch, &operands, self.used).expect("the fetch can be inlined");
        self.only_used(results)
            .into_iter()
            .zip(self.only_used(&inlined.channels))
            .for_each(|(result, value)| builder.assign(result, value));
        if let Some(unsure) = inlined.unsure {
            only_if(builder, unsure, |builder| {
                operands[0] = bound_handle(builder, self.texture);
                builder.push(Op::Texture(TextureOp::Fetch(self.fetch)), results, &operands);
            });
        }
    }

    /// It returns the channels that are used.
    fn subroutine(self, coordinates: usize) -> Function {
        let mut function = Function::default();
        function.new_block();
        function.parameters = (0..coordinates).map(|_| function.new_register(Type::B32)).collect();
        let coordinates: Vec<Operand> = function.parameters.iter().map(|&parameter| parameter.into()).collect();
        let results = [(); 4].map(|()| function.new_register(Type::B32));
        let mut builder = Builder::new(&mut function, BlockId::ENTRY);
        self.emit(&mut builder, &results, &coordinates);
        builder.finish_block(Terminator::Return(self.only_used(&results.map(Operand::from))), BlockId::ENTRY);
        function
    }
}
