//! Merges what each process recorded.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use cardless_report::demangled;
use cardless_report::{Finding, Kind, LOST, Record};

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
    /// How many launches were checked, if the journals say.
    pub launches: Option<u64>,
}

impl Report {
    /// Bugs are in the order in which they first happened, process by process.
    pub fn collect(folder: &Path, suppressions: &[Suppression]) -> io::Result<Self> {
        let mut files = files_under(folder)?;
        files.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        let with =
            |wanted: &'static str| files.iter().filter(move |path| path.extension().is_some_and(|it| it == wanted));
        let mut report = Self { version: 1, ..Self::default() };
        let (mut described, mut counts, mut expected) = (Vec::new(), HashMap::<u64, u64>::new(), HashSet::new());
        let mut losses: Vec<_> = with(LOST)
            .map(|it| format!("a process could not write all to {}", it.with_extension("jsonl").display()))
            .collect();
        for journal in with("jsonl") {
            let (mut damage, mut is_a_process) = (None, journal.metadata()?.len() == 0);
            for (number, line) in (1..).zip(BufReader::new(File::open(journal)?).split(b'\n')) {
                let line = line?;
                let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
                match serde_json::from_slice::<Record>(line) {
                    Ok(record) if record.expected => _ = expected.insert(record.key),
                    Ok(Record { key, count, finding, launches, .. }) => {
                        is_a_process = true;
                        if let Some(more) = launches {
                            report.launches = Some(report.launches.unwrap_or(0).saturating_add(more));
                        } else {
                            counts.entry(key).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
                        }
                        described.extend(finding.map(|finding| (key, finding)));
                    }
                    Err(_) if line.is_empty() => {}
                    Err(cause) => {
                        _ = damage.get_or_insert_with(|| {
                            format!("line {number} of {} is damaged ({cause})", journal.display())
                        })
                    }
                }
            }
            report.processes += usize::from(is_a_process);
            losses.extend(damage);
        }
        report.launches = report.launches.or((report.processes == 0).then_some(0));
        for (key, mut finding) in described {
            let Some(count) = counts.remove(&key) else { continue };
            finding.count = count.max(1);
            for text in finding.notes.iter_mut().map(|note| &mut note.message).chain([&mut finding.message]) {
                *text = text.split('`').map(demangled).collect::<Vec<_>>().join("`");
            }
            if expected.contains(&key) || suppressions.iter().any(|suppression| suppression.covers(&finding)) {
                report.suppressed += 1;
            } else if finding.kind.is_warning() {
                report.warnings.push(finding);
            } else {
                report.findings.push(finding);
            }
        }
        if losses.is_empty() && !counts.is_empty() {
            losses.push(format!("{} counts bugs that it does not describe", folder.display()));
        }
        // Nothing suppresses these, since what was lost may be of any kind.
        let lost = |cause| Finding::new(Kind::Unchecked, format!("findings may be lost: {cause}"));
        report.findings.extend(losses.into_iter().map(lost));
        Ok(report)
    }
}

/// The pytest plugin gives each of its workers a folder inside the run's.
fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files.extend(files_under(&entry.path())?);
        } else {
            files.push(entry.path());
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn processes_are_merged_and_a_torn_line_is_a_finding() {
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
        assert_eq!(summary(&report.findings), [(Kind::GlobalRace, 42), (Kind::Unchecked, 1)]);
        assert_eq!(summary(&report.warnings), [(Kind::Leak, 1)]);
        assert_eq!((report.suppressed, report.processes, report.launches), (1, 2, None));
    }
}
