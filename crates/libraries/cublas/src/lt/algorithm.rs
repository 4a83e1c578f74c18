//! The choice of an algorithm. There is one, which needs no workspace and does every product that the card has.

use cardless_library::*;

use super::descriptor::{Descriptor, Kind, give};
use super::plan::Plan;
use crate::context::Context;

/// `cublasLtMatmulHeuristicResult_t`: the algorithm, its workspace, its status and its number of waves.
fn result() -> [u32; 24] {
    std::array::from_fn(|word| if word == 19 { 1f32.to_bits() } else { 0 })
}

/// Where a setting lies in a `cublasLtMatmulAlgo_t`, and its size. Settings are kept, and change nothing.
fn setting(algo: Host, attr: Integer) -> Result<(Host, usize)> {
    let number = attr.at_most(8)?;
    Ok((algo.at(4 * number), if number < 7 { 4 } else { 2 }))
}

entries!(
    #[serves("MatmulAlgoGetHeuristic{,ForStream}")]
    fn heuristic(
        _handle: Handle<Context>,
        _descriptor: Plan,
        preference: Word,
        requested_algo_count: Integer,
        heuristic_results_array: Host,
        return_algo_count: Host,
        _stream: Option<Stream>,
    ) -> Result {
        Descriptor::find(preference, Kind::MatmulPreference)?;
        requested_algo_count.at_least(1)?;
        heuristic_results_array.set(result())?;
        return_algo_count.set_integer(1)
    }

    #[serves("MatmulAlgoCheck{,ForStream}")]
    fn check(
        _handle: Handle<Context>,
        _descriptor: Plan,
        _algo: Word,
        result: Host,
        _stream: Option<Stream>,
    ) -> Result {
        const ALGORITHM_WORDS: usize = 16;
        result.at(4 * ALGORITHM_WORDS).set_bytes(bytemuck::cast_slice(&self::result()[ALGORITHM_WORDS..]))
    }

    #[serves("MatmulAlgoGetIds")]
    fn identifiers(
        requested_algo_count: Integer,
        algo_ids_array: Host,
        return_algo_count: Host,
        _types: Ignored,
    ) -> Result {
        requested_algo_count.at_least(1)?;
        algo_ids_array.set_integer(0)?;
        return_algo_count.set_integer(1)
    }

    #[serves("MatmulAlgoInit")]
    fn init(algo_id: i64, algo: Host, _types: Ignored) -> Result {
        algo.set([0u64; 8])?;
        algo.set(algo_id as i32)
    }

    #[serves("MatmulAlgoConfigSetAttribute")]
    fn configure(algo: Host, attr: Integer, buf: Host, size_in_bytes: usize) -> Result {
        let (setting, bytes) = setting(algo, attr)?;
        ensure!(size_in_bytes == bytes, "sizeInBytes is {size_in_bytes}, but the attribute has {bytes}");
        setting.set_bytes(&buf.bytes(bytes)?)
    }

    #[serves("MatmulAlgoConfigGetAttribute")]
    fn configuration(algo: Host, attr: Integer, buf: Host, size_in_bytes: usize, size_written: Host) -> Result {
        let (setting, bytes) = setting(algo, attr)?;
        give(&setting.bytes(bytes)?, buf, size_in_bytes, size_written)
    }

    #[serves("MatmulAlgoCapGetAttribute")]
    fn capability(_algo: Word, attr: Integer, buf: Host, size_in_bytes: usize, size_written: Host) -> Result {
        let (value, bytes): (u64, _) = match attr.at_most(23)? {
            // Strided batches, a result apart from C, row order, and arrays of pointers.
            3 | 4 | 10 | 21 => (1, 4),
            // No tiles or stages to choose from.
            6 | 13 => (0, 0),
            // Every pointer mode and epilogue.
            11 => (31, 4),
            12 => (1023, 4),
            15 => (0, 8),
            // The alignments.
            16..=19 => (1, 4),
            _ => (0, 4),
        };
        give(
            &value.to_le_bytes()[..bytes],
            buf,
            size_in_bytes.min(if bytes == 0 { 0 } else { usize::MAX }),
            size_written,
        )
    }
);
