//! Several modules as one program.

use cardless_ptx::ir::window;
use cardless_ptx::{Error, ErrorKind, LowerOptions, Module, Program, VariableKind};

use crate::harness::{self, HEADER};

pub const SAMPLE: [&str; 3] = [
    ".extern .func (.reg .b32 d) helper(.reg .b32 s); .extern .global .u32 counter[]; .global .u32 private = 1;
     .common .global .u8 pool[4]; .weak .func hook() { trap; }
     .visible .entry kernel() { .reg .b32 r; ld.global.u32 r, [counter]; call (r), helper, (r); call hook; }",
    ".visible .global .u32 counter[2] = {5, 6}; .global .u32 private = 2; .common .global .u8 pool[64];
     .shared .b8 scratch[24]; .visible .func (.reg .b32 d) helper(.reg .b32 s) { ld.shared.u32 d, [scratch]; }",
    ".extern .global .u32 counter[2]; .visible .func hook() { membar.gl; } .func other(); .alias other, hook;
     .visible .const .u64 pointers[2] = {generic(counter) + 4, other};",
];

fn link(texts: &[&str]) -> Result<Program, Error> {
    let modules = texts.iter().map(|text| Module::parse(format!("{HEADER} {text}").as_bytes()).unwrap());
    Program::link(modules.collect()).inspect(harness::verify)
}

#[test]
fn each_name_goes_to_its_strongest_definition() {
    let program = link(&SAMPLE).unwrap();
    let sizes: Vec<_> = program.variables().iter().map(|variable| (variable.name.as_str(), variable.bytes)).collect();
    assert_eq!(sizes, [("private", 4), ("counter", 8), ("private", 4), ("pool", 64), ("pointers", 16)]);

    let kernel = program.lower(0, LowerOptions::default()).unwrap();
    let homes: Vec<_> =
        kernel.functions.iter().map(|it| (&*it.name, it.instructions().last().unwrap().location.module)).collect();
    assert_eq!(homes, [("kernel", 0), ("helper", 1), ("hook", 2)]);
    assert_eq!(program.footprint(0).shared_bytes, 24);
    assert_eq!(program.footprint(0).variables, [program.find_variable("counter").unwrap()]);
}

#[test]
fn initial_values_hold_addresses_from_other_modules() {
    let program = link(&SAMPLE).unwrap();
    let pointers = &program.variables()[program.find_variable("pointers").unwrap().index()];
    let bytes = pointers.initial_bytes(|id| 0x1000 * u64::from(id.0));
    let [variable, function] = [0, 8].map(|start| u64::from_le_bytes(bytes[start..][..8].try_into().unwrap()));
    assert_eq!((pointers.kind, variable), (VariableKind::Constant, 0x1004));
    let kernel = program.lower(0, LowerOptions::default()).unwrap();
    assert_eq!((kernel.functions[2].address, function >> 32), (Some(function), window::FUNCTION >> 32));
}

#[test]
fn conflicts_and_gaps_name_the_symbol() {
    let (user, defines) = (".extern .global .u32 a; .entry k() { st.global.u32 [a], 1; }", ".visible .global .u32 a;");
    for (texts, kind, cause) in [
        ([defines, defines], ErrorKind::Invalid, "`a` is also defined in another module (in module 2)"),
        (
            [user, ".visible .global .u64 a;"],
            ErrorKind::Invalid,
            "`a` is declared differently in another module (in module 2)",
        ),
        ([user, ".global .u32 a;"], ErrorKind::Unresolved, "`a` is used, and no module defines it (in module 1)"),
    ] {
        let error = link(&texts).unwrap_err();
        assert_eq!((error.kind, error.cause.as_str()), (kind, cause));
    }
}

#[test]
fn a_declaration_may_add_a_result_and_nothing_else() {
    let user = ".extern .func (.reg .b64 d) f(.reg .b32 s); .entry k() { .reg .b64 l; call (l), f, (1); }";
    let void = ".visible .func f(.reg .b32 s) { membar.gl; }";
    for texts in [[user, void], [void, user]] {
        assert_eq!(link(&texts).unwrap().lower(0, LowerOptions::default()).unwrap().functions.len(), 2);
    }
    for other in [".visible .func f() {}", ".visible .func (.reg .b32 d) f(.reg .b32 s) {}"] {
        assert!(link(&[user, other]).unwrap_err().cause.contains("declared differently"));
    }
}

#[test]
fn a_library_function_that_nothing_calls_may_call_what_is_missing() {
    let library = ".extern .func gone(); .visible .func spare() { call gone; }";
    link(&[library, ".entry k() {}"]).unwrap();
    let error = link(&[library, ".extern .func spare(); .entry k() { call spare; }"]).unwrap_err();
    assert_eq!(error.cause, "`gone` is used, and no module defines it (in module 1)");
}

#[test]
fn the_device_runtime_links_and_only_its_grid_functions_run() {
    let program =
        link(&[".extern .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags);
        .extern .func cudaDeviceSynchronize();
        .entry grid() { call (_), cudaCGSynchronize, (0, 0); }
        .entry nested() { call cudaDeviceSynchronize; }"])
        .unwrap();
    assert_eq!(program.lower(0, LowerOptions::default()).unwrap().functions.len(), 3);
    let refusal = program.lower(1, LowerOptions::default()).unwrap_err();
    assert_eq!((refusal.what.as_str(), refusal.line), ("call cudaDeviceSynchronize", 4));
}

#[test]
fn a_skimmed_module_lowers_as_a_checked_one() {
    let direct =
        ".shared .b32 own[4]; { .global .u32 nested = 5; ld.global.u32 r, /* ; */ [nested]; } again : @p bra again;
        st.shared.u32 [own+4], // ;
        8/2; { .param .b32 a, b; call (a), function, (b); } mov.u64 l, function;";
    let indirect =
        "{ .param .b32 a, b; any: .callprototype (.param .b32 _) _ (.param .b32 _); call (a), l, (b), any; }";
    for more in ["", indirect] {
        let text = crate::harness::module(".entry first() { .shared .b8 x[9]; ret; }", &format!("{direct} {more}"));
        let [checked, skimmed] = [Module::parse, Module::skim].map(|read| {
            let program = Program::link(vec![read(text.as_bytes()).unwrap()]).unwrap();
            let kernel = program.lower(1, Default::default()).unwrap();
            let lines =
                kernel.functions.iter().flat_map(|it| it.instructions()).map(|it| (it.op, it.location.ptx_line));
            (format!("{:?} {:?}", program.footprint(1), kernel.shared_variables), lines.collect::<Vec<_>>())
        });
        assert_eq!(checked, skimmed);
    }
}

#[test]
fn a_mistake_in_a_skimmed_module_refuses_only_its_kernel() {
    let text = crate::harness::module(".entry sound() { ret; }", "frobnicate r;");
    let program = Program::link(vec![Module::skim(text.as_bytes()).unwrap()]).unwrap();
    program.lower(0, Default::default()).unwrap();
    let refusal = program.lower(1, Default::default()).unwrap_err();
    assert_eq!((refusal.line, refusal.what.as_str()), (2, "there is no instruction `frobnicate`"));
}
