//! Finds a file's kernels, and judges each by lowering it as a launch would.

use std::collections::HashSet;

use cardless_ptx::fatbin::{self, FatbinError, ImageKind};
use cardless_ptx::{LowerOptions, Module, Program};
use object::read::elf::{ElfFile64, FileHeader, Sym};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use serde::Serialize;

use super::Report;

/// The architecture that the devices report by default.
const DEVICE_SM: u32 = 90;
/// Where `-rdc=true` puts the images that are linked together.
const RELOCATABLE_SECTION: &str = "__nv_relfatbin";
const CUDA_MACHINE: u16 = 190;
/// The bit of a symbol's `st_other` that marks a kernel in machine code.
const ENTRY_POINT: u8 = 0x10;

#[derive(Serialize)]
pub(super) struct Kernel {
    pub name: String,
    /// The name, demangled.
    pub signature: String,
    /// The architecture that its PTX is for.
    pub target: Option<String>,
    pub problem: Option<String>,
}

impl Kernel {
    fn new(name: &str, target: Option<String>, problem: Option<String>) -> Self {
        // With `-rdc=true`, a static kernel's name has a prefix that makes it unique.
        let mangled =
            if name.starts_with("__nv_static_") { name.find("__Z").map_or(name, |at| &name[at + 1..]) } else { name };
        let demangled = cpp_demangle::Symbol::new(mangled).ok().filter(|_| mangled.starts_with("_Z"));
        let signature = demangled.and_then(|symbol| symbol.demangle(&Default::default()).ok());
        Self { name: name.into(), signature: signature.unwrap_or_else(|| name.into()), target, problem }
    }
}

pub(super) fn examine(file: &[u8], report: &mut Report) {
    let elf = ElfFile64::<LittleEndian>::parse(file).ok();
    match fatbin::classify(file) {
        ImageKind::Text => {
            if let Some(sm) = add_linked(&[file.to_vec()], report).filter(|&sm| sm > DEVICE_SM) {
                report.problems.push(format!(
                    "the PTX is for sm_{sm}; run with --compute-capability {}.{}",
                    sm / 10,
                    sm % 10
                ));
            }
        }
        _ if elf.as_ref().is_some_and(|elf| elf.elf_header().e_machine(LittleEndian) == CUDA_MACHINE) => {
            add_without_ptx(file, &FatbinError::NoPtx { sm: DEVICE_SM, newer_ptx: None }, report);
        }
        ImageKind::Elf if elf.is_none() => report.problems.push("the file is damaged, or is not 64-bit ELF".into()),
        ImageKind::FatBinary if fatbin::embedded(file).next().is_none() => {
            report.problems.push("the fat binary is empty or cut short".into());
        }
        _ => {
            let relocatable = elf.and_then(|elf| elf.section_by_name(RELOCATABLE_SECTION)?.data().ok());
            add_images(file, relocatable.unwrap_or_default(), report);
        }
    }
}

/// Adds the kernels of every fat binary in `file`. Those within `relocatable` make one program.
fn add_images(file: &[u8], relocatable: &[u8], report: &mut Report) {
    let (mut to_link, mut without_ptx) = (Vec::new(), Vec::new());
    for image in fatbin::embedded(file) {
        match fatbin::unpack(image, DEVICE_SM) {
            Ok(texts) if relocatable.as_ptr_range().contains(&image.as_ptr()) => to_link.extend(texts),
            Ok(texts) => _ = add_linked(&texts, report),
            Err(error @ FatbinError::NoPtx { .. }) => without_ptx.push((image, error)),
            Err(error) => report.problems.push(error.to_string()),
        }
    }
    if !to_link.is_empty() {
        add_linked(&to_link, report);
    }
    // nvcc's device link adds machine code of its own, whose kernels, if any, are also there as PTX.
    for (image, error) in without_ptx {
        match fatbin::machine_code(image) {
            Some(code) => add_without_ptx(&code, &error, report),
            None if matches!(error, FatbinError::NoPtx { newer_ptx: Some(_), .. }) => {
                report.problems.push(error.to_string())
            }
            None => {}
        }
    }
}

/// Adds the kernels of texts that are linked together, and returns the architecture that they are for.
fn add_linked(texts: &[Vec<u8>], report: &mut Report) -> Option<u32> {
    let program = texts.iter().map(|text| Module::parse(text)).collect::<Result<_, _>>().and_then(Program::link);
    let program = program.map_err(|error| report.problems.push(format!("invalid PTX: {error}"))).ok()?;
    report.kernels.extend(program.kernels().iter().enumerate().map(|(index, kernel)| {
        let problem = program.lower(index, LowerOptions::default()).err().map(|error| error.to_string());
        Kernel::new(&kernel.name, Some(format!("sm_{}", kernel.header.sm)), problem)
    }));
    program.kernels().iter().map(|kernel| kernel.header.sm).max()
}

fn add_without_ptx(machine_code: &[u8], reason: &FatbinError, report: &mut Report) {
    let Ok(elf) = ElfFile64::<LittleEndian>::parse(machine_code) else {
        return report.problems.push(reason.to_string());
    };
    let known: HashSet<_> = report.kernels.iter().map(|kernel| kernel.name.clone()).collect();
    let entries = elf.symbols().filter(|symbol| symbol.elf_symbol().st_other() & ENTRY_POINT != 0);
    let names = entries.filter_map(|symbol| symbol.name().ok()).filter(|name| !known.contains(*name));
    report.kernels.extend(names.map(|name| Kernel::new(name, None, Some(reason.to_string()))));
}
