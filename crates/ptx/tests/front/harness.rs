//! Wraps fragments of PTX in whole modules.

use cardless_ptx::{Error, LowerOptions, Program, ir};

use crate::soundness;

pub const HEADER: &str = ".version 8.8 .target sm_90 .address_size 64";

const DECLARATIONS: &str = "\
    .global .u32 global[4]; .const .u64 constant; .shared .align 16 .b8 shared[64]; \
    .global .texref texture; .global .surfref surface; \
    .func (.param .b32 result) function(.param .b32 input) { ret; }";

const LOCALS: &str = "\
    .reg .pred p; .reg .b8 c; .reg .b16 h; .reg .b32 r; .reg .b64 l; .reg .b128 o; .reg .u32 u; .reg .s64 s; \
    .reg .f32 f; .reg .f64 d; .reg .v2 .b32 v2; .reg .v4 .f32 v4; .local .b8 local[16]; label:";

/// The body starts on line 2.
pub fn module_with(header: &str, top: &str, body: &str) -> String {
    format!("{header} {DECLARATIONS} {top} .visible .entry kernel(.param .u64 parameter) {{ {LOCALS}\n{body}\n}}\n")
}

pub fn module(top: &str, body: &str) -> String {
    module_with(HEADER, top, body)
}

/// The lines of a table, without its comments.
pub fn rows(table: &str) -> impl Iterator<Item = &str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub fn instructions() -> impl Iterator<Item = &'static str> {
    rows(include_str!("instructions.txt"))
}

/// Loads a module, and checks that each kernel that can run lowers to sound IR.
pub fn load(text: &[u8]) -> Result<Program, Error> {
    let program = Program::parse(text)?;
    verify(&program);
    Ok(program)
}

pub fn verify(program: &Program) {
    for index in (0..program.kernels().len()).filter(|&index| program.footprint(index).unsupported.is_none()) {
        for function in program.lower(index, LowerOptions::default()).unwrap().functions {
            soundness::check(&function).unwrap_or_else(|fault| panic!("{fault} in\n{function}"));
        }
    }
}

pub fn lower(top: &str, body: &str) -> ir::Kernel {
    let program = load(module(top, body).as_bytes()).unwrap();
    program.lower(program.find_kernel("kernel").unwrap(), LowerOptions::default()).unwrap()
}

pub fn refusal(text: &str) -> Error {
    Program::parse(text.as_bytes()).expect_err("the module should be refused")
}
