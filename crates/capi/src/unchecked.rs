//! Failures after which a kernel does not run. A program that ignores them must not pass the checker.

use std::sync::LazyLock;

use cardless_abi::*;
use cardless_driver::{Error, settings};
use cardless_exec::check::Origin;
use cardless_report::{Finding, Journal, Kind, key_of};

const LAUNCHES: [&str; 2] = ["cuLaunch", "cuGraphLaunch"];
const PREPARATIONS: [&str; 9] = [
    "cuModuleLoad",
    "cuModuleGetFunction",
    "cuLibraryLoad",
    "cuLibraryGetKernel",
    "cuKernelGetFunction",
    "cuFuncLoad",
    "cuLink",
    "cuGraphAddKernelNode",
    "cuGraphInstantiate",
];

/// Whether a kernel that the program wants is left out when `function` fails like this.
pub(crate) fn follows(function: &str, error: &Error) -> bool {
    let is_among = |starts: &[&str]| starts.iter().any(|start| function.starts_with(start));
    // Programs look for names that may not exist.
    function == "cuInit" || is_among(&LAUNCHES) || is_among(&PREPARATIONS) && error.status() != CUDA_ERROR_NOT_FOUND
}

/// It has a journal of its own, since the driver may never have started.
pub(crate) fn report(function: &'static str, error: &Error) {
    static JOURNAL: LazyLock<Option<Journal>> =
        LazyLock::new(|| settings::findings_folder().map(|it| Journal::new(it)));
    let Some(journal) = &*JOURNAL else { return };
    let message = format!("{function} failed with {:?}, so a kernel did not run: {error}", error.status());
    journal.add(key_of(&message), 1, || {
        let finding = Finding::new(Kind::Unchecked, &message).with_note(format!("it was {}", Origin::here(function)));
        error.help().into_iter().fold(finding, Finding::with_hint)
    });
}
