//! LLVM, found and loaded at run time, so that building cardless needs none.

mod library;
mod locate;
pub(super) mod text;

pub(super) use library::{Output, compile, is_loaded, load};
pub use locate::LlvmLibrary;
pub(super) use locate::{Missing, candidates};

use crate::InstructionSet;

/// The processors that code is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Target {
    is_avx512: bool,
}

impl Target {
    pub(super) fn new(instruction_set: InstructionSet) -> Option<Self> {
        (instruction_set >= InstructionSet::Avx2)
            .then_some(Self { is_avx512: instruction_set >= InstructionSet::Avx512 })
    }

    pub(super) fn has_mask_registers(self) -> bool {
        self.is_avx512
    }

    pub(super) fn vector_bits(self) -> u32 {
        if self.is_avx512 { 512 } else { 256 }
    }

    pub(super) fn function_attributes(self) -> String {
        self.attributes("")
    }

    /// LLVM would clear the upper halves of the vector registers after it has restored them.
    pub(super) fn trampoline_attributes(self) -> String {
        self.attributes(",-vzeroupper")
    }

    /// Without `fast-gather`, LLVM spells a gather out as a branch for each lane, which is ten times slower to compile.
    fn attributes(self, more_features: &str) -> String {
        let (level, bits) = (if self.is_avx512 { 4 } else { 3 }, self.vector_bits());
        format!(
            "\"target-cpu\"=\"x86-64-v{level}\" \"tune-cpu\"=\"generic\" \"prefer-vector-width\"=\"{bits}\" \
             \"min-legal-vector-width\"=\"{bits}\" \"no-builtins\" \"target-features\"=\"+fast-gather,\
             +fast-variable-crosslane-shuffle,+fast-variable-perlane-shuffle{more_features}\""
        )
    }
}
