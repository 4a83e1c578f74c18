//! Eigenvalues and eigenvectors. The divide-and-conquer and the Jacobi routines are served by one algorithm.

use cardless_library::dense::{cholesky, general_eigen, hermitian_eigen, solve_triangular};
use cardless_library::*;

use crate::context::{Solver, matrices, packed};
use crate::linear::{load_lower, store_lower};

enumeration! {
    pub(crate) enum Job { ValuesOnly = 0, Vectors = 1, }
}

enumeration! {
    /// `A x = λ B x`, `A B x = λ x` or `B A x = λ x`.
    enum Problem { Pencil = 1, ProductWithB = 2, ProductOfB = 3, }
}

enumeration! {
    enum Range { All = 1001, Indices = 1002, Values = 1003, }
}

/// Which eigenvalues are wanted.
#[derive(Clone, Copy)]
enum Selection {
    All,
    Indices(usize, usize),
    /// Those above the first, up to the second.
    Values(f64, f64),
}

/// A bound on eigenvalues, which the typed routines take by value and the 64-bit ones by address.
fn bound(call: &Call, name: &str) -> Result<Box<dyn Fn(Element) -> Result<f64>>> {
    if call.function.name.contains("DnX") || call.function.name.contains("DnSyevdx") {
        let host = Host::read(call, name)?;
        return Ok(Box::new(move |element| Ok(host.or_of(element).value()?.re)));
    }
    f64::read(call, name).map(|value| Box::new(move |_| Ok(value)) as _)
}

impl Argument for Selection {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        if !call.has(name) {
            return Ok(Self::All);
        }
        let (low, high, first, last) =
            (bound(call, "vl"), bound(call, "vu"), Integer::read(call, "il"), Integer::read(call, "iu"));
        Ok(match Range::read_parts(call, name)? {
            Range::All => Self::All,
            Range::Indices => {
                let (first, n) = (first?.at_least(1)?, usize::read(call, "n")?);
                Self::Indices(first - 1, last.clone()?.at_least(first.min(n)).and(last?.at_most(n))?)
            }
            Range::Values => {
                let element = Operand::read(call, "w")?.element()?;
                let (low, high) = (low?(element)?, high?(element)?);
                ensure!(low < high, "vl is {low}, but must be less than vu, which is {high}");
                Self::Values(low, high)
            }
        })
    }
}

#[derive(Clone, Copy)]
struct Hermitian {
    uplo: Triangle,
    job: Job,
    selection: Selection,
    /// `B`, and the problem that it is part of.
    general: Option<(View, Problem)>,
}

impl Hermitian {
    /// Gives `info`, and the number of eigenvalues.
    fn solve<T: Stored>(self, task: &Task, a: View, w: View) -> Result<(usize, usize)> {
        let (n, workers) = (a.rows, task.workers());
        let (mut matrix, mut factor) =
            (load_lower::<T>(task, a, self.uplo)?.mirrored(Triangle::Lower, true), Matrix::zeros(0, 0));
        if let Some((b, problem)) = self.general {
            factor = load_lower(task, b, self.uplo)?;
            let info = cholesky(workers, &mut factor);
            factor.update(|i, j, value| if i >= j { value } else { T::ZERO });
            store_lower(task, b, self.uplo, factor.clone())?;
            if info != 0 {
                return Ok((n + info, 0));
            }
            for _side in 0..2 {
                match problem {
                    Problem::Pencil => solve_triangular(workers, &factor, Triangle::Lower, &mut matrix),
                    _ => matrix = factor.adjoint().times(workers, &matrix),
                }
                matrix = matrix.adjoint();
            }
        }
        let wants_vectors = self.job == Job::Vectors;
        let Some((values, mut vectors)) = hermitian_eigen(workers, matrix, wants_vectors) else {
            task.store(a.part(0..n, 0..if wants_vectors { n } else { 0 }), &vec![f64::NAN; n * n])?;
            return task.store(w, &vec![f64::NAN; n]).map(|()| (n, 0));
        };
        let chosen = match self.selection {
            Selection::All => 0..n,
            Selection::Indices(first, end) => first.min(end)..end,
            Selection::Values(low, high) => {
                values.partition_point(|&x| x <= low)..values.partition_point(|&x| x <= high)
            }
        };
        task.store(w.col(0, 0..chosen.len()), &values[chosen.clone()])?;
        if wants_vectors {
            vectors = vectors.block(0..n, chosen.clone());
            match self.general {
                Some((_, Problem::ProductOfB)) => vectors = factor.times(workers, &vectors),
                Some(_) => solve_triangular(workers, &factor.adjoint(), Triangle::Upper, &mut vectors),
                None => {}
            }
            task.store(a.part(0..n, 0..chosen.len()), vectors.values())?;
        }
        Ok((0, chosen.len()))
    }
}

entries!(
    #[serves("Dn?{sy,he}{evd,evdx,evj,evjBatched,evBatched,gvd,gvdx,gvj} DnSyevd{,x}")]
    fn hermitian(
        handle: Solver,
        itype: Option<Problem>,
        jobz: Job,
        range: Selection,
        uplo: Triangle,
        n: usize,
        a: Operand,
        b: Option<Operand>,
        meig: Option<Host>,
        w: Operand,
    ) -> Result {
        let ((a, first), w, first_w) = (matrices(a, [n, n])?, packed(w, n), w.vector(n)?);
        let problem = Hermitian {
            uplo,
            job: jobz,
            selection: range,
            general: b.map(|b| b.matrix([n, n])).transpose()?.zip(itype),
        };
        let solve = move |task: &Task, index| typed!(first.element, T => problem.solve::<T>(task, a.member(task, first, index)?, w.member(task, first_w, index)?));
        let Some(meig) = meig else { return handle.each(move |task, index| Ok(solve(task, index)?.0)) };
        let found = handle.queue.evaluate(move |task| {
            let (info, found) = solve(task, 0)?;
            handle.report(task, 0, info).map(|()| found)
        });
        meig.set_integer(found? as i64)
    }

    /// Real outputs hold the real parts of the values and then the imaginary ones, and a pair's vector in two columns.
    #[serves("DnXgeev")]
    fn geev(handle: Solver, jobvl: Job, jobvr: Job, n: usize, a: Operand, w: Operand, vr: Operand) -> Result {
        ensure!(jobvl == Job::ValuesOnly, else Class::NotSupported, "jobvl asks for left eigenvectors");
        let ((_, a), has_vectors) = (matrices(a, [n, n])?, jobvr == Job::Vectors);
        let (w, vr) = (
            w.vector(if w.element()?.is_complex() { n } else { 2 * n })?,
            vr.matrix([if has_vectors { n } else { 0 }; 2])?,
        );
        handle.launch(move |task| {
            let Some((values, vectors)) = general_eigen(task.workers(), task.load(a)?, has_vectors) else {
                return task.store(w, &vec![C64::new(f64::NAN, f64::NAN); w.rows]).map(|()| n);
            };
            let parts = values.iter().copied().chain(values.iter().map(|value| value.im.into()));
            task.store(w, &parts.take(w.rows).collect::<Vec<_>>())?;
            let is_second = |j: usize| !vr.element.is_complex() && values[j].im < 0.0;
            let stored = Matrix::from_fn(vr.rows, vr.cols, |i, j| {
                if is_second(j) { vectors[(i, j - 1)].im.into() } else { vectors[(i, j)] }
            });
            task.store(vr, stored.values()).map(|()| 0)
        })
    }
);
