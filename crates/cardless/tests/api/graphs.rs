use crate::*;

#[test]
fn a_graph_keeps_what_it_uses_and_can_be_launched_again() -> Result<()> {
    let rig = Rig::new()?;
    let mut values = PinnedBuffer::from_slice(&rig.context, &[1.0f32, 2.0])?;
    let mut builder = GraphBuilder::new(&rig.context)?;
    {
        let (scale, mut staged) =
            (Module::load(&rig.context, KERNELS)?.kernel("scale")?, Buffer::new(&rig.context, 2)?);
        let (allocated, mut scratch) = builder.allocate::<f32>(2, &[])?;
        let uploaded = builder.copy(&values, &mut staged, &[])?;
        let arguments = (&staged, &mut scratch, 3.0f32, 2u32);
        // SAFETY: both buffers hold two floats.
        let scaled =
            unsafe { builder.launch(&scale, LaunchConfig::new(1, 2), arguments, &[uploaded, allocated, uploaded]) }?;
        let downloaded = builder.copy(&scratch, &mut values, &[scaled])?;
        builder.free(scratch, &[downloaded])?;
    }
    let mut graph = builder.build()?;
    rig.stream.launch_graph(&mut graph)?;
    Stream::new(&rig.context)?.launch_graph(&mut graph)?;
    let lent = values.read()?;
    assert_eq!(*lent, [9.0, 18.0]);
    assert_eq!(refusal(rig.stream.launch_graph(&mut graph)), ErrorKind::HostIsUsingMemory);
    assert!(rig.context.device().graph_memory()?.reserved_high > 0);
    Ok(())
}

#[test]
fn a_use_must_follow_its_allocation() -> Result<()> {
    let mut builder = GraphBuilder::new(&Rig::new()?.context)?;
    let (allocated, mut scratch) = builder.allocate::<u32>(1, &[])?;
    let beside = builder.join(&[])?;
    let early = builder.fill(&mut scratch, 0, &[beside]);
    assert_eq!(refusal(early), ErrorKind::UseBeforeAllocation { node: 2, allocation: 0 });
    let both = builder.join(&[beside, allocated])?;
    assert_eq!(builder.fill(&mut scratch, 0, &[both])?.index(), 3);

    let (_, unused) = builder.allocate::<u32>(1, &[])?;
    assert_eq!(refusal(builder.free(unused, &[both])), ErrorKind::UseBeforeAllocation { node: 5, allocation: 4 });
    Ok(())
}

#[test]
fn a_free_must_follow_every_use() -> Result<()> {
    let mut builder = GraphBuilder::new(&Rig::new()?.context)?;
    let (allocated, mut scratch) = builder.allocate::<u32>(2, &[])?;
    let left = builder.fill(scratch.slice_mut(..1), 1, &[allocated])?;
    let right = builder.fill(scratch.slice_mut(1..), 2, &[allocated])?;
    assert_eq!(refusal(builder.free(scratch, &[left])), ErrorKind::UseAfterFree { node: right.index(), allocation: 0 });
    Ok(())
}

#[test]
fn copies_and_fills_that_would_race_are_refused() -> Result<()> {
    let rig = Rig::new()?;
    let (mut volume, mut output) = (Volume::<u32>::new(&rig.context, (4, 4, 2))?, Buffer::<u32>::new(&rig.context, 4)?);
    let mut builder = GraphBuilder::new(&rig.context)?;
    let left = builder.fill(volume.view_mut(..2, .., ..), 1, &[])?;
    let right = builder.fill(volume.view_mut(2.., .., ..), 2, &[])?;
    let early = builder.copy(volume.view(.., 3.., 1..), &mut output, &[left]);
    assert_eq!(refusal(early), ErrorKind::Race { node: 2, other: right.index() });
    let both = builder.join(&[left, right])?;
    let read = builder.copy(volume.view(.., 3.., 1..), &mut output, &[both])?;
    builder.fill(volume.view_mut(.., ..3, ..), 3, &[both])?;
    let overwrite = builder.fill(volume.view_mut(3.., 3.., 1..), 4, &[both]);
    assert_eq!(refusal(overwrite), ErrorKind::Race { node: 5, other: read.index() });
    rig.stream.launch_graph(&mut builder.build()?)?;
    assert_eq!(rig.stream.read(&output)?, [1, 1, 2, 2]);
    Ok(())
}

#[test]
fn nodes_and_graph_memory_stay_in_their_graph() -> Result<()> {
    let rig = Rig::new()?;
    let (mut home, mut other) = (GraphBuilder::new(&rig.context)?, GraphBuilder::new(&rig.context)?);
    let (allocated, mut scratch) = home.allocate::<f32>(1, &[])?;
    assert!(matches!(refusal(home.copy(&[1.0], &mut scratch, &[allocated])), ErrorKind::Invalid(_)));
    assert_eq!(refusal(other.join(&[allocated])), ErrorKind::OutsideItsGraph("a node"));
    let stray = ErrorKind::OutsideItsGraph("graph memory");
    assert_eq!(refusal(other.fill(&mut scratch, 0.0, &[])), stray);
    assert_eq!(refusal(rig.stream.read(&scratch)), stray);
    assert_eq!(refusal(rig.module.texture("image")?.bind_buffer(&scratch)), stray);
    assert_eq!(refusal(other.free(scratch, &[])), stray);
    Ok(())
}

#[test]
fn memory_that_is_not_freed_is_the_result_of_each_launch() -> Result<()> {
    let rig = Rig::new()?;
    let mut input = Buffer::from_slice(&rig.stream, &[1.0f64])?;
    let mut builder = GraphBuilder::new(&rig.context)?;
    let (allocated, mut result) = builder.allocate::<f64>(3, &[])?;
    let filled = builder.fill(&mut result, 0.1, &[allocated])?;
    builder.copy(&input, result.slice_mut(1..2), &[filled])?;
    let mut graph = builder.build()?;
    assert!(matches!(refusal(graph.result(&result)), ErrorKind::Invalid(_)));
    for value in [2.0, 3.0] {
        rig.stream.fill(&mut input, value)?;
        rig.stream.launch_graph(&mut graph)?;
        assert_eq!(Stream::new(&rig.context)?.read(graph.result(&result)?)?, [0.1, value, 0.1]);
    }
    Ok(())
}

#[test]
fn a_graph_copies_boxes_and_reads_texture_objects() -> Result<()> {
    let rig = Rig::new()?;
    let volume = Volume::from_slice(&rig.stream, (2, 2, 2), &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])?;
    let mut array = Array::new(&rig.context, ArrayShape::plane(2, 2))?;
    let texture = TextureObject::of_array(&array, Sampler::default().filter(Filter::Linear))?;
    let (point, mut output) = (Buffer::from_slice(&rig.stream, &[[1.0f32; 2]])?, Buffer::<f32>::new(&rig.context, 1)?);
    let mut builder = GraphBuilder::new(&rig.context)?;
    let copied = builder.copy(volume.view(.., .., 1..), &mut array, &[])?;
    let (sample, arguments) = (rig.module.kernel("sample_object")?, (&mut output, &point, &texture, 0.0f32));
    // SAFETY: one thread reads one point and writes one float.
    unsafe { builder.launch(&sample, LaunchConfig::new(1, 1), arguments, &[copied]) }?;
    drop((texture, array, volume));
    rig.stream.launch_graph(&mut builder.build()?)?;
    assert_eq!(rig.stream.read(&output)?, [6.5]);
    Ok(())
}

#[test]
fn a_capture_records_allocations_and_branches_without_running_them() -> Result<()> {
    let rig = Rig::new()?;
    let (mut output, scale) = (Buffer::<f32>::zeroed(&rig.stream, 2)?, rig.module.kernel("scale")?);
    let mut escaped = None;
    let mut graph = Graph::capture(&rig.context, |stream| {
        let branch = stream.fork()?;
        let mut scratch = stream.allocate::<f32>(2)?;
        stream.fill(&mut scratch, 4.0)?;
        // SAFETY: both buffers hold two floats.
        unsafe { branch.launch(&scale, LaunchConfig::new(1, 2), (&scratch, &mut output, 2.0f32, 2u32)) }?;
        escaped = Some((branch, scratch));
        Ok(())
    })?;
    assert_eq!(rig.stream.read(&output)?, [0.0; 2]);
    for _ in 0..2 {
        rig.stream.launch_graph(&mut graph)?;
    }
    assert_eq!(rig.stream.read(&output)?, [8.0; 2]);

    let (branch, scratch) = escaped.unwrap();
    assert!(matches!(refusal(branch.fill(&mut output, 0.0)), ErrorKind::Invalid(_)));
    assert_eq!(refusal(rig.stream.read(&scratch)), ErrorKind::OutsideItsGraph("graph memory"));
    Ok(())
}

#[test]
fn what_cannot_be_captured_is_refused_and_spoils_nothing() -> Result<()> {
    let rig = Rig::new()?;
    let mut buffer = Buffer::<u32>::zeroed(&rig.stream, 1)?;
    let mut graph = Graph::capture(&rig.context, |stream| {
        assert!(matches!(refusal(stream.synchronize()), ErrorKind::Invalid(_)));
        assert!(matches!(refusal(stream.copy(&[1], &mut buffer)), ErrorKind::Invalid(_)));
        assert!(matches!(refusal(stream.join(&rig.stream)), ErrorKind::OutsideItsGraph(_)));
        assert_eq!(rig.stream.read(&Buffer::from_slice(&rig.stream, &[3u32])?)?, [3]);
        stream.fill(&mut buffer, 5)
    })?;
    rig.stream.launch_graph(&mut graph)?;
    assert_eq!(rig.stream.read(&buffer)?, [5]);
    assert_eq!(Graph::capture(&rig.context, Stream::synchronize).unwrap_err().call(), "synchronize");
    Ok(())
}

#[test]
fn a_kernel_that_reads_a_texture_reference_is_refused() -> Result<()> {
    let rig = Rig::new()?;
    let (fetch, mut output) = (rig.module.kernel("fetch_index")?, Buffer::<f32>::new(&rig.context, 1)?);
    let offset =
        rig.module.texture("image")?.bind_buffer(&Buffer::from_slice(&rig.stream, &[5.0f32])?)?.texels() as u32;
    let config = LaunchConfig::new(1, 1);
    // SAFETY: one thread writes one float.
    let captured =
        Graph::capture(&rig.context, |stream| unsafe { stream.launch(&fetch, config, (&mut output, offset)) });
    assert_eq!(captured.unwrap_err().status(), Some(sys::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    // SAFETY: as above.
    let added = unsafe { GraphBuilder::new(&rig.context)?.launch(&fetch, config, (&mut output, offset), &[]) };
    assert_eq!(added.unwrap_err().status(), Some(sys::CUDA_ERROR_NOT_SUPPORTED));
    Ok(())
}
