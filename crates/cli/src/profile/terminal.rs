//! The report for people: the lines that waste most, and then each kernel in brief.

use super::report::{Kernel, Report, grouped};
use super::waste::wastes;
use crate::output::{Page, YELLOW, shortened};

/// The JSON and the HTML hold them all.
const WASTES_SHOWN: usize = 5;
const KERNELS_SHOWN: usize = 10;

pub fn render(report: &Report, page: &mut Page) {
    let wastes = wastes(report);
    for waste in wastes.iter().take(WASTES_SHOWN) {
        let margin = waste.line.place.line.to_string().len();
        page.title(YELLOW, &format!("waste[{}]", waste.kind), &waste.message);
        page.place(&waste.line.place, margin);
        page.remark(&format!("in kernel `{}`", shortened(&waste.kernel.demangled)), margin);
        waste.cause.iter().for_each(|cause| page.remark(cause, margin));
        page.remark(&format!("help: {}", waste.hint), margin);
        page.line("");
    }
    let mut kernels: Vec<_> = report.kernels.iter().collect();
    kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total.instructions));
    for kernel in kernels.iter().take(KERNELS_SHOWN) {
        page.line(&format!(
            "{}: {}",
            shortened(&kernel.demangled),
            counted(kernel.profile.launches, "launch", "launches")
        ));
        summary(kernel).iter().for_each(|fact| page.line(&format!("  {fact}")));
        page.line("");
    }
    if wastes.len() > WASTES_SHOWN || kernels.len() > KERNELS_SHOWN {
        page.line("... and more, which --html and --json list");
    }
    page.line(&format!(
        "cardless profile: {}, {}",
        counted(kernels.len() as u64, "kernel", "kernels"),
        program(report)
    ));
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

pub fn program(report: &Report) -> String {
    let it = &report.program;
    let [to_device, to_host, within] = [it.bytes_to_device, it.bytes_to_host, it.bytes_within_device].map(grouped);
    let (launches, waits) = (counted(it.launches, "launch", "launches"), counted(it.waits, "wait", "waits"));
    format!(
        "{launches}, {waits}; bytes copied: {to_device} to the device, {to_host} to the host, {within} within the device"
    )
}

pub fn summary(kernel: &Kernel) -> Vec<String> {
    let it = &kernel.total;
    let traffic = [
        ("global loads", it.global_load_requests, it.global_load_sectors, "sectors", it.global_load_ideal_sectors),
        ("global stores", it.global_store_requests, it.global_store_sectors, "sectors", it.global_store_ideal_sectors),
        (
            "shared loads",
            it.shared_load_requests,
            it.shared_load_wavefronts,
            "wavefronts",
            it.shared_load_wavefronts - it.shared_load_conflicts,
        ),
        (
            "shared stores",
            it.shared_store_requests,
            it.shared_store_wavefronts,
            "wavefronts",
            it.shared_store_wavefronts - it.shared_store_conflicts,
        ),
    ];
    let traffic =
        traffic.into_iter().filter(|&(_, requests, ..)| requests > 0).map(|(what, requests, cost, unit, ideal)| {
            format!("{what}: {} requests, {} {unit} (at best {})", grouped(requests), grouped(cost), grouped(ideal))
        });
    let lanes =
        format!("{} instructions, with {:.1} of 32 lanes active", grouped(it.instructions), Kernel::active_lanes(it));
    traffic.chain([lanes, kernel.occupancy(), kernel.roofline.to_string()]).collect()
}
