//! Links the small C libraries that exist for their names: sonames and symbol versions, which a `cdylib` cannot have.

use std::fmt::Write as _;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::{Library, Result};

macro_rules! functions {
    ($($_function:ident $_parameters:tt -> $_result:ty
        = $($symbol:ident in $oldest:literal..=$newest:literal $(with $per_thread:ident)?),+;)*) => {
        /// The runtime's symbols, with the first and last release that has them.
        const SYMBOLS: &[(&str, u32, u32)] =
            &[$($((stringify!($symbol), $oldest, $newest), $((stringify!($per_thread), $oldest, $newest),)?)+)*];
    };
}

macro_rules! libraries {
    ($($soname:literal in $oldest:literal..=$newest:literal: $($_releases:expr),+;)*) => {
        const RUNTIMES: &[(&str, u32, u32)] = &[$(($soname, $oldest, $newest)),*];
    };
}

include!("../../cudart/src/table/functions.rs");
include!("../../cudart/src/table/libraries.rs");

const JIT_LINK_VERSIONS: [&str; 2] = ["12", "13"];

/// What other libraries import from nvJitLink, each under a name per toolkit version.
const JIT_LINK_FUNCTIONS: [&str; 15] = [
    "Create",
    "Destroy",
    "AddData",
    "AddFile",
    "Complete",
    "GetLinkedCubinSize",
    "GetLinkedCubin",
    "GetLinkedPtxSize",
    "GetLinkedPtx",
    "GetLinkedLTOIRSize",
    "GetLinkedLTOIR",
    "GetErrorLogSize",
    "GetErrorLog",
    "GetInfoLogSize",
    "GetInfoLog",
];

pub fn build(out: &Path) -> Result<Vec<Library>> {
    let runtimes =
        RUNTIMES.iter().map(|&(name, oldest, newest)| link(name.into(), &runtime_source(oldest, newest), out));
    let linkers =
        JIT_LINK_VERSIONS.map(|major| link(format!("libnvJitLink.so.{major}"), &jit_link_source(major)?, out));
    runtimes.chain(linkers).collect()
}

fn runtime_source(oldest: u32, newest: u32) -> String {
    let symbols = SYMBOLS.iter().filter(|&&(_, from, to)| from <= newest && oldest <= to);
    let functions: String = symbols.map(|(name, ..)| format!(" X({name})")).collect();
    let forwarder = include_str!("../../cudart/forwarder.c");
    format!("#define RELEASES {oldest}, {newest}\n#define FUNCTIONS(X){functions}\n{forwarder}")
}

/// nvJitLink turns PTX into machine code. Clients that find one without `nvJitLinkVersion` link through the driver
/// instead. The other functions are there so that libraries which import them still load, and fail if called.
fn jit_link_source(major: &str) -> Result<String> {
    let mut source = String::from(
        r#"#include <stdio.h>
static int refuse(void) {
    fputs("cardless: nvJitLink makes machine code, which cardless does not run\n"
          "  help: link PTX through the driver, with cuLinkCreate\n", stderr);
    return 6; /* NVJITLINK_ERROR_INTERNAL */
}
"#,
    );
    for function in JIT_LINK_FUNCTIONS {
        for minor in 0..10 {
            writeln!(source, "int __nvJitLink{function}_{major}_{minor}(void) __attribute__((alias(\"refuse\")));")?;
        }
    }
    Ok(source)
}

/// Links `source` as the library `name`, which is also the version of its symbols.
fn link(name: String, source: &str, out: &Path) -> Result<Library> {
    let (c_file, version_script) = (format!("{name}.c"), format!("{name}.map"));
    fs::write(out.join(&c_file), source)?;
    fs::write(out.join(&version_script), format!("{name} {{ global: cuda*; __cuda*; __nvJitLink*; local: *; }};\n"))?;
    let compiler = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let status = Command::new(&compiler)
        .current_dir(out)
        .args(["-shared", "-fPIC", "-O1", "-s", &c_file, "-o", &name, "-Wl,--as-needed", "-ldl"])
        .arg(format!("-Wl,-soname,{name},--version-script,{version_script},-rpath,$ORIGIN"))
        .status()
        .map_err(|error| format!("cannot run the C compiler `{compiler}`: {error}"))?;
    if !status.success() {
        return Err(format!("linking {name} failed").into());
    }
    Ok(Library { file: out.join(&name), name })
}
