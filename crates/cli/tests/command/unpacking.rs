//! Where the libraries go, and where they never come from.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::{cardless, library_folder, stderr};

fn unpack(cache: &Path) -> PathBuf {
    library_folder(cardless().env("CARDLESS_CACHE", cache))
}

#[test]
fn with_no_home_they_go_to_the_temporary_folder() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = library_folder(
        cardless().env_remove("CARDLESS_CACHE").env("HOME", "/no/such/home").env("TMPDIR", temporary.path()),
    );
    assert!(folder.starts_with(temporary.path()));
    for name in ["libcuda.so", "libcuda.so.1", "libcudart.so", "libcudart.so.12", "libcudart.so.13"] {
        assert!(fs::read(folder.join(name)).unwrap().starts_with(b"\x7fELF"), "{name}");
    }
}

#[test]
fn an_unusable_or_shared_cache_is_refused() {
    let temporary = tempfile::tempdir().unwrap();
    let [shared, file, colon] = ["shared", "file", "a:b"].map(|name| temporary.path().join(name));
    fs::create_dir(&shared).unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o777)).unwrap();
    fs::write(&file, "").unwrap();
    for cache in [shared.clone(), shared.join("below"), file, colon] {
        let output = cardless().env("CARDLESS_CACHE", &cache).arg("path").output().unwrap();
        let said = stderr(&output);
        assert!(!output.status.success() && said.contains(&format!("cannot use {}: ", cache.display())), "{said}");
    }
    assert_eq!(fs::read_dir(shared).unwrap().count(), 0);
}

#[test]
fn damaged_files_are_replaced() {
    let cache = tempfile::tempdir().unwrap();
    let folder = unpack(cache.path());
    let (library, alias) = (folder.join("libcudart.so.13"), folder.join("libcudart.so"));
    let sound = fs::read(&library).unwrap();
    for path in [&library, &alias] {
        fs::remove_file(path).unwrap();
        fs::write(path, vec![0; sound.len()]).unwrap();
    }
    assert_eq!(unpack(cache.path()), folder);
    assert!(fs::read(library).unwrap() == sound && fs::read(alias).unwrap() == sound);
}

#[test]
fn many_processes_unpack_at_once() {
    let cache = tempfile::tempdir().unwrap();
    let start = |_| cardless().env("CARDLESS_CACHE", cache.path()).arg("path").stdout(Stdio::piped()).spawn().unwrap();
    let children: Vec<_> = (0..6).map(start).collect();
    let folders: Vec<_> = children.into_iter().map(|child| crate::stdout(&child.wait_with_output().unwrap())).collect();
    assert!(Path::new(&folders[0]).starts_with(cache.path()) && folders.iter().all(|folder| *folder == folders[0]));
    let mut names = fs::read_dir(folders[0].trim_end()).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| !name.to_string_lossy().starts_with(".tmp")));
}
