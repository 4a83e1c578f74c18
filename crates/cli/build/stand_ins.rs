//! Links the stand-ins for NVIDIA's libraries, which have their sonames and symbols, and `nvidia-smi`.

use std::fmt::Write as _;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::{Library, Result};

include!("../../libraries/sonames.rs");

/// `source` is the folder of the libraries' crate.
pub fn build(source: &Path, out: &Path) -> Result<Vec<Library>> {
    let mut files = Vec::new();
    for (table, versions, is_versioned) in SONAMES {
        let rows = fs::read_to_string(source.join(format!("tables/{table}.txt")))?;
        let names = rows.lines().filter(|row| !row.starts_with('#')).filter_map(|row| row.split([' ', ':']).next());
        let mut code = format!("#define TABLE \"{table}\"\n#define FUNCTIONS(X)");
        names.into_iter().try_for_each(|name| write!(code, " X({name})"))?;
        fs::write(out.join("stand_in.c"), format!("{code}\n{}", include_str!("../../libraries/stand_in.c")))?;
        compile(out, &["-c", "-fPIC", "stand_in.c"])?;
        for version in versions {
            let name = format!("lib{table}.so.{version}");
            let tag = if is_versioned { name.as_str() } else { "" };
            fs::write(out.join("stand_in.map"), format!("{tag} {{ global: *; }};\n"))?;
            let linking = format!("-Wl,-soname,{name},--version-script,stand_in.map,-rpath,$ORIGIN");
            compile(out, &["-shared", "stand_in.o", "-o", &name, &linking, "-ldl"])?;
            files.push(Library { file: out.join(&name), name });
        }
    }
    fs::write(out.join("nvidia-smi.c"), include_str!("../../libraries/nvml/nvidia-smi.c"))?;
    compile(out, &["nvidia-smi.c", "-o", "nvidia-smi", "-Wl,-rpath,$ORIGIN/..", "-ldl"])?;
    files.push(Library { name: "bin/nvidia-smi".into(), file: out.join("nvidia-smi") });
    Ok(files)
}

fn compile(out: &Path, arguments: &[&str]) -> Result<()> {
    let compiler = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let status = Command::new(&compiler).current_dir(out).args(["-O1", "-s"]).args(arguments).status();
    match status.map_err(|error| format!("cannot run the C compiler `{compiler}`: {error}"))?.success() {
        true => Ok(()),
        false => Err(format!("`{compiler} {}` failed", arguments.join(" ")).into()),
    }
}
