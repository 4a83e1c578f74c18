//! Finds what each line wastes, and names the cause.

use cardless_report::profile::{Line, Request};

use super::report::{Kernel, Report, grouped};

pub struct Waste<'a> {
    pub kernel: &'a Kernel,
    pub line: &'a Line,
    pub kind: &'static str,
    /// Sectors, wavefronts, repeats of an atomic, or instructions' worth of idle lanes: each about a cycle.
    pub amount: u64,
    pub message: String,
    pub cause: Option<String>,
    pub hint: &'static str,
    pub request: Option<&'a Request>,
}

/// The largest first.
pub fn wastes(report: &Report) -> Vec<Waste<'_>> {
    let lines = report.kernels.iter().flat_map(|kernel| kernel.profile.lines.iter().map(move |line| (kernel, line)));
    let mut wastes: Vec<_> = lines.flat_map(|(kernel, line)| of_line(kernel, line)).collect();
    wastes.sort_by_key(|waste| std::cmp::Reverse(waste.amount));
    wastes
}

pub fn of_line<'a>(kernel: &'a Kernel, line: &'a Line) -> Vec<Waste<'a>> {
    let (it, mut wastes) = (&line.counts, Vec::new());
    let new =
        |kind, amount, message, hint| Waste { kernel, line, kind, amount, message, cause: None, hint, request: None };
    let verb = |request: &Request| if request.is_store { "stores" } else { "loads" };
    if let Some(request) = &line.worst_global {
        let (sectors, ideal) = match request.is_store {
            true => (it.global_store_sectors, it.global_store_ideal_sectors),
            false => (it.global_load_sectors, it.global_load_ideal_sectors),
        };
        let message =
            format!("global {} touch {} sectors where {} would do", verb(request), grouped(sectors), grouped(ideal));
        let (cause, hint) = global_cause(request);
        wastes.push(Waste {
            cause: Some(cause),
            request: Some(request),
            ..new("uncoalesced", sectors - ideal, message, hint)
        });
    }
    if let Some(request) = &line.worst_shared {
        let (wavefronts, conflicts) = match request.is_store {
            true => (it.shared_store_wavefronts, it.shared_store_conflicts),
            false => (it.shared_load_wavefronts, it.shared_load_conflicts),
        };
        let (all, ideal) = (grouped(wavefronts), grouped(wavefronts - conflicts));
        let message = format!("shared {} take {all} wavefronts where {ideal} would do", verb(request));
        let (cause, hint) = shared_cause(request);
        wastes.push(Waste {
            cause: Some(cause),
            request: Some(request),
            ..new("bank-conflict", conflicts, message, hint)
        });
    }
    if it.atomic_collisions > 0 {
        let (collisions, requests) = (grouped(it.atomic_collisions), grouped(it.atomic_requests));
        let message = format!("in {requests} atomic requests, {collisions} lanes wait for another with their address");
        let hint = "combine within the warp or the block first; the compiler does so only for integers at one address";
        wastes.push(new("atomic-collision", it.atomic_collisions, message, hint));
    }
    if let bytes @ 1.. = it.local_load_bytes + it.local_store_bytes {
        let hint = "an array stays in registers only if every index is a constant once loops are unrolled";
        wastes.push(new(
            "local-memory",
            bytes / 32,
            format!("{} bytes move to or from local memory", grouped(bytes)),
            hint,
        ));
    }
    // A branch at the edge of the data parts a few warps, and costs nothing.
    if 8 * it.divergent_branches > it.branches {
        let message = format!("{} of {} branches part a warp", grouped(it.divergent_branches), grouped(it.branches));
        let hint = "let whole warps take the same side, as by `threadIdx.x < n` for `threadIdx.x % n`";
        wastes.push(new("divergence", it.divergent_branches, message, hint));
    }
    wastes
}

/// The distance between neighbouring lanes, if most have the same.
fn stride(request: &Request) -> Option<u64> {
    let steps: Vec<_> = request.offsets.windows(2).filter_map(|pair| Some(pair[0]?.abs_diff(pair[1]?))).collect();
    steps.iter().copied().find(|step| 4 * steps.iter().filter(|other| *other == step).count() >= 3 * steps.len())
}

fn global_cause(request: &Request) -> (String, &'static str) {
    let bytes = u64::from(request.bytes);
    match stride(request) {
        Some(stride) if stride <= bytes => (
            "the lanes' addresses are consecutive, but do not start at a multiple of 32 bytes".to_owned(),
            "pad rows to a multiple of 32 bytes, or shift the index; the cache often hides this one",
        ),
        Some(stride) => (
            format!("neighbouring lanes are {stride} bytes apart, and each uses {bytes}"),
            match stride < 128 {
                true => "keep each field in an array of its own, or load the whole structure as one vector",
                false => "let threadIdx.x run along the rows, or turn the tile round in shared memory",
            },
        ),
        None => (
            "the lanes' addresses are scattered".to_owned(),
            "sort or bin the indices, so that neighbouring threads use neighbouring elements",
        ),
    }
}

fn shared_cause(request: &Request) -> (String, &'static str) {
    match stride(request).filter(|&stride| stride > u64::from(request.bytes)) {
        Some(stride) => (
            format!("neighbouring lanes are {stride} bytes apart, so they use only some of the 32 banks"),
            "pad each row by one element, as in tile[32][33], or swizzle the column with the row",
        ),
        None => (
            "several lanes want different words of one bank".to_owned(),
            "pad or swizzle the array, so that a warp's addresses differ modulo 128",
        ),
    }
}
