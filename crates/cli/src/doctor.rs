//! `cardless doctor`: what this machine gives cardless to work with, and how to mend what is wrong.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use cardless::{Buffer, Driver, LaunchConfig, Module, Stream};
use cardless_settings::{InstructionSet, private_folder};

use crate::error::{Error, Result};
use crate::launch::Settings;
use crate::libraries;
use crate::own_driver::OwnDriver;

const SQUARES: &str = "
.version 7.0
.target sm_50
.address_size 64
.entry squares(.param .u64 out) {
    .reg .u32 %index, %square;
    .reg .u64 %address;
    mov.u32 %index, %tid.x;
    mul.lo.u32 %square, %index, %index;
    ld.param.u64 %address, [out];
    mad.wide.u32 %address, %index, 4, %address;
    st.u32 [%address], %square;
}";
const THREADS: usize = 128;

enum Finding {
    Fine(String),
    /// Programs run, but not as fast as they could.
    Slow(String),
    Broken(Error),
}

/// Fails only if programs cannot run.
pub fn run() -> Result<ExitCode> {
    let mut sound = true;
    let mut tell = |topic: &str, finding| {
        sound &= !matches!(finding, Finding::Broken(_));
        let (mark, text) = match finding {
            Finding::Fine(text) => ("ok", text),
            Finding::Slow(text) => ("slow", text),
            Finding::Broken(error) => ("BROKEN", error.to_string()),
        };
        crate::print(format!("{mark:8}{topic:11}{text}\n").as_bytes()).map(drop)
    };
    tell("processor", processor())?;
    tell("cache", cache())?;
    tell("real GPU", real_gpu())?;
    match Settings::default().check().and_then(|()| OwnDriver::load()) {
        Ok(driver) => {
            let llvm = driver.describe(c"llvm");
            if llvm.is_ok() && std::env::var_os("CARDLESS_ENGINE").is_none() {
                // SAFETY: no other thread reads the environment. Left to choose, the driver would interpret.
                unsafe { std::env::set_var("CARDLESS_ENGINE", "jit") };
            }
            tell(
                "LLVM",
                llvm.map_or_else(|why| Finding::Slow(format!("kernels are interpreted: {why}")), Finding::Fine),
            )?;
            tell("libraries", Finding::Fine(libraries::unpack()?.display().to_string()))?;
            tell("kernel", run_kernel(&driver).map_or_else(Finding::Broken, Finding::Fine))?;
        }
        Err(error) => tell("set-up", Finding::Broken(error))?,
    }
    Ok(if sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn processor() -> Finding {
    let usable = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    match InstructionSet::of_host() {
        InstructionSet::Avx512 => Finding::Fine(format!("AVX-512, 512-bit vectors, {usable} usable")),
        InstructionSet::Avx2 => Finding::Fine(format!("AVX2, 256-bit vectors, {usable} usable")),
        _ => Finding::Slow(
            "no AVX2, so kernels are interpreted; in a virtual machine, pass the host's processor through".into(),
        ),
    }
}

fn cache() -> Finding {
    let write = |folder: PathBuf| tempfile::NamedTempFile::new_in(&folder)?.write_all(b"probe").map(|()| folder);
    match private_folder::in_cache("kernels", |_| Ok(())).and_then(write) {
        Ok(folder) => Finding::Fine(folder.display().to_string()),
        Err(error) => Finding::Slow(format!(
            "cannot write ({error}), so every run compiles its kernels again; set CARDLESS_CACHE to a folder that only you can write to"
        )),
    }
}

fn real_gpu() -> Finding {
    let names = Driver::nvidia()
        .and_then(Driver::devices)
        .and_then(|devices| devices.iter().map(|device| device.name()).collect());
    Finding::Fine(match names {
        Ok::<Vec<_>, _>(names) if !names.is_empty() => format!("{}; `cardless run` hides it", names.join(", ")),
        _ => "none, and none is needed".into(),
    })
}

/// Runs a kernel through the same library that programs get.
fn run_kernel(driver: &OwnDriver) -> Result<String> {
    let context = driver.start()?.device(0)?.primary_context()?;
    let (stream, squares) = (Stream::new(&context)?, Module::load(&context, SQUARES)?.kernel("squares")?);
    let mut out = Buffer::<u32>::new(&context, THREADS)?;
    // SAFETY: each thread writes its own element.
    unsafe { stream.launch(&squares, LaunchConfig::covering(THREADS, THREADS), (&mut out,)) }?;
    if !stream.read(&out)?.into_iter().eq((0..THREADS as u32).map(|index| index * index)) {
        return Err(Error::new("it gave wrong results")
            .help("try CARDLESS_ENGINE=interpreter, or another LLVM in CARDLESS_LLVM"));
    }
    let engine = driver.describe(c"engines").map_err(Error::new)?;
    Ok(format!("right results, with engine {engine}"))
}
