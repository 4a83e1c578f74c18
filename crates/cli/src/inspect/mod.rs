//! `cardless inspect`: what device code a file holds, and whether it will run.

mod host;
mod kernels;
mod summary;

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use cardless_ptx::fatbin::USUAL_CAPABILITY;
use cardless_ptx::{dotted, fatbin};
use serde::Serialize;

use crate::error::{Error, Result};
use kernels::Kernel;

#[derive(clap::Args)]
pub struct Inspect {
    file: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Judge every kernel of a large library too, as --json does
    #[arg(long)]
    all: bool,
}

#[derive(Default, Serialize)]
struct Report {
    /// How a program or library reaches the CUDA runtime.
    runtime: Option<String>,
    /// What the devices will report, unless it is set.
    capability: String,
    kernels: Vec<Kernel>,
    #[serde(skip)]
    names: HashSet<String>,
    /// In the place of the kernels.
    #[serde(skip)]
    summary: Option<String>,
    /// What stands in the way of the file as a whole.
    problems: Vec<String>,
}

impl Inspect {
    /// Fails unless everything in the file will run.
    pub fn run(&self) -> Result<ExitCode> {
        let file = fatbin::read_file(&self.file)
            .map_err(|cause| Error::new(format!("cannot read {:?}: {cause}", self.file)))?;
        let mut report = Report { capability: dotted(USUAL_CAPABILITY), ..Report::default() };
        host::examine(&file, &mut report);
        let images: Vec<_> = fatbin::embedded(&file).collect();
        if summary::is_large(&images) && !(self.all || self.json) {
            summary::examine(&images, &mut report);
        } else {
            kernels::examine(&file, &mut report);
        }

        let text = if self.json { serde_json::to_string_pretty(&report)? + "\n" } else { report.to_string() };
        crate::print(text.as_bytes())?;
        let sound = report.problems.is_empty() && report.runnable() == report.kernels.len();
        Ok(if sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Report {
    fn runnable(&self) -> usize {
        self.kernels.iter().filter(|kernel| kernel.problem.is_none()).count()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(runtime) = &self.runtime {
            writeln!(f, "runtime: {runtime}")?;
        }
        if self.capability != dotted(USUAL_CAPABILITY) {
            writeln!(f, "compute capability: {}, which its PTX is for", self.capability)?;
        }
        self.summary.iter().try_for_each(|summary| writeln!(f, "{summary}"))?;
        for Kernel { signature, target, problem, .. } in &self.kernels {
            let verdict = if problem.is_none() { "runs" } else { "FAILS" };
            writeln!(f, "{verdict:6}{:6} {signature}", target.as_deref().unwrap_or("-"))?;
            if let Some(problem) = problem {
                writeln!(f, "{:13}{problem}", "")?;
            }
        }
        self.problems.iter().try_for_each(|problem| writeln!(f, "problem: {problem}"))?;
        match self.kernels.len() {
            0 if !self.problems.is_empty() || self.summary.is_some() => Ok(()),
            0 => writeln!(f, "no kernels found"),
            all => writeln!(f, "kernels that can run: {} of {all}", self.runnable()),
        }
    }
}
