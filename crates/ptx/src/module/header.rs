//! `.version`, `.target` and `.address_size`.

use std::fmt;

use crate::error::{ErrorKind, Rejection, Result};
use crate::syntax::{Parser, Token};
use crate::{Architecture, Features};

/// A version of the PTX language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    /// The newest that is accepted.
    pub const NEWEST: Self = Self::new(9, 5);

    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// What the first directives of a module say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    pub version: Version,
    /// 90 for `sm_90` and `sm_90a`.
    pub sm: u32,
    pub features: Features,
    /// Compiled with `-G`.
    pub debug: bool,
}

/// Each architecture, and the version that introduced it.
const TARGETS: &[(&str, u32, Version)] = &[
    ("10", 10, Version::new(1, 0)),
    ("11", 11, Version::new(1, 0)),
    ("12", 12, Version::new(1, 2)),
    ("13", 13, Version::new(1, 2)),
    ("20", 20, Version::new(2, 0)),
    ("21", 21, Version::new(2, 0)),
    ("30", 30, Version::new(3, 0)),
    ("32", 32, Version::new(4, 0)),
    ("35", 35, Version::new(3, 1)),
    ("37", 37, Version::new(4, 1)),
    ("50", 50, Version::new(4, 0)),
    ("52", 52, Version::new(4, 1)),
    ("53", 53, Version::new(4, 2)),
    ("60", 60, Version::new(5, 0)),
    ("61", 61, Version::new(5, 0)),
    ("62", 62, Version::new(5, 0)),
    ("70", 70, Version::new(5, 1)),
    ("72", 72, Version::new(6, 1)),
    ("75", 75, Version::new(6, 3)),
    ("80", 80, Version::new(7, 0)),
    ("86", 86, Version::new(7, 1)),
    ("87", 87, Version::new(7, 4)),
    ("88", 88, Version::new(7, 3)),
    ("89", 89, Version::new(7, 8)),
    ("90", 90, Version::new(7, 8)),
    ("90a", 90, Version::new(8, 0)),
    ("100", 100, Version::new(8, 6)),
    ("100a", 100, Version::new(8, 6)),
    ("100f", 100, Version::new(8, 8)),
    ("101", 101, Version::new(8, 6)),
    ("101a", 101, Version::new(8, 6)),
    ("101f", 101, Version::new(8, 8)),
    ("103", 103, Version::new(8, 8)),
    ("103a", 103, Version::new(8, 8)),
    ("103f", 103, Version::new(8, 8)),
    ("110", 110, Version::new(9, 0)),
    ("110a", 110, Version::new(9, 0)),
    ("110f", 110, Version::new(9, 0)),
    ("120", 120, Version::new(8, 7)),
    ("120a", 120, Version::new(8, 7)),
    ("120f", 120, Version::new(8, 8)),
    ("121", 121, Version::new(8, 8)),
    ("121a", 121, Version::new(8, 8)),
    ("121f", 121, Version::new(8, 8)),
];

impl Header {
    pub fn architecture(&self) -> Architecture {
        Architecture { sm: self.sm, features: self.features }
    }

    /// Reads from just after `.version`.
    pub(super) fn read(parser: &mut Parser<'_>) -> Result<Self> {
        let mut header = Self { version: version(parser)?, sm: 0, features: Features::Portable, debug: false };
        while parser.eat_dotted("target")? {
            parser.separated(|parser| header.read_target(parser))?;
        }
        if header.sm == 0 {
            return Err(parser.expected("`.target` with an architecture such as `sm_90`"));
        }
        if parser.eat_dotted("address_size")? {
            let offset = parser.offset();
            if parser.literal::<u64>()? != 64 {
                return Err(Rejection::invalid(offset, "a 64-bit program needs `.address_size 64`"));
            }
        }
        Ok(header)
    }

    fn read_target(&mut self, parser: &mut Parser<'_>) -> Result<()> {
        let offset = parser.offset();
        match parser.name()? {
            "debug" => self.debug = true,
            "texmode_unified" | "texmode_independent" | "map_f64_to_f32" => {}
            name => {
                let number = name.strip_prefix("sm_").or(name.strip_prefix("compute_"));
                let Some(&(_, sm, since)) = TARGETS.iter().find(|target| Some(target.0) == number) else {
                    let cause = format!("`{name}` is no known architecture");
                    return Err(Rejection::invalid(offset, cause));
                };
                if self.version < since {
                    return Err(Rejection::invalid(offset, format!("`{name}` needs `.version {since}` or later")));
                }
                self.sm = sm;
                self.features = match name.as_bytes() {
                    [.., b'a'] => Features::Specific,
                    [.., b'f'] => Features::Family,
                    _ => Features::Portable,
                };
            }
        }
        Ok(())
    }
}

fn version(parser: &mut Parser<'_>) -> Result<Version> {
    let parts = parser.spelling().split_once('.').filter(|_| matches!(parser.token(), Token::Number(_)));
    let version = parts.and_then(|(major, minor)| Some(Version::new(major.parse().ok()?, minor.parse().ok()?)));
    let version = version.ok_or_else(|| parser.expected("a version such as 8.0"))?;
    if version > Version::NEWEST {
        let cause = format!("PTX {version} is newer than {}, the newest that is supported", Version::NEWEST);
        return Err(Rejection::new(ErrorKind::UnsupportedVersion, parser.offset(), cause));
    }
    parser.advance()?;
    Ok(version)
}
