//! The generic API's descriptors of sparse and dense matrices and vectors.

use cardless_library::*;

use crate::matrix::{Format, Sparse};

enumeration! {
    enum Order { ByColumns = 1, ByRows = 2, }
}

/// A dense matrix, a batch of them, or a vector.
#[derive(Clone, Copy)]
pub(crate) struct Dense {
    pub first: View,
    pub batch: usize,
    stride: i64,
    order: Order,
}

impl Object for Dense {
    const NAME: &str = "a dense descriptor";
    const UNKNOWN: Class = Class::InvalidValue;
}

impl Dense {
    pub fn new(first: View) -> Self {
        Self { first, batch: 1, stride: 0, order: Order::ByColumns }
    }

    pub fn shape(self) -> [usize; 2] {
        [self.first.rows, self.first.cols]
    }

    /// One matrix serves for every member of a batch.
    pub fn member(self, index: usize) -> View {
        self.first.moved(if self.batch == 1 { 0 } else { self.stride * index as i64 })
    }
}

impl Argument for Dense {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let Word { value, name } = Word::read_parts(call, name)?;
        let dense: Self = Handle::find(value, name)?.get();
        Ok(Self { first: View { name, ..dense.first }, ..dense })
    }
}

impl Argument for Sparse {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Handle::read_parts(call, name).map(|handle| handle.get())
    }
}

const INDEX_TYPES: [Element; 3] = [Element::U16, Element::I32, Element::I64];

fn index_type(given: Integer) -> Result<Element> {
    Ok(INDEX_TYPES[given.at_least(1).and(given.at_most(3))? - 1])
}

fn index_code(array: Option<Pointer>) -> i64 {
    INDEX_TYPES
        .iter()
        .position(|&known| array.is_some_and(|array| array.element == Some(known)))
        .map_or(0, |at| at as i64 + 1)
}

/// Gives each value for which the function has a parameter.
fn give<const N: usize>(answers: [(Option<Host>, i64); N]) -> Result {
    answers.into_iter().try_for_each(|(out, value)| out.map_or(Ok(()), |out| out.set_integer(value)))
}

/// The inner indices, which each format's functions have another name for.
struct Inner<T>(Option<T>);

impl<T: Argument> Argument for Inner<T> {
    fn read_parts(call: &Call, _: &[&str]) -> Result<Self> {
        let name = ["inner", "columnsa", "columnsc"].into_iter().find(|name| call.has(&[name]));
        name.map(|name| T::read(call, name)).transpose().map(Self)
    }
}

entries!(
    #[serves("Create{,Const}{Csr,Csc,Coo,Bsr,BlockedEll,SpVec}")]
    fn create_sparse(
        function: &'static Function,
        descriptor: Host,
        rows: usize,
        cols: Option<usize>,
        nnz_a: Option<usize>,
        row_block_size: Option<Integer>,
        col_block_size: Option<Integer>,
        block_dim: Option<Integer>,
        ell_cols: Option<usize>,
        outer: Option<Pointer>,
        inner: Inner<Pointer>,
        values: Pointer,
        outer_type: Option<Integer>,
        inner_type: Integer,
        idx_base: Integer,
        value_type: Element,
        order: Option<Order>,
    ) -> Result {
        let formats = [("Csr", Format::Csr), ("Csc", Format::Csc), ("Bsr", Format::Bsr), ("Ell", Format::BlockedEll)];
        let format =
            formats.iter().find(|format| function.name.ends_with(format.0)).map_or(Format::Coo, |format| format.1);
        let (outer_type, inner_type) = (index_type(outer_type.unwrap_or(inner_type))?, index_type(inner_type)?);
        let side = |size: Option<Integer>| size.or(block_dim).map_or(Ok(1), |size| size.at_least(1));
        let (block, unit) = ([side(row_block_size)?, side(col_block_size)?], side(None)?);
        let shape = cols.map_or([1, rows], |cols| [rows / unit, cols / unit]);
        let stored = nnz_a.or(ell_cols.map(|width| shape[0] * (width / unit)));
        let (count, places) = (stored.unwrap_or(0), shape[0].saturating_mul(shape[1]));
        ensure!(count <= places, "there are {count} entries, but only {places} places for them");
        let inner = inner.0.ok_or_else(|| Error::internal("there are no indices"))?.or_of(inner_type);
        let plain = Sparse::new(
            format,
            shape,
            outer.map(|outer| outer.or_of(outer_type)),
            inner,
            Some(values.or_of(value_type)),
        );
        let (has_blocks_by_rows, base) = (order != Some(Order::ByColumns), idx_base.at_most(1)?);
        Handle::create(descriptor, Sparse { stored, block, has_blocks_by_rows, base, ..plain })
    }

    #[serves("DestroySp{Mat,Vec}")]
    fn destroy_sparse(descriptor: Word) -> Result {
        Handle::<Sparse>::destroy_if_any(descriptor)
    }

    #[serves(
        "{,Const}{Csr,Csc,Coo,SpVec}Get {,Const}Sp{Mat,Vec}GetValues Sp{Mat,Vec}Get{Size,Format,IndexBase,StridedBatch}"
    )]
    fn get_sparse(
        descriptor: Sparse,
        rows: Option<Host>,
        cols: Option<Host>,
        nnz_a: Option<Host>,
        outer: Option<Host>,
        inner: Inner<Host>,
        values: Option<Host>,
        outer_type: Option<Host>,
        inner_type: Option<Host>,
        idx_base: Option<Host>,
        value_type: Option<Host>,
        format: Option<Host>,
        batch_count: Option<Host>,
    ) -> Result {
        let (address, [height, width]) =
            (|array: Option<Pointer>| array.map_or(0, |array| array.address as i64), descriptor.shape());
        give([
            (rows, if cols.is_some() { height } else { width } as i64),
            (cols, width as i64),
            (nnz_a, (descriptor.stored.unwrap_or(0) * descriptor.block[0] * descriptor.block[1]) as i64),
            (outer, address(descriptor.outer)),
            (inner.0, address(Some(descriptor.inner))),
            (values, address(descriptor.values)),
            (outer_type, index_code(descriptor.outer)),
            (inner_type, index_code(Some(descriptor.inner))),
            (idx_base, descriptor.base as i64),
            (value_type, descriptor.element()?.code()),
            (format, descriptor.format as i64),
            (batch_count, descriptor.batch as i64),
        ])
    }

    #[serves("{Csr,Csc,Coo}SetPointers Sp{Mat,Vec}SetValues")]
    fn set_pointers(
        descriptor: Handle<Sparse>,
        outer: Option<Pointer>,
        inner: Inner<Pointer>,
        values: Pointer,
    ) -> Result {
        descriptor.change(|sparse| {
            let arrays = [sparse.outer.as_mut(), Some(&mut sparse.inner), sparse.values.as_mut()];
            let given =
                arrays.into_iter().zip([outer, inner.0, Some(values)]).filter_map(|(array, given)| array.zip(given));
            given.for_each(|(array, given)| array.address = given.address);
        })
    }

    #[serves("{Csr,Coo,Bsr}SetStridedBatch")]
    fn set_sparse_batch(
        descriptor: Handle<Sparse>,
        batch_count: Integer,
        offsets_batch_stride: Option<i64>,
        batch_stride: i64,
        values_batch_stride: Option<i64>,
    ) -> Result {
        let strides = [offsets_batch_stride, None, values_batch_stride].map(|stride| stride.unwrap_or(batch_stride));
        let batch = batch_count.at_least(1)?;
        descriptor.change(|sparse| (sparse.batch, sparse.strides) = (batch, if batch == 1 { [0; 3] } else { strides }))
    }

    #[serves("SpMat{Set,Get}Attribute")]
    fn attribute(
        function: &'static Function,
        descriptor: Handle<Sparse>,
        attribute: Integer,
        data: Host,
        data_size: usize,
    ) -> Result {
        let (is_diagonal, data, mut sparse) = (attribute.at_most(1)? == 1, data.or_of(Element::I32), descriptor.lock());
        ensure!(data_size == 4, "dataSize is {data_size}, but must be 4");
        match (function.name.contains("Get"), is_diagonal) {
            (true, true) => data.set(sparse.diagonal as i32)?,
            (true, false) => data.set(sparse.triangle as i32)?,
            (false, true) => sparse.diagonal = data.integer(0)?.try_into()?,
            (false, false) => sparse.triangle = data.integer(0)?.try_into()?,
        }
        Ok(())
    }

    #[serves("Create{,Const}Dn{Mat,Vec}")]
    fn create_dense(
        descriptor: Host,
        rows: usize,
        cols: Option<usize>,
        ld: Option<Integer>,
        values: Pointer,
        value_type: Element,
        order: Option<Order>,
    ) -> Result {
        let (order, cols) = (order.unwrap_or(Order::ByColumns), cols.unwrap_or(1));
        let flip = if order == Order::ByRows { Operation::TRANSPOSE } else { Operation::NONE };
        let [length, lines] = flip.shape(rows, cols);
        let first = values.or_of(value_type).matrix(length, lines, ld.map_or(Ok(length), |ld| ld.at_least(length))?)?;
        Handle::create(descriptor, Dense { order, ..Dense::new(first.after(flip)) })
    }

    #[serves("DestroyDn{Mat,Vec}")]
    fn destroy_dense(descriptor: Word) -> Result {
        Handle::<Dense>::destroy_if_any(descriptor)
    }

    #[serves("{,Const}Dn{Mat,Vec}Get{,Values} DnMatGetStridedBatch")]
    fn get_dense(
        descriptor: Dense,
        rows: Option<Host>,
        cols: Option<Host>,
        ld: Option<Host>,
        values: Option<Host>,
        value_type: Option<Host>,
        order: Option<Host>,
        batch_count: Option<Host>,
        batch_stride: Option<Host>,
    ) -> Result {
        let first = descriptor.first;
        give([
            (rows, first.rows as i64),
            (cols, first.cols as i64),
            (ld, first.steps[usize::from(descriptor.order == Order::ByColumns)]),
            (values, first.address as i64),
            (value_type, first.element.code()),
            (order, descriptor.order as i64),
            (batch_count, descriptor.batch as i64),
            (batch_stride, descriptor.stride),
        ])
    }

    #[serves("Dn{Mat,Vec}SetValues")]
    fn set_values(descriptor: Handle<Dense>, values: Pointer) -> Result {
        descriptor.change(|dense| dense.first.address = values.address)
    }

    #[serves("DnMatSetStridedBatch")]
    fn set_dense_batch(descriptor: Handle<Dense>, batch_count: Integer, batch_stride: i64) -> Result {
        let batch = batch_count.at_least(1)?;
        descriptor.change(|dense| (dense.batch, dense.stride) = (batch, batch_stride))
    }
);
