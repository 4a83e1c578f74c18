//! Timing several ways of making one call, in turns, so that drift in the machine hits them all alike.

use std::time::{Duration, Instant};

use crate::Result;

const TIME_FOR_EACH_BENCHMARK: Duration = Duration::from_secs(3);
const WARM_UP_ROUNDS: usize = 3;

/// Makes the call so many times, and waits for the work.
pub type Batch<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

pub fn print_heading() {
    println!("| Call | C (µs) | Safe API (µs) | Against C | `cudarc` (µs) | Against C |\n|---|--:|--:|--:|--:|--:|");
}

/// Prints each way's median time for one call, and the median of its ratios to the first way in the same round.
pub fn compare(name: &str, calls: usize, ways: &mut [Batch<'_>]) -> Result<()> {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() <= 2 * WARM_UP_ROUNDS || start.elapsed() < TIME_FOR_EACH_BENCHMARK {
        let mut times = vec![0.0; ways.len()];
        for way in (0..ways.len()).map(|turn| (turn + rounds.len()) % times.len()).collect::<Vec<_>>() {
            let batch = Instant::now();
            ways[way](calls)?;
            times[way] = batch.elapsed().as_secs_f64() * 1e6 / calls as f64;
        }
        rounds.push(times);
    }
    let median = |value: &dyn Fn(&[f64]) -> f64| {
        let mut values: Vec<f64> = rounds[WARM_UP_ROUNDS..].iter().map(|times| value(times)).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    print!("| {name} | {:.2} |", median(&|times| times[0]));
    for way in 1..ways.len() {
        print!(" {:.2} | {:.3} |", median(&|times| times[way]), median(&|times| times[way] / times[0]));
    }
    println!("{}", " none | |".repeat(3 - ways.len()));
    Ok(())
}
