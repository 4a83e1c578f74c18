//! A large library's device code, judged by the headers of its fat binaries alone.

use std::collections::BTreeMap;

use cardless_ptx::{Architecture, dotted, fatbin};

use super::Report;

/// Past either, listing the kernels takes minutes and nobody reads the list.
const MANY_IMAGES: usize = 64;
const MANY_BYTES: usize = 32 << 20;

pub(super) fn is_large(images: &[&[u8]]) -> bool {
    images.len() > MANY_IMAGES || images.iter().map(|image| image.len()).sum::<usize>() > MANY_BYTES
}

pub(super) fn examine(images: &[&[u8]], report: &mut Report) {
    let (mut counts, mut without_ptx) = ([BTreeMap::<Architecture, usize>::new(), BTreeMap::new()], 0);
    for image in images {
        match fatbin::architectures(image) {
            Ok(lists) => {
                without_ptx += usize::from(lists[0].is_empty());
                for (counts, list) in counts.iter_mut().zip(lists) {
                    list.into_iter().for_each(|architecture| *counts.entry(architecture).or_default() += 1);
                }
            }
            Err(error) => report.problems.push(error.to_string()),
        }
    }
    let listed = |counts: &BTreeMap<Architecture, usize>, prefix| {
        let parts: Vec<_> = counts.iter().map(|(target, count)| format!("{prefix}_{target} in {count}")).collect();
        if parts.is_empty() { "none".into() } else { parts.join(", ") }
    };
    report.capability = dotted(fatbin::choose_capability(images).0);
    report.summary = Some(format!(
        "fat binaries: {}; `--all` judges each kernel\nPTX: {}\nmachine code: {}",
        images.len(),
        listed(&counts[0], "compute"),
        listed(&counts[1], "sm"),
    ));
    // A device link adds one image without PTX.
    if without_ptx > 1 || without_ptx == images.len() {
        report.problems.push(format!(
            "{without_ptx} of the fat binaries hold no PTX, so their kernels cannot run here; if the file came in a \
             package, look for a build with PTX, as conda-forge's often are"
        ));
    }
}
