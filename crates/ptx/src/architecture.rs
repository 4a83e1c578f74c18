//! Architectures, and the cards that run code for each. A capability is ten times its major number plus its minor.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture {
    pub sm: u32,
    pub features: Features,
}

/// In the order in which a card prefers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Features {
    Portable,
    /// `sm_100f`: also those of its major version.
    Family,
    /// `sm_90a`: also those of this capability alone.
    Specific,
}

impl Architecture {
    pub fn has_ptx_for(self, capability: u32) -> bool {
        match self.features {
            Features::Portable => self.sm <= capability,
            Features::Family | Features::Specific => self.has_machine_code_for(capability),
        }
    }

    pub fn has_machine_code_for(self, capability: u32) -> bool {
        match self.features {
            Features::Portable | Features::Family => self.sm <= capability && self.sm / 10 == capability / 10,
            Features::Specific => self.sm == capability,
        }
    }
}

/// What follows `sm_` or `compute_`.
impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.features {
            Features::Portable => "",
            Features::Family => "f",
            Features::Specific => "a",
        };
        write!(f, "{}{suffix}", self.sm)
    }
}

/// A capability as people write it: 9.0 for 90.
pub fn dotted(capability: u32) -> String {
    format!("{}.{}", capability / 10, capability % 10)
}
