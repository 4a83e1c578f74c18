//! CUPTI's version and clock. It records nothing, so profilers are told that they cannot have activities or callbacks.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use cardless_library::*;

const API_VERSION: i64 = 130_501;
const NO_MORE_RECORDS: i32 = 12;
const QUEUE_EMPTY: i32 = 18;

pub(crate) static CUPTI: Library = Library {
    name: "CUPTI",
    prefix: "cupti",
    rows: include_str!("../tables/cupti.txt"),
    entries: &[ENTRIES],
    statuses: Statuses {
        invalid_value: 1,
        bad_handle: 1,
        not_supported: 27,
        execution_failed: 999,
        internal: 999,
        names: &[
            (0, c"CUPTI_SUCCESS"),
            (1, c"CUPTI_ERROR_INVALID_PARAMETER"),
            (NO_MORE_RECORDS, c"CUPTI_ERROR_MAX_LIMIT_REACHED"),
            (QUEUE_EMPTY, c"CUPTI_ERROR_QUEUE_EMPTY"),
            (27, c"CUPTI_ERROR_NOT_SUPPORTED"),
            (999, c"CUPTI_ERROR_UNKNOWN"),
        ],
    },
    synonyms: &[],
    unused: "flag context streamId buffer validBufferSizeBytes record kind",
    advice: "cardless has no CUPTI, so a profile holds only the host's work; `cardless run --stats` times the kernels",
};

thread_local! {
    /// The kind and the number of each external correlation that has been pushed.
    static CORRELATIONS: RefCell<Vec<(i64, i64)>> = const { RefCell::new(Vec::new()) };
}

entries!(
    #[serves("GetVersion")]
    fn get_version(version: Host) -> Result {
        version.set_integer(API_VERSION)
    }

    #[serves("Get{ResultString,ErrorMessage}")]
    fn get_result_string(result: i64, str: Host) -> Result {
        let name = CUPTI.statuses.name(result);
        str.set(name.unwrap_or(c"<unknown>").as_ptr() as usize)?;
        name.map(drop).ok_or_else(|| Error::invalid(format_args!("{result} is not a status")))
    }

    #[serves("GetTimestamp")]
    fn get_timestamp(timestamp: Host) -> Result {
        timestamp.set_integer(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64)
    }

    /// A profiler makes dozens of these calls as it starts, so only the first refusal is printed.
    #[serves(
        "Activity{Enable,EnableDriverApi,EnableRuntimeApi,RegisterCallbacks,RegisterTimestampCallback,SetAttribute}
         Enable{Callback,Domain} Subscribe{,_v2}"
    )]
    fn refuse(_settings: Ignored) -> Result {
        static HAS_REFUSED: AtomicBool = AtomicBool::new(false);
        let refusal = Error::unsupported("recording activities or callbacks").help(CUPTI.advice);
        let quiet = Class::Answer(CUPTI.statuses.not_supported);
        Err(if HAS_REFUSED.swap(true, Ordering::Relaxed) { refusal.with_class(quiet) } else { refusal })
    }

    /// Nothing can have been turned on, so there is nothing to turn off or to flush.
    #[serves("ActivityDisable ActivityFlushAll Finalize")]
    fn stop() -> Result {
        Ok(())
    }

    #[serves("ActivityGetNumDroppedRecords")]
    fn get_dropped(dropped: Host) -> Result {
        dropped.set_integer(0)
    }

    #[serves("ActivityGetNextRecord")]
    fn get_next_record() -> Result {
        Err(Error::new(Class::Answer(NO_MORE_RECORDS), "there are no records"))
    }

    #[serves("ActivityPushExternalCorrelationId")]
    fn push_correlation(kind: i64, id: i64) -> Result {
        CORRELATIONS.with_borrow_mut(|stack| stack.push((kind, id)));
        Ok(())
    }

    #[serves("ActivityPopExternalCorrelationId")]
    fn pop_correlation(kind: i64, last_id: Host) -> Result {
        let pop = |stack: &mut Vec<(i64, i64)>| Some(stack.remove(stack.iter().rposition(|pushed| pushed.0 == kind)?));
        let empty = || Error::new(Class::Answer(QUEUE_EMPTY), "no number of this kind has been pushed");
        let (_, id) = CORRELATIONS.with_borrow_mut(pop).ok_or_else(empty)?;
        last_id.given().map_or(Ok(()), |last_id| last_id.set_integer(id))
    }
);
