//! The small IR that both engines implement.
//!
//! Lowering leaves a function in *register form*: a register may be assigned many times, one that was never assigned
//! reads as zero, and no block has phis. The interpreter runs that. The passes turn it into SSA for the JIT.
//! There is no predication, and no modifier: `.ftz`, `.sat`, narrow integers and packed pairs are spelled out.

mod asynchronous;
mod builder;
mod display;
mod effects;
mod evaluate;
pub mod matrix;
mod memory;
mod op;
pub mod rare;
pub mod segments;
mod site;
pub mod tensor_map;
pub mod texture;

use std::sync::Arc;

use smallvec::SmallVec;

pub use asynchronous::{
    AsyncOp, ClusterOp, Group, MbarrierOp, Proxy, Reducer, Reduction, Scalar, TensorAccess, Transfer, mbarrier,
};
pub use builder::Builder;
pub use effects::{Effects, Memories, Waits};
pub use evaluate::{CANONICAL_NAN, evaluate, evaluate_binary, evaluate_compare, evaluate_convert, evaluate_unary};
pub use matrix::{MatrixOp, WgmmaOp};
pub use memory::{Access, AtomicOp, Order, Scope, Space, window};
pub use op::{
    BarrierOp, BinaryOp, Comparison, Number, Op, PhaseOp, Relation, Rounding, Service, Special, UnaryOp, WarpOp,
};
pub use rare::RareOp;
pub use site::SiteId;
pub use texture::TextureOp;

pub const WARP_SIZE: usize = 32;

/// A register's width. Integer or float is a property of the operation. Values narrower than 32 bits live in a `B32`
/// with the upper bits zero; a predicate is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Pred,
    B32,
    B64,
}

impl Type {
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Pred => 1,
            Self::B32 => 32,
            Self::B64 => 64,
        }
    }

    /// Every bit of the type set.
    #[inline(always)]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The value of `bits` read as a two's complement number of this width.
    #[inline(always)]
    pub const fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        ((bits << spare) as i64) >> spare
    }
}

macro_rules! index_types {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index_types! {
    /// An index into [`Function::registers`].
    Register,
    /// An index into [`Function::blocks`].
    BlockId,
    /// An index into [`Kernel::functions`].
    FunctionId,
    /// An index into the linked program's variables.
    VariableId
}

impl BlockId {
    pub const ENTRY: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Register(Register),
    /// Bits above the type's width are zero.
    Constant(Type, u64),
}

impl Operand {
    pub const fn constant(ty: Type, bits: u64) -> Self {
        Self::Constant(ty, bits & ty.mask())
    }

    pub const fn pred(value: bool) -> Self {
        Self::Constant(Type::Pred, value as u64)
    }

    pub const fn b32(value: u32) -> Self {
        Self::Constant(Type::B32, value as u64)
    }

    pub const fn b64(value: u64) -> Self {
        Self::Constant(Type::B64, value)
    }

    pub const fn f32(value: f32) -> Self {
        Self::b32(value.to_bits())
    }

    pub const fn f64(value: f64) -> Self {
        Self::b64(value.to_bits())
    }

    pub const fn as_register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            Self::Constant(..) => None,
        }
    }

    pub const fn as_constant(self) -> Option<u64> {
        match self {
            Self::Register(_) => None,
            Self::Constant(_, bits) => Some(bits),
        }
    }
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

/// Where an instruction came from. Lines count from 1; `source_line` is 0 without line information.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// An index into [`Kernel::modules`].
    pub module: u16,
    /// An index into [`Kernel::files`].
    pub source_file: u16,
    pub ptx_line: u32,
    pub source_line: u32,
    pub site: SiteId,
}

/// All operands are read before any result is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub results: SmallVec<[Register; 2]>,
    pub operands: SmallVec<[Operand; 3]>,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Phi {
    pub result: Register,
    /// One entry for each distinct predecessor.
    pub incoming: Vec<(BlockId, Operand)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Terminator {
    Jump(BlockId),
    Branch {
        condition: Operand,
        then: BlockId,
        otherwise: BlockId,
    },
    /// Goes to `targets[index]`, or to the last target if the `B32` index is past the end.
    Switch {
        index: Operand,
        targets: Vec<BlockId>,
    },
    /// Returns to the caller. In the kernel's own function, ends the thread.
    Return(Vec<Operand>),
    /// Ends the thread.
    #[default]
    Exit,
}

impl Terminator {
    pub fn successors(&self) -> SmallVec<[BlockId; 2]> {
        match self {
            Self::Jump(target) => smallvec::smallvec![*target],
            Self::Branch { then, otherwise, .. } => smallvec::smallvec![*then, *otherwise],
            Self::Switch { targets, .. } => targets.iter().copied().collect(),
            Self::Return(_) | Self::Exit => SmallVec::new(),
        }
    }

    pub fn retarget(&mut self, mut map: impl FnMut(BlockId) -> BlockId) {
        match self {
            Self::Jump(target) => *target = map(*target),
            Self::Branch { then, otherwise, .. } => (*then, *otherwise) = (map(*then), map(*otherwise)),
            Self::Switch { targets, .. } => targets.iter_mut().for_each(|target| *target = map(*target)),
            Self::Return(_) | Self::Exit => {}
        }
    }

    pub fn operands(&self) -> &[Operand] {
        match self {
            Self::Branch { condition: operand, .. } | Self::Switch { index: operand, .. } => {
                std::slice::from_ref(operand)
            }
            Self::Return(values) => values,
            Self::Jump(_) | Self::Exit => &[],
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Operand] {
        match self {
            Self::Branch { condition: operand, .. } | Self::Switch { index: operand, .. } => {
                std::slice::from_mut(operand)
            }
            Self::Return(values) => values,
            Self::Jump(_) | Self::Exit => &mut [],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
}

/// Arguments and results cross a call as `B32` words: each PTX parameter in turn, padded to whole words. A callee
/// reads missing arguments as zero and ignores extra ones, and a caller does the same with results.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    /// The value of a pointer to this function, in [`window::FUNCTION`], if the program takes its address.
    pub address: Option<u64>,
    /// Empty for a kernel, which loads its parameters from [`Space::Parameter`].
    pub parameters: Vec<Register>,
    pub registers: Vec<Type>,
    /// Execution starts in [`BlockId::ENTRY`].
    pub blocks: Vec<Block>,
    /// The size of the local memory at [`Op::FrameAddress`].
    pub frame_bytes: u32,
    /// A power of two, or 0 with no frame.
    pub frame_alignment: u32,
}

impl Function {
    pub fn new_register(&mut self, ty: Type) -> Register {
        self.registers.push(ty);
        Register(self.registers.len() as u32 - 1)
    }

    /// Adds an empty block that ends the thread.
    pub fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn type_of(&self, operand: impl Into<Operand>) -> Type {
        match operand.into() {
            Operand::Register(register) => self.registers[register.index()],
            Operand::Constant(ty, _) => ty,
        }
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}

impl std::ops::Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl std::ops::IndexMut<BlockId> for Function {
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SharedVariable {
    pub name: String,
    pub offset: u32,
    pub bytes: u32,
}

/// A kernel with every function that it may call.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub name: String,
    /// The kernel's own function comes first.
    pub functions: Vec<Function>,
    /// One more than the last [`SiteId`].
    pub site_count: u32,
    pub parameter_bytes: u32,
    pub shared_variables: Vec<SharedVariable>,
    /// The shared address at which dynamic shared memory starts; every static variable lies below it.
    pub dynamic_shared_offset: u32,
    /// Source file names from `.file`.
    pub files: Vec<String>,
    /// The text of each PTX module in the program.
    pub modules: Vec<Arc<str>>,
}
