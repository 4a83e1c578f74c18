//! Sparse matrices in device memory, and as lists of entries.

use cardless_library::*;

enumeration! {
    pub enum Format { Csr = 1, Csc = 2, Coo = 3, BlockedEll = 5, Bsr = 6, }
}

/// A sparse matrix, a batch of them, or a sparse vector, which is one row.
#[derive(Clone, Copy)]
pub struct Sparse {
    pub format: Format,
    /// These three count blocks. If `stored` is unknown, the last offset says it.
    pub rows: usize,
    pub cols: usize,
    pub stored: Option<usize>,
    pub block: [usize; 2],
    pub has_blocks_by_rows: bool,
    /// The offsets, or the rows of COO. A vector has none.
    pub outer: Option<Pointer>,
    pub inner: Pointer,
    /// Routines that look only at the pattern have none.
    pub values: Option<Pointer>,
    pub base: usize,
    pub batch: usize,
    /// From one member of the batch to the next, in each of the three arrays.
    pub strides: [i64; 3],
    pub triangle: Triangle,
    pub diagonal: Diagonal,
}

impl Object for Sparse {
    const NAME: &str = "a sparse descriptor";
    const UNKNOWN: Class = Class::InvalidValue;
}

/// The columns and values of one row, in ascending order.
pub type Row<T> = Vec<(usize, T)>;

/// The entries of a matrix, in the order that its values are stored in.
pub struct Entries<T> {
    pub shape: [usize; 2],
    pub places: Vec<[usize; 2]>,
    pub values: Vec<T>,
}

impl Sparse {
    pub fn new(
        format: Format,
        [rows, cols]: [usize; 2],
        outer: Option<Pointer>,
        inner: Pointer,
        values: Option<Pointer>,
    ) -> Self {
        let (triangle, diagonal) = (Triangle::Lower, Diagonal::NonUnit);
        let (stored, block, has_blocks_by_rows, base, batch, strides) = (None, [1, 1], true, 0, 1, [0; 3]);
        Self {
            format,
            rows,
            cols,
            stored,
            block,
            has_blocks_by_rows,
            outer,
            inner,
            values,
            base,
            batch,
            strides,
            triangle,
            diagonal,
        }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.rows * self.block[0], self.cols * self.block[1]]
    }

    pub fn element(&self) -> Result<Element> {
        self.values.map_or(Ok(Element::F32), Pointer::target)
    }

    /// How many rows or columns have offsets, and how many the inner indices can name.
    fn extents(&self) -> [usize; 2] {
        if self.format == Format::Csc { [self.cols, self.rows] } else { [self.rows, self.cols] }
    }

    /// Where the first `count` values of member `index` lie.
    pub fn value_view(&self, index: usize, count: usize) -> Result<View> {
        let values = self.values.ok_or_else(|| Error::internal("the matrix has no values"))?;
        Ok(values.array(count)?.moved(self.strides[2] * index as i64))
    }

    /// The row or column of each stored block.
    pub fn outer_indices(&self, task: &Task, index: usize) -> Result<Vec<usize>> {
        let (extent, stored) = (self.extents()[0], self.stored.unwrap_or(0));
        let Some(outer) = self.outer.filter(|_| self.stored != Some(0) && extent > 0) else {
            return Ok((0..stored).map(|slot| slot / (stored / extent.max(1)).max(1)).collect());
        };
        let view = |count| outer.array(count).map(|view| view.moved(self.strides[0] * index as i64));
        if self.format == Format::Coo {
            return indices(task, view(stored)?, self.base, extent);
        }
        let offsets =
            indices(task, view(extent + 1)?, self.base, self.stored.map_or(i32::MAX as usize, |stored| stored + 1))?;
        let is_sound = offsets[0] == 0 && offsets.is_sorted();
        ensure!(is_sound, "{} must begin with the index base, and must not decrease", outer.name);
        Ok(offsets.windows(2).enumerate().flat_map(|(line, ends)| (ends[0]..ends[1]).map(move |_| line)).collect())
    }

    /// The row and the column of each stored value. A blocked ELL matrix has `None` where a block is absent.
    pub fn slots(&self, task: &Task, index: usize) -> Result<Vec<Option<[usize; 2]>>> {
        let ([height, width], outer) = (self.block, self.outer_indices(task, index)?);
        let inner = self.inner.array(outer.len())?.moved(self.strides[1] * index as i64);
        if self.format == Format::BlockedEll {
            let (columns, across) = (task.integers(inner)?, outer.len() / self.rows.max(1) * width);
            let block_column =
                |slot: usize| usize::try_from(columns[slot] - self.base as i64).ok().filter(|&j| j < self.cols);
            let place = |i: usize, k: usize| {
                Some([i, block_column(i / height * (across / width) + k / width)? * width + k % width])
            };
            return Ok((0..self.rows * height * across).map(|slot| place(slot / across, slot % across)).collect());
        }
        let blocks = outer.into_iter().zip(indices(task, inner, self.base, self.extents()[1])?);
        let within = |k: usize| if self.has_blocks_by_rows { [k / width, k % width] } else { [k % height, k / height] };
        let places = |(outer, inner): (usize, usize)| {
            let [i, j] = if self.format == Format::Csc { [inner, outer] } else { [outer, inner] };
            (0..height * width).map(within).map(move |[down, across]| Some([i * height + down, j * width + across]))
        };
        Ok(blocks.flat_map(places).collect())
    }

    pub fn places(&self, task: &Task, index: usize) -> Result<Vec<[usize; 2]>> {
        Ok(self.slots(task, index)?.into_iter().flatten().collect())
    }

    pub fn load<T: Stored>(&self, task: &Task, index: usize) -> Result<Entries<T>> {
        let slots = self.slots(task, index)?;
        let values = if self.values.is_some() {
            task.values(self.value_view(index, slots.len())?)?
        } else {
            vec![T::ONE; slots.len()]
        };
        let (places, values) = slots.into_iter().zip(values).filter_map(|(slot, value)| Some((slot?, value))).unzip();
        Ok(Entries { shape: self.shape(), places, values })
    }

    /// Writes the offsets, or the rows of COO, for blocks at these sorted outer indices.
    pub fn store_outer(&self, task: &Task, outer: &[usize]) -> Result {
        let (Some(array), based) = (self.outer, |index: usize| (index + self.base) as i64) else { return Ok(()) };
        if self.format == Format::Coo {
            return task.store_integers(array.array(outer.len())?, outer.iter().copied().map(based));
        }
        let mut offset = 0;
        let offsets = (0..=self.extents()[0]).map(|line| {
            offset += outer[offset..].iter().take_while(|&&index| index < line).count();
            based(offset)
        });
        task.store_integers(array.array(self.extents()[0] + 1)?, offsets)
    }

    /// Writes both arrays of indices for `lines`, which are rows, or for CSC columns.
    pub fn store_pattern<T>(&self, task: &Task, lines: &[Row<T>]) -> Result {
        let outer: Vec<_> =
            lines.iter().enumerate().flat_map(|(line, entries)| entries.iter().map(move |_| line)).collect();
        self.store_outer(task, &outer)?;
        let inner = self.inner.array(if self.inner.is_null() { 0 } else { outer.len() })?;
        task.store_integers(inner, lines.iter().flatten().map(|entry| (entry.0 + self.base) as i64))
    }

    pub fn store<T: Stored>(&self, task: &Task, lines: &[Row<T>]) -> Result {
        let values: Vec<T> = lines.iter().flatten().map(|entry| entry.1).collect();
        ensure!(!self.inner.is_null() || values.is_empty(), "{} is null", self.inner.name);
        self.store_pattern(task, lines)?;
        if self.values.is_some() { task.store(self.value_view(0, values.len())?, &values) } else { Ok(()) }
    }
}

/// Indices that count from `base` and must be fewer than `limit`, as ones that count from 0.
pub(crate) fn indices(task: &Task, view: View, base: usize, limit: usize) -> Result<Vec<usize>> {
    let index = |(place, value): (usize, i64)| {
        let index = (value as usize).wrapping_sub(base);
        ensure!(
            index < limit,
            "{}[{place}] is {value}, but must be at least {base} and less than {}",
            view.name,
            limit + base
        );
        Ok(index)
    };
    task.integers(view)?.into_iter().enumerate().map(index).collect()
}

impl<T: Stored> Entries<T> {
    pub fn after(mut self, operation: Operation) -> Self {
        if operation.transposes {
            self.shape.reverse();
            self.places.iter_mut().for_each(|place| place.reverse());
        }
        self.values.iter_mut().for_each(|value| *value = value.conjugate_if(operation.conjugates));
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = ([usize; 2], T)> {
        self.places.iter().copied().zip(self.values.iter().copied())
    }

    /// The rows, each in order. Entries at one place stay apart.
    pub fn sorted_rows(&self) -> Vec<Row<T>> {
        let mut rows = vec![Row::new(); self.shape[0]];
        self.iter().for_each(|([i, j], value)| rows[i].push((j, value)));
        rows.iter_mut().for_each(|row| row.sort_by_key(|entry| entry.0));
        rows
    }

    /// The rows, in which entries at one place are added up.
    pub fn rows(&self) -> Vec<Row<T>> {
        self.sorted_rows().into_iter().map(summed).collect()
    }
}

fn summed<T: Stored>(mut sorted: Row<T>) -> Row<T> {
    sorted.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
    sorted
}

/// The sum of multiples of rows. An entry that cancels stays, as a zero.
pub fn add_rows<'a, T: Stored>(terms: impl IntoIterator<Item = (T, &'a [(usize, T)])>) -> Row<T> {
    let scaled = |(factor, row): (T, &'a [(usize, T)])| row.iter().map(move |&(j, value)| (j, factor * value));
    let mut all: Row<T> = terms.into_iter().flat_map(scaled).collect();
    all.sort_by_key(|entry| entry.0);
    summed(all)
}
