//! Random kernels must leave the same bits on the interpreter and on the JIT.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `RANDOM_KERNELS_SEED` | the first seed |
//! | `RANDOM_KERNELS_COUNT` | how many kernels to try |
//! | `RANDOM_KERNELS_FOLDER` | where to save each kernel and its output, for `suites/conformance/replay.py` on a GPU |

mod device;
mod generator;
mod program;
mod snippets;

use std::path::Path;
use std::{env, fs, io};

use cardless_exec::EngineChoice;
use device::Device;
use program::Program;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Leaves out one node after another, for as long as the program still fails.
fn shrink(mut program: Program, fails: impl Fn(&Program) -> bool) -> Program {
    let mut index = 0;
    while let Some(smaller) = program.without(index) {
        if fails(&smaller) { program = smaller } else { index += 1 }
    }
    program
}

fn input() -> Vec<u8> {
    let mut input = vec![0; program::INPUT_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut input);
    input
}

fn save(folder: &Path, seed: u64, program: &Program, output: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("input"), input())?;
    fs::write(folder.join(format!("{seed}.ptx")), program.to_string())?;
    fs::write(folder.join(format!("{seed}.out")), output)
}

#[test]
fn the_engines_agree() {
    let (input, interpreter, jit) = (input(), Device::new(EngineChoice::Interpreter), Device::new(EngineChoice::Jit));
    let interpret =
        |program: &Program| interpreter.run(program, &input).unwrap_or_else(|fault| panic!("{fault}\n{program}"));
    let difference = |program: &Program| match (interpret(program), jit.run(program, &input)) {
        (expected, Ok(found)) => {
            let at = expected.iter().zip(found).position(|(expected, found)| *expected != found)?;
            Some(format!("word {} of the output differs", at / 4))
        }
        (_, Err(fault)) => Some(fault.to_string()),
    };

    let (first, count) = (setting("RANDOM_KERNELS_SEED", 0), setting("RANDOM_KERNELS_COUNT", 32));
    for seed in first..first + count {
        let program = generator::generate(seed);
        if let Some(folder) = env::var_os("RANDOM_KERNELS_FOLDER") {
            save(folder.as_ref(), seed, &program, &interpret(&program)).expect("the folder is writable");
        }
        if let Some(how) = difference(&program) {
            eprintln!("seed {seed}: {how}");
            let smallest = shrink(program, |program| difference(program).is_some());
            panic!("seed {seed}: {how}, and still does in\n{smallest}");
        }
    }
}
