//! `cardless check`: runs a program under the checker, and reports what all of its processes found.

mod report;
mod sarif;
mod suppress;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use self::report::Report;
use self::suppress::Suppression;
use crate::error::{Error, Result};
use crate::launch::{Program, exit_like};
use crate::output::{Output, Page};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    program: Program,
}

/// `cardless report`: the same, for processes that something else started.
#[derive(clap::Args)]
pub struct Recorded {
    #[command(flatten)]
    reporting: Reporting,
    /// The folder that the processes wrote to
    folder: PathBuf,
}

#[derive(clap::Args)]
struct Reporting {
    /// Write the findings and warnings as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write them as SARIF 2.1.0, for code scanning
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Ignore a kind, or a kind in some kernels; `*` matches anything, as in `*:cub::*`
    #[arg(long, value_name = "KIND[:KERNEL]")]
    suppress: Vec<Suppression>,
    /// Read suppressions from a file, one on each line
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let reporter = options.reporting.prepare()?;
    let (folder, status) = options.program.run_with_folder("CARDLESS_CHECK")?;
    let report = reporter.collect(folder.path())?;
    drop(folder);
    if status.is_ok() {
        show(&report);
    }
    let verdict = reporter.save(&report, options.program.subject())?;
    let status = status?;
    Ok(if status.success() { verdict } else { exit_like(status) })
}

impl Recorded {
    pub fn report(self) -> Result<ExitCode> {
        let reporter = self.reporting.prepare()?;
        let report = reporter.collect(&self.folder)?;
        show(&report);
        reporter.save(&report, &self.folder)
    }
}

impl Reporting {
    /// A path that cannot be read or written should not cost a whole run.
    fn prepare(&self) -> Result<Reporter<'_>> {
        let mut suppressions = self.suppress.clone();
        for path in &self.suppressions {
            suppressions.extend(suppress::read(path)?);
        }
        let json = self.json.as_deref().map(Output::create).transpose()?;
        Ok(Reporter { suppressions, json, sarif: self.sarif.as_deref().map(Output::create).transpose()? })
    }
}

struct Reporter<'a> {
    suppressions: Vec<Suppression>,
    json: Option<Output<'a>>,
    sarif: Option<Output<'a>>,
}

impl Reporter<'_> {
    fn collect(&self, folder: &Path) -> Result<Report> {
        Report::collect(folder, &self.suppressions)
            .map_err(|error| Error::new(format!("cannot read the findings in {}: {error}", folder.display())))
    }

    /// Writes the files, and returns the status that the findings call for.
    fn save(self, report: &Report, subject: &Path) -> Result<ExitCode> {
        self.json.map(|output| output.write_json(report)).transpose()?;
        self.sarif.map(|output| output.write_json(&sarif::log(report, subject))).transpose()?;
        Ok(ExitCode::from(u8::from(!report.findings.is_empty())))
    }
}

fn show(report: &Report) {
    let mut page = Page::for_standard_error();
    terminal::render(report, &mut page);
    page.show();
}
