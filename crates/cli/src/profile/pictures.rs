//! The SVG of the HTML report. It holds no text from the program.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use cardless_report::profile::Request;

use super::roofline::{BYTES_PER_SECOND, Roofline};

/// The width of a lane, and of a bank.
const CELL: usize = 22;
const WIDTH: usize = 32 * CELL;

fn active(request: &Request) -> impl Iterator<Item = (usize, u64)> {
    request.offsets.iter().enumerate().filter_map(|(lane, offset)| Some((lane, (*offset)?)))
}

fn picture(label: &str, height: usize, body: &str) -> String {
    format!(r#"<svg role="img" aria-label="{label}" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}">{body}</svg>"#)
}

fn cell(svg: &mut String, class: &str, [x, y]: [usize; 2], width: usize, text: impl std::fmt::Display) {
    _ = write!(svg, r#"<rect class="{class}" x="{x}" y="{y}" width="{}" height="13"/>"#, width - 1);
    _ = write!(svg, r#"<text x="{}" y="{}" text-anchor="middle">{text}</text>"#, x + width / 2, y + 10);
}

/// The lanes above the sectors that they touch, each filled where its bytes are used.
pub fn sectors(request: &Request) -> String {
    let sectors: Vec<_> = active(request).map(|(_, offset)| offset / 32).collect::<BTreeSet<_>>().into_iter().collect();
    let (mut svg, each) = (String::new(), WIDTH / sectors.len().max(8));
    (0..sectors.len()).for_each(|index| cell(&mut svg, "wasted", [index * each, 60], each, ""));
    for lane in 0..32 {
        cell(
            &mut svg,
            if request.offsets.get(lane).is_some_and(Option::is_some) { "lane" } else { "idle" },
            [lane * CELL, 0],
            CELL,
            lane,
        );
    }
    for (lane, offset) in active(request) {
        let [start, width] = [offset % 32, request.bytes.into()].map(|bytes| bytes as f64 / 32.0 * (each - 1) as f64);
        let x = (sectors.partition_point(|&sector| sector < offset / 32) * each) as f64 + start;
        _ = write!(svg, r#"<rect class="used" x="{x:.1}" y="60" width="{width:.1}" height="13"/>"#);
        _ = write!(svg, r#"<line x1="{}" y1="13" x2="{:.1}" y2="60"/>"#, lane * CELL + CELL / 2, x + width / 2.0);
    }
    _ = write!(
        svg,
        r#"<text y="88">32 lanes, and the {} sectors of 32 bytes that one request touches. Red bytes go unused.</text>"#,
        sectors.len()
    );
    picture("the sectors that a warp touches", 92, &svg)
}

/// The banks, each with a column of the words that are wanted from it.
pub fn banks(request: &Request) -> String {
    let mut words = BTreeMap::new();
    for (lane, offset) in active(request) {
        (offset / 4..(offset + u64::from(request.bytes)).div_ceil(4))
            .for_each(|word| _ = words.entry(word).or_insert(lane));
    }
    let (mut svg, mut heights, ideal) = (String::new(), [0; 32], words.len().div_ceil(32));
    (0..32).for_each(|bank| cell(&mut svg, "idle", [bank * CELL, 0], CELL, bank));
    let mut words: Vec<_> = words.into_iter().collect();
    words.sort_by_key(|&(_, lane)| lane);
    for (word, lane) in words {
        let bank = (word % 32) as usize;
        heights[bank] += 1;
        cell(
            &mut svg,
            if heights[bank] > ideal { "wasted" } else { "lane" },
            [bank * CELL, 14 * heights[bank] + 2],
            CELL,
            lane,
        );
    }
    let height = 14 * heights.into_iter().max().unwrap_or(0) + 34;
    _ = write!(
        svg,
        r#"<text y="{}">32 banks, and below each the lanes that want different words of it. Each row is a wavefront.</text>"#,
        height - 4
    );
    picture("the banks that a warp touches", height, &svg)
}

/// Operations a second against operations a byte, both on logarithmic scales.
pub fn roofline(roofline: &Roofline) -> String {
    let x = |intensity: f64| 70.0 + (intensity.clamp(1e-2, 1e4).log10() + 2.0) * 100.0;
    let y = |rate: f64| 150.0 - (rate.clamp(1e10, 1e16).log10() - 10.0) * 24.0;
    let roof = |intensity: f64| roofline.peak.min(intensity.clamp(1e-2, 1e4) * BYTES_PER_SECOND);
    let mut svg = String::new();
    for intensity in [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0, 10000.0] {
        _ = write!(
            svg,
            r#"<line x1="{0}" x2="{0}" y1="6" y2="150"/><text x="{0}" y="164" text-anchor="middle">{intensity}</text>"#,
            x(intensity)
        );
    }
    for rate in [0.1, 1.0, 10.0, 100.0, 1000.0] {
        _ = write!(svg, r#"<text x="64" y="{}" text-anchor="end">{rate} T/s</text>"#, y(rate * 1e12) + 3.0);
    }
    let [left, ridge, right, own] =
        [1e-2, roofline.peak / BYTES_PER_SECOND, 1e4, roofline.arithmetic_intensity].map(|at| [x(at), y(roof(at))]);
    let points = [left, ridge, right].map(|[x, y]| format!("{x:.1},{y:.1}")).join(" ");
    _ = write!(
        svg,
        r#"<polyline points="{points}"/><circle class="wasted" r="5" cx="{:.1}" cy="{:.1}"/>"#,
        own[0], own[1]
    );
    _ = write!(
        svg,
        r#"<text x="70" y="180">Operations ({}) for each byte. The dot is the most that this kernel could reach on an H100.</text>"#,
        roofline.unit
    );
    picture("the kernel on the roofline", 184, &svg)
}
