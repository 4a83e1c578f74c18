//! The file through which a process's findings reach the `cardless check` command.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Finding;

/// One line of a process's file. Records with the same key are the same bug.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// A hash of what makes the bug distinct.
    pub key: u64,
    /// How many more times it happened.
    pub count: u64,
    /// Present the first time that a process reports the key.
    pub finding: Option<Finding>,
}

/// Appends records as they occur, so that a crash loses none.
pub struct Journal {
    folder: PathBuf,
    described: Mutex<HashSet<u64>>,
}

impl Journal {
    /// Makes the file at once, which tells the command that this process was checked.
    pub fn new(folder: &Path) -> Self {
        let journal = Self { folder: folder.to_owned(), described: Mutex::default() };
        _ = journal.open();
        journal
    }

    /// Calls `describe` only for a new key.
    pub fn add(&self, key: u64, count: u64, describe: impl FnOnce() -> Finding) {
        let mut described = self.described.lock();
        let record = Record { key, count, finding: described.insert(key).then(describe) };
        if record.count == 0 && record.finding.is_none() {
            return;
        }
        if let (Err(error), Some(finding)) = (self.append(&record), &record.finding) {
            let (folder, kind, message) = (self.folder.display(), finding.kind, finding.message.escape_debug());
            _ = writeln!(std::io::stderr(), "cardless: cannot write to {folder} ({error}), so: {kind}: {message}");
        }
    }

    fn append(&self, record: &Record) -> std::io::Result<()> {
        self.open()?.write_all((serde_json::to_string(record)? + "\n").as_bytes())
    }

    /// The file is opened each time, because the program may fork, or close descriptors that it does not know.
    fn open(&self) -> std::io::Result<File> {
        File::options().create(true).append(true).open(self.folder.join(format!("{}.jsonl", std::process::id())))
    }
}

/// The same in every process.
pub fn key_of(parts: impl std::hash::Hash) -> u64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    parts.hash(&mut hasher);
    hasher.digest()
}
