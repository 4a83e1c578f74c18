//! Enlarges a 2x2 image through a texture reference with a linear filter.

use cardless::{Array, ArrayShape, Buffer, Driver, Filter, LaunchConfig, Module, Sampler, Stream};

fn main() -> cardless::Result<()> {
    let context = Driver::from_env()?.device(0)?.primary_context()?;
    let stream = Stream::new(&context)?;
    let module = Module::load(&context, include_str!("kernels.ptx"))?;

    let image = module.texture("image")?;
    image.set_sampler(Sampler::default().normalized().filter(Filter::Linear))?;
    image.bind_array(&Array::from_slice(&stream, ArrayShape::plane(2, 2), &[0.0f32, 4.0, 8.0, 12.0])?)?;

    let steps = [0.25f32, 0.375, 0.5, 0.625, 0.75];
    let points: Vec<[f32; 2]> = steps.iter().flat_map(|&y| steps.map(|x| [x, y])).collect();
    let points = Buffer::from_slice(&stream, &points)?;
    let mut samples = Buffer::<f32>::new(&context, points.len())?;
    // SAFETY: each thread of `sample` reads one point and writes one sample.
    unsafe { stream.launch(&module.kernel("sample")?, LaunchConfig::new(1, points.len()), (&mut samples, &points)) }?;

    let samples = stream.read(&samples)?;
    samples.chunks(steps.len()).for_each(|row| println!("{row:4?}"));
    assert_eq!(samples[10..15], [4.0, 5.0, 6.0, 7.0, 8.0]);
    Ok(())
}
