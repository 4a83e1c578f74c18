//! Measures how long PTX takes to load.
//!
//! `cargo run --release -p cardless-ptx --example load_time [FILE.ptx...]`
//!
//! With no file it generates modules of 1 and 10 MB, in the style of nvcc, and prints the ratio of their times.

use std::error::Error;
use std::fmt::Write;
use std::time::{Duration, Instant};

use cardless_ptx::{LowerOptions, Program};

const TRIES: usize = 3;

fn generate(bytes: usize, steps_per_kernel: usize) -> Result<String, std::fmt::Error> {
    let mut text = String::from(".version 8.8\n.target sm_90\n.address_size 64\n");
    while text.len() < bytes {
        let (id, registers) = (text.len(), steps_per_kernel + 2);
        writeln!(text, ".visible .entry kernel_{id}(.param .u64 data)\n{{\n\t.reg .pred %p<{registers}>;")?;
        writeln!(text, "\t.reg .f32 %f<{registers}>;\n\t.reg .b32 %r<{registers}>;\n\t.reg .b64 %rd<{registers}>;")?;
        writeln!(text, "\tld.param.u64 %rd0, [data];\n\tmov.u32 %r0, %tid.x;")?;
        for (last, next) in (0..steps_per_kernel).zip(1..) {
            writeln!(text, "\tmad.lo.s32 %r{next}, %r{last}, 3, %r0;\n\tmad.wide.s32 %rd{next}, %r{next}, 4, %rd0;")?;
            writeln!(text, "\tsetp.ge.s32 %p{next}, %r{next}, 1024;\n\t@%p{next} bra $L__BB{next};")?;
            writeln!(text, "\tld.global.f32 %f{next}, [%rd{next}+4];")?;
            writeln!(text, "\tfma.rn.f32 %f{next}, %f{next}, 0f3F000000, %f{last};")?;
            writeln!(text, "\tst.global.f32 [%rd{next}], %f{next};\n$L__BB{next}:")?;
        }
        text.push_str("\tret;\n}\n");
    }
    Ok(text)
}

/// Prints the best time to load `text`, and the time to lower all of its kernels, and returns the former.
fn measure(label: &str, text: &[u8]) -> Result<Duration, Box<dyn Error>> {
    let program = Program::parse(text).map_err(|error| format!("{label}: {error}"))?;
    let load = (0..TRIES).map(|_| timed(|| Program::parse(text))).min().unwrap_or_default();
    let kernels = program.kernels().len();
    let lower = timed(|| {
        let refusals = (0..kernels).filter_map(|kernel| program.lower(kernel, LowerOptions::default()).err());
        refusals.for_each(|refusal| println!("{label}: {refusal}"));
    });
    println!(
        "{label}: {:.1} MB loads in {load:.2?}; lowering all {kernels} kernels takes {lower:.2?}",
        text.len() as f64 / 1e6
    );
    Ok(load)
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    std::hint::black_box(work());
    start.elapsed()
}

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = std::env::args().skip(1).collect();
    for path in &paths {
        measure(path, &std::fs::read(path)?)?;
    }
    if paths.is_empty() {
        let small = measure("many kernels", generate(1_000_000, 50)?.as_bytes())?;
        let large = measure("many kernels", generate(10_000_000, 50)?.as_bytes())?;
        measure("one kernel", generate(1_000_000, 41_000)?.as_bytes())?;
        println!("10 times the size takes {:.1} times as long", large.as_secs_f64() / small.as_secs_f64());
    }
    Ok(())
}
