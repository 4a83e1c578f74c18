//! Keeps `docs/coverage.md` true. `UPDATE_COVERAGE=1 cargo test -p cardless-capi coverage` rewrites it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::support::*;

const INTRODUCTION: &str = "\
A function that is [not supported](#not-supported) returns `CUDA_ERROR_NOT_SUPPORTED` and names itself on standard error.
A name stands for all of its forms (`_v2` and later, `_ptds` and `_ptsz`), unless only some of them work.
[driver.md](driver.md) has the limits of those that work.

This page is generated from the function table by `UPDATE_COVERAGE=1 cargo test -p cardless-capi coverage`.
";

/// Parts of the names of the functions that do not work, and why.
const REASONS: &[(&[&str], &str)] = &[
    (&["cuGetExportTable"], "NVIDIA's private interfaces. It says which file asked for one, and what to do"),
    (&["cuArrayGetPlane", "VDPAU"], "there is no video decoder, and so no video format"),
    (&["cuEGLStream"], "Mesa has no EGL streams"),
    (
        &["EGLRegisterImage", "EglFrame"],
        "an EGL image is shared with no mapping, so there is no moment at which to copy it",
    ),
    (&["EGLSync", "NvSci"], "only Tegra has it"),
    (&["cuDeviceGetLuid"], "only Windows has it"),
    (
        &["cuGLCtxCreate", "cuGLMapBufferObject", "GetMappedPointer", "cuMemHostGetDevicePointer"],
        "these oldest forms have addresses of 32 bits, which this memory cannot have",
    ),
    (
        &["cuStreamBatchMemOp", "cuStreamWaitValue", "cuStreamWriteValue"],
        "CUDA 12 replaced these first forms, which needed an option of the kernel's module",
    ),
    (&["Decompress"], "an H100 has no engine for it either"),
    (&["Im2colWide"], "only cards after the H100 have it"),
    (&["GPUDirectRDMA", "HandleForAddressRange"], "there is no bus on which other hardware could reach the memory"),
    (&["AsyncNotification"], "it tells of a memory budget that the system sets, and there is none"),
    (&["UnifiedFunction"], "a function pointer has a meaning only in its own module"),
    (&["cuCheckpoint", "cuCoredump"], "these are for tools that read a GPU's state"),
    (&["cuProfilerInitialize"], "CUDA 12 removed it, and the profiler that it set up"),
];

/// `cuGetExportTable` has a function, but only to explain itself.
fn works(symbol: &str) -> bool {
    is_implemented(symbol) && symbol != "cuGetExportTable"
}

fn title(topic: &str) -> &str {
    match topic {
        "array" => "Arrays",
        "context" => "Contexts",
        "copy" => "Copies and memsets",
        "device" => "Devices",
        "graph" => "Graphs",
        "interop" => "Graphics and external resources",
        "launch" => "Functions and launches",
        "memory" => "Memory",
        "module" => "Modules, libraries and the linker",
        "pool" => "Memory pools",
        "stream" => "Streams and events",
        "system" => "Start, errors and tools",
        "texture" => "Textures and surfaces",
        other => other,
    }
}

fn page() -> String {
    let (mut topics, mut missing) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for function in FUNCTIONS {
        let mut forms = FUNCTIONS.iter().filter(|form| form.base == function.base);
        let name = if forms.all(|form| works(form.symbol) == works(function.symbol)) {
            function.base
        } else {
            function.symbol
        };
        if works(function.symbol) {
            topics.entry(title(function.topic)).or_default().insert(name);
        } else {
            let reason = REASONS.iter().position(|(parts, _)| parts.iter().any(|part| name.contains(part)));
            missing.entry(reason.unwrap_or_else(|| panic!("give a reason for {name}"))).or_default().insert(name);
        }
    }
    let working = FUNCTIONS.iter().filter(|function| works(function.symbol)).count();
    let mut page = format!(
        "# Driver API coverage\n\n`libcuda.so.1` exports all {} symbols of the CUDA 13.0 driver API, and {working} of them work.\n{INTRODUCTION}",
        FUNCTIONS.len()
    );
    page += "\n## Not supported\n\n| Functions | Why |\n|---|---|\n";
    for (reason, names) in missing {
        writeln!(page, "| `{}` | {} |", Vec::from_iter(names).join("` `"), REASONS[reason].1).unwrap();
    }
    for (title, names) in topics {
        write!(page, "\n## {title}\n").unwrap();
        let mut width = usize::MAX / 2;
        for name in names {
            let is_full = width + name.len() > 116;
            width = name.len() + 3 + if is_full { 0 } else { width };
            write!(page, "{}`{name}`", if is_full { '\n' } else { ' ' }).unwrap();
        }
        page.push('\n');
    }
    page
}

#[test]
fn the_coverage_page_is_what_the_table_says() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/coverage.md");
    if std::env::var_os("UPDATE_COVERAGE").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page(), "run this test with UPDATE_COVERAGE=1");
}

#[test]
fn every_symbol_has_a_function_of_its_own() {
    assert!(FUNCTIONS.iter().all(|function| lookup(function.symbol).is_some()));
    assert_eq!(lookup("cuMemAlloc_v2"), Some(cuMemAlloc_v2 as *const c_void));
    assert_eq!(lookup("cuNoSuchCall"), None);
}
