//! The lower bound on a kernel's registers.

use std::process::Command;

use cardless_ptx::fatbin::cubin;
use cardless_ptx::{LowerOptions, Program, least_registers};

/// A loop over `count` values of a type, each loaded first and stored last. `step` is for the value `X`, after `Y`.
fn kernel(count: usize, ty: &str, step: &str, rounds: &str, stride: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let loads = each(&|at| format!("ld.global.{ty} %v{at}, [p + {}];\n", 8 * at));
    let steps = each(&|at| step.replace('X', &format!("%v{at}")).replace('Y', &format!("%v{}", (at + 1) % count)));
    let stores = each(&|at| format!("st.global.{ty} [p + {}], %v{at};\n", 8 * at));
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 data, .param .u32 rounds) {{
        .reg .{ty} %v<{count}>; .reg .b32 n; .reg .b64 p; .reg .pred more;
        ld.param.u64 p, [data]; mov.u32 n, %tid.x; mad.wide.u32 p, n, {stride}, p; {rounds} {loads}
        again: {steps} sub.u32 n, n, 1; setp.ne.u32 more, n, 0; @more bra again; {stores} ret; }}"
    )
}

const UNKNOWN_ROUNDS: &str = "ld.param.u32 n, [rounds];";

fn bound(text: &str) -> u32 {
    least_registers(&Program::parse(text.as_bytes()).unwrap().lower(0, LowerOptions::default()).unwrap().functions[0])
}

#[test]
fn counts_the_words_that_a_loop_carries_and_no_halves() {
    let of = |ty, step| bound(&kernel(100, ty, step, UNKNOWN_ROUNDS, 800));
    assert_eq!([of("f32", "fma.rn.f32 X, X, X, Y;"), of("f64", "fma.rn.f64 X, X, X, Y;")], [75, 150]);
    assert_eq!(of("b16", "fma.rn.f16 X, X, X, Y;"), 0);
}

#[test]
#[ignore = "needs PTXAS"]
fn is_never_above_the_count_against_ptxas() {
    let steps = [
        ("f32", "fma.rn.f32 X, X, X, Y;"),
        ("f32", "add.f32 X, X, X;"),
        ("f64", "add.f64 X, X, Y;"),
        ("u32", "mad.lo.u32 X, X, 3, Y;"),
        ("u64", "add.u64 X, X, Y;"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let [source, output] = ["k.ptx", "k.cubin"].map(|name| folder.path().join(name));
    for (ty, step) in steps {
        for (count, rounds, stride) in
            [(48, UNKNOWN_ROUNDS, 800), (100, UNKNOWN_ROUNDS, 0), (100, "mov.u32 n, 2;", 800)]
        {
            let text = kernel(count, ty, step, rounds, stride);
            std::fs::write(&source, &text).unwrap();
            let mut ptxas = Command::new(std::env::var_os("PTXAS").expect("PTXAS should name the program"));
            assert!(ptxas.args(["-arch=sm_90", "-o"]).args([&output, &source]).status().unwrap().success());
            let (ours, theirs) = (bound(&text), cubin::registers(&std::fs::read(&output).unwrap())[0].1);
            assert!(ours <= theirs, "{ours} against {theirs} for {count} of `{step}` after `{rounds}`");
        }
    }
}
