//! cuRAND's host API. For a seed, an offset and an ordering it gives the numbers that the card does.

mod engine;
mod maths;
mod pseudo;
mod sobol;
#[cfg(test)]
mod tests;
mod variate;

use std::sync::{Arc, LazyLock};

use cardless_library::*;
use parking_lot::Mutex;
use pseudo::{MRG_THREADS, Threads, XORWOW_THREADS, sequences};
use variate::{Distribution, Request};

const VERSION: Version = Version([10, 4, 5]);
const TYPE_ERROR: Class = Class::Status(103);
const LENGTH_NOT_MULTIPLE: Class = Class::Status(105);

pub static CURAND: Library = Library {
    name: "cuRAND",
    prefix: "curand",
    rows: include_str!("../../tables/curand.txt"),
    entries: &[ENTRIES],
    statuses: Statuses {
        invalid_value: 104,
        bad_handle: 101,
        not_supported: 103,
        execution_failed: 201,
        internal: 999,
        names: &[
            (101, c"CURAND_STATUS_NOT_INITIALIZED"),
            (103, c"CURAND_STATUS_TYPE_ERROR"),
            (104, c"CURAND_STATUS_OUT_OF_RANGE"),
            (105, c"CURAND_STATUS_LENGTH_NOT_MULTIPLE"),
            (201, c"CURAND_STATUS_LAUNCH_FAILURE"),
            (999, c"CURAND_STATUS_INTERNAL_ERROR"),
        ],
    },
    synonyms: &[("n", "num"), ("which", "type")],
    unused: "method",
    advice: "XORWOW, MRG32k3a, Philox and the plain Sobol generators are implemented",
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Xorwow,
    Mrg,
    Philox,
    Sobol32,
    Sobol64,
}

enumeration! {
    enum Ordering { Best = 100, Default = 101, Seeded = 102, Legacy = 103, Dynamic = 104, Quasi = 201, }
}

#[derive(Clone)]
struct Generator {
    kind: Kind,
    is_on_host: bool,
    stream: Stream,
    seed: u64,
    /// The position at which the sequences were made.
    offset: u64,
    ordering: Ordering,
    dimensions: usize,
    /// The turn, or the point, that the next call begins with.
    position: u64,
    /// As on the card, this moves on when work runs, so each launch of a graph gets new numbers.
    threads: Arc<Mutex<Option<Threads>>>,
}

impl Object for Generator {
    const NAME: &str = "a generator";
}

impl Generator {
    fn is_quasi(&self) -> bool {
        matches!(self.kind, Kind::Sobol32 | Kind::Sobol64)
    }

    fn start(&self) -> Threads {
        let Self { seed, offset, .. } = *self;
        match (self.kind, self.ordering) {
            (Kind::Xorwow, _) => Threads::Xorwow(sequences(seed, offset, XORWOW_THREADS)),
            (Kind::Mrg, Ordering::Legacy) => Threads::Mrg(sequences(seed, offset, XORWOW_THREADS)),
            (Kind::Mrg, _) => Threads::Mrg(sequences(seed, offset, MRG_THREADS)),
            _ => Threads::philox(seed, offset),
        }
    }

    /// Gives `write` the bytes of the next `count` outputs, a piece at a time, each with its place.
    fn generate(&self, request: Request, count: usize, write: &mut dyn FnMut(usize, &[u8])) {
        const PIECE: usize = 1 << 16;
        let (size, mut piece, mut written) = (if request.is_wide { 8 } else { 4 }, Vec::new(), 0);
        let mut emit = |bits: u64| {
            piece.extend_from_slice(&bits.to_le_bytes()[..size]);
            if piece.len() == PIECE || written + piece.len() == count * size {
                write(written, &piece);
                written += piece.len();
                piece.clear();
            }
        };
        if self.is_quasi() {
            let points = count / self.dimensions;
            return sobol::generate(
                request,
                self.kind == Kind::Sobol64,
                self.dimensions,
                self.position,
                points,
                &mut emit,
            );
        }
        self.threads.lock().get_or_insert_with(|| self.start()).generate(request, self.position, count, &mut emit);
    }
}

/// Changes a setting, after which the generator makes its sequences anew. It keeps its position, as on the card.
fn restart(generator: &Handle<Generator>, change: impl FnOnce(&mut Generator)) -> Result {
    generator.change(|generator| {
        change(generator);
        (generator.offset, generator.threads) = (generator.position, Arc::default());
    })
}

fn generate(
    function: &'static Function,
    handle: &Handle<Generator>,
    output: Pointer,
    n: usize,
    distribution: Distribution,
) -> Result {
    let (generator, view) = (handle.get(), output.array(n)?);
    let request = Request { distribution, is_wide: view.element.bytes() == 8 };
    let fits = distribution != Distribution::Bits || request.is_wide == (generator.kind == Kind::Sobol64);
    ensure!(fits, else TYPE_ERROR, "curandGenerateLongLong is for generators of 64 bits, and curandGenerate for the others");
    let per_turn = match generator.kind {
        Kind::Philox => 1,
        _ if generator.is_quasi() => generator.dimensions,
        _ => request.outputs(),
    };
    ensure!(n.is_multiple_of(per_turn), else LENGTH_NOT_MULTIPLE, "the count is {n}, but must be a multiple of {per_turn}");
    if generator.is_on_host {
        let (host, mut outcome) = (Host::by_mode(output)?, Ok(()));
        generator.generate(request, n, &mut |place, bytes| outcome = host.at(place).set_bytes(bytes));
        outcome?;
    } else {
        let size = view.element.bytes();
        Queue { function, stream: generator.stream }.launch(move |task| {
            let output = task.map(view, Access::Write)?;
            generator.generate(request, n, &mut |place, bytes| {
                output.part(place / size..(place + bytes.len()) / size, 0..1).set_bytes(bytes);
            });
            Ok(())
        })?;
    }
    handle.change(|generator| generator.position = generator.position.wrapping_add((n / per_turn) as u64))
}

entries!(
    #[serves("CreateGenerator{,Host}")]
    fn create(function: &'static Function, generator: Host, rng_type: i64) -> Result {
        let kind = match rng_type {
            100 | 101 => Kind::Xorwow,
            121 => Kind::Mrg,
            161 => Kind::Philox,
            200 | 201 => Kind::Sobol32,
            203 => Kind::Sobol64,
            141 | 142 => return Err(Error::unsupported("the Mersenne Twister").help(CURAND.advice)),
            202 | 204 => return Err(Error::unsupported("scrambled Sobol").help(CURAND.advice)),
            _ => return Err(Error::new(TYPE_ERROR, format_args!("rng_type is {rng_type}, which is no generator"))),
        };
        let (is_on_host, stream, threads) = (function.name.ends_with("Host"), Stream::default(), Arc::default());
        let ordering = Ordering::Default;
        Handle::create(
            generator,
            Generator { kind, is_on_host, stream, seed: 0, offset: 0, ordering, dimensions: 1, position: 0, threads },
        )
    }

    #[serves("DestroyGenerator")]
    fn destroy(generator: Handle<Generator>) -> Result {
        generator.destroy()
    }

    #[serves("SetStream")]
    fn set_stream(generator: Handle<Generator>, stream: Stream) -> Result {
        generator.change(|generator| generator.stream = stream)
    }

    #[serves("SetPseudoRandomGeneratorSeed")]
    fn set_seed(generator: Handle<Generator>, seed: i64) -> Result {
        ensure!(!generator.lock().is_quasi(), else TYPE_ERROR, "a quasirandom generator has no seed");
        restart(&generator, |generator| generator.seed = seed as u64)
    }

    #[serves("SetGeneratorOffset")]
    fn set_offset(generator: Handle<Generator>, offset: i64) -> Result {
        restart(&generator, |generator| generator.position = offset as u64)
    }

    #[serves("SetGeneratorOrdering")]
    fn set_ordering(generator: Handle<Generator>, order: Ordering) -> Result {
        let before = generator.get();
        ensure!(before.is_quasi() == (order == Ordering::Quasi), "the ordering is for the other kind of generator");
        let is_known = before.kind != Kind::Xorwow || order != Ordering::Seeded;
        ensure!(is_known, else Class::Missing, "CURAND_ORDERING_PSEUDO_SEEDED is not supported");
        restart(&generator, |generator| generator.ordering = order)
    }

    #[serves("SetQuasiRandomGeneratorDimensions")]
    fn set_dimensions(generator: Handle<Generator>, num_dimensions: Integer) -> Result {
        ensure!(generator.lock().is_quasi(), else TYPE_ERROR, "a pseudorandom generator has no dimensions");
        let dimensions = num_dimensions.at_least(1).and(num_dimensions.at_most(sobol::MAX_DIMENSIONS))?;
        restart(&generator, |generator| generator.dimensions = dimensions)
    }

    #[serves("GenerateSeeds")]
    fn generate_seeds(generator: Handle<Generator>) -> Result {
        restart(&generator, |_| {})
    }

    #[serves("Generate{,LongLong,Uniform,UniformDouble}")]
    fn uniform(function: &'static Function, generator: Handle<Generator>, output_ptr: Pointer, n: usize) -> Result {
        let distribution = if output_ptr.target()?.is_integer() { Distribution::Bits } else { Distribution::Uniform };
        generate(function, &generator, output_ptr, n, distribution)
    }

    #[serves("Generate{,Log}Normal{,Double}")]
    fn normal(
        function: &'static Function,
        generator: Handle<Generator>,
        output_ptr: Pointer,
        n: usize,
        mean: f64,
        stddev: f64,
    ) -> Result {
        let distribution =
            Distribution::Normal { mean, deviation: stddev, is_logarithmic: function.name.contains("Log") };
        generate(function, &generator, output_ptr, n, distribution)
    }

    #[serves("GeneratePoisson{,Method}")]
    fn poisson(
        function: &'static Function,
        generator: Handle<Generator>,
        output_ptr: Pointer,
        n: usize,
        lambda: f64,
    ) -> Result {
        ensure!(lambda > 0.0 && lambda <= 400_000.0, "lambda is {lambda}, but must be above 0 and at most 400,000");
        generate(function, &generator, output_ptr, n, Distribution::Poisson(lambda))
    }

    #[serves("GetDirectionVectors{32,64}")]
    fn direction_vectors(function: &'static Function, vectors: Host, set: i64) -> Result {
        static NARROW: LazyLock<Vec<[u32; 32]>> = LazyLock::new(|| {
            sobol::DIRECTIONS.iter().map(|wide| std::array::from_fn(|i| (wide[i] >> 32) as u32)).collect()
        });
        match (function.name.ends_with("32"), set) {
            (true, 101) => vectors.set(NARROW.as_ptr() as usize),
            (false, 103) => vectors.set(sobol::DIRECTIONS.as_ptr() as usize),
            (true, 102) | (false, 104) => Err(Error::unsupported("scrambled Sobol")),
            _ => Err(Error::invalid(format_args!("set is {set}, which has no vectors of this width"))),
        }
    }

    #[serves("GetVersion")]
    fn get_version(version: Host) -> Result {
        version.set_integer(VERSION.number(1000) as i64)
    }

    #[serves("GetProperty")]
    fn get_property(which: Integer, value: Host) -> Result {
        VERSION.property(which, value)
    }
);
