//! One number for each fold of a cross-validation, so that all folds take the same vector instructions.

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

/// The parts of the rows that are held out in turn.
pub const FOLDS: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Folds(pub [f64; FOLDS]);

impl Folds {
    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([value; FOLDS])
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.iter().sum()
    }

    /// For each fold, the sum of the others.
    pub fn others(self) -> Self {
        let Self([a, b, c, d]) = self;
        Self([b + c + d, a + c + d, a + b + d, a + b + c])
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Folds {
            type Output = Self;

            #[inline(always)]
            fn $method(self, Self([e, f, g, h]): Self) -> Self {
                let Self([a, b, c, d]) = self;
                Self([a.$method(e), b.$method(f), c.$method(g), d.$method(h)])
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl AddAssign for Folds {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Folds {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
