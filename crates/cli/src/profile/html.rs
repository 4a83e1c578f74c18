//! The report as one page, with no script and nothing to fetch.

use std::fmt::Write;

use cardless_report::profile::{Counts, Line};

use super::report::{Kernel, Report, grouped};
use super::{pictures, terminal, waste};
use crate::output::plain;

/// Source lines without counts are shown where no more than this many lie between two that have some.
const LONGEST_GAP: u32 = 6;

pub fn render(report: &Report) -> String {
    let mut page = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>cardless profile</title><style>{}</style><h1>cardless profile</h1><p>{}<nav>"#,
        include_str!("report.css"),
        terminal::program(report)
    );
    for (number, kernel) in report.kernels.iter().enumerate() {
        _ = write!(page, r##"<a href="#kernel-{number}">{}</a> "##, text(&kernel.demangled));
    }
    page += "</nav>";
    for (number, kernel) in report.kernels.iter().enumerate() {
        let (name, launches) = (text(&kernel.demangled), grouped(kernel.profile.launches));
        _ = write!(
            page,
            r#"<section id="kernel-{number}"><h2>{name}</h2><div class="overview"><ul><li>launches: {launches}"#
        );
        terminal::summary(kernel).iter().for_each(|fact| _ = write!(page, "<li>{}", text(fact)));
        _ = write!(page, "</ul>{}</div>", pictures::roofline(&kernel.roofline));
        for lines in kernel.profile.lines.chunk_by(|a, b| a.place.file == b.place.file) {
            table(&mut page, kernel, lines, report.sources.get(&lines[0].place.file).map_or(&[], |source| source));
        }
        page += "</section>";
    }
    page + "</html>\n"
}

fn table(page: &mut String, kernel: &Kernel, lines: &[Line], source: &[String]) {
    _ = write!(page, r#"<table><tr><th colspan="2">{}<th>Instructions<th>Active lanes"#, text(&lines[0].place.file));
    *page += "<th>Global requests<th>Sectors<th>Shared requests<th>Wavefronts";
    let (mut previous, in_source) = (lines[0].place.line, |number: u32| source.get(number.wrapping_sub(1) as usize));
    for line in lines {
        let number = line.place.line;
        for between in (previous.saturating_add(1)..number).take_while(|_| number - previous <= LONGEST_GAP + 1) {
            in_source(between)
                .inspect(|code| _ = write!(page, r#"<tr><td>{between}<td colspan="7"><code>{}</code>"#, text(code)));
        }
        previous = number;
        let (code, wastes) = (in_source(number).unwrap_or(&line.place.ptx_text), waste::of_line(kernel, line));
        _ = write!(
            page,
            "<tr{}><td>{number}<td><code>{}</code>",
            if wastes.is_empty() { "" } else { r#" class="bad""# },
            text(code)
        );
        cells(&line.counts).iter().for_each(|cell| _ = write!(page, "<td>{cell}"));
        for waste in wastes {
            let cause = waste.cause.map_or(String::new(), |cause| format!(": {cause}"));
            _ = write!(
                page,
                r#"<tr class="waste"><td><td colspan="7"><p><b>{}</b> {}{cause}.<p>Help: {}."#,
                waste.kind,
                waste.message,
                text(waste.hint)
            );
            let draw = if waste.kind == "uncoalesced" { pictures::sectors } else { pictures::banks };
            *page += &waste.request.map_or(String::new(), |request| format!("<p>{}", draw(request)));
        }
    }
    *page += "</table>";
}

fn cells(it: &Counts) -> [String; 6] {
    let count = |count: u64| if count == 0 { String::new() } else { grouped(count) };
    [
        count(it.instructions),
        if it.instructions == 0 { String::new() } else { format!("{:.1}", Kernel::active_lanes(it)) },
        count(it.global_load_requests + it.global_store_requests),
        count(it.global_load_sectors + it.global_store_sectors),
        count(it.shared_load_requests + it.shared_store_requests),
        count(it.shared_load_wavefronts + it.shared_store_wavefronts),
    ]
}

/// For the content of an element.
fn text(from_program: &str) -> String {
    plain(from_program).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
