//! How a program or shared library reaches CUDA: its runtime, and any of NVIDIA's closed libraries.

use object::elf::{DT_NEEDED, ET_DYN, ET_EXEC};
use object::read::elf::{Dyn, ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSymbol};

use super::Report;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub(super) fn examine(file: &[u8], report: &mut Report) {
    let Ok(elf) = Elf::parse(file) else { return };
    if !matches!(elf.elf_header().e_type(LittleEndian), ET_EXEC | ET_DYN) {
        return;
    }
    let needed = needed_libraries(&elf, file).unwrap_or_default();
    // The stand-in for cuDNN only lets frameworks start.
    let is_replaced = |library: &str| crate::libraries::carries(library) && !library.starts_with("libcudnn");
    for library in needed.iter().filter(|library| cardless_abi::is_closed_library(library) && !is_replaced(library)) {
        report.problems.push(format!("it uses {library}, one of NVIDIA's closed libraries, which need a real GPU"));
    }

    let has = |name| elf.symbols().chain(elf.dynamic_symbols()).any(|s| s.is_definition() && s.name() == Ok(name));
    let imports = |name| elf.dynamic_symbols().any(|symbol| symbol.is_undefined() && symbol.name() == Ok(name));
    let too_old = "its runtime is older than CUDA 9.2; build it with a later toolkit";
    let (runtime, problem) = if let Some(library) = needed.iter().find(|name| name.starts_with("libcudart.so")) {
        let provided = crate::libraries::carries(library);
        (format!("shared, {library}"), (!provided).then_some(too_old))
    } else if has("cudaGetExportTable") {
        let problem = if needed.is_empty() {
            Some("it is linked with -static, so nothing can be loaded into it; link it dynamically")
        } else {
            (has("cudaConfigureCall") && !has("__cudaPushCallConfiguration")).then_some(too_old)
        };
        ("static, redirected by `cardless run`".into(), problem)
    } else if elf.section_by_name(".nvFatBinSegment").is_some() && !imports("__cudaRegisterFatBinary") {
        let problem =
            "a stripped static runtime cannot be redirected; do not strip it, or build with `nvcc -cudart shared`";
        ("static, stripped".into(), Some(problem))
    } else {
        return;
    };
    report.runtime = Some(runtime);
    report.problems.extend(problem.map(String::from));
}

fn needed_libraries<'a>(elf: &Elf<'a>, file: &'a [u8]) -> Option<Vec<&'a str>> {
    let (entries, names) = elf.elf_section_table().dynamic(LittleEndian, file).ok()??;
    let names = elf.elf_section_table().strings(LittleEndian, file, names).ok()?;
    let needed = entries.iter().filter(|entry| entry.tag32(LittleEndian) == Some(DT_NEEDED));
    needed.map(|entry| str::from_utf8(entry.string(LittleEndian, names).ok()?).ok()).collect()
}
