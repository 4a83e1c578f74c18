//! Lists the Python files that adapt frameworks. The command carries them, so that they need no `pip install`.

use std::fs;
use std::path::Path;

use crate::{Library, Result, rerun_if_changed};

/// The sources below `folder`, to be unpacked below `name`.
pub fn sources(folder: &Path, name: &str) -> Result<Vec<Library>> {
    rerun_if_changed(folder);
    let mut entries = fs::read_dir(folder)?.collect::<std::io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries {
        let (file, name) = (entry.path(), format!("{name}/{}", entry.file_name().display()));
        if file.is_dir() {
            files.extend(sources(&file, &name)?);
        } else if file.extension().is_some_and(|extension| extension == "py") {
            files.push(Library { name, file });
        }
    }
    Ok(files)
}
