//! Compares a report with an earlier one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::report::{Report, grouped};
use crate::error::{Error, Result};
use crate::output::{Page, RED, shortened};

const MAX_BYTES: u64 = 1 << 30;

/// The counts of which more is worse.
const COSTS: [&str; 11] = [
    "global_load_requests",
    "global_load_sectors",
    "global_store_requests",
    "global_store_sectors",
    "shared_load_wavefronts",
    "shared_load_conflicts",
    "shared_store_wavefronts",
    "shared_store_conflicts",
    "atomic_collisions",
    "local_load_bytes",
    "local_store_bytes",
];

#[derive(Deserialize)]
pub struct Baseline {
    version: u32,
    kernels: Vec<Earlier>,
}

#[derive(Deserialize)]
struct Earlier {
    name: String,
    launches: u64,
    #[serde(flatten)]
    counts: BTreeMap<String, Value>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let refuse =
            |cause: &dyn std::fmt::Display| Error::new(format!("cannot use {} as a baseline: {cause}", path.display()));
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(&error))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refuse(&"it is larger than the limit of 1 GiB"));
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let baseline: Self =
            serde_json::from_slice(text).map_err(|error| refuse(&format_args!("{error}; --json writes one")))?;
        let mut costs = baseline
            .kernels
            .iter()
            .flat_map(|kernel| COSTS.iter().filter_map(|&cost| kernel.counts.get_key_value(cost)));
        match costs.find(|(_, value)| !value.is_u64()) {
            _ if baseline.version != 1 => Err(refuse(&format_args!("it has version {}, and not 1", baseline.version))),
            Some((cost, _)) => Err(refuse(&format_args!("`{cost}` is not a count"))),
            None => Ok(baseline),
        }
    }

    /// Says whether no kernel costs more for each launch. Having nothing to compare is a failure too.
    pub fn judge(&self, report: &Report, page: &mut Page) -> bool {
        let earlier: BTreeMap<_, _> = self.kernels.iter().map(|kernel| (&kernel.name, kernel)).collect();
        let (mut compared, mut worse) = (0, 0);
        for (kernel, earlier) in report.kernels.iter().filter_map(|it| Some((it, earlier.get(&it.profile.name)?))) {
            let (now, launches) = (serde_json::to_value(kernel.total).unwrap_or_default(), kernel.profile.launches);
            let rises = COSTS.iter().filter_map(|&cost| {
                let (before, after) = (earlier.counts.get(cost)?.as_u64()?, now[cost].as_u64()?);
                // To start using shared memory is no loss.
                let is_new = before == 0 && cost.ends_with("wavefronts");
                let has_risen =
                    u128::from(after) * u128::from(earlier.launches) > u128::from(before) * u128::from(launches);
                let [before, after] = [before / earlier.launches.max(1), after.div_ceil(launches)].map(grouped);
                (has_risen && !is_new).then(|| format!("{cost} rose from {before} to {after} for each launch"))
            });
            let rises: Vec<_> = rises.collect();
            if !rises.is_empty() {
                page.title(
                    RED,
                    "error[worse]",
                    &format!("kernel `{}` costs more than in the baseline", shortened(&kernel.demangled)),
                );
                rises.iter().for_each(|rise| page.remark(rise, 1));
            }
            (compared, worse) = (compared + 1, worse + usize::from(!rises.is_empty()));
        }
        if compared == 0 {
            page.title(RED, "error[baseline]", "no kernel that ran is in the baseline");
        } else {
            page.line(&format!(
                "baseline: {worse} worse of {compared} compared, {} new",
                report.kernels.len() - compared
            ));
        }
        compared > 0 && worse == 0
    }
}
