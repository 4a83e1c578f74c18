//! Input past a limit is refused with that limit, and input that only looks large costs nothing.

use cardless_ptx::limits;

use crate::harness::{load, module, refusal};

fn assert_refused(top: &str, body: &str, limit: impl ToString) {
    let cause = refusal(&module(top, body)).cause;
    assert!(cause.contains(&limit.to_string()), "{cause}");
}

#[test]
fn nesting_is_bounded_everywhere() {
    let depth = 100_000;
    assert_refused("", &"{".repeat(depth), limits::NESTING);
    for opener in ["(", "-", "~", "1?", "1?1:", "(.s64)"] {
        assert_refused("", &format!("mov.u32 r, {}", opener.repeat(depth)), limits::NESTING);
    }
    let levels = limits::NESTING;
    assert_refused(&format!(".global .v2 .u32 a{} = {}", "[1]".repeat(levels), "{".repeat(depth)), "", levels);
    load(module("", &format!("{}bra label;{}", "{".repeat(levels), "}".repeat(levels))).as_bytes()).unwrap();
    load(module("", &format!("mov.u32 r, 1{};", "+1".repeat(depth))).as_bytes()).unwrap();
}

#[test]
fn sizes_are_bounded() {
    assert_refused(".global .u64 a[4294967296][4294967296];", "", limits::VARIABLE_BYTES);
    assert_refused("", &"ret;".repeat(limits::STATEMENTS + 1), limits::STATEMENTS);
    assert_refused(".global .align 2147483648 .u8 a;", "", limits::ALIGNMENT);
    assert_refused(".global .u8 a<4000000000>;", "", limits::SYMBOLS);
    assert_refused("", ".shared .u8 a<4000000000>;", limits::SYMBOLS);
    assert_refused("", ".local .u8 a[4000000000];", limits::FRAME_BYTES);
    assert_refused("", ".param .u8 a[4000000000];", limits::ARGUMENT_BYTES);
    assert_refused("", "list: .branchtargets a<4000000000>;", limits::OPERANDS);
    assert_refused("", &format!(".local .u8 {}<2>;", "a".repeat(200)), limits::RANGE_NAME_BYTES);
    assert_refused("", &format!("add.u32 {}r;", "r,".repeat(limits::OPERANDS)), limits::OPERANDS);
}

#[test]
fn large_declarations_cost_nothing_until_used() {
    let text = module(".global .u8 huge[1099511627776] = {7};", ".reg .b32 x<4000000000>; mov.u32 x3999999999, 1;");
    let program = load(text.as_bytes()).unwrap();
    let huge = &program.variables()[program.find_variable("huge").unwrap().index()];
    assert_eq!((huge.bytes, &*huge.initial_bytes(|_| 0)), (1 << 40, &[7][..]));
}
