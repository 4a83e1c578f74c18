//! The environment variables that set cardless up. They are read once, and an empty one counts as unset.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use crate::Execution;

pub const MAX_DEVICES: usize = 16;
pub const DEVICE_NAME: &str = "cardless virtual GPU";
const MAX_THREADS: usize = 4096;
const MEMORY_RANGE: std::ops::RangeInclusive<f64> = (1u64 << 20) as f64..=(1u64 << 40) as f64;
const DEFAULT_DRIVER_VERSION: u32 = 13050;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The visible devices in order, each as its place among all.
    pub devices: Vec<usize>,
    /// Bytes of memory on each device.
    pub memory: usize,
    pub peer_access: bool,
    /// As `cuDriverGetVersion` gives it: 11080 for 11.8.
    pub driver_version: u32,
    /// Ten times the major number plus the minor: 90 for 9.0. If none is set, the driver chooses.
    pub compute_capability: Option<u32>,
    pub execution: Execution,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} is {value:?}, but must be {expected}")]
pub struct BadSetting {
    name: &'static str,
    value: String,
    expected: &'static str,
}

/// How much the driver says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    /// Kernel faults, invalid PTX, bad settings, and what is not supported.
    Error,
    /// Also misused calls, though not without end.
    #[default]
    Warn,
    /// Every call that fails, even those that programs use as questions.
    Info,
    /// Every call, with its arguments.
    Debug,
}

/// The same in every process. Devices differ in the first byte, so that a short prefix names one.
pub fn uuid(physical: usize) -> [u8; 16] {
    let mut uuid = *b"\0cardless device";
    uuid[0] = 0xc0 + physical as u8;
    uuid
}

/// The bus of a device's PCI address. Domain, device and function are 0.
pub fn pci_bus(physical: usize) -> usize {
    physical + 1
}

impl Settings {
    pub fn get() -> Result<&'static Self, BadSetting> {
        static SETTINGS: OnceLock<Result<Settings, BadSetting>> = OnceLock::new();
        SETTINGS.get_or_init(|| Self::read(&Variables(&from_environment))).as_ref().map_err(Clone::clone)
    }

    /// Judges the settings that a process would have, given a way to look up its variables.
    pub fn check(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, BadSetting> {
        Self::read(&Variables(variable))
    }

    /// Read apart from the rest, since the first call is logged before a program has had its chance to set those.
    pub fn log_level() -> Level {
        static LEVEL: OnceLock<Level> = OnceLock::new();
        *LEVEL.get_or_init(|| Variables(&from_environment).log_level().unwrap_or_default())
    }

    /// The version to report. Programs ask for it before `cuInit`, so asking does not settle the other settings.
    pub fn driver_version() -> Result<u32, BadSetting> {
        Variables(&from_environment).driver_version()
    }

    /// The newest version of the API that `cuGetProcAddress` answers for, whatever version is reported.
    pub fn newest_api_version() -> u32 {
        Self::driver_version().map_or(DEFAULT_DRIVER_VERSION, |reported| reported.max(DEFAULT_DRIVER_VERSION))
    }

    /// Whether the checker is on.
    pub fn is_checking(&self) -> bool {
        self.execution.check.is_some()
    }

    fn read(variables: &Variables) -> Result<Self, BadSetting> {
        variables.log_level()?;
        let count = variables.parse("CARDLESS_DEVICES", "a number from 1 to 16", |text| {
            text.parse().ok().filter(|count| (1..=MAX_DEVICES).contains(count))
        })?;
        let count = count.unwrap_or(2);
        let execution = Execution {
            threads: variables.parse("CARDLESS_THREADS", "a number from 1 to 4096", |text| {
                text.parse().ok().filter(|threads: &NonZeroUsize| threads.get() <= MAX_THREADS)
            })?,
            engine: variables
                .parse("CARDLESS_ENGINE", "auto, jit or interpreter", |text| text.parse().ok())?
                .unwrap_or_default(),
            instruction_set: variables.parse("CARDLESS_ISA", "baseline, avx2 or avx512", |text| text.parse().ok())?,
            timeout: variables.parse("CARDLESS_TIMEOUT", "a positive number of seconds", seconds)?,
            stats: variables.parse("CARDLESS_STATS", "0 or 1", switch)?.unwrap_or(false),
            check: findings_folder().cloned(),
            profile: std::env::var_os("CARDLESS_PROFILE").and_then(|folder| std::path::absolute(folder).ok()),
        };
        Ok(Self {
            devices: (variables.0)("CUDA_VISIBLE_DEVICES")
                .map_or_else(|| (0..count).collect(), |list| visible_devices(&list, count)),
            memory: variables
                .parse("CARDLESS_MEMORY", "a size from 1M to 1T, such as 8G or 512MiB", size)?
                .unwrap_or_else(default_memory),
            peer_access: variables.parse("CARDLESS_PEER_ACCESS", "0 or 1", switch)?.unwrap_or(true),
            driver_version: variables.driver_version()?,
            compute_capability: variables.parse(
                "CARDLESS_COMPUTE_CAPABILITY",
                "a version from 2.0 to 12.9, such as 7.5 or 75",
                capability,
            )?,
            execution,
        })
    }
}

/// In a container too small for that, a smaller device turns being killed into `CUDA_ERROR_OUT_OF_MEMORY`.
fn default_memory() -> usize {
    const USUAL: usize = 4 << 30;
    crate::host_memory::container_limit()
        .filter(|&limit| limit < USUAL)
        .map_or(USUAL, |limit| (limit / 4 * 3).next_multiple_of(1 << 20))
}

/// Where the checker writes, if it is on. A program that clears its environment is still checked.
pub fn findings_folder() -> Option<&'static PathBuf> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        let at_start = std::fs::read("/proc/self/environ").unwrap_or_default();
        let initial = |name: &str| {
            let value = at_start.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(name.as_bytes()));
            value.map(|value| PathBuf::from(OsStr::from_bytes(value)))
        };
        let folder = std::env::var_os("CARDLESS_CHECK").map(PathBuf::from).or_else(|| initial("CARDLESS_CHECK="))?;
        // The program may have changed its folder already.
        let from_start = initial("PWD=").map(|start| start.join(&folder)).filter(|it| !folder.is_dir() && it.is_dir());
        std::path::absolute(&folder).ok().map(|from_here| from_start.unwrap_or(from_here))
    };
    FOLDER.get_or_init(find).as_ref()
}

fn from_environment(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    /// `parse` sees the value trimmed and in lower case.
    fn parse<T>(
        &self,
        name: &'static str,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, BadSetting> {
        let Some(value) = self.0(name).filter(|value| !value.trim().is_empty()) else { return Ok(None) };
        parse(&value.trim().to_ascii_lowercase()).map(Some).ok_or(BadSetting { name, value, expected })
    }

    fn log_level(&self) -> Result<Level, BadSetting> {
        let level = self.parse("CARDLESS_LOG", "off, error, warn, info or debug", |text| match text {
            "off" | "0" => Some(Level::Off),
            "error" => Some(Level::Error),
            "warn" | "warning" => Some(Level::Warn),
            "info" => Some(Level::Info),
            "debug" | "trace" | "1" => Some(Level::Debug),
            _ => None,
        });
        Ok(level?.unwrap_or_default())
    }

    fn driver_version(&self) -> Result<u32, BadSetting> {
        let version = self.parse("CARDLESS_DRIVER_VERSION", "a CUDA version, such as 11.8 or 11080", |text| {
            let version = match text.parse::<u32>() {
                Ok(packed @ 1000..) => packed,
                _ => dotted(text).map(|(major, minor)| major * 1000 + minor * 10)?,
            };
            (2000..100_000).contains(&version).then_some(version)
        });
        Ok(version?.unwrap_or(DEFAULT_DRIVER_VERSION))
    }
}

fn dotted(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
    Some((major.parse().ok().filter(|&major| major < 100)?, minor.parse().ok().filter(|&minor| minor < 100)?))
}

fn capability(text: &str) -> Option<u32> {
    let text = text.strip_prefix("sm_").unwrap_or(text);
    let capability = match text.parse::<u32>() {
        Ok(packed @ 20..) => packed,
        _ => dotted(text).filter(|&(_, minor)| minor < 10).map(|(major, minor)| major * 10 + minor)?,
    };
    (20..130).contains(&capability).then_some(capability)
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn seconds(text: &str) -> Option<Duration> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok().filter(|duration| !duration.is_zero())
}

/// `8G`, `8GB` and `8GiB` all mean 8 × 2^30 bytes, as they do on the box of a graphics card.
fn size(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit {
        "" | "b" => 0,
        "k" | "kb" | "kib" | "ki" => 10,
        "m" | "mb" | "mib" | "mi" => 20,
        "g" | "gb" | "gib" | "gi" => 30,
        "t" | "tb" | "tib" | "ti" => 40,
        _ => return None,
    };
    let bytes = number.trim_end().parse::<f64>().ok()? * (1u64 << shift) as f64;
    MEMORY_RANGE.contains(&bytes).then_some(bytes as usize)
}

/// As with the real driver, the list ends at the first entry that names no device, and a repeat hides them all.
fn visible_devices(list: &str, count: usize) -> Vec<usize> {
    let named = |entry: &str| match entry.strip_prefix("GPU-") {
        Some(prefix) => {
            let prefix = prefix.replace('-', "").to_ascii_lowercase();
            let hex = |physical| format!("{:032x}", u128::from_be_bytes(uuid(physical)));
            let mut matches = (0..count).filter(|&physical| hex(physical).starts_with(&prefix));
            matches.next().filter(|_| matches.next().is_none())
        }
        None => entry.parse().ok().filter(|&physical| physical < count),
    };
    let visible: Vec<usize> = list.split(',').map_while(|entry| named(entry.trim())).collect();
    let repeats = visible.iter().enumerate().any(|(place, physical)| visible[..place].contains(physical));
    if repeats { Vec::new() } else { visible }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings, BadSetting> {
        Settings::read(&Variables(&|asked| (asked == name).then(|| value.to_owned())))
    }

    #[test]
    fn sizes_and_versions_are_read_as_people_type_them() {
        for text in ["8G", "8g", "8GB", "8GiB", " 8 GiB ", "8192M", "8589934592", "0.0078125T"] {
            assert_eq!(with("CARDLESS_MEMORY", text).unwrap().memory, 8 << 30, "{text}");
        }
        for text in ["11.8", "11080"] {
            assert_eq!(with("CARDLESS_DRIVER_VERSION", text).unwrap().driver_version, 11080);
        }
        for text in ["7.5", "75", "sm_75"] {
            assert_eq!(with("CARDLESS_COMPUTE_CAPABILITY", text).unwrap().compute_capability, Some(75));
        }
        assert_eq!(with("CARDLESS_TIMEOUT", "0.5").unwrap().execution.timeout, Some(Duration::from_millis(500)));
        assert_eq!(with("CARDLESS_DEVICES", "").unwrap().devices, [0, 1]);
    }

    #[test]
    fn a_bad_value_is_an_error_that_names_it() {
        let bad: [(&str, &[&str]); 9] = [
            ("CARDLESS_DEVICES", &["0", "17", "-1", "two"]),
            ("CARDLESS_THREADS", &["0", "1.5", "99999"]),
            ("CARDLESS_ENGINE", &["fast"]),
            ("CARDLESS_LOG", &["loud"]),
            ("CARDLESS_MEMORY", &["8", "8X", "-1G", "nan", "1e30", "G", "9999T"]),
            ("CARDLESS_PEER_ACCESS", &["2"]),
            ("CARDLESS_DRIVER_VERSION", &["118", "11.8.1", "99999999999"]),
            ("CARDLESS_COMPUTE_CAPABILITY", &["7.55", "1", "900"]),
            ("CARDLESS_TIMEOUT", &["0", "-1", "inf", "soon"]),
        ];
        for (name, values) in bad {
            for value in values {
                let message = with(name, value).unwrap_err().to_string();
                assert!(message.contains(name) && message.contains(value), "{message}");
            }
        }
    }

    #[test]
    fn visible_devices_follow_the_real_drivers_rules() {
        let cases: [(&str, &[usize]); 7] = [
            ("2,0", &[2, 0]),
            ("", &[]),
            ("-1", &[]),
            ("1, 9,0", &[1]),
            ("1,1", &[]),
            ("GPU-c3636172-646c,0", &[3, 0]),
            ("GPU-c", &[]),
        ];
        for (list, expected) in cases {
            assert_eq!(visible_devices(list, 4), expected, "{list}");
        }
    }
}
