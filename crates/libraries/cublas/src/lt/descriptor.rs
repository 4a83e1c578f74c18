//! Descriptors. Each is a set of numbered attributes, which are judged only when a product uses them.

use std::collections::BTreeMap;

use cardless_library::*;

use crate::VERSION;
use crate::context::Context;

/// An attribute's number, its name, its size in bytes, and its value until it is set.
#[derive(Clone, Copy)]
pub(super) struct Attribute(i64, pub &'static str, usize, i64);

macro_rules! attributes {
    ($($list:ident { $($name:ident = $number:literal: $bytes:literal $(or $default:literal)?,)* })*) => {$(
        $(pub(super) const $name: Attribute = Attribute($number, stringify!($name), $bytes, 0 $(+ $default)?);)*
        const $list: &[Attribute] = &[$($name),*];
    )*};
}

attributes! {
    OF_LAYOUT {
        TYPE = 0: 4, ORDER = 1: 4, ROWS = 2: 8, COLS = 3: 8, LD = 4: 8, BATCH_COUNT = 5: 4 or 1,
        STRIDED_BATCH_OFFSET = 6: 8, PLANE_OFFSET = 7: 8, BATCH_MODE = 8: 4,
    }
    OF_PRODUCT {
        COMPUTE_TYPE = 0: 4, SCALE_TYPE = 1: 4, POINTER_MODE = 2: 4, TRANSA = 3: 4, TRANSB = 4: 4, TRANSC = 5: 4,
        FILL_MODE = 6: 4 or 2, EPILOGUE = 7: 4 or 1, BIAS_POINTER = 8: 8, BIAS_BATCH_STRIDE = 10: 8,
        AUX_POINTER = 11: 8, AUX_LD = 12: 8, AUX_BATCH_STRIDE = 13: 8, ALPHA_VECTOR_BATCH_STRIDE = 14: 8,
        SM_COUNT_TARGET = 15: 4, A_SCALE_POINTER = 17: 8, B_SCALE_POINTER = 18: 8, C_SCALE_POINTER = 19: 8,
        D_SCALE_POINTER = 20: 8, AMAX_D_POINTER = 21: 8, AUX_DATA_TYPE = 22: 4 or -1, AUX_SCALE_POINTER = 23: 8,
        AUX_AMAX_POINTER = 24: 8, FAST_ACCUM = 25: 1, BIAS_DATA_TYPE = 26: 4 or -1, A_SCALE_MODE = 31: 4,
        B_SCALE_MODE = 32: 4, C_SCALE_MODE = 33: 4, D_SCALE_MODE = 34: 4, AUX_SCALE_MODE = 35: 4,
        D_OUT_SCALE_POINTER = 36: 8, D_OUT_SCALE_MODE = 37: 4, ALPHA_BATCH_STRIDE = 39: 8, BETA_BATCH_STRIDE = 40: 8,
    }
    OF_TRANSFORM {
        TRANSFORM_SCALE_TYPE = 0: 4, TRANSFORM_POINTER_MODE = 1: 4, TRANSFORM_TRANSA = 2: 4, TRANSFORM_TRANSB = 3: 4,
    }
    OF_PREFERENCE {
        SEARCH_MODE = 0: 4, MAX_WORKSPACE_BYTES = 1: 8, REDUCTION_SCHEME_MASK = 3: 4 or 7, MIN_ALIGNMENT_A = 5: 4 or 256,
        MIN_ALIGNMENT_B = 6: 4 or 256, MIN_ALIGNMENT_C = 7: 4 or 256, MIN_ALIGNMENT_D = 8: 4 or 256,
        MAX_WAVES_COUNT = 9: 4, IMPL_MASK = 12: 8 or -1,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    MatrixLayout,
    MatmulDesc,
    MatrixTransformDesc,
    MatmulPreference,
}

impl Kind {
    /// The kind that a function is named after.
    fn of(function: &Function) -> Self {
        let kinds = [
            ("Layout", Self::MatrixLayout),
            ("Transform", Self::MatrixTransformDesc),
            ("Preference", Self::MatmulPreference),
        ];
        kinds.iter().find(|kind| function.name.contains(kind.0)).map_or(Self::MatmulDesc, |kind| kind.1)
    }

    fn attribute(self, number: i64) -> Result<Attribute> {
        let all = [OF_LAYOUT, OF_PRODUCT, OF_TRANSFORM, OF_PREFERENCE][self as usize];
        let found = all.iter().find(|attribute| attribute.0 == number).copied();
        found
            .ok_or_else(|| Error::invalid(format_args!("attr is {number}, which cardless does not know in a {self:?}")))
    }
}

#[derive(Clone)]
pub(super) struct Descriptor {
    kind: Kind,
    values: BTreeMap<i64, i64>,
}

impl Object for Descriptor {
    const NAME: &str = "a cuBLASLt descriptor";
    const UNKNOWN: Class = Class::InvalidValue;
}

impl Descriptor {
    pub fn find(word: Word, kind: Kind) -> Result<Self> {
        let descriptor = Handle::<Self>::find(word.value, word.name)?.get();
        ensure!(descriptor.kind == kind, "{} is a {:?}, but must be a {kind:?}", word.name, descriptor.kind);
        Ok(descriptor)
    }

    pub fn get(&self, Attribute(number, name, _, default): Attribute) -> Integer {
        Integer { value: self.values.get(&number).copied().unwrap_or(default), name }
    }

    /// The device memory that an attribute points to, if it is set.
    pub fn pointer(&self, attribute: Attribute, element: Element) -> Option<Pointer> {
        let Integer { value, name } = self.get(attribute);
        (value != 0).then_some(Pointer { address: value as u64, element: Some(element), is_double: false, name })
    }
}

/// Answers a `GetAttribute`. With no room given, it says how much is needed.
pub(super) fn give(value: &[u8], buf: Host, size_in_bytes: usize, size_written: Host) -> Result {
    ensure!(size_in_bytes != 0 || !size_written.is_null(), "sizeInBytes is 0, and sizeWritten is null");
    if size_in_bytes != 0 {
        ensure!(size_in_bytes == value.len(), "sizeInBytes is {size_in_bytes}, but the attribute has {}", value.len());
        buf.set_bytes(value)?;
    }
    size_written.given().map_or(Ok(()), |written| written.set(value.len()))
}

entries!(
    /// A cuBLAS handle serves as a cuBLASLt handle too, and programs rely on that.
    #[serves("Create")]
    fn create_handle(handle: Host) -> Result {
        driver::ensure_context().map_err(|error| error.with_class(Class::BadHandle))?;
        Handle::create(handle, Context::default())
    }

    #[serves("Destroy")]
    fn destroy_handle(handle: Handle<Context>) -> Result {
        handle.destroy()
    }

    #[serves("GetVersion")]
    fn get_version() -> Result<usize> {
        Ok(VERSION.number(10_000))
    }

    /// `Init` makes the caller's own storage a descriptor.
    #[serves("{MatrixLayout,MatmulDesc,MatrixTransformDesc,MatmulPreference}{Create,Init_internal}")]
    fn create(
        function: &'static Function,
        descriptor: Host,
        which: Option<i64>,
        rows: Option<i64>,
        cols: Option<i64>,
        ld: Option<i64>,
        compute_type: Option<i64>,
        scale_type: Option<i64>,
    ) -> Result {
        let kind = Kind::of(function);
        let scale = if kind == Kind::MatmulDesc { SCALE_TYPE } else { TRANSFORM_SCALE_TYPE };
        let given =
            [(TYPE, which), (ROWS, rows), (COLS, cols), (LD, ld), (COMPUTE_TYPE, compute_type), (scale, scale_type)];
        let values = given.into_iter().filter_map(|(attribute, value)| Some((attribute.0, value?))).collect();
        if function.name.ends_with("Create") {
            return Handle::create(descriptor, Descriptor { kind, values });
        }
        descriptor.set(0u64).map(|()| Handle::create_as(descriptor.address(), Descriptor { kind, values }))
    }

    #[serves("{MatrixLayout,MatmulDesc,MatrixTransformDesc,MatmulPreference}Destroy")]
    fn destroy(descriptor: Word) -> Result {
        Handle::<Descriptor>::destroy_if_any(descriptor)
    }

    #[serves("{MatrixLayout,MatmulDesc,MatrixTransformDesc,MatmulPreference}SetAttribute")]
    fn set(
        function: &'static Function,
        descriptor: Handle<Descriptor>,
        attr: i64,
        buf: Host,
        size_in_bytes: usize,
    ) -> Result {
        let Attribute(number, name, bytes, _) = Kind::of(function).attribute(attr)?;
        ensure!(size_in_bytes == bytes, "sizeInBytes is {size_in_bytes}, but {name} has {bytes}");
        let element = [Element::I8, Element::I32, Element::I64][bytes / 4];
        let value = element.integer(&buf.bytes(bytes)?);
        descriptor.change(|descriptor| _ = descriptor.values.insert(number, value))
    }

    #[serves("{MatrixLayout,MatmulDesc,MatrixTransformDesc,MatmulPreference}GetAttribute")]
    fn get(
        function: &'static Function,
        descriptor: Word,
        attr: i64,
        buf: Host,
        size_in_bytes: usize,
        size_written: Host,
    ) -> Result {
        let kind = Kind::of(function);
        let attribute = kind.attribute(attr)?;
        let value = Descriptor::find(descriptor, kind)?.get(attribute).value;
        give(&value.to_le_bytes()[..attribute.2], buf, size_in_bytes, size_written)
    }
);
