//! Merges the counts of all processes, and reads the sources that they name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use cardless_report::profile::{Counts, HOST_FILE, HostCounts, KERNEL_FILE, KernelProfile};
use cardless_report::{LOST, Place, demangled};
use serde::Serialize;

use super::roofline::Roofline;
use crate::pattern::names_kernel;

const MAX_SOURCE_BYTES: u64 = 1 << 26;
const MAX_LINE_CHARS: usize = 200;

/// As it is written to the JSON file.
#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub program: HostCounts,
    /// By name.
    pub kernels: Vec<Kernel>,
    /// The lines of each source file that could be read.
    #[serde(skip)]
    pub sources: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize)]
pub struct Kernel {
    pub demangled: String,
    #[serde(flatten)]
    pub total: Counts,
    pub roofline: Roofline,
    #[serde(flatten)]
    pub profile: KernelProfile,
}

impl Report {
    /// With no `patterns`, it has every kernel.
    pub fn collect(folder: &Path, patterns: &[String]) -> io::Result<Self> {
        let (mut program, mut profiles) = (HostCounts::default(), BTreeMap::<String, KernelProfile>::new());
        let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.sort();
        for file in files {
            match file.extension().and_then(|extension| extension.to_str()) {
                Some(LOST) => {
                    return Err(io::Error::other("a process has lost some"));
                }
                Some(HOST_FILE) => program.add(&serde_json::from_slice(&fs::read(file)?)?, 1),
                Some(KERNEL_FILE) => {
                    let profile: KernelProfile = serde_json::from_slice(&fs::read(file)?)?;
                    let new = || KernelProfile { name: profile.name.clone(), ..KernelProfile::default() };
                    program.launches += profile.launches;
                    profiles.entry(profile.name.clone()).or_insert_with(new).add(profile);
                }
                _ => {}
            }
        }
        profiles.retain(|name, _| patterns.is_empty() || patterns.iter().any(|pattern| names_kernel(pattern, name)));
        let mut sources = BTreeMap::<String, Vec<String>>::new();
        for Place { file, line, text, ptx_text, .. } in
            profiles.values_mut().flat_map(|it| &mut it.lines).map(|it| &mut it.place)
        {
            *text = match file == Place::PTX {
                true => Some(ptx_text.clone()),
                false => {
                    let source = sources.entry(file.clone()).or_insert_with(|| read_source(file).unwrap_or_default());
                    source.get(line.wrapping_sub(1) as usize).map(|text| text.trim().to_owned())
                }
            };
        }
        Ok(Self { version: 1, program, kernels: profiles.into_values().map(Kernel::new).collect(), sources })
    }
}

impl Kernel {
    fn new(profile: KernelProfile) -> Self {
        let total = profile.total();
        let roofline = Roofline::new(&total, profile.distinct_bytes_read + profile.distinct_bytes_written);
        Self { demangled: demangled(&profile.name), total, roofline, profile }
    }

    /// Of 32.
    pub fn active_lanes(counts: &Counts) -> f64 {
        counts.thread_instructions as f64 / counts.instructions.max(1) as f64
    }

    /// One sentence.
    pub fn occupancy(&self) -> String {
        let it = &self.profile.occupancy;
        let blocks: f64 = it.grid.iter().map(|&extent| f64::from(extent)).product();
        let (share, limit) = (100 * it.resident_warps / it.most_warps.max(1), &it.limited_by);
        let limit = if share == 100 { String::new() } else { format!(", limited by {limit}") };
        let waves = blocks / f64::from((it.resident_blocks * it.multiprocessors).max(1));
        format!("occupancy {share}%{limit}, with about {} registers; {waves:.2} waves", it.registers)
    }
}

/// The path comes from the PTX, and may name anything.
fn read_source(path: &str) -> Option<Vec<String>> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes).ok()?;
    let tidy = |line: &str| line.replace('\t', "    ").chars().take(MAX_LINE_CHARS).collect();
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(tidy).collect())
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
