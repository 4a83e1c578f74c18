//! Keeps `docs/coverage.md` true. `UPDATE_COVERAGE=1 cargo test -p cardless-capi coverage` rewrites it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::support::*;

const INTRODUCTION: &str = "\
A function that is not supported returns `CUDA_ERROR_NOT_SUPPORTED` and names itself on standard error. Each name stands
for all of its forms: `_v2` and later, `_ptds` and `_ptsz`. [driver.md](driver.md) has the limits of those that work.

This page is generated from the function table by `UPDATE_COVERAGE=1 cargo test -p cardless-capi coverage`.
";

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
    let mut topics: BTreeMap<_, [BTreeSet<_>; 2]> = BTreeMap::new();
    for function in FUNCTIONS {
        let works = is_implemented(function.symbol);
        let mut forms = FUNCTIONS.iter().filter(|form| form.base == function.base);
        let name = if forms.all(|form| is_implemented(form.symbol) == works) { function.base } else { function.symbol };
        topics.entry(title(function.topic)).or_default()[usize::from(!works)].insert(name);
    }
    let working = FUNCTIONS.iter().filter(|function| is_implemented(function.symbol)).count();
    let mut page = format!(
        "# Driver API coverage\n\n`libcuda.so.1` exports all {} symbols of the CUDA 13.0 driver API, and {working} of them work.\n{INTRODUCTION}",
        FUNCTIONS.len()
    );
    for (title, names) in topics {
        write!(page, "\n## {title}\n").unwrap();
        for (label, names) in
            ["Supported", "Not supported"].into_iter().zip(names).filter(|(_, names)| !names.is_empty())
        {
            let mut line = format!("\n**{label}:**");
            for name in names {
                if line.len() + name.len() > 116 {
                    page += &std::mem::replace(&mut line, format!("\n`{name}`"));
                } else {
                    write!(line, " `{name}`").unwrap();
                }
            }
            writeln!(page, "{line}").unwrap();
        }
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
