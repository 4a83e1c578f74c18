//! The virtual devices, as the settings describe them. As on a real machine, `CUDA_VISIBLE_DEVICES` hides none.

use cardless_library::driver;
use cardless_settings::{BadSetting, Settings};

#[derive(Clone)]
pub(crate) struct Machine(Settings);

impl Machine {
    /// Reads the settings without starting the driver, so that the process can still change them, or fork.
    pub fn find() -> Result<Self, BadSetting> {
        Settings::check(&|name| std::env::var(name).ok().filter(|_| name != "CUDA_VISIBLE_DEVICES")).map(Self)
    }

    pub fn devices(&self) -> impl Iterator<Item = Device> + use<> {
        let Settings { memory, peer_access, compute_capability, .. } = self.0;
        let capability = compute_capability.unwrap_or(90);
        (0..self.0.devices.len()).map(move |index| Device { index, memory, capability, has_peers: peer_access })
    }

    /// As `cuDriverGetVersion` gives it.
    pub fn cuda_version(&self) -> u32 {
        self.0.driver_version
    }

    pub fn dotted_cuda_version(&self) -> String {
        format!("{}.{}", self.cuda_version() / 1000, self.cuda_version() % 1000 / 10)
    }

    /// The branch of NVIDIA's driver that has this version of CUDA, since installers choose packages by it.
    pub fn driver_version(&self) -> String {
        const BRANCHES: [(u32, u32); 14] = [
            (13020, 595),
            (13010, 590),
            (13000, 580),
            (12090, 575),
            (12080, 570),
            (12060, 560),
            (12050, 555),
            (12040, 550),
            (12030, 545),
            (12020, 535),
            (12010, 530),
            (12000, 525),
            (11080, 520),
            (11040, 470),
        ];
        let branch = BRANCHES.iter().find(|branch| branch.0 <= self.cuda_version());
        format!("{}.00.00", branch.map_or(450, |branch| branch.1))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Device {
    pub index: usize,
    pub memory: usize,
    /// Ten times the major number, plus the minor.
    pub capability: u32,
    pub has_peers: bool,
}

impl Device {
    pub fn uuid(self) -> String {
        let hex = format!("{:032x}", u128::from_be_bytes(cardless_settings::uuid(self.index)));
        format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
    }

    pub fn bus(self) -> usize {
        cardless_settings::pci_bus(self.index)
    }

    pub fn bus_id(self) -> String {
        format!("00000000:{:02X}:00.0", self.bus())
    }

    /// Whether `address` is its PCI address, with a domain of any width or none.
    pub fn is_at(self, address: &str) -> bool {
        let address = address.to_ascii_uppercase();
        address.len() >= "00:00.0".len() && self.bus_id().ends_with(&address)
    }

    /// Every process has the whole of a device's memory to itself, so this counts only the asker's.
    pub fn used_memory(self) -> usize {
        driver::used_memory(self.bus())
    }
}
