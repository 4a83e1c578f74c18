//! Whatever has happened to the cache of compiled kernels, a program gets the right answer.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{cardless, library_folder, stderr, succeed, work};

const CAP_DAC_OVERRIDE: libc::c_ulong = 1;

/// A cache with the libraries already in it, and a temporary folder to fall back on.
struct Cache(tempfile::TempDir);

impl Cache {
    fn new() -> Self {
        let cache = Self(tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap());
        library_folder(&mut cache.given_to(cardless()));
        cache
    }

    fn given_to(&self, mut command: Command) -> Command {
        command.env("CARDLESS_CACHE", self.0.path().join("cache")).env("TMPDIR", self.0.path());
        command
    }

    fn work(&self) -> Command {
        self.given_to(work::compiled())
    }

    fn kernels(&self) -> PathBuf {
        self.0.path().join("cache/kernels")
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(self.kernels()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

/// Whether the program, which must succeed, had to compile its kernel.
fn compiles(mut command: Command) -> bool {
    work::loaded_llvm(&succeed(&mut command))
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Makes permissions hold for root too.
fn unprivileged(mut command: Command) -> Command {
    // SAFETY: one system call. It fails for other users, who have nothing to drop.
    unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0))) };
    command
}

/// A write past the 100th byte of a file fails, as on a full disk. With `SIG_DFL`, it ends the process there.
fn with_little_room(mut command: Command, on_excess: libc::sighandler_t) -> Command {
    // SAFETY: these calls are async-signal-safe, and the limits outlive them.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGXFSZ, on_excess);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 100, rlim_max: 100 });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            Ok(())
        })
    };
    command
}

#[test]
fn a_corrupted_entry_is_compiled_again() {
    let cache = Cache::new();
    assert!(compiles(cache.work()) && !compiles(cache.work()));
    let [entry] = &cache.entries()[..] else { panic!("one kernel has one entry") };
    let sound = fs::read(entry).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 4] ^= 0x40;
    for damaged in [&flipped[..], &sound[..sound.len() / 2], &[]] {
        fs::write(entry, damaged).unwrap();
        assert!(compiles(cache.work()) && !compiles(cache.work()));
    }
}

#[test]
fn a_read_only_cache_is_read_and_the_doctor_names_it() {
    let cache = Cache::new();
    fs::create_dir(cache.kernels()).unwrap();
    set_mode(&cache.kernels(), 0o555);
    assert!(compiles(unprivileged(cache.work())) && cache.entries().is_empty());
    let report = succeed(unprivileged(cache.given_to(cardless())).arg("doctor"));
    assert!(report.contains("slow    cache      cannot write"), "{report}");

    set_mode(&cache.kernels(), 0o755);
    assert!(compiles(cache.work()));
    set_mode(&cache.kernels(), 0o555);
    assert!(!compiles(unprivileged(cache.work())));
    set_mode(&cache.kernels(), 0o755);
}

#[test]
fn a_full_cache_only_costs_time() {
    let cache = Cache::new();
    assert!(compiles(with_little_room(cache.work(), libc::SIG_IGN)) && cache.entries().is_empty());
}

#[test]
fn a_process_killed_while_writing_leaves_nothing_that_is_loaded() {
    let cache = Cache::new();
    let killed = with_little_room(cache.work(), libc::SIG_DFL).output().unwrap();
    assert_eq!(killed.status.signal(), Some(libc::SIGXFSZ));
    assert_eq!(fs::metadata(&cache.entries()[0]).unwrap().len(), 100);
    assert!(compiles(cache.work()) && !compiles(cache.work()));
}

#[test]
fn with_no_home_kernels_are_kept_in_the_temporary_folder() {
    for home in ["", "/no/such/home"] {
        let cache = Cache::new();
        let homeless = || {
            let mut command = cache.work();
            command.env_remove("CARDLESS_CACHE").env("HOME", home);
            command
        };
        assert!(compiles(homeless()) && !compiles(homeless()) && !cache.kernels().exists());
    }
}

#[test]
fn no_code_is_loaded_from_where_another_user_can_write() {
    for (height, mode) in [(0, 0o666), (1, 0o775), (1, 0o1777), (2, 0o777)] {
        let cache = Cache::new();
        assert!(compiles(cache.work()));
        set_mode(cache.entries()[0].ancestors().nth(height).unwrap(), mode);
        if height < 2 {
            assert!(compiles(cache.work()), "{mode:o}, {height} above the entry");
        } else {
            assert!(stderr(&cache.work().output().unwrap()).contains("other users can write to"));
        }
    }
}

#[test]
fn many_processes_fill_it_at_once() {
    let cache = Cache::new();
    let start = |_| cache.work().stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    for child in (0..8).map(start).collect::<Vec<_>>() {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
    }
    assert!(cache.entries().len() == 1 && !compiles(cache.work()));
}
