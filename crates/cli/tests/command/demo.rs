//! `cardless demo`, at sizes that an unoptimised build renders quickly.

use std::fs;

use super::*;

/// Runs the demo on cardless in `folder`, which receives the picture.
fn demo(folder: &Path, arguments: &str) -> Command {
    let mut command = cardless();
    command.current_dir(folder).args(["demo", "--driver", "cardless", "--pixels", "32"]).args(arguments.split(' '));
    command
}

fn value<'a>(report: &'a str, name: &str) -> &'a str {
    report.lines().find_map(|line| line.strip_prefix(name)).expect(report).trim()
}

#[test]
fn every_engine_and_device_count_gives_the_pixels_of_the_card() {
    const RECORDED_ON_AN_H200: &str = "85f8a8d973f82163";
    let folder = tempfile::tempdir().unwrap();
    for (engine, devices) in [("interpreter", "2"), ("jit", "1")] {
        let mut command = demo(folder.path(), "--size 28x26x25 --steps 2");
        let report = succeed(command.env("CARDLESS_ENGINE", engine).env("CARDLESS_DEVICES", devices));
        assert_eq!((value(&report, "engine"), value(&report, "checksum")), (engine, RECORDED_ON_AN_H200));
    }
    assert!(fs::read(folder.path().join("demo.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_volume_of_any_shape_is_rendered() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("ramp"), (0..=255).collect::<Vec<u8>>()).unwrap();
    for (size, recorded_on_an_h200) in
        [("8x8x4", "60d9c2f107563124"), ("16x16x1", "e198686976dea59f"), ("1x1x256", "a90f37a09cefe4cf")]
    {
        let report = succeed(&mut demo(folder.path(), &format!("--volume ramp --size {size} --out ramp.png")));
        assert_eq!(value(&report, "checksum"), recorded_on_an_h200, "{size}");
    }
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("eight"), [0; 8]).unwrap();
    for (arguments, cause) in [
        ("--volume eight", "--size"),
        ("--volume absent --size 2x2x2", "cannot read absent"),
        ("--volume eight --size 2x2x3", "eight has 8 bytes, and a volume of 2x2x3 has 12"),
        ("--volume /dev/zero --size 2x2x2", "has more than 8 bytes"),
        ("--volume eight --size 2x2x2 --out ./eight", "it is the volume"),
        ("--out absent/demo.png", "its folder does not exist"),
        ("--size 2x2", "three whole numbers"),
        ("--size 2x0x2", "from 1 to 2048"),
        ("--size 2048x2048x2048", "more than the limit"),
    ] {
        let output = demo(folder.path(), arguments).output().unwrap();
        assert!(!output.status.success() && stderr(&output).contains(cause), "{arguments}: {}", stderr(&output));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read(folder.path().join("eight")).unwrap(), [0; 8]);
}
