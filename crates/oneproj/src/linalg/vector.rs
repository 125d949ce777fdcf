//! Vector kernels, compiled for several instruction sets and chosen at run time.

use pulp::{Arch, Simd, WithSimd};

use super::extended::Extended;

/// Below this length, choosing an instruction set costs more than it gains.
const SHORT: usize = 8;

/// Runs `body` compiled for the widest instructions that this processor has.
/// Mark it, and all that it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(body: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(body)
}

/// `<a, b>`.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    struct Dot<'a>(&'a [f64], &'a [f64]);

    impl WithSimd for Dot<'_> {
        type Output = f64;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            let ((a, a_tail), (b, b_tail)) = (S::as_simd_f64s(self.0), S::as_simd_f64s(self.1));
            let ((a_fours, a), (b_fours, b)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
            // Four sums hide the latency of the multiply-add.
            let mut sums = [simd.splat_f64s(0.0); 4];
            for (a, b) in a_fours.iter().zip(b_fours) {
                for lane in 0..4 {
                    sums[lane] = simd.mul_add_e_f64s(a[lane], b[lane], sums[lane]);
                }
            }
            let mut sum = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
            for (&a, &b) in a.iter().zip(b) {
                sum = simd.mul_add_e_f64s(a, b, sum);
            }
            simd.reduce_sum_f64s(sum) + short_dot(a_tail, b_tail)
        }
    }

    assert_eq!(a.len(), b.len());
    if a.len() < SHORT { short_dot(a, b) } else { Arch::new().dispatch(Dot(a, b)) }
}

/// The inner products of four `rows` with `vector`, which is read only once.
#[inline]
pub fn four_dots(rows: [&[f64]; 4], vector: &[f64]) -> [f64; 4] {
    struct Dots<'a>([&'a [f64]; 4], &'a [f64]);

    impl WithSimd for Dots<'_> {
        type Output = [f64; 4];

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> [f64; 4] {
            let ((vector, tail), mut sums, mut dots) =
                (S::as_simd_f64s(self.1), [simd.splat_f64s(0.0); 4], [0.0; 4]);
            let whole = |row: usize| S::as_simd_f64s(self.0[row]).0;
            for ((((&value, &a), &b), &c), &d) in
                vector.iter().zip(whole(0)).zip(whole(1)).zip(whole(2)).zip(whole(3))
            {
                for (sum, entry) in sums.iter_mut().zip([a, b, c, d]) {
                    *sum = simd.mul_add_e_f64s(entry, value, *sum);
                }
            }
            for row in 0..4 {
                dots[row] = simd.reduce_sum_f64s(sums[row]) + short_dot(S::as_simd_f64s(self.0[row]).1, tail);
            }
            dots
        }
    }

    assert!(rows.iter().all(|row| row.len() == vector.len()));
    Arch::new().dispatch(Dots(rows, vector))
}

#[inline(always)]
fn short_dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b)
}

/// `<a, b>` to its last digit, however its terms cancel.
pub fn precise_dot(a: &[f64], b: &[f64]) -> f64 {
    let terms = a.iter().zip(b).filter(|term| *term.0 != 0.0);
    terms.fold(Extended::default(), |sum, (&a, &b)| sum + Extended::from(a) * b).into()
}

/// `sum += factor * term`.
#[inline]
pub fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    assert_eq!(sum.len(), term.len());
    let is_short = sum.len() < SHORT;
    let mut body = || sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
    if is_short { body() } else { vectorised(body) }
}

/// `a - b`.
pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// `vector *= factor`.
pub fn scale(vector: &mut [f64], factor: f64) {
    vector.iter_mut().for_each(|value| *value *= factor);
}

/// The Euclidean norm.
#[inline]
pub fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// `|a - b|`, even where its square overflows.
pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    let gaps = || a.iter().zip(b).map(|(a, b)| a - b);
    match gaps().map(|gap| gap * gap).sum::<f64>() {
        f64::INFINITY => gaps().fold(0.0, f64::hypot),
        squares => squares.sqrt(),
    }
}

/// Whether every entry is finite.
pub fn is_finite(vector: &[f64]) -> bool {
    vector.iter().all(|value| value.is_finite())
}

/// The largest magnitude, or zero.
pub fn max_abs(values: impl IntoIterator<Item = impl std::borrow::Borrow<f64>>) -> f64 {
    values
        .into_iter()
        .map(|value| value.borrow().abs())
        .fold(0.0, |most, value| if value > most { value } else { most })
}
