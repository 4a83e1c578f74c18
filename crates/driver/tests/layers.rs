//! Keeps the driver in layers: a module names only those before it, and adds methods only to its own types.

use std::path::{Path, PathBuf};

/// Lowest first. Modules in one entry own each other's objects.
#[rustfmt::skip]
const ORDER: &[&str] = &[
    // base
    "error", "handle", "range", "environment", "journal", "process", "log", "check",
    // memory
    "device", "memory",
    // queues
    "context stream",
    // work
    "texture", "tensor_map", "transfer", "module", "launch", "task", "sharing", "external", "pool", "mapped", "multicast", "operation",
    // graphs
    "graph",
    // calls
    "graphics", "lifecycle", "submit",
];

fn rank(module: &str) -> Option<usize> {
    ORDER.iter().position(|entry| entry.split(' ').any(|name| name == module))
}

/// Each source file with the rank of its module, and its text without comments.
fn sources(folder: &Path, module: Option<&str>) -> Vec<(PathBuf, usize, String)> {
    let mut found = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let module = module.unwrap_or(path.file_stem().unwrap().to_str().unwrap());
        if path.is_dir() {
            found.extend(sources(&path, Some(module)));
        } else if module != "lib" {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
            found.push((
                path.clone(),
                rank(module).unwrap_or_else(|| panic!("give `{module}` a place in ORDER")),
                code,
            ));
        }
    }
    found
}

fn all_sources() -> Vec<(PathBuf, usize, String)> {
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), None)
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

#[test]
fn no_module_names_a_later_one() {
    for (path, own, code) in all_sources() {
        for rest in code.split("crate::").skip(1) {
            let list = rest.strip_prefix('{').map_or(first_word(rest), |list| list.split(';').next().unwrap());
            for name in list.split(',').map(first_word) {
                assert!(rank(name).is_none_or(|named| named <= own), "{} names `{name}`", path.display());
            }
        }
    }
}

/// Such a method could be called from below without naming its module.
#[test]
fn no_module_adds_methods_to_a_type_from_below() {
    let sources = all_sources();
    for (path, own, code) in &sources {
        for name in code.lines().filter_map(|line| line.strip_prefix("impl ")?.strip_suffix(" {")) {
            let name = if name.contains(" for ") { continue } else { first_word(name.trim_start_matches("super::")) };
            let declares = |code: &str| {
                ["struct ", "enum "].iter().any(|keyword| code.split(keyword).skip(1).any(|it| first_word(it) == name))
            };
            let is_own = sources.iter().any(|(_, rank, code)| rank == own && declares(code));
            assert!(is_own, "{} adds methods to `{name}`", path.display());
        }
    }
}
