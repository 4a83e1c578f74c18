//! How the older routines describe a matrix: three arrays, and a descriptor for the rest.

use cardless_library::*;

use crate::matrix::{Format, Sparse};

/// The type, the fill mode, the diagonal's type and the index base.
#[derive(Clone, Copy, Default)]
struct Description([usize; 4]);

impl Object for Description {
    const NAME: &str = "a matrix descriptor";
    const UNKNOWN: Class = Class::InvalidValue;
}

fn field(function: &Function) -> usize {
    ["MatType", "FillMode", "DiagType"].iter().position(|end| function.name.ends_with(end)).unwrap_or(3)
}

/// A CSR or BSR matrix, but for its size. For `a` it is any of `descrA`, `nnzA`, the three arrays, and the blocks.
#[derive(Clone, Copy)]
pub struct Legacy(Sparse);

impl Argument for Legacy {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let name = name.first().copied().unwrap_or_default();
        let [outer, inner, values] =
            ["offsets", "columns", "values"].map(|array| Option::<Pointer>::read_parts(call, &[array, name]));
        let (description, stored) = (
            Option::<Handle<Description>>::read_parts(call, &["descr", name]),
            Option::read_parts(call, &["nnz", name]),
        );
        let [block, direction, base] = ["blockdim", "dira", "idxbase"].map(|name| Option::<Integer>::read(call, name));
        let Description([_, fill, diagonal, described_base]) =
            description?.map(|handle| handle.get()).unwrap_or_default();
        let nothing = Pointer { address: 0, element: Some(Element::I32), is_double: false, name: "the indices" };
        Ok(Self(Sparse {
            stored: stored?,
            block: [block?.map_or(Ok(1), |size| size.at_least(1))?; 2],
            has_blocks_by_rows: direction?.map_or(Ok(0), |direction| direction.at_most(1))? == 0,
            base: base?.map_or(Ok(described_base), |base| base.at_most(1))?,
            triangle: [Triangle::Lower, Triangle::Upper][fill],
            diagonal: [Diagonal::NonUnit, Diagonal::Unit][diagonal],
            ..Sparse::new(Format::Csr, [0, 0], outer?, inner?.unwrap_or(nothing), values?)
        }))
    }
}

impl Legacy {
    /// The matrix with this many rows and columns of blocks.
    pub fn matrix(self, rows: usize, cols: usize) -> Sparse {
        Sparse { rows, cols, ..self.0 }
    }

    /// The same, for the side of a conversion that has no blocks.
    pub fn plain(self, rows: usize, cols: usize) -> Sparse {
        Sparse { block: [1, 1], ..self.matrix(rows, cols) }
    }

    pub fn block(self) -> usize {
        self.0.block[0]
    }
}

entries!(
    #[serves("CreateMatDescr")]
    fn create(descr_a: Host) -> Result {
        Handle::create(descr_a, Description::default())
    }

    #[serves("DestroyMatDescr")]
    fn destroy(descr_a: Word) -> Result {
        Handle::<Description>::destroy_if_any(descr_a)
    }

    #[serves("SetMat{Type,FillMode,DiagType,IndexBase}")]
    fn set(
        function: &'static Function,
        descr_a: Handle<Description>,
        value_type: Option<Integer>,
        fill_mode: Option<Integer>,
        diag_type: Option<Integer>,
        base: Option<Integer>,
    ) -> Result {
        let given = value_type.or(fill_mode).or(diag_type).or(base);
        let value = given.map_or(Ok(0), |given| given.at_most(if value_type.is_some() { 3 } else { 1 }))?;
        descr_a.change(|description| description.0[field(function)] = value)
    }

    #[serves("GetMat{Type,FillMode,DiagType,IndexBase}")]
    fn get(function: &'static Function, descr_a: Handle<Description>) -> Result<usize> {
        Ok(descr_a.lock().0[field(function)])
    }
);
