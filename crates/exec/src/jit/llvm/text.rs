//! Writes LLVM IR as text, in the dialect that every version from 16 on reads.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    Int(u32),
    Half,
    Float,
    Double,
    Pointer,
}

/// A scalar has no lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ty {
    pub(crate) element: Element,
    pub(crate) lanes: u32,
}

impl Ty {
    pub(crate) const I1: Self = Self::int(1);
    pub(crate) const I32: Self = Self::int(32);
    pub(crate) const I64: Self = Self::int(64);
    pub(crate) const POINTER: Self = Self { element: Element::Pointer, lanes: 0 };

    pub(crate) const fn int(bits: u32) -> Self {
        Self { element: Element::Int(bits), lanes: 0 }
    }

    pub(crate) const fn times(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub(crate) const fn of(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub(crate) const fn scalar(self) -> Self {
        self.times(0)
    }

    pub(crate) const fn is_vector(self) -> bool {
        self.lanes != 0
    }

    /// The size of one element.
    pub(crate) const fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) => bits,
            Element::Half => 16,
            Element::Float => 32,
            Element::Double | Element::Pointer => 64,
        }
    }

    pub(crate) const fn as_int(self) -> Self {
        self.of(Element::Int(self.bits()))
    }

    pub(crate) const fn as_float(self) -> Self {
        self.of(match self.bits() {
            16 => Element::Half,
            32 => Element::Float,
            _ => Element::Double,
        })
    }

    /// The same integer in every lane.
    pub(crate) const fn constant(self, bits: u64) -> Value {
        self.counting(bits, 0)
    }

    /// An integer that grows by `step` from lane to lane.
    pub(crate) const fn counting(self, first: u64, step: i64) -> Value {
        Value { ty: self, name: Name::Constant { first, step } }
    }

    /// How an overloaded intrinsic's name spells it.
    pub(crate) fn suffix(self) -> String {
        let vector = if self.is_vector() { format!("v{}", self.lanes) } else { String::new() };
        match self.element {
            Element::Int(bits) => format!("{vector}i{bits}"),
            Element::Pointer => format!("{vector}p0"),
            _ => format!("{vector}f{}", self.bits()),
        }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.element {
            _ if self.is_vector() => write!(f, "<{} x {}>", self.lanes, self.scalar()),
            Element::Int(bits) => write!(f, "i{bits}"),
            Element::Half => f.write_str("half"),
            Element::Float => f.write_str("float"),
            Element::Double => f.write_str("double"),
            Element::Pointer => f.write_str("ptr"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Name {
    Local(u32),
    Constant { first: u64, step: i64 },
}

/// Displays as its type and its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub(crate) ty: Ty,
    name: Name,
}

impl Value {
    /// The bits of a constant that is the same in every lane.
    pub(crate) fn as_constant(self) -> Option<u64> {
        match self.name {
            Name::Constant { first, step: 0 } => Some(first & (u64::MAX >> 64u32.saturating_sub(self.ty.bits()))),
            _ => None,
        }
    }

    pub(crate) fn name(self) -> impl Display {
        fmt::from_fn(move |f| {
            let Name::Constant { first, step } = self.name else {
                let Name::Local(number) = self.name else { unreachable!() };
                return write!(f, "%v{number}");
            };
            let spare = 64u32.saturating_sub(self.ty.bits());
            let signed =
                |lane: u32| (first.wrapping_add((step as u64).wrapping_mul(lane.into())) << spare) as i64 >> spare;
            match self.ty.lanes {
                _ if first == 0 && step == 0 => f.write_str("zeroinitializer"),
                0 => write!(f, "{}", signed(0)),
                // These are most of a kernel's text, which is written even to find it in the cache.
                lanes if step == 0 => {
                    let each = format!(", {} {}", self.ty.scalar(), signed(0));
                    write!(f, "<{}>", &each.repeat(lanes as usize)[2..])
                }
                lanes => {
                    write!(f, "<{}>", list((0..lanes).map(|lane| format!("{} {}", self.ty.scalar(), signed(lane)))))
                }
            }
        })
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name())
    }
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut text = String::new();
    for item in items {
        _ = write!(text, "{}{item}", if text.is_empty() { "" } else { ", " });
    }
    text
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(u32);

impl Display for Label {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.0)
    }
}

/// A stack slot, which LLVM turns into a register where it can.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variable {
    pub(crate) pointer: Value,
    pub(crate) ty: Ty,
}

/// Accesses to different kinds of memory never overlap, except that `Any` covers the three after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Any = 1,
    Global,
    Shared,
    Local,
    Windows,
    Rows,
    Slots,
    Schedule,
    Stack,
    /// Does not change during the call.
    Fixed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) pointer: Value,
    pub(crate) memory: Memory,
    pub(crate) is_volatile: bool,
}

impl Memory {
    pub(crate) fn at(self, pointer: Value) -> Place {
        Place { pointer, memory: self, is_volatile: false }
    }

    fn tag(self) -> u32 {
        100 + self as u32
    }
}

const LIKELY: u32 = 20;
const EMPTY: u32 = 21;

/// A module, and the function that is being added to it.
#[derive(Clone, Default)]
pub(crate) struct Writer {
    finished: String,
    declarations: BTreeSet<String>,
    header: String,
    body: String,
    names: u32,
    current: u32,
}

impl Writer {
    /// The size of the functions that have ended.
    pub(crate) fn bytes(&self) -> usize {
        self.finished.len()
    }

    pub(crate) fn finish(mut self) -> String {
        self.declarations.iter().for_each(|line| _ = writeln!(self.finished, "{line}"));
        self.finished.push_str("!0 = !{!\"cardless\"}\n");
        for number in 1..=Memory::Fixed as u32 {
            let parent =
                if (Memory::Global as u32..=Memory::Local as u32).contains(&number) { Memory::Any as u32 } else { 0 };
            _ = writeln!(self.finished, "!{number} = !{{!\"memory{number}\", !{parent}, i64 0}}");
            _ = writeln!(self.finished, "!{} = !{{!{number}, !{number}, i64 0}}", 100 + number);
        }
        _ = writeln!(self.finished, "!{LIKELY} = !{{!\"branch_weights\", i32 100000, i32 1}}\n!{EMPTY} = !{{}}");
        self.finished
    }

    /// Starts a function, given what stands between `define` and the parameters, and each parameter's attributes.
    pub(crate) fn begin(&mut self, signature: &str, parameters: &[(Ty, &str)], attributes: &str) -> Vec<Value> {
        let values: Vec<Value> = parameters.iter().map(|&(ty, _)| self.local(ty)).collect();
        let typed = values.iter().zip(parameters).map(|(value, (ty, extra))| format!("{ty} {extra} {}", value.name()));
        self.header = format!("define {signature}({}) nounwind {attributes} {{\n", list(typed));
        let first = self.label();
        self.body = format!("  br label %{first}\n");
        self.enter(first);
        values
    }

    pub(crate) fn end(&mut self) {
        _ = writeln!(self.finished, "{}{}}}", self.header, self.body);
        self.body.clear();
    }

    fn local(&mut self, ty: Ty) -> Value {
        self.names += 1;
        Value { ty, name: Name::Local(self.names) }
    }

    pub(crate) fn statement(&mut self, text: fmt::Arguments<'_>) {
        _ = writeln!(self.body, "  {text}");
    }

    pub(crate) fn value(&mut self, ty: Ty, text: fmt::Arguments<'_>) -> Value {
        let result = self.local(ty);
        _ = writeln!(self.body, "  {} = {text}", result.name());
        result
    }

    pub(crate) fn label(&mut self) -> Label {
        self.names += 1;
        Label(self.names)
    }

    pub(crate) fn current(&self) -> Label {
        Label(self.current)
    }

    pub(crate) fn enter(&mut self, label: Label) {
        self.current = label.0;
        _ = writeln!(self.body, "{label}:");
    }

    pub(crate) fn jump(&mut self, target: Label) {
        self.statement(format_args!("br label %{target}"));
    }

    pub(crate) fn go_on_in(&mut self, label: Label) {
        self.jump(label);
        self.enter(label);
    }

    /// Goes on in a new block if `condition` holds, and otherwise goes to `otherwise`.
    pub(crate) fn only_if(&mut self, condition: Value, otherwise: Label) {
        let then = self.label();
        self.statement(format_args!("br {condition}, label %{then}, label %{otherwise}"));
        self.enter(then);
    }

    /// The same, for a condition that nearly always holds.
    pub(crate) fn expect(&mut self, condition: Value, otherwise: Label) {
        let then = self.label();
        self.statement(format_args!("br {condition}, label %{then}, label %{otherwise}, !prof !{LIKELY}"));
        self.enter(then);
    }

    pub(crate) fn phi(&mut self, incoming: &[(Label, Value)]) -> Value {
        let edges = list(incoming.iter().map(|(label, value)| format!("[{}, %{label}]", value.name())));
        let ty = incoming[0].1.ty;
        self.value(ty, format_args!("phi {ty} {edges}"))
    }

    /// The address of a table that the module has once.
    pub(crate) fn constant_words<I: Iterator<Item = u32>>(&mut self, name: &str, words: impl Fn() -> I) -> Value {
        let start = format!("@{name} = ");
        if !self.declarations.iter().any(|line| line.starts_with(&start)) {
            let (count, words) = (words().count(), list(words().map(|word| format!("i32 {}", word as i32))));
            self.declarations.insert(format!("{start}private constant [{count} x i32] [{words}], align 64"));
        }
        self.value(Ty::POINTER, format_args!("getelementptr i8, ptr @{name}, i64 0"))
    }

    pub(crate) fn variable(&mut self, ty: Ty) -> Variable {
        let pointer = self.local(Ty::POINTER);
        _ = writeln!(self.header, "  {} = alloca {ty}, align {}", pointer.name(), if ty.is_vector() { 32 } else { 8 });
        Variable { pointer, ty }
    }

    pub(crate) fn set_at_entry(&mut self, variable: Variable, constant: Value) {
        _ = writeln!(self.header, "  store {constant}, {}", variable.pointer);
    }

    pub(crate) fn get(&mut self, variable: Variable) -> Value {
        self.load(variable.ty, Memory::Stack.at(variable.pointer))
    }

    pub(crate) fn set(&mut self, variable: Variable, value: Value) {
        self.store(value, Memory::Stack.at(variable.pointer));
    }

    pub(crate) fn load(&mut self, ty: Ty, Place { pointer, memory, is_volatile }: Place) -> Value {
        let volatile = if is_volatile { "volatile " } else { "" };
        let invariant = if memory == Memory::Fixed { format!(", !invariant.load !{EMPTY}") } else { String::new() };
        self.value(ty, format_args!("load {volatile}{ty}, {pointer}, align 1, !tbaa !{}{invariant}", memory.tag()))
    }

    pub(crate) fn store(&mut self, value: Value, Place { pointer, memory, is_volatile }: Place) {
        let volatile = if is_volatile { "volatile " } else { "" };
        self.statement(format_args!("store {volatile}{value}, {pointer}, align 1, !tbaa !{}", memory.tag()));
    }

    /// `pointer + index * scale`, where the index is signed. A vector of indices gives a vector of pointers.
    pub(crate) fn offset(&mut self, pointer: Value, index: Value, scale: u32) -> Value {
        let ty = Ty::POINTER.times(index.ty.lanes);
        self.value(ty, format_args!("getelementptr [{scale} x i8], {pointer}, {index}"))
    }

    pub(crate) fn binary(&mut self, op: &str, a: Value, b: Value) -> Value {
        debug_assert_eq!(a.ty, b.ty, "{op}");
        self.value(a.ty, format_args!("{op} {a}, {}", b.name()))
    }

    pub(crate) fn binary_with(&mut self, op: &str, a: Value, constant: u64) -> Value {
        self.binary(op, a, a.ty.constant(constant))
    }

    pub(crate) fn not(&mut self, a: Value) -> Value {
        self.binary_with("xor", a, u64::MAX)
    }

    /// `predicate` is such as `icmp slt` or `fcmp uno`.
    pub(crate) fn compare(&mut self, predicate: &str, a: Value, b: Value) -> Value {
        debug_assert_eq!(a.ty, b.ty, "{predicate}");
        self.value(Ty::I1.times(a.ty.lanes), format_args!("{predicate} {a}, {}", b.name()))
    }

    pub(crate) fn compare_with(&mut self, predicate: &str, a: Value, constant: u64) -> Value {
        self.compare(predicate, a, a.ty.constant(constant))
    }

    pub(crate) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.value(a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    pub(crate) fn cast(&mut self, op: &str, a: Value, to: Ty) -> Value {
        if a.ty == to { a } else { self.value(to, format_args!("{op} {a} to {to}")) }
    }

    /// Zero-extends or truncates each lane.
    pub(crate) fn resize(&mut self, a: Value, bits: u32) -> Value {
        self.cast(if bits > a.ty.bits() { "zext" } else { "trunc" }, a, a.ty.of(Element::Int(bits)))
    }

    pub(crate) fn as_float(&mut self, a: Value) -> Value {
        self.cast("bitcast", a, a.ty.as_float())
    }

    pub(crate) fn as_int(&mut self, a: Value) -> Value {
        self.cast("bitcast", a, a.ty.as_int())
    }

    pub(crate) fn lane(&mut self, vector: Value, lane: Value) -> Value {
        self.value(vector.ty.scalar(), format_args!("extractelement {vector}, {lane}"))
    }

    /// A scalar in `lanes` lanes, or as it is for none.
    pub(crate) fn splat(&mut self, a: Value, lanes: u32) -> Value {
        let ty = a.ty.times(lanes);
        match a.name {
            _ if a.ty == ty => a,
            Name::Constant { first, .. } => ty.constant(first),
            Name::Local(_) => {
                let first = self.value(ty, format_args!("insertelement {ty} poison, {a}, i32 0"));
                self.value(ty, format_args!("shufflevector {first}, {ty} poison, <{lanes} x i32> zeroinitializer"))
            }
        }
    }

    /// Picks lanes from `a` followed by `b`.
    pub(crate) fn shuffle(&mut self, a: Value, b: Value, picks: impl IntoIterator<Item = u32>) -> Value {
        let picks: Vec<String> = picks.into_iter().map(|pick| format!("i32 {pick}")).collect();
        let lanes = picks.len() as u32;
        self.value(a.ty.times(lanes), format_args!("shufflevector {a}, {b}, <{lanes} x i32> <{}>", list(picks)))
    }

    pub(crate) fn lanes_of(&mut self, ty: Ty, values: impl IntoIterator<Item = u64>) -> Value {
        let elements = list(values.into_iter().map(|bits| ty.scalar().constant(bits)));
        self.value(ty, format_args!("bitcast {ty} <{elements}> to {ty}"))
    }

    /// Cuts a vector into pieces of `lanes` lanes.
    pub(crate) fn pieces(&mut self, a: Value, lanes: u32) -> Vec<Value> {
        if a.ty.lanes <= lanes {
            return vec![a];
        }
        (0..a.ty.lanes / lanes).map(|piece| self.shuffle(a, a, piece * lanes..(piece + 1) * lanes)).collect()
    }

    /// Joins a power of two of equal vectors.
    pub(crate) fn concatenate(&mut self, pieces: &[Value]) -> Value {
        let [only] = pieces else {
            let (lower, upper) = pieces.split_at(pieces.len() / 2);
            let (lower, upper) = (self.concatenate(lower), self.concatenate(upper));
            return self.shuffle(lower, upper, 0..2 * lower.ty.lanes);
        };
        *only
    }

    /// Calls an intrinsic whose name ends in the type of its first argument.
    pub(crate) fn intrinsic(&mut self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        self.call_declared(&format!("llvm.{name}.{}", arguments[0].ty.suffix()), result, arguments)
    }

    pub(crate) fn call_declared(&mut self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        self.declarations.insert(format!("declare {result} @{name}({})", list(arguments.iter().map(|each| each.ty))));
        self.value(result, format_args!("call {result} @{name}({})", list(arguments)))
    }

    pub(crate) fn call_for_effect(&mut self, name: &str, arguments: &[Value]) {
        self.declarations.insert(format!("declare void @{name}({})", list(arguments.iter().map(|each| each.ty))));
        self.statement(format_args!("call void @{name}({})", list(arguments)));
    }

    /// One instruction whose result depends on its operands alone.
    pub(crate) fn assembly(&mut self, template: &str, constraints: &str, operands: &[Value]) -> Value {
        let (ty, operands) = (operands[0].ty, list(operands));
        self.value(
            ty,
            format_args!(
                "call {ty} asm \"{template}\", \"{constraints}\"({operands}) nounwind willreturn memory(none)"
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_constants_spell_out_each_lane() {
        assert_eq!(Ty::I32.times(1).constant(7).to_string(), "<1 x i32> <i32 7>");
        assert_eq!(Ty::int(8).times(3).constant(0xfe).to_string(), "<3 x i8> <i8 -2, i8 -2, i8 -2>");
        assert_eq!(Ty::I32.times(3).counting(1, -1).to_string(), "<3 x i32> <i32 1, i32 0, i32 -1>");
        assert_eq!(Ty::I64.times(2).constant(0).to_string(), "<2 x i64> zeroinitializer");
    }
}
