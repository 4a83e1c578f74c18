//! Each kernel's launches, time and engine, and the table that shows them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cardless_report::demangled;
use parking_lot::Mutex;

use crate::Kernel;

/// Template names run to thousands of characters.
const MAX_NAME_WIDTH: usize = 60;

static HAS_COMPILED: AtomicBool = AtomicBool::new(false);
static HAS_INTERPRETED: AtomicBool = AtomicBool::new(false);

/// Whether any block in this process has run as compiled code.
pub fn has_compiled() -> bool {
    HAS_COMPILED.load(Ordering::Relaxed)
}

/// Whether any block in this process has been interpreted.
pub fn has_interpreted() -> bool {
    HAS_INTERPRETED.load(Ordering::Relaxed)
}

pub(crate) fn note_engine(is_compiled: bool) {
    let flag = if is_compiled { &HAS_COMPILED } else { &HAS_INTERPRETED };
    // Reading first keeps the cache line shared between workers.
    if !flag.load(Ordering::Relaxed) {
        flag.store(true, Ordering::Relaxed);
    }
}

/// Which engines ran some of a kernel's blocks.
#[derive(Clone, Debug, Default)]
pub(crate) struct EnginesUsed {
    pub(crate) compiled: bool,
    /// Why some blocks were interpreted, if any were.
    pub(crate) interpreted: Option<Cow<'static, str>>,
}

#[derive(Default)]
pub(crate) struct Stats {
    by_name: Mutex<BTreeMap<String, Row>>,
}

#[derive(Default)]
struct Row {
    launches: u64,
    time: Duration,
    engines: EnginesUsed,
}

impl Stats {
    pub(crate) fn record(&self, kernel: &Kernel, time: Duration, engines: EnginesUsed) {
        self.add(kernel.name(), time, engines);
    }

    fn add(&self, name: &str, time: Duration, engines: EnginesUsed) {
        let mut by_name = self.by_name.lock();
        let row = by_name.entry(name.to_owned()).or_default();
        row.launches += 1;
        row.time += time;
        row.engines.compiled |= engines.compiled;
        row.engines.interpreted = engines.interpreted.or(row.engines.interpreted.take());
    }

    /// The slowest kernel comes first.
    pub(crate) fn table(&self) -> Option<String> {
        let by_name = self.by_name.lock();
        let mut rows: Vec<_> = by_name.iter().map(|(name, row)| (shorten(demangled(name)), row)).collect();
        rows.sort_by_key(|(_, row)| std::cmp::Reverse(row.time));
        let width = rows.iter().map(|(name, _)| name.chars().count()).max()?.max("kernel".len());
        let mut table = format!("{:width$}  {:>8}  {:>10}  engine\n", "kernel", "launches", "time (ms)");
        for (name, row) in rows {
            let engine = match (&row.engines.interpreted, row.engines.compiled) {
                (None, _) => "jit".to_owned(),
                (Some(reason), true) => format!("jit and interpreter ({reason})"),
                (Some(reason), false) => format!("interpreter ({reason})"),
            };
            _ = writeln!(table, "{name:width$}  {:>8}  {:>10.3}  {engine}", row.launches, row.time.as_secs_f64() * 1e3);
        }
        Some(table)
    }
}

fn shorten(name: String) -> String {
    match name.char_indices().nth(MAX_NAME_WIDTH) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_summed_and_sorted_by_time() {
        let stats = Stats::default();
        assert_eq!(stats.table(), None);
        let interpreted = || EnginesUsed { compiled: false, interpreted: Some("too short to compile".into()) };
        stats.add("fill", Duration::from_micros(5), interpreted());
        stats.add("stencil", Duration::from_millis(2), interpreted());
        stats.add("stencil", Duration::from_millis(1), EnginesUsed { compiled: true, interpreted: None });
        let expected = "\
kernel   launches   time (ms)  engine
stencil         2       3.000  jit and interpreter (too short to compile)
fill            1       0.005  interpreter (too short to compile)
";
        assert_eq!(stats.table().unwrap(), expected);
    }
}
