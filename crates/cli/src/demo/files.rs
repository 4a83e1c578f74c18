//! Reading the user's volume and writing the picture.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use cardless::Extent;

use crate::error::{Error, Result};

pub(super) fn read_volume(path: &Path, extent: Extent) -> Result<Vec<u8>> {
    let unreadable = |error: io::Error| Error::new(format!("cannot read {}: {error}", path.display()));
    let (file, expected) = (File::open(path).map_err(unreadable)?, extent.count());
    let mut densities = Vec::new();
    (&file).take(expected as u64 + 1).read_to_end(&mut densities).map_err(unreadable)?;
    if densities.len() == expected {
        return Ok(densities);
    }
    let found = match file.metadata() {
        Ok(metadata) if metadata.is_file() => metadata.len().to_string(),
        _ if densities.len() > expected => format!("more than {expected}"),
        _ => densities.len().to_string(),
    };
    Err(Error::new(format!("{} has {found} bytes, and a volume of {extent} has {expected}", path.display()))
        .help("the file must hold one byte for each voxel, and no header"))
}

/// Refuses, before any work is done, an output that cannot be written or that would replace the volume.
pub(super) fn check_output(out: &Path, volume: Option<&Path>) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty());
    let cause = if out.is_dir() {
        "it is a folder"
    } else if folder.is_some_and(|folder| !folder.is_dir()) {
        "its folder does not exist"
    } else if identity(out).is_some_and(|out| Some(out) == volume.and_then(identity)) {
        "it is the volume"
    } else {
        return Ok(());
    };
    Err(unwritable(out, cause))
}

pub(super) fn write_picture(path: &Path, pixels: &[[u8; 4]], side: usize) -> Result<()> {
    let colours: Vec<u8> = pixels.iter().flat_map(|&[red, green, blue, _]| [red, green, blue]).collect();
    let mut picture = Vec::new();
    let mut encoder = png::Encoder::new(&mut picture, side as u32, side as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&colours)?;
    writer.finish()?;
    fs::write(path, picture).map_err(|error| unwritable(path, error))
}

fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write {}: {cause}", path.display()))
}
