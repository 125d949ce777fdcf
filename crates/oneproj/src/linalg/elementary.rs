//! `exp` and `ln` without branches or calls, so that loops over them vectorise.
//! Both are within a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// `ln 2` in two parts. The first ends in zeros, so its products with exponents are exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding `1.5 * 2^52` rounds to an integer, and leaves it in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// `1 / k!`: enough terms of `exp` for `|r| <= ln(2) / 2`.
const EXP_SERIES: [f64; 14] = {
    let (mut terms, mut k) = ([1.0; 14], 1);
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64;
        k += 1;
    }
    terms
};

/// `2 / (2k + 1)`: enough terms of `2 atanh(s) / s` in `s^2` for `|s| <= 0.172`.
const ATANH_SERIES: [f64; 10] = {
    let (mut terms, mut k) = ([0.0; 10], 0);
    while k < terms.len() {
        terms[k] = 2.0 / (2 * k + 1) as f64;
        k += 1;
    }
    terms
};

/// A polynomial with an even number of terms, as two interleaved Horner chains.
#[inline(always)]
fn polynomial<const N: usize>(terms: &[f64; N], x: f64) -> f64 {
    let square = x * x;
    let (mut even, mut odd) = (terms[N - 2], terms[N - 1]);
    for pair in (0..N / 2 - 1).rev() {
        even = even * square + terms[2 * pair];
        odd = odd * square + terms[2 * pair + 1];
    }
    even + odd * x
}

/// `e^x`, with zero below `e^-700` and infinity above `e^709`.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let shifted = x * LOG2_E + ROUNDER;
    let exponent = shifted - ROUNDER;
    let rest = x - exponent * LN_2_HIGH - exponent * LN_2_LOW;
    let power_of_two = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let value = polynomial(&EXP_SERIES, rest) * power_of_two;
    let value = if x > 709.0 { f64::INFINITY } else { value };
    if x < -700.0 { 0.0 } else { value }
}

/// `ln x` for a positive, normal `x`. Zero gives about -709, so that `0 * ln 0` is zero.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x = 2^exponent * mantissa, with the mantissa between 1 / sqrt 2 and sqrt 2.
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub(biased << 52).wrapping_add(1f64.to_bits()));
    let exponent = f64::from_bits(ROUNDER.to_bits() | biased) - (ROUNDER + 1023.0);
    exponent * LN_2_HIGH + (exponent * LN_2_LOW + twice_atanh((mantissa - 1.0) / (mantissa + 1.0)))
}

/// `ln(1 + x)` for `x` in `[0, 1]`.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    let halves = if x > 0.414 { 1.0 } else { 0.0 };
    halves * std::f64::consts::LN_2 + twice_atanh((x - halves) / (x + 2.0 + halves))
}

/// `ln((1 + s) / (1 - s))`.
#[inline(always)]
fn twice_atanh(s: f64) -> f64 {
    s * polynomial(&ATANH_SERIES, s * s)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agree_with_the_standard_library() {
        let mut rng = fastrand::Rng::with_seed(1);
        let close = |ours: f64, std: f64| (ours - std).abs() <= 4.0 * f64::EPSILON * std.abs();
        for _ in 0..100_000 {
            let x = (1400.0 * rng.f64() - 700.0) * 10f64.powi(-rng.i32(0..6));
            let (large, small) = (x.exp(), (-x.abs()).exp());
            assert!(close(exp(x), large), "exp {x}");
            assert!(close(ln(large), large.ln()), "ln {large}");
            assert!(close(ln_1p(small), small.ln_1p()), "ln_1p {small}");
        }
    }

    #[test]
    fn extremes_saturate() {
        assert_eq!([exp(-1e300), exp(0.0), exp(1e300)], [0.0, 1.0, f64::INFINITY]);
        assert!(exp(f64::NAN).is_nan());
        assert_eq!([ln(1.0), 0.0 * ln(0.0), ln_1p(0.0)], [0.0; 3]);
    }
}
