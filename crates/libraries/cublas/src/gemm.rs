//! `gemm` and `gemv` in all their forms: plain, mixed, batched, strided and grouped.

use cardless_library::dense::Serial;
use cardless_library::*;

use crate::context::Blas;
use crate::product::{Arithmetic, Factor, multiply};

/// A batch of products of one shape.
struct Gemm {
    arithmetic: Arithmetic,
    /// The type of `alpha` and `beta`.
    scalar: Element,
    scalars: [Scalar; 2],
    operations: [Operation; 2],
    /// `a`, `b` and `c`, and the first member of each.
    operands: [(Operand, View); 3],
    members: std::ops::Range<usize>,
}

impl Gemm {
    fn run<T: Stored>(&self, task: &Task) -> Result {
        /// Members are reached this many at a time, so that a long batch takes little memory.
        const GROUP: usize = 4096;
        let [alpha, beta]: [T; 2] = [task.scalar(self.scalars[0])?, task.scalar(self.scalars[1])?];
        let [mut a, mut b, c] = self.operands;
        if alpha == T::ZERO {
            // The factors are not read, so they may be null.
            (a.1, b.1) = (a.1.after(self.operations[0]), b.1.after(self.operations[1]));
            (a.1.cols, b.1.rows) = (0, 0);
            (a.1, b.1) = (a.1.after(self.operations[0]), b.1.after(self.operations[1]));
        }
        let member = |index| {
            let factor = |(operand, first): (Operand, View), operation| {
                Factor::new(task, operand.member(task, first, index)?, operation)
            };
            let factors = [factor(a, self.operations[0])?, factor(b, self.operations[1])?];
            Ok((
                factors,
                task.map(c.0.member(task, c.1, index)?, if beta == T::ZERO { Access::Write } else { Access::Update })?,
            ))
        };
        let (workers, arithmetic, work) = (task.workers(), self.arithmetic, a.1.rows * a.1.cols * c.1.cols);
        for first in self.members.clone().step_by(GROUP) {
            let group = (first..self.members.end.min(first + GROUP)).map(member).collect::<Result<Vec<_>>>()?;
            if group.len() < workers.threads() || group.len().saturating_mul(work) < 1 << 18 {
                group.into_iter().for_each(|(factors, c)| multiply(workers, arithmetic, [alpha, beta], factors, c));
            } else {
                workers.for_each(group.len(), &|index| {
                    multiply(&Serial, arithmetic, [alpha, beta], group[index].0, group[index].1)
                });
            }
        }
        Ok(())
    }

    fn new(
        handle: Blas,
        arithmetic: Arithmetic,
        operations: [Operation; 2],
        [m, n, k]: [usize; 3],
        [alpha, beta]: [Pointer; 2],
        [a, b, c]: [Operand; 3],
    ) -> Result<Self> {
        let views = [a.matrix(operations[0].shape(m, k))?, b.matrix(operations[1].shape(k, n))?, c.matrix([m, n])?];
        ensure!(views[0].element == views[1].element, else Class::NotSupported, "Atype and Btype differ");
        let scalar = arithmetic.scalar(views[0].element, views[2].element)?;
        if arithmetic == Arithmetic::Integer {
            let is_aligned = |x: &Operand| x.step.value % 4 == 0 && x.pointer.address.is_multiple_of(4);
            ensure!([a, b].iter().all(is_aligned), else Class::NotSupported, "A, B, lda and ldb must be multiples of 4");
        }
        let scalars = [handle.mode.scalar(alpha.or_of(scalar))?, handle.mode.scalar(beta.or_of(scalar))?];
        let operands = [(a, views[0]), (b, views[1]), (c, views[2])];
        Ok(Self { arithmetic: arithmetic.for_result(views[2]), scalar, scalars, operations, operands, members: 0..1 })
    }

    fn launch(self, handle: Blas) -> Result {
        if self.operands[2].1.is_empty() || self.members.is_empty() {
            return Ok(());
        }
        handle.queue.launch(move |task| typed!(self.scalar, T => self.run::<T>(task)))
    }
}

/// The arithmetic that a call asks for: by its compute type, or else by the type of its scalars.
fn arithmetic(handle: Blas, alpha: Pointer, compute_type: Option<Integer>) -> Result<Arithmetic> {
    const PEDANTIC: i64 = 69;
    let asked = compute_type.map_or_else(|| alpha.target().map(Arithmetic::of), Arithmetic::try_from)?;
    Ok(asked.with_tf32(handle.allows_tf32 && compute_type.is_none_or(|given| given.value != PEDANTIC)))
}

entries!(
    #[serves("?gemm{_v2,3m,Ex,3mEx} Hgemm ?gemm{,3m}{Batched,StridedBatched} Gemm{,Batched,StridedBatched}Ex")]
    fn gemm(
        handle: Blas,
        transa: Operation,
        transb: Operation,
        m: usize,
        n: usize,
        k: usize,
        alpha: Pointer,
        a: Operand,
        b: Operand,
        beta: Pointer,
        c: Operand,
        batch: Option<usize>,
        compute_type: Option<Integer>,
    ) -> Result {
        let arithmetic = arithmetic(handle, alpha, compute_type)?;
        let gemm = Gemm::new(handle, arithmetic, [transa, transb], [m, n, k], [alpha, beta], [a, b, c])?;
        Gemm { members: 0..batch.unwrap_or(1), ..gemm }.launch(handle)
    }

    #[serves("?gemmGroupedBatched GemmGroupedBatchedEx")]
    fn grouped(
        handle: Blas,
        transa_array: Host,
        transb_array: Host,
        m_array: Host,
        n_array: Host,
        k_array: Host,
        alpha_array: Pointer,
        a: Operand,
        lda_array: Host,
        b: Operand,
        ldb_array: Host,
        beta_array: Pointer,
        c: Operand,
        ldc_array: Host,
        group_count: usize,
        group_size: Host,
        compute_type: Option<Integer>,
    ) -> Result {
        ensure!(handle.mode == PointerMode::Host, else Class::NotSupported, "the pointer mode must be the host's");
        let arithmetic = arithmetic(handle, alpha_array, compute_type)?;
        let scalar = arithmetic.scalar(a.element()?, c.element()?)?;
        let mut groups: Vec<Gemm> = Vec::new();
        for group in 0..group_count {
            let of = |array: Host| array.integer(group);
            let operations = [of(transa_array)?.try_into()?, of(transb_array)?.try_into()?];
            let shape = [of(m_array)?.at_least(0)?, of(n_array)?.at_least(0)?, of(k_array)?.at_least(0)?];
            let scalars = [alpha_array, beta_array]
                .map(|array| Pointer { address: array.address + (group * scalar.bytes()) as u64, ..array });
            let operands = [
                Operand { step: of(lda_array)?, ..a },
                Operand { step: of(ldb_array)?, ..b },
                Operand { step: of(ldc_array)?, ..c },
            ];
            let first = groups.last().map_or(0, |before| before.members.end);
            let members = first..first + of(group_size)?.at_least(0)?;
            groups.push(Gemm { members, ..Gemm::new(handle, arithmetic, operations, shape, scalars, operands)? });
        }
        groups.into_iter().try_for_each(|group| group.launch(handle))
    }

    #[serves("?gemv{_v2,Batched,StridedBatched} {HSH,HSS,TST,TSS}gemv{Batched,StridedBatched}")]
    fn gemv(
        handle: Blas,
        trans: Operation,
        m: usize,
        n: usize,
        alpha: Pointer,
        a: Operand,
        x: Operand,
        beta: Pointer,
        y: Operand,
        batch: Option<usize>,
    ) -> Result {
        // The tables have no name for bfloat16.
        let [a, x, y] = [a, x, y].map(|operand| Operand { pointer: operand.pointer.or_of(Element::BF16), ..operand });
        let ([rows, cols], scalar) = (trans.shape(m, n), alpha.target()?);
        let operands = [(a, a.matrix([m, n])?), (x, x.spread_vector(cols)?), (y, y.spread_vector(rows)?)];
        let scalars = [handle.mode.scalar(alpha)?, handle.mode.scalar(beta)?];
        let members = 0..if cols == 0 { 0 } else { batch.unwrap_or(1) };
        let operations = [trans, Operation::NONE];
        Gemm { arithmetic: Arithmetic::of(scalar), scalar, scalars, operations, operands, members }.launch(handle)
    }
);
