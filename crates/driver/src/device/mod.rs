//! Devices: each has a memory budget, and describes itself as an H100.

mod attributes;
mod capability;
mod cluster;
pub mod limits;
mod occupancy;
pub mod partition;
mod program_images;
mod shape;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cardless_abi::*;
pub use cardless_settings::MAX_DEVICES;

pub(crate) use self::capability::capability_for;
pub use self::capability::{Multiprocessor, capability};
pub use self::cluster::ClusterRules;
pub use self::occupancy::registers_for;
pub use self::program_images::file_holding;
pub(crate) use self::program_images::holder;
pub use self::shape::{LaunchError, Resources, Shape};
use crate::settings::Settings;
use crate::{Cause, Error, Result};

static DEVICES: OnceLock<Vec<Device>> = OnceLock::new();

/// It takes the switch that joins several cards in a server.
pub(crate) fn has_multicast() -> bool {
    Device::all().len() > 1 && capability() == 90
}

pub struct Device {
    ordinal: usize,
    /// Its place among all devices, before `CUDA_VISIBLE_DEVICES` hides or reorders them.
    physical: usize,
    settings: &'static Settings,
    used_memory: AtomicUsize,
    /// Takes back the memory that the layers above hold but do not use.
    reclaim: fn(&'static Device),
}

impl Device {
    pub(crate) fn create_all(settings: &'static Settings, reclaim: fn(&'static Self)) {
        let new = |(ordinal, &physical)| Self { ordinal, physical, settings, used_memory: 0.into(), reclaim };
        DEVICES.get_or_init(|| settings.devices.iter().enumerate().map(new).collect());
    }

    pub fn all() -> &'static [Device] {
        DEVICES.get().map_or(&[], Vec::as_slice)
    }

    pub fn get(ordinal: i32) -> Result<&'static Device> {
        let all = Self::all();
        usize::try_from(ordinal).ok().and_then(|ordinal| all.get(ordinal)).ok_or_else(|| {
            Error::new(CUDA_ERROR_INVALID_DEVICE, format!("there is no device {ordinal}, only {}", all.len()))
                .with_help("CARDLESS_DEVICES sets the number of devices")
        })
    }

    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Its number in every process, whatever `CUDA_VISIBLE_DEVICES` says.
    pub(crate) fn physical(&self) -> usize {
        self.physical
    }

    pub fn name(&self) -> &'static str {
        cardless_settings::DEVICE_NAME
    }

    pub fn uuid(&self) -> [u8; 16] {
        cardless_settings::uuid(self.physical)
    }

    /// The bus of its PCI address. Domain, device and function are 0.
    pub fn pci_bus(&self) -> usize {
        cardless_settings::pci_bus(self.physical)
    }

    pub fn total_memory(&self) -> usize {
        self.settings.memory
    }

    pub fn free_memory(&self) -> usize {
        self.total_memory() - self.used_memory.load(Ordering::Relaxed)
    }

    /// Takes `bytes` of the device's memory until the result is dropped.
    pub fn charge(&'static self, bytes: usize) -> Result<Charge, DeviceFull> {
        self.try_charge(bytes).or_else(|_| {
            self.reclaim();
            self.try_charge(bytes)
        })
    }

    /// Like [`Self::charge`], but takes nothing back from pools and graphs, and so locks nothing.
    pub(crate) fn try_charge(&'static self, bytes: usize) -> Result<Charge, DeviceFull> {
        let take = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= self.total_memory());
        match self.used_memory.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
            Ok(_) => Ok(Charge { device: self, bytes }),
            Err(used) => Err(DeviceFull { device: self.ordinal, bytes, free: self.total_memory() - used }),
        }
    }

    /// Whether kernels here may be given access to `peer`'s memory. No device is its own peer.
    pub fn can_access(&self, peer: &Device) -> bool {
        self != peer && self.settings.peer_access
    }

    pub(crate) fn reclaim(&'static self) {
        (self.reclaim)(self);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("device {device} has {free} bytes free, too few for {bytes}")]
pub struct DeviceFull {
    pub device: usize,
    pub bytes: usize,
    pub free: usize,
}

impl Cause for DeviceFull {
    fn status(&self) -> CUresult {
        CUDA_ERROR_OUT_OF_MEMORY
    }

    fn help(&self) -> Option<&str> {
        Some("CARDLESS_MEMORY, or --memory, sets the size of each device")
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Eq for Device {}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "device {}", self.ordinal)
    }
}

/// Bytes of a device's memory that are in use for as long as this lives.
#[derive(Debug)]
pub struct Charge {
    device: &'static Device,
    bytes: usize,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Makes a charge of its own of some of the bytes.
    pub(crate) fn split_off(&mut self, bytes: usize) -> Self {
        self.bytes -= bytes;
        Self { device: self.device, bytes }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.device.used_memory.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
