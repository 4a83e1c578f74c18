//! The options that set up the driver. Each becomes an environment variable, which the driver reads.

use std::env;

use crate::error::{Error, Result};

/// The exit status that clap gives a bad option.
const USAGE_ERROR: u8 = 2;

/// How the emulated devices look and run.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Devices")]
pub struct Settings {
    /// Number of devices [default: 2]
    #[arg(long, value_name = "N")]
    devices: Option<String>,
    /// Memory of each device, such as 8G or 512MiB [default: 4G]
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// Devices cannot map each other's memory
    #[arg(long)]
    no_peer_access: bool,
    /// Report a lower driver version, such as 11.8
    #[arg(long, value_name = "VERSION")]
    driver_version: Option<String>,
    /// Be a card of this compute capability, such as 7.5 [default: 9.0, if the program's PTX allows]
    #[arg(long, value_name = "VERSION")]
    compute_capability: Option<String>,

    /// What runs the kernels [default: auto]
    #[arg(long, value_parser = ["auto", "jit", "interpreter"], help_heading = "Execution")]
    engine: Option<String>,
    /// Worker threads [default: the processors that the program may use]
    #[arg(long, value_name = "N", help_heading = "Execution")]
    threads: Option<String>,
    /// Vector instructions for the JIT [default: the widest that the processor has]
    #[arg(long, value_parser = ["baseline", "avx2", "avx512"], help_heading = "Execution")]
    isa: Option<String>,
    /// Stop a kernel that runs longer than this
    #[arg(long, value_name = "SECONDS", help_heading = "Execution")]
    timeout: Option<String>,
    /// Print each kernel's launches and time at exit
    #[arg(long, help_heading = "Execution")]
    stats: bool,
    /// What the driver says on standard error: off, error, warn, info or debug [default: warn]
    #[arg(long, value_name = "LEVEL", help_heading = "Execution")]
    log: Option<String>,
}

impl Settings {
    /// Refuses, before the program starts, a value that the driver would refuse: an option's or an inherited one.
    pub fn check(&self) -> Result<()> {
        let value_of = |name: &str| match self.variables().find(|variable| variable.0 == name) {
            Some((_, value)) => Some(value.to_owned()),
            None => env::var_os(name).map(|value| value.to_string_lossy().into_owned()),
        };
        cardless_settings::Settings::check(&value_of).map(drop).map_err(|error| Error::new(error).status(USAGE_ERROR))
    }

    /// The variables for the options that were given.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [
            ("CARDLESS_DEVICES", self.devices.as_deref()),
            ("CARDLESS_MEMORY", self.memory.as_deref()),
            ("CARDLESS_PEER_ACCESS", self.no_peer_access.then_some("0")),
            ("CARDLESS_DRIVER_VERSION", self.driver_version.as_deref()),
            ("CARDLESS_COMPUTE_CAPABILITY", self.compute_capability.as_deref()),
            ("CARDLESS_ENGINE", self.engine.as_deref()),
            ("CARDLESS_THREADS", self.threads.as_deref()),
            ("CARDLESS_ISA", self.isa.as_deref()),
            ("CARDLESS_TIMEOUT", self.timeout.as_deref()),
            ("CARDLESS_STATS", self.stats.then_some("1")),
            ("CARDLESS_LOG", self.log.as_deref()),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    }
}
