//! `nvidia-smi`: the table, `-L` and `--query-gpu`.

use std::io::Write;

use cardless_settings::DEVICE_NAME;

use crate::machine::{Device, Machine};

const USAGE: &str = "This is cardless's nvidia-smi. It describes the virtual devices.

  nvidia-smi [-i ID]
  nvidia-smi -L
  nvidia-smi --query-gpu=FIELD,... --format=csv[,noheader][,nounits] [-i ID]
  nvidia-smi --query-compute-apps=FIELD,... --format=csv[,noheader]
  nvidia-smi --version
";

/// How the names of the fields begin that a card has and a virtual device lacks.
const ABSENT: &str = "accounting addressing c2c clocks display driver_model ecc encoder fabric fan gom gpu_operation \
    gpu_serial gsp inforom memory.temp mig module.power pci.device_id pci.sub_device_id pcie power enforced.power \
    pstate remapped retired serial temperature utilization vbios";

/// A message, and the exit status that NVIDIA's tool has for it.
struct Failure(i32, String);

fn invalid(message: String) -> Failure {
    Failure(2, message)
}

/// Prints the answer, and gives the exit status.
pub fn run(words: &[String]) -> i32 {
    // A reader that has gone is no failure.
    match Machine::find().map_err(|error| Failure(9, error.to_string())).and_then(|machine| answer(&machine, words)) {
        Ok(text) => std::io::stdout().write_all(text.as_bytes()).map_or(0, |()| 0),
        Err(Failure(status, message)) => {
            writeln!(std::io::stderr(), "nvidia-smi: {message}").map_or(status, |()| status)
        }
    }
}

fn answer(machine: &Machine, words: &[String]) -> Result<String, Failure> {
    let (mut devices, mut query, mut format, mut lists) = (Vec::from_iter(machine.devices()), None, None, false);
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
        let mut value = || attached.or_else(|| words.next()).ok_or_else(|| invalid(format!("{option} needs a value")));
        match option {
            "-h" | "--help" => return Ok(USAGE.into()),
            "--version" => {
                let (driver, cuda) = (machine.driver_version(), machine.dotted_cuda_version());
                return Ok(format!(
                    "NVIDIA-SMI version  : {driver}\nDRIVER version      : {driver}\nCUDA Version        : {cuda}\n"
                ));
            }
            "-L" | "--list-gpus" => lists = true,
            "-i" | "--id" => devices = value()?.split(',').map(|id| select(machine, id)).collect::<Result<_, _>>()?,
            "--query-gpu" | "--query-compute-apps" => query = Some((value()?, option == "--query-gpu")),
            "--format" => format = Some(value()?),
            _ => return Err(invalid(format!("{option} is not supported by cardless; see nvidia-smi --help"))),
        }
    }
    match query {
        Some((fields, is_of_devices)) => csv(machine, if is_of_devices { &devices } else { &[] }, fields, format),
        None if lists => {
            let line = |device: &Device| format!("GPU {}: {DEVICE_NAME} (UUID: {})\n", device.index, device.uuid());
            Ok(devices.iter().map(line).collect())
        }
        None => Ok(table(machine, &devices)),
    }
}

fn select(machine: &Machine, id: &str) -> Result<Device, Failure> {
    let is_named = |device: &Device| id.parse() == Ok(device.index) || device.uuid() == id || device.is_at(id);
    machine.devices().find(is_named).ok_or_else(|| Failure(6, format!("no device is {id:?}")))
}

fn csv(machine: &Machine, devices: &[Device], fields: &str, format: Option<&str>) -> Result<String, Failure> {
    let format: Vec<_> = format.unwrap_or("csv").split(',').map(str::trim).collect();
    if !format.contains(&"csv") || format.iter().any(|word| !["csv", "noheader", "nounits"].contains(word)) {
        return Err(invalid("--format must be csv, and may go on with noheader and nounits".into()));
    }
    let fields: Vec<_> = fields.split(',').map(str::trim).collect();
    let unit = |name: &str, unit| if name.starts_with("memory.") && !name.ends_with("temp") { unit } else { "" };
    let mut lines = Vec::new();
    if !format.contains(&"noheader") {
        lines.push(Vec::from_iter(fields.iter().map(|name| [name, unit(name, " [MiB]")].concat())));
    }
    let suffix = if format.contains(&"nounits") { "" } else { " MiB" };
    for &device in devices {
        let cell = |name: &&str| Ok(field(machine, device, name)? + unit(name, suffix));
        lines.push(fields.iter().map(cell).collect::<Result<_, _>>()?);
    }
    Ok(lines.iter().map(|cells| cells.join(", ") + "\n").collect())
}

fn field(machine: &Machine, device: Device, name: &str) -> Result<String, Failure> {
    Ok(match name {
        "index" => device.index.to_string(),
        "count" => machine.devices().count().to_string(),
        "name" | "gpu_name" => DEVICE_NAME.into(),
        "uuid" | "gpu_uuid" => device.uuid(),
        "driver_version" => machine.driver_version(),
        "compute_cap" => format!("{}.{}", device.capability / 10, device.capability % 10),
        "compute_mode" => "Default".into(),
        "persistence_mode" => "Disabled".into(),
        "pci.bus_id" | "gpu_bus_id" => device.bus_id(),
        "pci.domain" => "0x0000".into(),
        "pci.bus" => format!("0x{:02X}", device.bus()),
        "pci.device" => "0x00".into(),
        "memory.total" | "memory.free" => (device.memory >> 20).to_string(),
        "memory.used" | "memory.reserved" => "0".into(),
        "timestamp" => timestamp(),
        _ if ABSENT.split_whitespace().any(|start| name.starts_with(start)) => "[N/A]".into(),
        _ => return Err(invalid(format!("Field \"{name}\" is not a valid field to query."))),
    })
}

/// The local time, as `2025/01/31 23:59:59.000`.
fn timestamp() -> String {
    let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    // SAFETY: `tm` is plain data, and the pointers are to locals.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::localtime_r(&(now.as_secs() as libc::time_t), &mut time);
        time
    };
    let date = format!("{}/{:02}/{:02}", time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    format!("{date} {:02}:{:02}:{:02}.{:03}", time.tm_hour, time.tm_min, time.tm_sec, now.subsec_millis())
}

fn table(machine: &Machine, devices: &[Device]) -> String {
    let rule = |line: &str, joint: &str| [41, 24, 22].map(|width| line.repeat(width)).join(joint);
    let row = |[left, middle, right]: [&str; 3]| format!("| {left:<39} | {middle:>22} | {right:>20} |\n");
    let (driver, cuda) = (machine.driver_version(), machine.dotted_cuda_version());
    let versions = format!("NVIDIA-SMI {driver:<22} Driver Version: {driver:<14} CUDA Version: {cuda}");
    let mut text = format!("+{}+\n| {versions:<87} |\n|{}+\n", rule("-", "-"), rule("-", "+"));
    text += &row(["GPU  Name                 Persistence-M", "Bus-Id          Disp.A", "Volatile Uncorr. ECC"]);
    text += &row(["Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M."]);
    text += &format!("|{}|\n", rule("=", "+"));
    for device in devices {
        let (name, bus) = (format!("{:>3}  {DEVICE_NAME:<30} Off", device.index), format!("{} N/A", device.bus_id()));
        let memory = format!("0MiB / {:>6}MiB", device.memory >> 20);
        text += &row([&name, &bus, "N/A"]);
        text += &row(["N/A   N/A    N/A            N/A  /  N/A", &memory, "N/A      Default"]);
        text += &format!("+{}+\n", rule("-", "+"));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn smi(line: &str) -> Result<String, i32> {
        let words: Vec<_> = line.split_whitespace().map(String::from).collect();
        answer(&Machine::find().unwrap(), &words).map_err(|failure| failure.0)
    }

    #[test]
    fn queries_have_headers_and_units_unless_told_otherwise() {
        let query = "--query-gpu=index,memory.used,temperature.gpu -i 1 --format";
        assert_eq!(
            smi(&format!("{query}=csv")).unwrap(),
            "index, memory.used [MiB], temperature.gpu\n1, 0 MiB, [N/A]\n"
        );
        assert_eq!(smi(&format!("{query} csv,noheader,nounits")).unwrap(), "1, 0, [N/A]\n");
    }

    #[test]
    fn mistakes_have_the_exit_status_of_the_real_tool() {
        assert_eq!(["--query-gpu=colour", "-i 99", "-pm 1", "-i"].map(smi), [Err(2), Err(6), Err(2), Err(2)]);
    }

    #[test]
    fn the_table_is_rectangular() {
        assert!(smi("").unwrap().lines().all(|line| line.len() == 91));
    }
}
