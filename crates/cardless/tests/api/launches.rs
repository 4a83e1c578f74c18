use cardless::sys::*;

use crate::*;

#[test]
fn arguments_are_checked_by_number_and_size() -> Result<()> {
    let rig = Rig::new()?;
    let (input, mut output) = (Buffer::<f32>::zeroed(&rig.stream, 1)?, Buffer::<f32>::new(&rig.context, 1)?);
    assert_eq!(rig.module.kernel("scale")?.parameter_sizes(), Some(&[8, 8, 4, 4][..]));
    let too_few = rig.launch("scale", 1, (&input, &mut output)).unwrap_err();
    assert_eq!(too_few.to_string(), "launch: `scale` takes 4 arguments, and was given 2");
    let double = rig.launch("scale", 1, (&input, &mut output, 2.0f64, 1u32)).unwrap_err();
    assert_eq!(double.to_string(), "launch: parameter 2 of `scale` has 4 bytes, and its argument has 8");
    let on_host = rig.launch("scale", 1, (View::from(&[1.0f32]), &mut output, 2.0f32, 1u32));
    assert!(matches!(refusal(on_host), ErrorKind::Invalid(_)));
    Ok(())
}

#[test]
fn views_pinned_memory_and_lists_can_be_arguments() -> Result<()> {
    let rig = Rig::new()?;
    let input = Buffer::from_slice(&rig.stream, &[1.0f32, 2.0, 3.0])?;
    let mut output = PinnedBuffer::<f32>::zeroed(&rig.context, 3)?;
    rig.launch(
        "scale",
        2,
        &[&input.slice(1..) as &dyn Argument, &output.slice_mut(..2), &ByValue(2.0f32), &[2u32]][..],
    )?;
    assert_eq!(*output.read()?, [4.0, 6.0, 0.0]);
    Ok(())
}

#[test]
fn a_launch_can_have_shared_memory_and_be_cooperative() -> Result<()> {
    let rig = Rig::new()?;
    let mut values = Buffer::from_slice(&rig.stream, &[1u32, 2, 3])?;
    let (reverse, config) = (rig.module.kernel("reverse_shared")?, LaunchConfig::new(1, 3).shared_bytes(12));
    assert!(reverse.occupancy(3, 12)? > 0 && reverse.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? >= 3);
    // SAFETY: there is a value and a word of shared memory for each thread.
    unsafe { rig.stream.launch(&reverse, config.cooperative(), (&mut values,)) }?;
    assert_eq!(rig.stream.read(&values)?, [3, 2, 1]);
    Ok(())
}

#[test]
fn a_refused_launch_names_the_kernel_and_its_shape() -> Result<()> {
    let rig = Rig::new()?;
    let error = rig.launch("count", (64, 64), ()).unwrap_err();
    assert_eq!((error.call(), error.status()), ("cuLaunchKernel", Some(CUDA_ERROR_INVALID_VALUE)));
    assert!(error.to_string().contains("`count` on 1x1x1 blocks of 64x64x1 threads"), "{error}");
    assert_eq!(rig.launch("count", (1 << 32) + 1, ()).unwrap_err().status(), Some(CUDA_ERROR_INVALID_VALUE));

    let foreign = Rig { module: Rig::peer()?.module, ..rig };
    assert_eq!(refusal(foreign.launch("count", 1, ())), ErrorKind::WrongContext("the kernel"));
    Ok(())
}

#[test]
fn a_variable_outlives_its_module_and_waits_for_its_kernels() -> Result<()> {
    let rig = Rig::new()?;
    let (mut counter, other) = (rig.module.global::<u32>("counter")?, Stream::new(&rig.context)?);
    assert!(matches!(
        refusal(rig.module.global::<u64>("counter")),
        ErrorKind::Misaligned { value: 4, multiple: 8, .. }
    ));
    other.fill(&mut counter, 100)?;
    rig.launch("count", 32, ())?;
    drop(rig);
    assert_eq!(other.read(&counter)?, [132]);
    Ok(())
}

#[test]
fn bad_ptx_comes_back_with_the_log() -> Result<()> {
    let rig = Rig::new()?;
    let ptx = ".version 7.0\n.target sm_75\n.address_size 64\n.entry k() {\nfrobnicate;\n}";
    let error = Module::load(&rig.context, ptx).unwrap_err();
    assert_eq!(error.status(), Some(CUDA_ERROR_INVALID_PTX));
    assert!(error.to_string().contains("frobnicate"), "{error}");
    assert!(rig.module.kernel("absent").unwrap_err().to_string().ends_with("(CUDA_ERROR_NOT_FOUND): kernel `absent`"));
    Ok(())
}

/// As `fatbinary` writes one for PTX 7.0 and `sm_75`: a header of 16 bytes, the entry's of 80, and the text.
fn fat_binary() -> Vec<u8> {
    let padded = (KERNELS.len() + 1).next_multiple_of(8) as u32;
    let header = [0xBA55_ED50, 0x10_0001, 80 + padded, 0];
    let entry = [0x0101_0001, 80, padded, 0, 0, 64, 7 << 16, 75, 0, 0, 0x11, 0, 0, 0, 0, 0, 72, 0, 0, 0];
    let mut image: Vec<u8> = header.into_iter().chain(entry).flat_map(u32::to_le_bytes).collect();
    image.extend(KERNELS.bytes());
    image.resize(96 + padded as usize, 0);
    image
}

#[test]
fn a_binary_is_loaded_only_if_it_is_whole() -> Result<()> {
    let (context, image) = (Rig::new()?.context, fat_binary());
    // SAFETY: each image is sound, or is refused before the driver sees it.
    let load = |image| unsafe { Module::load_binary(&context, image) };
    assert_eq!(load(&image)?.kernel("count")?.name(), "count");
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    for broken in [&image[..image.len() - 1], &image[..10], &program[..4096], KERNELS.as_bytes(), &[]] {
        assert!(matches!(refusal(load(broken)), ErrorKind::Invalid(_)));
    }
    Ok(())
}
