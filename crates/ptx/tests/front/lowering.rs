//! What the driver and the engines are told about a kernel.

use cardless_ptx::ir::{Op, Terminator};
use cardless_ptx::{LowerOptions, Parameter};

use crate::harness::{load, lower, module};

#[test]
fn parameters_are_aligned_in_order() {
    let top = ".entry k(.param .u8 a, .param .u64 .ptr .align 1 b, .param .align 16 .b8 c[20]) .reqntid 8, 4 {}";
    let program = load(module(top, "").as_bytes()).unwrap();
    let kernel = &program.kernels()[program.find_kernel("k").unwrap()];
    assert_eq!(kernel.parameters, [(0, 1), (8, 8), (16, 20)].map(|(offset, bytes)| Parameter { offset, bytes }));
    assert_eq!((kernel.parameter_bytes, kernel.tuning.required_threads), (36, Some([8, 4, 1])));
}

#[test]
fn only_shared_variables_in_use_take_room() {
    let top = ".shared .b8 unused[999]; .extern .shared .align 128 .b8 dynamic[];";
    let text = module(top, ".shared .b16 own; mov.u32 r, own; mov.u32 r, shared; mov.u32 r, dynamic;");
    let program = load(text.as_bytes()).unwrap();
    let layout = |for_checker| {
        let kernel = program.lower(0, LowerOptions { for_checker }).unwrap();
        (
            kernel.shared_variables.iter().map(|it| (it.offset, it.bytes)).collect::<Vec<_>>(),
            kernel.dynamic_shared_offset,
        )
    };
    assert_eq!(layout(false), (vec![(1024, 64), (1088, 2)], 1152));
    assert_eq!(layout(true), (vec![(1280, 64), (1600, 2)], 2048));
}

#[test]
fn an_unsupported_instruction_stops_only_the_kernels_that_reach_it() {
    let top = ".func far() { .reg .b32 r; .reg .b64 l; tex.2dms.v4.u32.s32 {r, r, r, r}, [l, {r, r, r, r}]; } .entry fine() {}";
    let program = load(module(top, "call far;").as_bytes()).unwrap();
    let lower = |name| program.lower(program.find_kernel(name).unwrap(), LowerOptions::default());
    assert!(lower("fine").is_ok());
    assert_eq!(lower("kernel").unwrap_err().to_string(), "`tex.2dms.v4.u32.s32` at line 1 of the PTX is not supported");
}

#[test]
fn an_indirect_call_brings_in_every_function_whose_address_is_taken() {
    let top = ".extern .func free(.param .b64 p); .func a() {} .func b() {} .global .u64 table[2] = {a, free};";
    let names = |body| lower(top, body).functions.into_iter().map(|function| function.name).collect::<Vec<_>>();
    assert_eq!(names("mov.u64 l, a;"), ["kernel"]);
    assert_eq!(names("call l, table;"), ["kernel", "free", "a"]);
}

#[test]
fn a_guard_is_a_select_on_arithmetic_and_a_branch_around_memory() {
    let kernel = lower("", "@p add.u32 r, r, 1; unused: @p st.u32 [l], r; ret; trap;");
    let blocks = &kernel.functions[0].blocks;
    assert_eq!(blocks[0].instructions.iter().map(|it| it.op == Op::Select).collect::<Vec<_>>(), [false, true]);
    assert!(matches!(blocks[0].terminator, Terminator::Branch { .. }));
    assert!(matches!(blocks[1].instructions[..], [ref only] if matches!(only.op, Op::Store(_))));
    assert_eq!(blocks.len(), 3);
}

#[test]
fn a_branch_goes_to_the_innermost_label_of_its_name() {
    let body = "a: membar.gl; { { @p bra a; @p bra b; } @p bra b; { @p bra a; a: membar.gl; } b: membar.gl; } b: trap;";
    let function = &lower("", &body.replace("membar", "\nmembar")).functions[0];
    let targets = function.blocks.iter().filter_map(|block| match block.terminator {
        Terminator::Branch { then, .. } => Some(function[then].instructions[0].location.ptx_line),
        _ => None,
    });
    assert_eq!(targets.collect::<Vec<_>>(), [3, 5, 5, 4]);
}

#[test]
fn a_location_is_the_innermost_line_of_the_users_own() {
    let top = r#".file 1 "/home/a/main.cu" .file 2 "/home/a/util.cuh" .file 3 "/usr/local/cuda/include/sm_30_intrinsics.hpp""#;
    let body = ".loc 1 10 1 membar.gl;
        .loc 2 20 1, function_name label, inlined_at 1 10 1 membar.gl;
        .loc 3 30 1, function_name label + 4, inlined_at 2 20 1
        .loc 3 40 1, function_name label, inlined_at 3 30 1 membar.gl;";
    let kernel = lower(top, body);
    let places = kernel.functions[0].instructions().map(|it| it.location);
    let places: Vec<_> =
        places.map(|at| (&*kernel.files[usize::from(at.source_file)], at.source_line, at.ptx_line)).collect();
    assert_eq!(places, [("/home/a/main.cu", 10, 2), ("/home/a/util.cuh", 20, 3), ("/home/a/util.cuh", 20, 5)]);
}

#[test]
fn a_shared_address_is_not_judged_as_a_barriers_number() {
    let kernel = lower(".shared .b8 tile[64];", "bar.sync tile+4, tile+1;");
    assert!(kernel.functions[0].instructions().any(|each| matches!(each.op, Op::Barrier(_))));
}

#[test]
fn a_pair_of_long_words_that_bypasses_the_cache_moves_whole() {
    for (body, is_whole) in [("ld.cg.v2.u64 {l, l}, [l];", true), ("ld.global.cg.nc.v2.u64 {l, l}, [l];", false)] {
        let kernel = lower("", body);
        let is_strong = |op| matches!(op, Op::Load(access) if access.order.is_strong());
        assert_eq!(kernel.functions[0].instructions().any(|each| is_strong(each.op)), is_whole, "{body}");
    }
}
