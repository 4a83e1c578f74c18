//! Runs two kernels through scratch memory that a graph allocates and frees in each launch.

use cardless::{Buffer, Driver, GraphBuilder, LaunchConfig, Module, Stream};

fn main() -> cardless::Result<()> {
    let context = Driver::from_env()?.device(0)?.primary_context()?;
    let stream = Stream::new(&context)?;
    let scale = Module::load(&context, include_str!("kernels.ptx"))?.kernel("scale")?;
    let mut values = Buffer::from_slice(&stream, &[1.0f32, 2.0, 3.0])?;
    let (config, len) = (LaunchConfig::covering(values.len(), 128), values.len() as u32);

    let mut builder = GraphBuilder::new(&context)?;
    let (allocated, mut scratch) = builder.allocate::<f32>(values.len(), &[])?;
    // SAFETY: `scale` reads `len` floats and writes as many.
    let scaled = unsafe {
        let doubled = builder.launch(&scale, config, (&values, &mut scratch, 2.0f32, len), &[allocated])?;
        builder.launch(&scale, config, (&scratch, &mut values, 5.0f32, len), &[doubled])?
    };
    // With `allocated` in place of `scaled`, this is an error: the kernels could run after the free.
    builder.free(scratch, &[scaled])?;

    let mut graph = builder.build()?;
    for _ in 0..3 {
        stream.launch_graph(&mut graph)?;
    }
    let values = stream.read(&values)?;
    println!("after three launches: {values:?}");
    assert_eq!(values, [1000.0, 2000.0, 3000.0]);
    Ok(())
}
