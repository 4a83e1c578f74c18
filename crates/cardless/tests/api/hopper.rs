use cardless::sys::*;

use crate::*;

fn rig() -> Result<Rig> {
    let rig = Rig::new()?;
    Ok(Rig { module: Module::load(&rig.context, include_str!("hopper.ptx"))?, ..rig })
}

#[test]
fn clusters_run_in_streams_and_in_graphs() -> Result<()> {
    let rig = rig()?;
    let (kernel, mut output) = (rig.module.kernel("next_in_cluster")?, Buffer::<u32>::new(&rig.context, 4)?);
    let config = LaunchConfig::new(4, 1);
    assert!(kernel.cluster_occupancy(config.cluster(2))? > kernel.cluster_occupancy(config.cluster(4))?);
    // SAFETY: there is a word for each block.
    unsafe { rig.stream.launch(&kernel, config.cluster(2), (&mut output,)) }?;
    assert_eq!(rig.stream.read(&output)?, [1, 0, 3, 2]);
    // SAFETY: as above.
    let uneven = unsafe { rig.stream.launch(&kernel, config.cluster(3), (&mut output,)) }.unwrap_err();
    assert_eq!(uneven.status(), Some(CUDA_ERROR_INVALID_CLUSTER_SIZE));
    assert!(uneven.to_string().ends_with("in clusters of 3x1x1"), "{uneven}");

    let mut builder = GraphBuilder::new(&rig.context)?;
    // SAFETY: as above.
    unsafe { builder.launch(&kernel, config.cluster(4), (&mut output,), &[]) }?;
    rig.stream.launch_graph(&mut builder.build()?)?;
    assert_eq!(rig.stream.read(&output)?, [1, 2, 3, 0]);
    Ok(())
}

#[test]
fn a_tile_goes_from_one_tensor_map_to_another() -> Result<()> {
    let (rig, tile) = (rig()?, Tile::new([4, 2]));
    let numbers = Volume::from_slice(&rig.stream, (6, 3), &(1..=18).collect::<Vec<u32>>())?;
    let output = Buffer::<u32>::zeroed(&rig.stream, 12)?;
    let (from, mut to) = (TensorMap::of(&numbers, &tile)?, TensorMap::strided(&output, &[(4, 1), (2, 8)], &tile)?);
    drop(numbers);
    rig.launch("copy_tile", 1, (&from, &mut to, 4u32, 1u32))?;
    assert_eq!(Stream::new(&rig.context)?.read(&output)?, [11, 12, 0, 0, 0, 0, 0, 0, 17, 18, 0, 0]);
    Ok(())
}

#[test]
fn a_tensor_map_stays_inside_its_memory() -> Result<()> {
    let (rig, tile) = (rig()?, Tile::new([4, 2]));
    let buffer = Buffer::<f32>::new(&rig.context, 64)?;
    let too_long = TensorMap::strided(&buffer, &[(4, 1), (9, 8)], &tile);
    assert_eq!(refusal(too_long), ErrorKind::OutOfRange { axis: 'x', range: 0..68, length: 64 });
    assert!(matches!(refusal(TensorMap::of(View::from(&buffer).shaped((4, 4, 4)), &tile)), ErrorKind::Invalid(_)));
    assert!(matches!(refusal(TensorMap::of(&buffer, &Tile::new([]))), ErrorKind::Invalid(_)));
    let too_wide = TensorMap::of(&buffer, &Tile::new([16]).swizzle(Swizzle::Bytes32).nan_outside());
    assert_eq!(too_wide.unwrap_err().status(), Some(CUDA_ERROR_INVALID_VALUE));
    TensorMap::of(&buffer, &Tile::new([16]).swizzle(Swizzle::Bytes64).nan_outside()).map(drop)
}

#[test]
fn green_contexts_have_their_own_multiprocessors() -> Result<()> {
    let device = Driver::from_env()?.device(0)?;
    for context in device.green_contexts(2, 16)? {
        assert_eq!(context.multiprocessors()?, 16);
        let rig = Rig::in_context(context)?;
        let mut values = Buffer::from_slice(&rig.stream, &[1u32, 2, 3])?;
        let (reverse, config) = (rig.module.kernel("reverse_shared")?, LaunchConfig::new(1, 3).shared_bytes(12));
        // SAFETY: there is a value and a word of shared memory for each thread.
        unsafe { rig.stream.launch(&reverse, config, (&mut values,)) }?;
        assert_eq!(rig.stream.read(&values)?, [3, 2, 1]);
    }
    assert!(matches!(refusal(device.green_contexts(3, 64)), ErrorKind::AboveLimit { value: 3, .. }));
    Ok(())
}

#[test]
fn compressible_memory_is_a_buffer() -> Result<()> {
    let rig = Rig::new()?;
    let (input, mut output) =
        (Buffer::from_slice(&rig.stream, &[1f32, 2.0])?, Buffer::<f32>::compressible(&rig.context, 2)?);
    rig.launch("scale", 2, (&input, &mut output, 3f32, 2u32))?;
    assert_eq!(rig.stream.read(&output)?, [3.0, 6.0]);
    Ok(())
}
