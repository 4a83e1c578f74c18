//! Each expansion against the soft float that defines it.

use super::finish;
use crate::ir::rare::{Arithmetic, Clamp, Format, Operation};
use crate::ir::{Builder, Function, Op, Operand, RareOp, Rounding, Terminator, evaluate};

/// Runs the first block on the first registers, and returns what the register after them ends with.
fn run(function: &Function, inputs: &[u64]) -> u64 {
    let mut registers = inputs.to_vec();
    registers.resize(function.registers.len(), 0);
    for instruction in function.instructions() {
        let read = |operand: &Operand| match *operand {
            Operand::Register(register) => registers[register.index()],
            Operand::Constant(_, bits) => bits,
        };
        let operands: Vec<_> = instruction.operands.iter().map(read).collect();
        let ty = function.type_of(instruction.operands[0]);
        registers[instruction.results[0].index()] = evaluate(instruction.op, ty, &operands);
    }
    registers[inputs.len()]
}

/// An expanded function of `count` inputs. `body` gives the operands of its last operation, `op`.
fn expanded(
    op: Arithmetic,
    count: usize,
    body: impl FnOnce(&mut Builder<'_>, Vec<Operand>) -> Vec<Operand>,
) -> Function {
    let mut function = Function::default();
    let block = function.new_block();
    let inputs = (0..count).map(|_| function.new_register(op.format.storage()).into()).collect();
    let result = function.new_register(op.format.storage());
    let mut builder = Builder::new(&mut function, block);
    let operands = body(&mut builder, inputs);
    builder.push(Op::Rare(RareOp::Arithmetic(op)), &[result], &operands);
    function[block].terminator = Terminator::Return(vec![result.into()]);
    finish(&mut function, true);
    function
}

/// Favours the ends of the range, and fractions of few bits or of nearly all, which give ties and cancellation.
fn sample(rng: &mut fastrand::Rng, format: Format) -> u64 {
    let unit = format.least_normal();
    let exponent = match rng.u8(..6) {
        0 => rng.u64(..3) * unit,
        1 => format.infinity() - rng.u64(..3) * unit,
        2 => rng.u64(..format.infinity()) / unit * unit,
        _ => format.one() + rng.u64(..4) * unit - 2 * unit,
    };
    let sparse = (rng.u64(..4) << rng.u32(..format.fraction_bits())) % unit;
    let fraction = [sparse, unit - 1 - sparse, rng.u64(..2), unit - 1, rng.u64(..unit)][rng.usize(..5)];
    (rng.u64(..2) * format.sign()) | exponent | fraction
}

fn agrees_with_soft_float(op: Arithmetic) {
    let count = op.operation.operand_count();
    let function = expanded(op, count, |_, inputs| inputs);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let inputs: Vec<_> = (0..count).map(|_| sample(&mut rng, op.format)).collect();
        assert_eq!(run(&function, &inputs), RareOp::Arithmetic(op).evaluate(&inputs), "{op:?} of {inputs:x?}");
    }
}

#[test]
fn singles_and_doubles_round_in_every_direction() {
    use Operation::{Add, Div, Fma, Mul, Sqrt, Sub};
    for operation in [Add, Sub, Mul, Div, Sqrt, Fma] {
        for rounding in [Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up] {
            for (format, flush) in [(Format::F32, false), (Format::F32, true), (Format::F64, false)] {
                agrees_with_soft_float(Arithmetic { rounding, flush, ..Arithmetic::new(operation, format) });
            }
        }
    }
}

#[test]
fn flushing_with_a_constant_operand() {
    let mut rng = fastrand::Rng::with_seed(2);
    for operation in [Operation::Add, Operation::Mul, Operation::Fma] {
        let op = Arithmetic { flush: true, ..Arithmetic::new(operation, Format::F32) };
        let count = operation.operand_count();
        for _ in 0..2000 {
            let inputs: Vec<_> = (0..count).map(|_| sample(&mut rng, op.format)).collect();
            let function = expanded(op, count, |_, mut operands| {
                operands[count - 1] = Operand::b32(inputs[count - 1] as u32);
                operands
            });
            assert_eq!(run(&function, &inputs), RareOp::Arithmetic(op).evaluate(&inputs), "{op:?} of {inputs:x?}");
        }
    }
}

#[test]
fn sixteen_bit_floats_are_rounded_once() {
    use Operation::{Abs, Add, Fma, Max, Min, Mul, Negate, Sub};
    for operation in [Add, Sub, Mul, Fma, Min, Max, Abs, Negate] {
        for (format, flush) in [(Format::F16, false), (Format::F16, true), (Format::BF16, false)] {
            agrees_with_soft_float(Arithmetic { flush, ..Arithmetic::new(operation, format) });
        }
    }
}

#[test]
fn clamps_apply_to_the_rounded_result() {
    for clamp in [Clamp::Unit, Clamp::Positive] {
        for format in [Format::F16, Format::BF16, Format::F32] {
            agrees_with_soft_float(Arithmetic { clamp, ..Arithmetic::new(Operation::Fma, format) });
        }
    }
}

#[test]
fn the_directed_multiply_add_of_expf_is_short_and_exact() {
    let saturate =
        RareOp::Arithmetic(Arithmetic { clamp: Clamp::Unit, ..Arithmetic::new(Operation::Identity, Format::F32) });
    let fma = Arithmetic { rounding: Rounding::Down, ..Arithmetic::new(Operation::Fma, Format::F32) };
    let constants = [252.0f32, 12_582_913.0];
    let function = expanded(fma, 1, |builder, inputs| {
        vec![builder.arithmetic(Op::Rare(saturate), &inputs), Operand::f32(constants[0]), Operand::f32(constants[1])]
    });
    assert!(function.instructions().count() <= 10);
    let [factor, addend] = constants.map(|constant| u64::from(constant.to_bits()));
    for step in 0..=252u8 {
        let boundary = u64::from((f32::from(step) / 252.0).to_bits());
        for input in [boundary.saturating_sub(1), boundary, boundary + 1] {
            let expected = RareOp::Arithmetic(fma).evaluate(&[saturate.evaluate(&[input]), factor, addend]);
            assert_eq!(run(&function, &[input]), expected, "{input:x}");
        }
    }
}
