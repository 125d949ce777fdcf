//! Numbers of about 32 digits, each the unevaluated sum of two doubles (Dekker's double-double arithmetic).

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

/// `high + low`, where `high` is the nearest double.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Extended {
    high: f64,
    low: f64,
}

impl Extended {
    /// `a + b` exactly, for `|a| >= |b|`.
    #[inline(always)]
    fn normalised(a: f64, b: f64) -> Self {
        let high = a + b;
        Self { high, low: b - (high - a) }
    }

    /// One Newton step from the root of `high`.
    pub fn sqrt(self) -> Self {
        let root = self.high.sqrt();
        if root == 0.0 {
            root.into()
        } else {
            Self::normalised(root, (self - Self::from(root) * root).high / (2.0 * root))
        }
    }
}

impl From<f64> for Extended {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl From<Extended> for f64 {
    #[inline(always)]
    fn from(number: Extended) -> Self {
        number.high
    }
}

impl Add for Extended {
    type Output = Self;

    /// The error is about 1e-32 of the terms, not of their sum.
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = self.high + other.high;
        let taken = sum - self.high;
        let error = (self.high - (sum - taken)) + (other.high - taken);
        Self::normalised(sum, error + (self.low + other.low))
    }
}

impl AddAssign for Extended {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Neg for Extended {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Extended {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<T: Into<Self>> Mul<T> for Extended {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let product = self.high * other.high;
        let error = self.high.mul_add(other.high, -product);
        Self::normalised(product, error + (self.high * other.low + self.low * other.high))
    }
}

impl Div for Extended {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let quotient = self.high / other.high;
        Self::normalised(quotient, (self - other * quotient).high / other.high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identities_hold_to_thirty_digits() {
        let [one, three, tiny] = [1.0, 3.0, 1e-25].map(Extended::from);
        assert_eq!(f64::from(three + tiny - three), 1e-25);
        assert!(f64::from(one / three * three - one).abs() < 1e-31);
        assert!(f64::from(three.sqrt() * three.sqrt() - three).abs() < 1e-30);
    }
}
