//! The four types that the libraries compute in.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use matrixmultiply::CGemmOption::Standard;

use crate::Strided;

pub type C32 = num_complex::Complex<f32>;
pub type C64 = num_complex::Complex<f64>;

pub trait Number:
    bytemuck::Pod
    + Debug
    + PartialEq
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    const ZERO: Self;
    const ONE: Self;
    const IS_COMPLEX: bool;
    /// The distance from 1 to the next number.
    const EPSILON: f64;

    /// The nearest to `value`, or to its real part.
    fn of(value: C64) -> Self;
    fn wide(self) -> C64;
    fn conjugate(self) -> Self;
    fn scaled(self, factor: f64) -> Self;
    fn over(self, divisor: Self) -> Self;

    /// `c = alpha a b + beta c`, on this thread. With `beta` zero, `c` is not read.
    ///
    /// # Safety
    /// The shapes agree, and `c` is writable and lies apart from the others.
    unsafe fn gemm(alpha: Self, a: Strided<Self>, b: Strided<Self>, beta: Self, c: Strided<Self>);

    #[inline]
    fn of_real(value: f64) -> Self {
        Self::of(value.into())
    }

    #[inline]
    fn real(self) -> f64 {
        self.wide().re
    }

    #[inline]
    fn modulus(self) -> f64 {
        if Self::IS_COMPLEX { self.wide().norm() } else { self.real().abs() }
    }

    /// `|re| + |im|`, by which BLAS and LAPACK choose the largest.
    #[inline]
    fn size(self) -> f64 {
        self.wide().l1_norm()
    }

    #[inline]
    fn conjugate_if(self, condition: bool) -> Self {
        if condition { self.conjugate() } else { self }
    }
}

macro_rules! numbers {
    ($real:ty, $gemm:ident, $complex:ty, $complex_gemm:ident) => {
        impl Number for $real {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const IS_COMPLEX: bool = false;
            const EPSILON: f64 = <$real>::EPSILON as f64;

            #[inline]
            fn of(value: C64) -> Self {
                value.re as $real
            }

            #[inline]
            fn wide(self) -> C64 {
                C64::new(self.into(), 0.0)
            }

            #[inline]
            fn conjugate(self) -> Self {
                self
            }

            #[inline]
            fn scaled(self, factor: f64) -> Self {
                self * factor as $real
            }

            #[inline]
            fn over(self, divisor: Self) -> Self {
                self / divisor
            }

            unsafe fn gemm(alpha: Self, a: Strided<Self>, b: Strided<Self>, beta: Self, c: Strided<Self>) {
                let (m, k, n) = (c.rows, a.cols, c.cols);
                let [(a, ra, ca), (b, rb, cb), (c, rc, cc)] = [a, b, c].map(Strided::raw);
                // SAFETY: the caller's promise.
                unsafe { matrixmultiply::$gemm(m, k, n, alpha, a, ra, ca, b, rb, cb, beta, c, rc, cc) }
            }
        }

        impl Number for $complex {
            const ZERO: Self = Self::new(0.0, 0.0);
            const ONE: Self = Self::new(1.0, 0.0);
            const IS_COMPLEX: bool = true;
            const EPSILON: f64 = <$real>::EPSILON as f64;

            #[inline]
            fn of(value: C64) -> Self {
                Self::new(value.re as $real, value.im as $real)
            }

            #[inline]
            fn wide(self) -> C64 {
                C64::new(self.re.into(), self.im.into())
            }

            #[inline]
            fn conjugate(self) -> Self {
                self.conj()
            }

            #[inline]
            fn scaled(self, factor: f64) -> Self {
                self * factor as $real
            }

            /// Scales first, since the square of the divisor's modulus may overflow.
            #[inline]
            fn over(self, divisor: Self) -> Self {
                let size = divisor.l1_norm();
                if divisor.im == 0.0 { self / divisor.re } else { (self / size) / (divisor / size) }
            }

            unsafe fn gemm(alpha: Self, a: Strided<Self>, b: Strided<Self>, beta: Self, c: Strided<Self>) {
                let (m, k, n, alpha, beta) = (c.rows, a.cols, c.cols, bytemuck::cast(alpha), bytemuck::cast(beta));
                let [(a, ra, ca), (b, rb, cb), (c, rc, cc)] = [a, b, c].map(Strided::raw::<[$real; 2]>);
                let gemm = matrixmultiply::$complex_gemm;
                // SAFETY: the caller's promise.
                unsafe { gemm(Standard, Standard, m, k, n, alpha, a, ra, ca, b, rb, cb, beta, c, rc, cc) }
            }
        }
    };
}

numbers!(f32, sgemm, C32, cgemm);
numbers!(f64, dgemm, C64, zgemm);
