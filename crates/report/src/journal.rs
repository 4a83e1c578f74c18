//! The file through which a process's findings reach the `cardless check` command.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::fs::{CWD, FileType, Mode};
use serde::{Deserialize, Serialize};

use crate::Finding;

/// A file with this extension says that its process could not write all that it found.
pub const LOST: &str = "lost";

static HAS_LOST: AtomicBool = AtomicBool::new(false);

/// Whether this process has failed to write a record.
pub fn has_lost_records() -> bool {
    HAS_LOST.load(Ordering::Relaxed)
}

/// Tells the command that this process could not write all to `folder`.
pub fn mark_lost(folder: &Path) {
    // This takes no descriptor, and no block of a full disk.
    _ = rustix::fs::mknodat(
        CWD,
        folder.join(format!("{}.{LOST}", std::process::id())),
        FileType::RegularFile,
        Mode::RUSR,
        0,
    );
}

/// One line of a process's file. Records with the same key are the same bug.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// A hash of what makes the bug distinct.
    pub key: u64,
    /// How many more times it happened.
    pub count: u64,
    /// Present the first time that a process reports the key.
    pub finding: Option<Finding>,
    /// How many more launches were checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches: Option<u64>,
    /// The pytest plugin's word that a test expected this bug.
    #[serde(default, skip_serializing)]
    pub expected: bool,
}

/// Appends records as they occur, so that a crash loses none.
pub struct Journal {
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    described: HashSet<u64>,
    /// Kept for when the program has used up its descriptors. It is never closed, since the program may have reused it.
    file: Option<(ManuallyDrop<File>, Identity)>,
}

/// A process, and a file's device and inode.
type Identity = (u32, u64, u64);

fn identity(file: &File) -> io::Result<Identity> {
    file.metadata().map(|file| (std::process::id(), file.dev(), if file.nlink() > 0 { file.ino() } else { 0 }))
}

impl Journal {
    /// Makes the file at once, which tells the command that this process was checked.
    pub fn new(folder: &Path) -> Self {
        let journal = Self { folder: folder.to_owned(), state: Mutex::default() };
        journal.add_launches(0);
        journal
    }

    /// Calls `describe` only for a new key.
    pub fn add(&self, key: u64, count: u64, describe: impl FnOnce() -> Finding) {
        let mut state = self.state.lock();
        let finding = state.described.insert(key).then(describe);
        if count > 0 || finding.is_some() {
            self.write(&mut state, &Record { key, count, finding, ..Record::default() });
        }
    }

    pub fn add_launches(&self, count: u64) {
        self.write(&mut self.state.lock(), &Record { launches: Some(count), ..Record::default() });
    }

    fn write(&self, state: &mut State, record: &Record) {
        let Err(error) = self.append(state, record) else { return };
        mark_lost(&self.folder);
        let is_first = !HAS_LOST.swap(true, Ordering::Relaxed);
        if is_first || record.finding.is_some() {
            let lost = record.finding.as_ref().map(|it| format!(", so: {}: {}", it.kind, it.message.escape_debug()));
            _ = writeln!(
                io::stderr(),
                "cardless: cannot write to {} ({error}){}",
                self.folder.display(),
                lost.unwrap_or_default()
            );
        }
    }

    fn append(&self, state: &mut State, record: &Record) -> io::Result<()> {
        // The program may fork, or close descriptors that it does not know.
        let (file, _) = match state.file.take().filter(|(file, known)| identity(file).is_ok_and(|now| now == *known)) {
            Some(kept) => state.file.insert(kept),
            None => {
                let file = File::options().create(true).append(true).open(self.path("jsonl"))?;
                let known = identity(&file)?;
                state.file.insert((ManuallyDrop::new(file), known))
            }
        };
        file.write_all((serde_json::to_string(record)? + "\n").as_bytes())
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", std::process::id()))
    }
}

/// The same in every process.
pub fn key_of(parts: impl std::hash::Hash) -> u64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    parts.hash(&mut hasher);
    hasher.digest()
}
