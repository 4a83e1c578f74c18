//! Memsets: every form is one [`Fill`].

use cardless_driver::transfer::{Fill, Pattern};

use super::prelude::*;

macro_rules! memsets {
    ($($pattern:ident($element:ty): $linear:ident $linear_async:ident $rows:ident $rows_async:ident;)*) => {$(
        pub(crate) fn $linear(address: DeviceAddress, value: $element, count: usize) -> Result<()> {
            $rows(address, 0, value, count, 1)
        }

        pub(crate) fn $linear_async(
            address: DeviceAddress, value: $element, count: usize, stream: Arc<Stream>,
        ) -> Result<()> {
            $rows_async(address, 0, value, count, 1, stream)
        }

        pub(crate) fn $rows(
            address: DeviceAddress, pitch: usize, value: $element, width: usize, height: usize,
        ) -> Result<()> {
            let stream = objects::default_stream()?;
            submit::fill(&stream, Fill::new(address, Pattern::$pattern(value), width, height, pitch)?)
        }

        pub(crate) fn $rows_async(
            address: DeviceAddress, pitch: usize, value: $element, width: usize, height: usize, stream: Arc<Stream>,
        ) -> Result<()> {
            submit::fill_async(&stream, Fill::new(address, Pattern::$pattern(value), width, height, pitch)?)
        }
    )*};
}

memsets! {
    U8(u8): cuMemsetD8_v2 cuMemsetD8Async cuMemsetD2D8_v2 cuMemsetD2D8Async;
    U16(u16): cuMemsetD16_v2 cuMemsetD16Async cuMemsetD2D16_v2 cuMemsetD2D16Async;
    U32(u32): cuMemsetD32_v2 cuMemsetD32Async cuMemsetD2D32_v2 cuMemsetD2D32Async;
}
