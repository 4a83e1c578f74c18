//! Singular value decompositions. The Jacobi, polar, approximate and randomised routines all get the exact one.

use cardless_library::dense::{Svd, svd};
use cardless_library::*;

use crate::context::{Solver, matrices, packed};
use crate::eigen::Job;

/// A batch of decompositions, and where each part of each goes. A part that is not wanted has no columns.
#[derive(Clone, Copy)]
struct Decomposition {
    a: (Operand, View),
    s: (Operand, View),
    u: (Operand, View),
    v: (Operand, View),
    /// Whether the caller gets `vᴴ`.
    is_adjoint: bool,
}

impl Decomposition {
    fn new([m, n]: [usize; 2], [a, s, u, v]: [Operand; 4], [values, left, right]: [usize; 3]) -> Result<Self> {
        let vectors = |operand: Operand, rows, cols| match cols {
            0 => operand.pointer.matrix(0, 0, 0).map(|nothing| (operand, nothing)),
            _ => matrices(operand, [rows, cols]),
        };
        let (a, s) = (matrices(a, [m, n])?, (packed(s, values), s.vector(values)?));
        Ok(Self { a, s, u: vectors(u, m, left)?, v: vectors(v, n, right)?, is_adjoint: false })
    }

    /// Gives `info`, and the Frobenius norm of what the values that are stored leave out.
    fn run(self, task: &Task, index: usize) -> Result<(usize, f64)> {
        let [a, s, u, v] = [self.a, self.s, self.u, self.v].map(|(operand, first)| operand.member(task, first, index));
        let (a, s, u, v) = (a?, s?, u?, v?);
        let counts = [u, v].map(|part| if part.cols == 0 { 0 } else { part.cols.max(a.rows.min(a.cols)) });
        typed!(a.element, T => {
            let Some(Svd { u: left, values, v: right }) = svd(task.workers(), task.load::<T>(a)?, counts) else {
                [s, u, v].into_iter().try_for_each(|part| task.store(part, &vec![f64::NAN; part.rows * part.cols]))?;
                return Ok((s.rows + 1, f64::NAN));
            };
            let right = right.after(Operation { transposes: false, conjugates: self.is_adjoint });
            task.store(s, &values[..s.rows])?;
            task.store(u, &left.values()[..u.rows * u.cols])?;
            task.store(v, &right.values()[..v.rows * v.cols])?;
            Ok((0, dense::vector::norm(&values[s.rows..])))
        })
    }

    fn launch(self, handle: Solver) -> Result {
        handle.each(move |task, index| Ok(self.run(task, index)?.0))
    }
}

/// The number of vectors that a job's letter asks for: all, some, none, or as many as overwrite `A`.
fn count(job: Integer, all: usize, some: usize) -> Result<usize> {
    match (job.value as u8).to_ascii_uppercase() {
        b'A' => Ok(all),
        b'S' | b'O' => Ok(some),
        b'N' => Ok(0),
        _ => Err(job.not_one_of("'A', 'S', 'O', 'N'")),
    }
}

entries!(
    #[serves("Dn?gesvd DnGesvd")]
    fn gesvd(
        handle: Solver,
        jobu: Integer,
        jobv: Integer,
        m: usize,
        n: Integer,
        a: Operand,
        s: Operand,
        u: Operand,
        v: Operand,
    ) -> Result {
        let (n, overwrites) = (n.at_most(m)?, [jobu, jobv].map(|job| (job.value as u8).eq_ignore_ascii_case(&b'O')));
        ensure!(overwrites != [true; 2], "jobu and jobvt cannot both overwrite A");
        let (u, v) = (if overwrites[0] { a } else { u }, if overwrites[1] { a } else { v });
        let plain = Decomposition::new([m, n], [a, s, u, v], [n, count(jobu, m, n)?, count(jobv, n, n)?])?;
        Decomposition { v: (plain.v.0, plain.v.1.transposed()), is_adjoint: true, ..plain }.launch(handle)
    }

    #[serves("Dn?gesvd{j,jBatched,p}")]
    fn gesvdj(
        handle: Solver,
        jobz: Job,
        econ: Option<bool>,
        m: usize,
        n: usize,
        a: Operand,
        s: Operand,
        u: Operand,
        v: Operand,
        h_err_sigma: Option<Host>,
    ) -> Result {
        ensure!(econ.is_some() || m.max(n) <= 32, "a batch can have 32 rows and columns at most, not {m} and {n}");
        let count = |all| {
            if jobz == Job::ValuesOnly {
                0
            } else if econ == Some(true) {
                m.min(n)
            } else {
                all
            }
        };
        let decomposition = Decomposition::new([m, n], [a, s, u, v], [m.min(n), count(m), count(n)])?;
        h_err_sigma.and_then(Host::given).map_or(Ok(()), |error| error.set_value(C64::ZERO))?;
        decomposition.launch(handle)
    }

    #[serves("Dn?gesvdaStridedBatched")]
    fn gesvda(
        handle: Solver,
        jobz: Job,
        rank: Integer,
        m: usize,
        n: Integer,
        a: Operand,
        s: Operand,
        u: Operand,
        v: Operand,
        h_r_nrmf: Host,
    ) -> Result {
        let n = n.at_most(m)?;
        let rank = rank.at_least(1).and(rank.at_most(n))?;
        let vectors = if jobz == Job::Vectors { rank } else { 0 };
        let decomposition = Decomposition::new([m, n], [a, s, u, v], [rank, vectors, vectors])?;
        let Some(residuals) = h_r_nrmf.given() else { return decomposition.launch(handle) };
        let member = move |task: &Task, index| {
            let (info, residual) = decomposition.run(task, index)?;
            handle.report(task, index, info).map(|()| residual)
        };
        let norms: Vec<f64> =
            handle.queue.evaluate(move |task| (0..handle.batch()).map(|index| member(task, index)).collect())?;
        norms.into_iter().enumerate().try_for_each(|(index, norm)| residuals.at(8 * index).set(norm))
    }

    #[serves("DnXgesvdr")]
    fn gesvdr(
        handle: Solver,
        jobu: Integer,
        jobv: Integer,
        m: usize,
        n: usize,
        k: Integer,
        a: Operand,
        s: Operand,
        u: Operand,
        v: Operand,
    ) -> Result {
        let k = k.at_most(m.min(n))?;
        Decomposition::new([m, n], [a, s, u, v], [k, count(jobu, k, k)?, count(jobv, k, k)?])?.launch(handle)
    }
);
