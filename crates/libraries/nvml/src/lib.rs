//! NVML and `nvidia-smi`. They tell what is true of the virtual devices. What a device lacks, such as a temperature, a
//! clock or a link, is "not supported", as it is on a card that has no such sensor.

mod machine;
pub mod smi;

use std::sync::{Mutex, MutexGuard, PoisonError};

use cardless_library::*;
use cardless_settings::DEVICE_NAME;
use machine::{Device, Machine};

const UNINITIALIZED: Class = Class::Status(1);
const ABSENT: Class = Class::Answer(3);
const NOT_FOUND: Class = Class::Answer(6);
const INSUFFICIENT_SIZE: Class = Class::Answer(7);
const DRIVER_NOT_LOADED: Class = Class::Status(9);
const VERSION_MISMATCH: Class = Class::Status(25);

/// The handle of device 0. The others follow it.
const FIRST_HANDLE: u64 = 0x00cb_0000_0000_0000;

pub static NVML: Library = Library {
    name: "NVML",
    prefix: "nvml",
    rows: include_str!("../../tables/nvidia-ml.txt"),
    entries: &[ENTRIES],
    statuses: Statuses {
        invalid_value: 2,
        bad_handle: 2,
        not_supported: 3,
        execution_failed: 999,
        internal: 999,
        names: &[
            (0, c"Success"),
            (1, c"Uninitialized"),
            (2, c"Invalid Argument"),
            (3, c"Not Supported"),
            (6, c"Not Found"),
            (7, c"Insufficient Size"),
            (9, c"Driver Not Loaded"),
            (25, c"Argument Version Mismatch"),
        ],
    },
    synonyms: &[("out", "minorNumber mode count isMigDevice cudaDriverVersion version name uuid")],
    unused: "flags infos",
    advice: "a virtual device has no sensors, clocks, links or partitions",
};

/// The machine, once for each `nvmlInit` that has not been shut down.
fn started() -> MutexGuard<'static, Vec<Machine>> {
    static STARTED: Mutex<Vec<Machine>> = Mutex::new(Vec::new());
    STARTED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Argument for Machine {
    fn read_parts(_: &Call, _: &[&str]) -> Result<Self> {
        started().first().cloned().ok_or_else(|| Error::new(UNINITIALIZED, "nvmlInit has not been called"))
    }
}

impl Argument for Device {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let Word { value, name } = Word::read_parts(call, name)?;
        let device = Machine::read(call, "")?.devices().find(|&device| handle(device) == value);
        device.ok_or_else(|| Error::invalid(format_args!("{name} is not a device")))
    }
}

fn handle(device: Device) -> u64 {
    FIRST_HANDLE + 16 * device.index as u64
}

fn give_text(out: Host, length: usize, text: &str) -> Result {
    ensure!(text.len() < length, else INSUFFICIENT_SIZE, "length is {length}, but the text needs {}", text.len() + 1);
    out.set_text(text)
}

fn give_device(out: Host, machine: &Machine, name: &str, is_wanted: fn(Device, &str) -> bool) -> Result {
    let found = machine.devices().find(|&device| is_wanted(device, name));
    out.set(handle(found.ok_or_else(|| Error::new(NOT_FOUND, format_args!("no device is {name:?}")))?))
}

entries!(
    #[serves("Init{,_v2,WithFlags}")]
    fn init() -> Result {
        started().push(Machine::find().map_err(|error| Error::new(DRIVER_NOT_LOADED, error))?);
        Ok(())
    }

    #[serves("Shutdown")]
    fn shutdown(_machine: Machine) -> Result {
        started().pop();
        Ok(())
    }

    #[serves("ErrorString")]
    fn error_string(result: i64) -> Result<&'static std::ffi::CStr> {
        Ok(NVML.statuses.name(result).unwrap_or(c"Unknown Error"))
    }

    #[serves("SystemGetCudaDriverVersion{,_v2}")]
    fn cuda_version(machine: Machine, out: Host) -> Result {
        out.set(machine.cuda_version())
    }

    #[serves("SystemGetDriverVersion")]
    fn driver_version(machine: Machine, out: Host, length: usize) -> Result {
        give_text(out, length, &machine.driver_version())
    }

    #[serves("SystemGetNVMLVersion")]
    fn library_version(machine: Machine, out: Host, length: usize) -> Result {
        give_text(out, length, &format!("{}.{}", machine.cuda_version() / 1000, machine.driver_version()))
    }

    #[serves("DeviceGetCount{,_v2}")]
    fn count(machine: Machine, device_count: Host) -> Result {
        device_count.set_integer(machine.devices().count() as i64)
    }

    #[serves("DeviceGetHandleByIndex{,_v2}")]
    fn by_index(machine: Machine, index: Integer, device: Host) -> Result {
        let devices: Vec<_> = machine.devices().collect();
        device.set(handle(devices[index.at_most(devices.len() - 1)?]))
    }

    #[serves("DeviceGetHandleByPciBusId{,_v2}")]
    fn by_address(machine: Machine, pci_bus_id: Host, device: Host) -> Result {
        give_device(device, &machine, &pci_bus_id.text()?, Device::is_at)
    }

    #[serves("DeviceGetHandleByUUID")]
    fn by_uuid(machine: Machine, out: Host, device: Host) -> Result {
        give_device(device, &machine, &out.text()?, |device, uuid| device.uuid().eq_ignore_ascii_case(uuid))
    }

    #[serves("DeviceGet{Index,MinorNumber}")]
    fn index(device: Device, index: Option<Host>, out: Option<Host>) -> Result {
        index.or(out).map_or(Ok(()), |out| out.set_integer(device.index as i64))
    }

    #[serves("DeviceGetName")]
    fn name(_device: Device, out: Host, length: usize) -> Result {
        give_text(out, length, DEVICE_NAME)
    }

    #[serves("DeviceGetUUID")]
    fn uuid(device: Device, out: Host, length: usize) -> Result {
        give_text(out, length, &device.uuid())
    }

    #[serves("DeviceGetCudaComputeCapability")]
    fn capability(device: Device, major: Host, minor: Host) -> Result {
        major.set(device.capability / 10)?;
        minor.set(device.capability % 10)
    }

    #[serves("DeviceGetArchitecture")]
    fn architecture(device: Device, arch: Host) -> Result {
        // From Kepler, which is number 2, to Blackwell.
        let reached = [30, 50, 60, 70, 75, 80, 89, 90, 100].iter().filter(|&&first| first <= device.capability).count();
        arch.set(if reached == 0 { u32::MAX } else { reached as u32 + 1 })
    }

    #[serves("DeviceGetPciInfo{,_v2,_v3}")]
    fn pci_info(function: &'static Function, device: Device, pci: Host) -> Result {
        let address = device.bus_id();
        pci.set_text(&address[4..])?;
        // The domain, the bus, the slot, and the numbers of a product, which it is not.
        pci.at(16).set([0, device.bus() as u32, 0, 0, 0])?;
        if function.name.ends_with("_v3") { pci.at(36).set_text(&address) } else { Ok(()) }
    }

    #[serves("DeviceGetMemoryInfo")]
    fn memory(device: Device, memory: Host) -> Result {
        let used = device.used_memory();
        memory.set([device.memory, device.memory - used, used])
    }

    #[serves("DeviceGetMemoryInfo_v2")]
    fn memory_with_reserve(device: Device, memory: Host) -> Result {
        const VERSION: u32 = 2 << 24 | 40;
        let (version, used) = (memory.get::<u32>()?, device.used_memory());
        ensure!(version == VERSION, else VERSION_MISMATCH, "memory->version is {version:#x}, not nvmlMemory_v2");
        memory.at(8).set([device.memory, 0, device.memory - used, used])
    }

    /// The default compute mode, no persistence, and no partitions.
    #[serves("DeviceGet{ComputeMode,PersistenceMode,MaxMigDeviceCount} DeviceIsMigDeviceHandle")]
    fn zero(_device: Device, out: Host) -> Result {
        out.set_integer(0)
    }

    /// No process shares a device with another, so none sees another there.
    #[serves("DeviceGet{Compute,Graphics,MPSCompute}RunningProcesses{,_v2,_v3}")]
    fn processes(_device: Device, info_count: Host) -> Result {
        info_count.set_integer(0)
    }

    #[serves("DeviceGetP2PStatus")]
    fn peer_status(device1: Device, _device2: Device, p2p_index: i64, p2p_status: Host) -> Result {
        const OVER_NVLINK: i64 = 2;
        const NOT_SUPPORTED: i64 = 5;
        p2p_status.set_integer(if device1.has_peers && p2p_index != OVER_NVLINK { 0 } else { NOT_SUPPORTED })
    }

    /// Frameworks ask for these as they start, and carry on without.
    #[serves(
        "DeviceGet{MigMode,NvLinkState,NvLinkCapability,NvLinkRemoteDeviceType,GpuFabricInfo,GpuFabricInfoV}
         DeviceGet{Curr,Max}PcieLink{Generation,Width}"
    )]
    fn refuse(_device: Device, _rest: Ignored) -> Result {
        Err(Error::new(ABSENT, "a virtual device has no links or partitions"))
    }
);
