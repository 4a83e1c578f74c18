//! Choosing and unpacking PTX.

use cardless_ptx::fatbin::{self, FatbinError, ImageKind};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

const PTX: u16 = 1;
const MACHINE_CODE: u16 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCHITECTURE_SPECIFIC: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;
const UNPACKED_SIZE: std::ops::Range<usize> = 56..64;

fn entry(kind: u16, sm: u32, flags: u64, text: &str) -> Vec<u8> {
    let plain = [text.as_bytes(), &[0]].concat();
    let mut payload = match flags & (LZ4 | ZSTD) {
        LZ4 => lz4_flex::block::compress(&plain),
        ZSTD => compress_to_vec(&plain[..], CompressionLevel::Fastest),
        _ => plain.clone(),
    };
    let mut header = vec![0; 80];
    header[..2].copy_from_slice(&kind.to_le_bytes());
    header[4..8].copy_from_slice(&80u32.to_le_bytes());
    header[16..20].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    payload.resize(payload.len().next_multiple_of(8), 0);
    header[8..16].copy_from_slice(&(payload.len() as u64).to_le_bytes());
    header[28..32].copy_from_slice(&sm.to_le_bytes());
    header[40..48].copy_from_slice(&flags.to_le_bytes());
    header[UNPACKED_SIZE].copy_from_slice(&(plain.len() as u64).to_le_bytes());
    [header, payload].concat()
}

fn image(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0][..], &(entries.len() as u64).to_le_bytes(), &entries].concat()
}

fn texts(image: &[u8], sm: u32) -> Vec<String> {
    fatbin::unpack(image, sm).unwrap().texts.into_iter().map(|text| String::from_utf8(text).unwrap()).collect()
}

fn sample_text() -> String {
    "add.u32 %r1, %r2, %r3;\nret;\n".repeat(9)
}

pub fn samples() -> Vec<Vec<u8>> {
    [0, LZ4, ZSTD]
        .map(|flags| image(&[entry(MACHINE_CODE, 75, 0, "code"), entry(PTX, 75, flags, &sample_text())]))
        .into()
}

#[test]
fn unpacks_plain_lz4_and_zstd() {
    for image in samples() {
        assert_eq!(fatbin::classify(&image[..4]), ImageKind::FatBinary);
        assert_eq!(fatbin::total_size(&image[..fatbin::HEADER_BYTES]), Ok(image.len()));
        assert_eq!(texts(&image, 90), [sample_text()]);
    }
}

#[test]
fn takes_the_newest_architecture_that_the_device_has() {
    let entries = [(75, 0, "75"), (90, ARCHITECTURE_SPECIFIC, "90a"), (90, 0, "90"), (120, 0, "120")];
    let image = image(&entries.map(|(sm, flags, text)| entry(PTX, sm, flags, text)));
    assert_eq!(texts(&image, 90), ["90a"]);
    assert_eq!(texts(&image, 86), ["75"]);
    assert_eq!(texts(&image, 100), ["90"]);
    assert!(matches!(fatbin::unpack(&image, 70), Err(FatbinError::Mismatch(_))));
}

#[test]
fn an_image_without_ptx_names_the_flag_to_add() {
    let error = fatbin::unpack(&image(&[entry(MACHINE_CODE, 90, 0, "code")]), 90).unwrap_err();
    assert!(error.to_string().contains("-gencode arch=compute_90,code=compute_90"), "{error}");
}

#[test]
fn packed_modules_come_back_in_order() {
    assert_eq!(texts(&fatbin::pack(&["first", "8 bytes!"], None), 50), ["first", "8 bytes!"]);
    assert_eq!(fatbin::unpack(&fatbin::pack(&["a"], Some(40)), 90).unwrap().max_registers, Some(40));
}

#[test]
fn finds_images_inside_an_archive() {
    let decoy = &samples()[0][..6];
    let archive = [b"!<arch>\n", decoy, &fatbin::pack(&["a"], None), b"xy", &fatbin::pack(&["b"], None)].concat();
    assert_eq!(fatbin::embedded(&archive).count(), 2);
    assert_eq!(texts(&archive, 90), ["a", "b"]);
}

#[test]
fn refuses_sizes_that_lie() {
    for (flags, size) in [(LZ4, 1u64 << 40), (ZSTD, 1 << 40), (LZ4, 10), (ZSTD, 10)] {
        let mut lying = entry(PTX, 75, flags, &sample_text());
        lying[UNPACKED_SIZE].copy_from_slice(&size.to_le_bytes());
        assert!(matches!(fatbin::unpack(&image(&[lying]), 90), Err(FatbinError::Corrupt(_))));
    }
    let whole = &samples()[0];
    assert!((0..whole.len()).all(|length| fatbin::unpack(&whole[..length], 90).is_err()));
}

#[test]
fn only_the_ptx_of_what_the_card_would_run_stands_in_for_it() {
    let newer = image(&[entry(MACHINE_CODE, 90, 0, "code"), entry(PTX, 120, 0, "120")]);
    let older =
        image(&[entry(MACHINE_CODE, 80, 0, "code"), entry(MACHINE_CODE, 90, 0, "code"), entry(PTX, 80, 0, "80")]);
    let portable = image(&[entry(MACHINE_CODE, 90, ARCHITECTURE_SPECIFIC, "code"), entry(PTX, 90, 0, "90")]);
    let family = image(&[
        entry(MACHINE_CODE, 90, 0, "code"),
        entry(MACHINE_CODE, 120, FAMILY, "code"),
        entry(PTX, 120, 0, "120"),
    ]);
    for (image, capability, dotted) in
        [(&family, 120, "12.0"), (&newer, 120, "12.0"), (&older, 80, "8.0"), (&portable, 120, "12.0")]
    {
        let refusal = fatbin::unpack(image, 90).unwrap_err().to_string();
        assert!(refusal.contains(&format!("--compute-capability {dotted}")), "{refusal}");
        assert_eq!(fatbin::choose_capability(&[image]), (capability, Some(0)));
        assert_eq!(texts(image, capability).len(), 1);
    }
    let (usual, no_ptx) = (&samples()[0], image(&[entry(MACHINE_CODE, 90, 0, "code")]));
    assert_eq!(fatbin::choose_capability(&[usual, &no_ptx]), (90, None));
    assert_eq!(fatbin::choose_capability(&[usual, &older, &newer]), (120, Some(1)));
}
