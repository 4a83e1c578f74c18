//! `cardless profile`: runs a program under the profiler, and reports what its kernels would cost the card.

mod baseline;
mod html;
mod pictures;
mod report;
mod roofline;
mod terminal;
mod waste;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use self::baseline::Baseline;
use self::report::Report;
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

/// `cardless profile-report`: the same, for processes that something else started.
#[derive(clap::Args)]
pub struct Recorded {
    #[command(flatten)]
    reporting: Reporting,
    /// The folder that the processes wrote to
    folder: PathBuf,
}

#[derive(clap::Args)]
struct Reporting {
    /// Write every count as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a page with the source beside its counts, which needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Report only the kernels of this name; `*` matches anything
    #[arg(long, value_name = "PATTERN")]
    kernel: Vec<String>,
    /// Fail if a kernel costs more than in this file, which --json wrote
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let report = options.reporting.prepare()?;
    let (folder, status) = options.program.run_with_folder("CARDLESS_PROFILE")?;
    let status = status?;
    let verdict = report(folder.path());
    drop(folder);
    let verdict = verdict?;
    Ok(if status.success() { verdict } else { exit_like(status) })
}

impl Recorded {
    pub fn report(self) -> Result<ExitCode> {
        self.reporting.prepare()?(&self.folder)
    }
}

impl Reporting {
    /// Gives the function that reports on a folder. A path that cannot be read or written should not cost a whole run.
    fn prepare(&self) -> Result<impl FnOnce(&Path) -> Result<ExitCode>> {
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let json = self.json.as_deref().map(Output::create).transpose()?;
        let html = self.html.as_deref().map(Output::create).transpose()?;
        Ok(move |folder: &Path| {
            let report = Report::collect(folder, &self.kernel);
            let report = report
                .map_err(|error| Error::new(format!("cannot read the counts in {}: {error}", folder.display())))?;
            let mut page = Page::for_standard_error();
            terminal::render(&report, &mut page);
            let passes = baseline.is_none_or(|baseline| baseline.judge(&report, &mut page));
            page.show();
            json.map(|output| output.write_json(&report)).transpose()?;
            html.map(|output| output.write(|file| file.write_all(html::render(&report).as_bytes()))).transpose()?;
            Ok(ExitCode::from(u8::from(!passes)))
        })
    }
}
