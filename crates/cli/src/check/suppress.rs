//! Rules that leave findings out of the report.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use cardless_report::{Finding, Kind};

use crate::error::{Error, Result};
use crate::pattern::{matches, names_kernel};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// `KIND` or `KIND:KERNEL`. In either, `*` matches any text.
#[derive(Clone, Debug)]
pub struct Suppression {
    kind: String,
    kernel: Option<String>,
}

impl Suppression {
    pub fn covers(&self, finding: &Finding) -> bool {
        let names_kernel = |pattern: &String| names_kernel(pattern, finding.kernel.as_deref().unwrap_or_default());
        matches(&self.kind, &finding.kind.to_string()) && self.kernel.as_ref().is_none_or(names_kernel)
    }
}

impl FromStr for Suppression {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (kind, kernel) = text.split_once(':').map_or((text, None), |(kind, kernel)| (kind, Some(kernel.trim())));
        let (kind, kinds): (_, Vec<_>) = (kind.trim(), Kind::ALL.iter().map(Kind::to_string).collect());
        if !kinds.iter().any(|known| matches(kind, known)) {
            let shown: String = kind.chars().take(40).collect();
            return Err(format!("{shown:?} is not a kind; the kinds are {}, and `*` is all of them", kinds.join(", ")));
        }
        if kernel == Some("") {
            return Err("a kernel's name must follow the colon".to_owned());
        }
        Ok(Self { kind: kind.to_owned(), kernel: kernel.map(str::to_owned) })
    }
}

/// One rule on each line. `#` starts a comment.
pub fn read(path: &Path) -> Result<Vec<Suppression>> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::new(format!("{} is larger than the limit of 1 MiB", path.display())));
    }
    let lines =
        text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let rules = (1..).zip(lines).filter(|(_, rule)| !rule.is_empty());
    rules
        .map(|(line, rule)| rule.parse().map_err(|cause| Error::new(format!("{}:{line}: {cause}", path.display()))))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_match_kinds_and_kernels() {
        let finding = Finding::new(Kind::SharedRace, "").with_kernel("_ZN3cub4scanIiEEvPT_");
        let covers = |rule: &str| rule.parse::<Suppression>().unwrap().covers(&finding);
        for rule in
            ["shared-race", "*-race", "*:cub::*", "shared-race:cub::scan", "*:_ZN3cub*scan*", "*: cub::scan<int>"]
        {
            assert!(covers(rule), "{rule}");
        }
        for rule in ["global-race", "shared-race:scan", "*:cub::*::scan"] {
            assert!(!covers(rule), "{rule}");
        }
    }

    #[test]
    fn a_bad_rule_names_its_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}# known\r\nleak # ours\r\n\r\nuninitialized\r\n").unwrap();
        let error = format!("{:?}", read(file.path()).unwrap_err());
        assert!(error.contains(":4: ") && error.contains("is not a kind"), "{error}");
    }
}
