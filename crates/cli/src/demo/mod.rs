//! `cardless demo`: a volume renderer on two devices, with peer copies, graph memory and texture references.
//!
//! It is an ordinary user of the safe API, and gives the same pixels on every driver and engine.

mod files;
mod render;
mod scene;
mod slab;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use cardless::{Context, Driver, DriverChoice, Extent, Module, Stream};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

use crate::error::{Error, Result};
use crate::own_driver::OwnDriver;
use scene::Scene;
use slab::Slabs;

const KERNELS: &str = include_str!("kernels.ptx");
const DEFAULT_SIZE: Extent = Extent { width: 128, height: 128, depth: 128 };
const MAX_SIDE: usize = 2048;
const MAX_VOXELS: usize = 1 << 28;

#[derive(clap::Args)]
pub struct Options {
    /// Where to write the picture
    #[arg(long, value_name = "FILE", default_value = "demo.png")]
    out: PathBuf,
    /// A raw 8-bit volume to render, with x varying fastest. Values from 128 up are solid
    #[arg(long, value_name = "FILE", requires = "size")]
    volume: Option<PathBuf>,
    /// The size of the volume [default: 128x128x128]
    #[arg(long, value_name = "WxHxD", value_parser = parse_size)]
    size: Option<Extent>,
    /// How many times the volume is smoothed
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(..=1000))]
    steps: u16,
    /// The width and height of the picture
    #[arg(long, value_name = "N", default_value_t = 768, value_parser = RangedU64ValueParser::<usize>::new().range(1..=8192))]
    pixels: usize,
    /// The driver to use. `auto` prefers a real GPU
    #[arg(long, default_value = "auto", value_parser = PossibleValuesParser::new(["auto", "cardless", "nvidia"]).try_map(|name| name.parse::<DriverChoice>()))]
    driver: DriverChoice,
    /// How cardless runs the kernels [default: $CARDLESS_ENGINE, or auto]
    #[arg(long, value_parser = ["auto", "jit", "interpreter"])]
    engine: Option<String>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    if let Some(engine) = &options.engine {
        // SAFETY: no other thread has been started yet.
        unsafe { std::env::set_var("CARDLESS_ENGINE", engine) };
    }
    files::check_output(&options.out, options.volume.as_deref())?;
    let extent = options.size.unwrap_or(DEFAULT_SIZE);
    let mut clock = Clock(Instant::now());
    let scene = match &options.volume {
        Some(path) => Scene::of(extent, files::read_volume(path, extent)?),
        None => Scene::generate(extent),
    };
    clock.lap("volume", format_args!("{extent} voxels"));

    let (driver, own) = open(options.driver)?;
    let [first, second] = contexts(driver)?;
    let [first, second] = [Worker::new(&first)?, Worker::new(&second)?];
    clock.lap("driver", format_args!("{}, {}", driver.vendor(), describe_devices(&first, &second)?));

    let mut slabs = Slabs::split(&scene, [&first, &second])?;
    clock.lap("split", "a slab for each, and a graph with allocation and free nodes");
    slabs.smooth(options.steps)?;
    clock.lap("smooth", format_args!("{} steps, with halos exchanged by 3D peer copies", options.steps));
    let pixels = render::render(&first, &slabs.gather()?, &scene, options.pixels)?;
    clock.lap("render", format_args!("{0}x{0} rays through a texture reference", options.pixels));
    files::write_picture(&options.out, &pixels, options.pixels)?;
    clock.lap("write", options.out.display());

    let engine = own.map_or(Ok("GPU".into()), |own| own.describe(c"engines")).map_err(Error::new)?;
    say(format_args!("engine    {engine}"));
    say(format_args!("checksum  {:016x}", xxhash_rust::xxh3::xxh3_64(pixels.as_flattened())));
    Ok(ExitCode::SUCCESS)
}

/// A stream, and the kernels loaded in its context.
struct Worker {
    stream: Stream,
    module: Module,
}

impl Worker {
    fn new(context: &Context) -> Result<Self> {
        Ok(Self { stream: Stream::new(context)?, module: Module::load(context, KERNELS)? })
    }
}

fn open(choice: DriverChoice) -> Result<(Driver, Option<OwnDriver>)> {
    match (choice != DriverChoice::Cardless).then(Driver::nvidia) {
        Some(Ok(driver)) => Ok((driver, None)),
        Some(Err(error)) if choice == DriverChoice::Nvidia => {
            Err(Error::new(format!("cannot use NVIDIA's driver: {error}")).help("`--driver cardless` runs on the CPU"))
        }
        _ => OwnDriver::load().and_then(|own| Ok((own.start()?, Some(own)))),
    }
}

/// A context on each of the first two devices, or two on the only one.
fn contexts(driver: Driver) -> Result<[Context; 2]> {
    let first = driver.device(0)?;
    let second = driver.devices()?.get(1).copied().unwrap_or(first);
    Ok([first.create_context()?, second.create_context()?])
}

fn describe_devices(first: &Worker, second: &Worker) -> Result<String> {
    let [first, second] = [first, second].map(|worker| worker.stream.context().device());
    let (name, other_name) = (first.name()?, second.name()?);
    Ok(match (first == second, name == other_name) {
        (true, _) => format!("two contexts on one device ({name})"),
        (false, true) => format!("two devices ({name})"),
        (false, false) => format!("{name} and {other_name}"),
    })
}

fn parse_size(text: &str) -> std::result::Result<Extent, String> {
    let sides: Option<Vec<usize>> = text.split(['x', 'X']).map(|side| side.parse().ok()).collect();
    let Some(&[width, height, depth]) = sides.as_deref() else {
        return Err("expected three whole numbers, such as 256x256x128".into());
    };
    let extent = Extent { width, height, depth };
    if ![width, height, depth].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
        Err(format!("each side must be from 1 to {MAX_SIDE}"))
    } else if extent.count() > MAX_VOXELS {
        Err(format!("{} voxels are more than the limit of {MAX_VOXELS}", extent.count()))
    } else {
        Ok(extent)
    }
}

struct Clock(Instant);

impl Clock {
    fn lap(&mut self, step: &str, detail: impl std::fmt::Display) {
        say(format_args!("{step:8}{:8.1} ms  {detail}", self.0.elapsed().as_secs_f64() * 1e3));
        self.0 = Instant::now();
    }
}

/// The picture is the result, so it is still written when nobody reads the report.
fn say(line: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stdout(), "{line}");
}
