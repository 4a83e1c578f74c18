//! Diffuses heat along z through a volume that is split over two devices, which trade their boundary slices.

use cardless::{Device, Driver, Kernel, LaunchConfig, Module, Result, Stream, Volume};

const SIDE: usize = 32;
/// The slices of a half. Its first and last are halos: the boundary, or a copy from the other half.
const DEPTH: usize = 4;

struct Half {
    stream: Stream,
    diffuse: Kernel,
    now: Volume<f32>,
    next: Volume<f32>,
}

impl Half {
    fn new(device: Device) -> Result<Self> {
        let stream = Stream::new(&device.create_context()?)?;
        let diffuse = Module::load(stream.context(), include_str!("kernels.ptx"))?.kernel("diffuse")?;
        let volume = || Volume::zeroed(&stream, (SIDE, SIDE, DEPTH));
        Ok(Self { now: volume()?, next: volume()?, diffuse, stream })
    }

    fn step(&mut self) -> Result<()> {
        let (config, pitch) = (LaunchConfig::new((1, SIDE, DEPTH - 2), SIDE), self.now.pitch());
        // SAFETY: `diffuse` reads every slice of the first volume, and writes the inner slices of the second.
        unsafe { self.stream.launch(&self.diffuse, config, (&self.now, &mut self.next, pitch)) }?;
        std::mem::swap(&mut self.now, &mut self.next);
        Ok(())
    }
}

fn main() -> Result<()> {
    let devices = Driver::from_env()?.devices()?;
    let (mut left, mut right) = (Half::new(devices[0])?, Half::new(devices[devices.len() - 1])?);
    left.stream.fill(left.now.view_mut(.., .., 2..3), 16.0)?;

    for _ in 0..2 {
        // Each copy waits for the kernels of both devices, and the next kernels wait for it.
        left.stream.copy(left.now.view(.., .., DEPTH - 2..DEPTH - 1), right.now.view_mut(.., .., ..1))?;
        right.stream.copy(right.now.view(.., .., 1..2), left.now.view_mut(.., .., DEPTH - 1..))?;
        left.step()?;
        right.step()?;
    }

    let column = |half: &Half| half.stream.read(half.now.view(..1, ..1, 1..DEPTH - 1));
    let heat = [column(&left)?, column(&right)?].concat();
    println!("heat along z: {heat:?}");
    assert_eq!(heat, [0.0, 8.0, 0.0, 4.0]);
    Ok(())
}
