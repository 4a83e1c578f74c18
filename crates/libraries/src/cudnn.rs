//! cuDNN's version and handles, without which frameworks do not start. All real work is refused.

use cardless_library::*;

const VERSION: Version = Version([9, 29, 0]);

pub(crate) static CUDNN: Library = Library {
    name: "cuDNN",
    prefix: "cudnn",
    rows: include_str!("../tables/cudnn.txt"),
    entries: &[ENTRIES],
    statuses: Statuses {
        invalid_value: 2000,
        bad_handle: 2000,
        not_supported: 3000,
        execution_failed: 5000,
        internal: 4000,
        names: &[
            (0, c"CUDNN_STATUS_SUCCESS"),
            (2000, c"CUDNN_STATUS_BAD_PARAM"),
            (3000, c"CUDNN_STATUS_NOT_SUPPORTED"),
            (4000, c"CUDNN_STATUS_INTERNAL_ERROR"),
            (5000, c"CUDNN_STATUS_EXECUTION_FAILED"),
        ],
    },
    synonyms: &[("which", "type")],
    unused: "",
    advice: "cardless has no cuDNN; use the framework's own kernels, as with torch.backends.cudnn.enabled = False",
};

struct Context(Stream);

impl Object for Context {
    const NAME: &str = "a cuDNN handle";
}

entries!(
    #[serves("Create")]
    fn create(handle: Host) -> Result {
        driver::ensure_context()?;
        Handle::create(handle, Context(Stream::default()))
    }

    #[serves("Destroy")]
    fn destroy(handle: Handle<Context>) -> Result {
        handle.destroy()
    }

    #[serves("SetStream")]
    fn set_stream(handle: Handle<Context>, stream_id: Stream) -> Result {
        handle.change(|context| context.0 = stream_id)
    }

    #[serves("GetStream")]
    fn get_stream(handle: Handle<Context>, stream_id: Host) -> Result {
        stream_id.set(handle.lock().0.0.0)
    }

    #[serves("GetVersion")]
    fn get_version() -> Result<usize> {
        Ok(VERSION.number(10_000))
    }

    #[serves("GetCudartVersion")]
    fn get_runtime_version() -> Result<usize> {
        Ok(Version::RUNTIME)
    }

    #[serves("GetProperty")]
    fn get_property(which: Integer, value: Host) -> Result {
        VERSION.property(which, value)
    }

    #[serves("GetErrorString")]
    fn get_error_string(status: i64) -> Result<&'static std::ffi::CStr> {
        Ok(CUDNN.statuses.name(status).unwrap_or(c"CUDNN_UNKNOWN_STATUS"))
    }

    #[serves("GetLastErrorString")]
    fn get_last_error_string(message: Host, max_size: usize) -> Result {
        let text = log::with_last_failure(|text| text.to_string_lossy().into_owned());
        max_size.checked_sub(1).map_or(Ok(()), |room| message.set_text(&text[..text.floor_char_boundary(room)]))
    }
);
