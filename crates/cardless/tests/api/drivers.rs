use std::process::Command;

use cardless::sys::*;

use crate::*;

#[test]
fn the_emulator_says_that_it_is_cardless_and_lives_beside_the_chosen_driver() -> Result<()> {
    let (chosen, emulator) = (Rig::new()?, Rig::in_context(Driver::cardless()?.device(0)?.create_context()?)?);
    assert_eq!(emulator.context.driver().vendor(), Vendor::Cardless);
    let mut buffers = Vec::new();
    for rig in [&chosen, &emulator] {
        let (input, mut output) = (Buffer::from_slice(&rig.stream, &[1.5f32])?, Buffer::<f32>::new(&rig.context, 1)?);
        rig.launch("scale", 1, (&input, &mut output, 2.0f32, 1u32))?;
        assert_eq!(rig.stream.read(&output)?, [3.0]);
        buffers.push(output);
    }
    if chosen.context.driver() != emulator.context.driver() {
        assert_eq!(refusal(chosen.stream.read(&buffers[1])), ErrorKind::WrongDriver);
    }
    Ok(())
}

#[test]
fn a_driver_that_is_not_there_is_named() {
    assert_eq!(refusal("amd".parse::<DriverChoice>()), ErrorKind::UnknownDriver("amd".into()));
    // SAFETY: neither library is a driver, and loading the C library again runs nothing.
    let (missing, other) = unsafe { (Driver::from_library("libnone.so"), Driver::from_library("libc.so.6")) };
    assert!(missing.unwrap_err().to_string().contains("libnone.so"));
    assert!(other.unwrap_err().to_string().contains("cuInit"));
}

#[test]
fn a_function_that_an_old_driver_lacks_is_an_error() {
    // SAFETY: the table is empty, so nothing is called.
    assert_eq!(unsafe { Functions::load(|_| None).cuInit(0) }, CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
}

#[test]
fn a_device_describes_itself() -> Result<()> {
    let driver = Driver::from_env()?;
    let device = driver.device(0)?;
    assert!(!device.name()?.is_empty() && driver.version()? >= (11, 0) && device.compute_capability()? >= (7, 5));
    assert_eq!(device.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?, 32);
    assert!(device.primary_context()?.free_memory()? <= device.total_memory()?);
    assert_eq!(device.primary_context()?, device.primary_context()?);

    let error = driver.device(99).unwrap_err();
    assert_eq!((error.call(), error.status()), ("cuDeviceGet", Some(CUDA_ERROR_INVALID_DEVICE)));
    assert!(error.to_string().ends_with("(CUDA_ERROR_INVALID_DEVICE): device 99"), "{error}");
    Ok(())
}

#[test]
fn raw_handles_lead_to_the_same_objects_and_are_not_freed() -> Result<()> {
    let rig = Rig::new()?;
    let buffer = Buffer::from_slice(&rig.stream, &[1.0f32, 2.0])?;
    // SAFETY: the originals outlive these, and all work is on one stream.
    unsafe {
        let context = Context::from_raw(rig.context.device(), rig.context.as_raw());
        let stream = Stream::from_raw(&context, rig.stream.as_raw());
        let mut alias = Buffer::<f32>::from_raw(&context, buffer.as_raw(), 2);
        let scale = Module::from_raw(&context, rig.module.as_raw()).kernel("scale")?;
        stream.launch(&scale, LaunchConfig::new(1, 2), (&buffer, &mut alias, 3.0f32, 2u32))?;
    }
    rig.launch("count", 1, ())?;
    assert_eq!(rig.stream.read(&buffer)?, [3.0, 6.0]);
    Ok(())
}

/// On a GPU a fault ends every context of the process, so the test starts itself again.
#[test]
fn a_fault_comes_back_as_an_error_and_everything_can_still_be_dropped() -> Result<()> {
    const MARK: &str = "CARDLESS_TEST_FAULT";
    if std::env::var_os(MARK).is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg("a_fault_comes_back").env(MARK, "1").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        return Ok(());
    }
    let rig = Rig::new()?;
    let input = Buffer::<f32>::zeroed(&rig.stream, 1)?;
    let outcome = rig.launch("scale", 1, (&input, 16u64, 1.0f32, 1u32)).and_then(|()| rig.stream.synchronize());
    assert_eq!(outcome.unwrap_err().status(), Some(CUDA_ERROR_ILLEGAL_ADDRESS));
    Ok(())
}
