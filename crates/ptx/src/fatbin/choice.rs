//! Which of a fat binary's entries a card would run, and which card suits a program.
//!
//! A card takes the newest machine code that it can run, and otherwise the newest PTX. Source often differs by
//! `__CUDA_ARCH__`, and host code picks kernels by the card's capability. So only the PTX that this machine code was
//! made from can stand in for it.

use std::cmp::Reverse;
use std::fmt;

use super::entry::{Entry, are_of_device_runtime, entries};
use super::{FatbinError, cubin};
use crate::{Architecture, Features, dotted, limits};

/// An H100's.
pub const USUAL_CAPABILITY: u32 = 90;
/// Those of common cards first, and of these, those whose limits are nearest an H100's.
const PREFERRED: [u32; 18] =
    [USUAL_CAPABILITY, 80, 86, 89, 120, 100, 75, 70, 121, 103, 110, 87, 61, 60, 52, 50, 35, 30];

/// An image has PTX, but not of what the card would run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Mismatch {
    pub capability: u32,
    /// What the card would run, if it could run anything.
    pub machine_code: Option<Architecture>,
    pub ptx: Vec<Architecture>,
    /// A capability for which it does match.
    pub remedy: Option<u32>,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a card of capability {} ", dotted(self.capability))?;
        match self.machine_code {
            Some(architecture) => write!(f, "would run the machine code for sm_{architecture}")?,
            None => write!(f, "could run none of the code")?,
        }
        let targets: Vec<_> = self.ptx.iter().map(|target| format!("compute_{target}")).collect();
        write!(f, ", and there is PTX only for {}; ", targets.join(", "))?;
        if let Some(capability) = self.remedy {
            write!(f, "run with `--compute-capability {}`, or ", dotted(capability))?;
        }
        let wanted = self.machine_code.map_or(self.capability.to_string(), |architecture| architecture.to_string());
        write!(f, "build with `-gencode arch=compute_{wanted},code=compute_{wanted}`")
    }
}

/// The capability for which most of these fat binaries have the PTX of what a card would run. With it comes the place
/// of one that the usual capability would not suit.
pub fn choose_capability(images: &[&[u8]]) -> (u32, Option<usize>) {
    let images: Vec<_> = images
        .iter()
        .map(|image| entries(image).ok().filter(|it| !are_of_device_runtime(it)).unwrap_or_default())
        .collect();
    let unsuited = |capability| {
        let places = images.iter().enumerate();
        places.filter(move |(_, image)| image.iter().any(Entry::is_ptx) && !suits(image, capability)).map(|it| it.0)
    };
    if unsuited(USUAL_CAPABILITY).next().is_none() {
        return (USUAL_CAPABILITY, None);
    }
    let best = PREFERRED.into_iter().min_by_key(|&capability| unsuited(capability).count()).unwrap_or(USUAL_CAPABILITY);
    (best, unsuited(USUAL_CAPABILITY).find(|&place| suits(&images[place], best)))
}

/// The architecture of the PTX to run, and the machine code that it stands in for.
pub(super) fn source(entries: &[Entry<'_>], capability: u32) -> Result<(Architecture, Option<Vec<u8>>), FatbinError> {
    let native = machine_code(entries, capability);
    let code = native.map(|entry| entry.unpack(limits::MODULE_BYTES)).transpose()?;
    let found = match native.zip(code.as_deref()) {
        Some((entry, code)) => ptx_for(entries, made_from(entry, code)),
        None => targets(entries).filter(|target| target.has_ptx_for(capability)).max(),
    };
    found.map(|architecture| (architecture, code)).ok_or_else(|| {
        let mut ptx: Vec<_> = targets(entries).collect();
        ptx.dedup();
        let remedy = PREFERRED.into_iter().find(|&other| other != capability && suits(entries, other));
        Mismatch { capability, machine_code: native.map(|entry| entry.architecture), ptx, remedy }.into()
    })
}

/// Unpacks nothing where the headers tell, since a library may have hundreds of large images.
fn suits(entries: &[Entry<'_>], capability: u32) -> bool {
    let Some(native) = machine_code(entries, capability) else {
        return targets(entries).any(|target| target.has_ptx_for(capability));
    };
    let has = |wanted| ptx_for(entries, wanted).is_some();
    has(native.architecture)
        || targets(entries).any(|target| target.sm < native.architecture.sm)
            && native.unpack(limits::MODULE_BYTES).is_ok_and(|code| has(made_from(native, &code)))
}

/// Libraries build machine code for a family only to serve its later cards too, beside portable PTX of the same number.
fn ptx_for(entries: &[Entry<'_>], wanted: Architecture) -> Option<Architecture> {
    let portable =
        (wanted.features == Features::Family).then_some(Architecture { features: Features::Portable, ..wanted });
    [wanted].into_iter().chain(portable).find(|&choice| targets(entries).any(|target| target == choice))
}

fn targets(entries: &[Entry<'_>]) -> impl Iterator<Item = Architecture> {
    entries.iter().filter(|entry| entry.is_ptx()).map(|entry| entry.architecture)
}

fn machine_code<'a, 'b>(entries: &'a [Entry<'b>], capability: u32) -> Option<&'a Entry<'b>> {
    let runs = |entry: &&Entry<'_>| entry.is_machine_code() && entry.architecture.has_machine_code_for(capability);
    entries.iter().filter(runs).min_by_key(|entry| Reverse(entry.architecture))
}

/// `-gencode arch=compute_80,code=sm_90` makes machine code from the PTX of an older architecture.
fn made_from(entry: &Entry<'_>, code: &[u8]) -> Architecture {
    Architecture { sm: cubin::virtual_sm(code).unwrap_or(entry.architecture.sm), ..entry.architecture }
}
