//! How many registers a kernel would have on the card, where there is no machine code to say.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use cardless_ptx::fatbin::cubin;
use cardless_ptx::{Architecture, Features, KernelInfo, ir, least_registers};
use cardless_settings::private_folder;

use crate::device::capability;
use crate::device::registers_for;

pub(super) const MAX_REGISTERS: u32 = 255;
/// So many never limit a block's size or a multiprocessor's occupancy.
pub(super) const FEW_REGISTERS: u32 = 32;

/// The most that the assembler would allow itself. A kernel's own bounds come before the module's option.
pub(super) fn allowed(info: &KernelInfo, option: Option<u32>) -> u32 {
    let threads = info.tuning.required_threads.or(info.tuning.max_threads);
    let resident =
        threads.map(|shape| shape.into_iter().fold(info.tuning.min_blocks.unwrap_or(1), u32::saturating_mul));
    // Bounds that no multiprocessor meets are ignored in part.
    let by_bounds = resident.map(|threads| registers_for(threads).max(FEW_REGISTERS));
    info.tuning.max_registers.into_iter().chain(by_bounds).min().or(option).unwrap_or(MAX_REGISTERS).min(MAX_REGISTERS)
}

/// From `ptxas` if it is on the path, and otherwise a count that is not above the card's, unless it is too low to matter.
pub(super) fn count(info: &KernelInfo, kernel: &ir::Kernel, option: Option<u32>) -> u32 {
    let estimate = || least_registers(&kernel.functions[0]).max(FEW_REGISTERS).min(allowed(info, option));
    from_assembler(info, kernel, option).unwrap_or_else(estimate)
}

fn from_assembler(info: &KernelInfo, kernel: &ir::Kernel, option: Option<u32>) -> Option<u32> {
    let ptxas = which::which("ptxas").ok()?;
    let module = kernel.functions[0].instructions().next().map_or(0, |first| first.location.module);
    let text = kernel.modules.get(usize::from(module))?;
    let own = info.header.architecture();
    let target = if own.features == Features::Portable { Architecture { sm: capability(), ..own } } else { own };
    let mut arguments = vec![format!("-arch=sm_{target}"), format!("--entry={}", info.name)];
    arguments.extend(option.map(|count| format!("-maxrregcount={count}")));
    arguments.extend(info.header.debug.then(|| "-g".into()));

    let key = cardless_report::key_of((text, &arguments, &ptxas, fs::metadata(&ptxas).ok()?.len()));
    let record =
        private_folder::in_cache("kernels", |_| Ok(())).ok().map(|it| it.join(format!("{key:016x}.registers")));
    let remembered = record.as_ref().and_then(|file| fs::read_to_string(file).ok()?.strip_suffix('\n')?.parse().ok());
    let count = remembered.unwrap_or_else(|| {
        let count = assemble(&ptxas, &arguments, text, &info.name).unwrap_or(0);
        _ = record.map(|file| fs::write(file, format!("{count}\n")));
        count
    });
    (1..=MAX_REGISTERS).contains(&count).then_some(count)
}

fn assemble(ptxas: &Path, arguments: &[String], text: &str, name: &str) -> Option<u32> {
    let folder = tempfile::tempdir().ok()?;
    let [input, output] = ["kernel.ptx", "kernel.cubin"].map(|file| folder.path().join(file));
    fs::write(&input, text).ok()?;
    let mut command = Command::new(ptxas);
    command.args(arguments).arg(&input).arg("-o").arg(&output).env_remove("LD_PRELOAD");
    // The program may reap children itself, so the file tells how it went.
    _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
    cubin::registers(&fs::read(output).ok()?).into_iter().find(|(kernel, _)| kernel == name).map(|(_, count)| count)
}
