//! Merges what each process recorded.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use cardless_report::demangled;
use cardless_report::{Finding, Record};

use super::suppress::Suppression;

/// As it is written to the JSON file.
#[derive(Default, serde::Serialize)]
pub struct Report {
    version: u32,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// How many more there were of either.
    pub suppressed: usize,
    /// How many processes initialised CUDA.
    pub processes: usize,
}

impl Report {
    /// Bugs are in the order in which they first happened, process by process.
    pub fn collect(folder: &Path, suppressions: &[Suppression]) -> io::Result<Self> {
        let mut journals = journals_under(folder)?;
        journals.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        let (mut described, mut counts) = (Vec::new(), HashMap::<u64, u64>::new());
        for journal in &journals {
            for line in BufReader::new(File::open(journal)?).split(b'\n') {
                // A process that was killed may have left half a line.
                let Ok(record) = serde_json::from_slice::<Record>(&line?) else { continue };
                *counts.entry(record.key).or_default() += record.count;
                described.extend(record.finding.map(|finding| (record.key, finding)));
            }
        }
        let mut report = Self { version: 1, processes: journals.len(), ..Self::default() };
        for (key, mut finding) in described {
            let Some(count) = counts.remove(&key) else { continue };
            finding.count = count.max(1);
            for text in finding.notes.iter_mut().map(|note| &mut note.message).chain([&mut finding.message]) {
                *text = text.split('`').map(demangled).collect::<Vec<_>>().join("`");
            }
            if suppressions.iter().any(|suppression| suppression.covers(&finding)) {
                report.suppressed += 1;
            } else if finding.kind.is_warning() {
                report.warnings.push(finding);
            } else {
                report.findings.push(finding);
            }
        }
        Ok(report)
    }
}

/// The pytest plugin gives each of its workers a folder inside the run's.
fn journals_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut journals = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            journals.extend(journals_under(&entry.path())?);
        } else if entry.path().extension().is_some_and(|extension| extension == "jsonl") {
            journals.push(entry.path());
        }
    }
    Ok(journals)
}

#[cfg(test)]
mod tests {
    use cardless_report::Kind;
    use serde_json::json;

    use super::*;

    #[test]
    fn processes_are_merged_and_torn_lines_skipped() {
        let folder = tempfile::tempdir().unwrap();
        let first =
            |key: u64, kind, count: u64| json!({"key": key, "count": count, "finding": Finding::new(kind, "text")});
        let more = json!({"key": 1, "count": 40});
        let journal =
            format!("{}\n{more}\n{}\n{{\"key\":1,\"cou", first(1, Kind::GlobalRace, 0), first(2, Kind::Leak, 1));
        fs::write(folder.path().join("9.jsonl"), journal).unwrap();
        fs::write(
            folder.path().join("10.jsonl"),
            format!("{}\n{}\n", first(1, Kind::GlobalRace, 2), first(3, Kind::Barrier, 0)),
        )
        .unwrap();
        let report = Report::collect(folder.path(), &["barrier".parse().unwrap()]).unwrap();
        let summary = |list: &[Finding]| list.iter().map(|finding| (finding.kind, finding.count)).collect::<Vec<_>>();
        assert_eq!(summary(&report.findings), [(Kind::GlobalRace, 42)]);
        assert_eq!(summary(&report.warnings), [(Kind::Leak, 1)]);
        assert_eq!((report.suppressed, report.processes), (1, 2));
    }
}
