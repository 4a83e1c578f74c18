//! Checks that a binary image is whole. The driver takes no length, and reads as far as the image's own sizes say.

const FAT_BINARY: &[u8] = &0xBA55_ED50u32.to_le_bytes();
const ELF_64: &[u8] = b"\x7fELF\x02\x01";
const SECTION_WITHOUT_BYTES: usize = 8;

/// Why `image` cannot be handed to the driver, if it cannot.
pub(super) fn flaw(image: &[u8]) -> Option<&'static str> {
    let whole = match image {
        _ if image.starts_with(FAT_BINARY) => fat_binary(image),
        _ if image.starts_with(ELF_64) => cubin(image),
        _ => return Some("the image is neither a cubin nor a fat binary"),
    };
    whole.is_none().then_some("the image is cut short")
}

fn part(bytes: &[u8], offset: usize, size: usize) -> Option<&[u8]> {
    bytes.get(offset..)?.get(..size)
}

fn number(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    Some(part(bytes, offset, size)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

fn fat_binary(image: &[u8]) -> Option<()> {
    const SHORTEST_ENTRY_HEADER: usize = 64;
    let mut entries = part(image, number(image, 6, 2)?, number(image, 8, 8)?)?;
    while !entries.is_empty() {
        let header = number(entries, 4, 4).filter(|&size| size >= SHORTEST_ENTRY_HEADER)?;
        entries = entries.get(header..)?.get(number(entries, 8, 8)?..)?;
    }
    Some(())
}

fn cubin(image: &[u8]) -> Option<()> {
    let table = |offset_at, entry_size_at| {
        let (entry_size, count) = (number(image, entry_size_at, 2)?, number(image, entry_size_at + 2, 2)?);
        Some(part(image, number(image, offset_at, 8)?, entry_size * count)?.chunks(entry_size.max(1)))
    };
    for segment in table(32, 54)? {
        part(image, number(segment, 8, 8)?, number(segment, 32, 8)?)?;
    }
    for section in table(40, 58)? {
        // Types from 0x7000_0000 are NVIDIA's own, and some of them give a size without having any bytes.
        if !matches!(number(section, 4, 4)?, SECTION_WITHOUT_BYTES | 0x7000_0000..) {
            part(image, number(section, 24, 8)?, number(section, 32, 8)?)?;
        }
    }
    Some(())
}
