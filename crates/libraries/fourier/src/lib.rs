//! One-dimensional transforms, from `rustfft` and `realfft`.
//!
//! Their planners are generic and slow to compile. This crate instantiates them, and depends on nothing else of
//! cardless, so that is not done again when something else changes.

use std::sync::Arc;

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftDirection, FftPlanner};

/// `f32` or `f64`. No transform is normalised.
pub trait Real: rustfft::FftNum + Default {
    /// The forward and the inverse transform of `length` complex numbers.
    fn complex(length: usize) -> [Arc<dyn Fft<Self>>; 2];
    fn real_to_complex(length: usize) -> Arc<dyn RealToComplex<Self>>;
    fn complex_to_real(length: usize) -> Arc<dyn ComplexToReal<Self>>;
}

macro_rules! reals {
    ($($real:ty),*) => {$(
        impl Real for $real {
            fn complex(length: usize) -> [Arc<dyn Fft<Self>>; 2] {
                let mut planner = FftPlanner::new();
                [FftDirection::Forward, FftDirection::Inverse].map(|direction| planner.plan_fft(length, direction))
            }

            fn real_to_complex(length: usize) -> Arc<dyn RealToComplex<Self>> {
                RealFftPlanner::new().plan_fft_forward(length)
            }

            fn complex_to_real(length: usize) -> Arc<dyn ComplexToReal<Self>> {
                RealFftPlanner::new().plan_fft_inverse(length)
            }
        }
    )*};
}

reals!(f32, f64);

/// The transform of one length. Each method takes any number of lines, one after another.
pub enum Line<T> {
    Complex([Arc<dyn Fft<T>>; 2]),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

impl<T: Real> Line<T> {
    /// Transforms complex lines in place.
    pub fn transform(&self, is_inverse: bool, lines: &mut [Complex<T>]) {
        let Self::Complex(directions) = self else { unreachable!("a real transform is not in place") };
        directions[usize::from(is_inverse)].process(lines);
    }

    /// Transforms real lines to the halves of their spectra, or back. The input is overwritten.
    pub fn transform_real(&self, reals: &mut [T], spectra: &mut [Complex<T>]) {
        // The one error left is an imaginary part where symmetry allows none, which is taken as zero, as on a card.
        match self {
            Self::FromReal(fft) => {
                let mut scratch = fft.make_scratch_vec();
                for (real, spectrum) in reals.chunks_mut(fft.len()).zip(spectra.chunks_mut(fft.complex_len())) {
                    let _ = fft.process_with_scratch(real, spectrum, &mut scratch);
                }
            }
            Self::ToReal(fft) => {
                let mut scratch = fft.make_scratch_vec();
                for (real, spectrum) in reals.chunks_mut(fft.len()).zip(spectra.chunks_mut(fft.complex_len())) {
                    let _ = fft.process_with_scratch(spectrum, real, &mut scratch);
                }
            }
            Self::Complex(_) => unreachable!("a complex transform has no real side"),
        }
    }
}
