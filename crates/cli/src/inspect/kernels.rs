//! Finds a file's kernels, and judges each by lowering it as a launch would.

use cardless_ptx::fatbin::{self, FatbinError, ImageKind, USUAL_CAPABILITY, cubin};
use cardless_ptx::{Architecture, LowerOptions, Module, Program, dotted};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use serde::Serialize;

use super::Report;

/// Where `-rdc=true` puts the images that are linked together.
const RELOCATABLE_SECTION: &str = "__nv_relfatbin";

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
            if let Some(target) = add_linked(&[file.to_vec()], report).filter(|it| !it.has_ptx_for(USUAL_CAPABILITY)) {
                report
                    .problems
                    .push(format!("the PTX is for sm_{target}; run with --compute-capability {}", dotted(target.sm)));
            }
        }
        _ if cubin::is_cubin(file) => {
            add_without_ptx(file, &FatbinError::NoPtx { capability: USUAL_CAPABILITY }, report);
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
    let images: Vec<_> = fatbin::embedded(file).collect();
    let (capability, _) = fatbin::choose_capability(&images);
    report.capability = dotted(capability);
    for image in images {
        match fatbin::unpack(image, capability).map(|contents| contents.texts) {
            Ok(texts) if relocatable.as_ptr_range().contains(&image.as_ptr()) => to_link.extend(texts),
            Ok(texts) => _ = add_linked(&texts, report),
            Err(error @ (FatbinError::NoPtx { .. } | FatbinError::Mismatch(_))) => without_ptx.push((image, error)),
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
            None if matches!(error, FatbinError::Mismatch(_)) => report.problems.push(error.to_string()),
            None => {}
        }
    }
}

/// Adds the kernels of texts that are linked together, and returns the architecture that they are for.
fn add_linked(texts: &[Vec<u8>], report: &mut Report) -> Option<Architecture> {
    let program = texts.iter().map(|text| Module::parse(text)).collect::<Result<_, _>>().and_then(Program::link);
    let program = program.map_err(|error| report.problems.push(format!("invalid PTX: {error}"))).ok()?;
    report.kernels.extend(program.kernels().iter().enumerate().map(|(index, kernel)| {
        let problem = program.lower(index, LowerOptions::default()).err().map(|error| error.to_string());
        Kernel::new(&kernel.name, Some(format!("sm_{}", kernel.header.architecture())), problem)
    }));
    report.names.extend(program.kernels().iter().map(|kernel| kernel.name.clone()));
    program.kernels().iter().map(|kernel| kernel.header.architecture()).max()
}

fn add_without_ptx(machine_code: &[u8], reason: &FatbinError, report: &mut Report) {
    let Some(names) = cubin::kernels(machine_code) else { return report.problems.push(reason.to_string()) };
    let new = names.into_iter().filter(|&name| report.names.insert(name.into()));
    report.kernels.extend(new.map(|name| Kernel::new(name, None, Some(reason.to_string()))));
}
