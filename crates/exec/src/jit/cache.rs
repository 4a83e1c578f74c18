//! Object files on disk, named by a hash of the IR text that they were compiled from and of the compiler.
//!
//! An entry is a checksum and the object. It appears by a rename, so any number of processes may share the folder.
//! Whatever goes wrong is a miss.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use xxhash_rust::xxh3::Xxh3;

use cardless_settings::private_folder;

/// Past this, the older half of the entries is removed.
const MOST_BYTES: u64 = 256 << 20;
/// One write in this many looks at the folder's size.
const WRITES_PER_SWEEP: u128 = 64;
const CHECKSUM_BYTES: usize = 16;
/// The start of a library holds the size of each segment, and usually its build id.
const HEADER_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key(u128);

impl Key {
    /// The text names the processor. The compiler is known by its file's size and headers, so that a hit need not load
    /// it, and outlasts installing it again, as every CI job does.
    pub(super) fn new(text: &str, compiler: &Path) -> Self {
        let (mut hasher, mut headers) = (Xxh3::new(), Vec::new());
        let size = fs::metadata(compiler).map_or(0, |file| file.len());
        _ = File::open(compiler).and_then(|file| file.take(HEADER_BYTES).read_to_end(&mut headers));
        let parts = [env!("CARGO_PKG_VERSION").as_bytes(), &size.to_le_bytes(), &headers, text.as_bytes()];
        parts.into_iter().for_each(|part| hasher.update(part));
        Self(hasher.digest128())
    }

    fn checksum(self, object: &[u8]) -> [u8; CHECKSUM_BYTES] {
        (xxhash_rust::xxh3::xxh3_128(object) ^ self.0).to_le_bytes()
    }
}

pub(super) struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Unless the folder is not private enough to load code from.
    pub(super) fn of_user() -> Option<&'static Self> {
        static CACHE: OnceLock<Option<Cache>> = OnceLock::new();
        CACHE.get_or_init(|| Some(Self { folder: private_folder::in_cache("kernels", |_| Ok(())).ok()? })).as_ref()
    }

    #[cfg(test)]
    fn open(root: &Path) -> io::Result<Self> {
        Ok(Self { folder: private_folder::create(&root.join("kernels"))? })
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:032x}", key.0))
    }

    pub(super) fn read(&self, key: Key) -> Option<Vec<u8>> {
        let mut file =
            File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(self.path(key)).ok()?;
        file.metadata()
            .ok()
            .filter(|file| file.is_file() && file.len() < MOST_BYTES && private_folder::is_private(file))?;
        let (mut checksum, mut object) = ([0; CHECKSUM_BYTES], Vec::new());
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut object)).ok()?;
        (checksum == key.checksum(&object)).then_some(object)
    }

    pub(super) fn write(&self, key: Key, object: &[u8]) -> io::Result<()> {
        if key.0.is_multiple_of(WRITES_PER_SWEEP) {
            self.sweep(MOST_BYTES)?;
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&key.checksum(object)).and_then(|()| file.write_all(object))?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn sweep(&self, most_bytes: u64) -> io::Result<()> {
        let described =
            fs::read_dir(&self.folder)?.flatten().filter_map(|entry| Some((entry.metadata().ok()?, entry.path())));
        let mut entries: Vec<_> = described.collect();
        if entries.iter().map(|(file, _)| file.len()).sum::<u64>() > most_bytes {
            entries.sort_by_key(|(file, _)| file.modified().ok());
            entries[..entries.len().div_ceil(2)].iter().for_each(|(_, path)| _ = fs::remove_file(path));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, SystemTime};

    use super::*;

    const OBJECT: &[u8] = b"an object file";

    fn filled() -> (tempfile::TempDir, Cache, Key) {
        let root = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap();
        let (cache, key) = (Cache::open(root.path()).unwrap(), Key::new("text", Path::new("compiler")));
        cache.write(key, OBJECT).unwrap();
        (root, cache, key)
    }

    #[test]
    fn an_entry_is_found_only_for_its_own_text_and_compiler() {
        let (_root, cache, key) = filled();
        assert_eq!(cache.read(key).as_deref(), Some(OBJECT));
        assert_eq!(cache.read(Key::new("other text", Path::new("compiler"))), None);
        assert_eq!(cache.read(Key::new("text", Path::new(env!("CARGO_MANIFEST_PATH")))), None);
    }

    #[test]
    fn a_compiler_is_known_by_its_contents_wherever_it_is_installed() {
        let key_of = |contents| {
            let compiler = tempfile::NamedTempFile::new().unwrap();
            fs::write(&compiler, contents).unwrap();
            Key::new("text", compiler.path())
        };
        assert_eq!(key_of("build 1"), key_of("build 1"));
        assert_ne!(key_of("build 1"), key_of("build 2"));
    }

    #[test]
    fn a_damaged_cut_or_misplaced_entry_is_a_miss_and_can_be_replaced() {
        let (_root, cache, key) = filled();
        let whole = fs::read(cache.path(key)).unwrap();
        for position in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[position] ^= 1;
            for bytes in [&damaged[..], &whole[..position]] {
                fs::write(cache.path(key), bytes).unwrap();
                assert_eq!(cache.read(key), None);
            }
        }
        let other = Key::new("other text", Path::new("compiler"));
        fs::write(cache.path(other), &whole).unwrap();
        assert_eq!(cache.read(other), None);
        cache.write(key, OBJECT).unwrap();
        assert_eq!(cache.read(key).as_deref(), Some(OBJECT));
    }

    #[test]
    fn nothing_that_others_can_write_to_is_used() {
        let (root, cache, key) = filled();
        fs::set_permissions(cache.path(key), Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.read(key), None);
        for folder in [cache.folder.as_path(), root.path()] {
            fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
            assert!(Cache::open(root.path()).is_err());
            fs::set_permissions(folder, Permissions::from_mode(0o700)).unwrap();
        }
    }

    #[test]
    fn a_write_that_fails_leaves_no_entry() {
        let (_root, cache, key) = filled();
        fs::remove_dir_all(&cache.folder).unwrap();
        assert!(cache.write(key, OBJECT).is_err());
        assert_eq!(cache.read(key), None);
    }

    #[test]
    fn a_sweep_removes_the_older_half_of_a_full_cache() {
        let (_root, cache, old) = filled();
        let new = Key::new("newer text", Path::new("compiler"));
        cache.write(new, OBJECT).unwrap();
        File::open(cache.path(old)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        cache.sweep(1000).unwrap();
        assert!(cache.read(old).is_some());
        cache.sweep(10).unwrap();
        assert_eq!((cache.read(old), cache.read(new).as_deref()), (None, Some(OBJECT)));
    }
}
