//! All that the JIT knows of x86-64.

use std::ffi::CStr;

use super::text::{Ty, Value, Writer};
use crate::InstructionSet;

pub(super) const BACK_END: &str = "X86";
pub(super) const TRIPLE: &CStr = c"x86_64-unknown-linux-gnu";
pub(super) const OLDEST_PROCESSOR: &CStr = c"x86-64-v3";

/// Arithmetic on doubles in which the first NaN among the operands comes through.
#[derive(Clone, Copy)]
pub(crate) enum Ordered {
    Add,
    Multiply,
    Divide,
    MultiplyAdd,
}

/// The processors that code is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    is_avx512: bool,
}

impl Target {
    pub(crate) fn new(instruction_set: InstructionSet) -> Option<Self> {
        (instruction_set >= InstructionSet::Avx2)
            .then_some(Self { is_avx512: instruction_set >= InstructionSet::Avx512 })
    }

    pub(crate) fn has_mask_registers(self) -> bool {
        self.is_avx512
    }

    pub(crate) fn vector_bits(self) -> u32 {
        if self.is_avx512 { 512 } else { 256 }
    }

    pub(crate) fn function_attributes(self) -> String {
        self.attributes("")
    }

    /// LLVM would clear the upper halves of the vector registers after it has restored them.
    pub(crate) fn trampoline_attributes(self) -> String {
        self.attributes(",-vzeroupper")
    }

    /// Code that was compiled for narrower vectors is slow until their upper halves are cleared.
    pub(crate) fn before_calling_rust(self, out: &mut Writer) {
        out.call_for_effect("llvm.x86.avx.vzeroupper", &[]);
    }

    /// One instruction on doubles that fit a register, with its operands in the order given.
    pub(crate) fn in_order(self, out: &mut Writer, op: Ordered, operands: &[Value]) -> Value {
        let (mnemonic, constraints) = match op {
            Ordered::Add => ("vadd", "=v,v,v"),
            Ordered::Multiply => ("vmul", "=v,v,v"),
            Ordered::Divide => ("vdiv", "=v,v,v"),
            Ordered::MultiplyAdd => ("vfmadd231", "=v,v,v,0"),
        };
        // Unless the encoding is named, even the assembler swaps operands, to save a byte.
        let encoding = if self.is_avx512 { "{evex}" } else { "{vex3}" };
        let form = if operands[0].ty.is_vector() { 'p' } else { 's' };
        out.assembly(&format!("{encoding} {mnemonic}{form}d $2, $1, $0"), constraints, operands)
    }

    /// In each 16 bits of a register, the products of `a`'s unsigned bytes and `b`'s signed ones, added.
    pub(crate) fn dot_bytes(self, out: &mut Writer, a: Value, b: Value) -> Value {
        self.dot(out, if self.is_avx512 { "avx512.pmaddubs.w.512" } else { "avx2.pmadd.ub.sw" }, 8, [a, b])
    }

    /// In each word of a register, the products of the signed halves, added.
    pub(crate) fn dot_halves(self, out: &mut Writer, a: Value, b: Value) -> Value {
        self.dot(out, if self.is_avx512 { "avx512.pmaddw.d.512" } else { "avx2.pmadd.wd" }, 16, [a, b])
    }

    fn dot(self, out: &mut Writer, name: &str, bits: u32, factors: [Value; 2]) -> Value {
        let of_width = |bits| Ty::int(bits).times(self.vector_bits() / bits);
        let factors = factors.map(|each| out.cast("bitcast", each, of_width(bits)));
        out.call_declared(&format!("llvm.x86.{name}"), of_width(2 * bits), &factors)
    }

    /// Each lane's word from a table in two, four or more registers. It needs mask registers.
    pub(crate) fn pick_words(self, out: &mut Writer, table: &[Value], indices: Value) -> Value {
        if let &[low, high] = table {
            return out.call_declared("llvm.x86.avx512.vpermi2var.d.512", low.ty, &[low, indices, high]);
        }
        let (low, high) = table.split_at(table.len() / 2);
        let bit = out.binary_with("and", indices, low.len() as u64 * u64::from(indices.ty.lanes));
        let is_high = out.compare_with("icmp ne", bit, 0);
        let [low, high] = [low, high].map(|half| self.pick_words(out, half, indices));
        out.select(is_high, high, low)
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
