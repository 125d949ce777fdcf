//! A change of variables `w = T u`, made of column operations, under which a design `X` becomes `X T`.
//!
//! The operations run in [`Extended`] precision. A column of `X T` is thus right to its own last digit, however many
//! digits cancelled in making it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::extended::Extended;
use super::matrix::{Matrix, Row, SparseRows};
use super::vector::vectorised;

/// `column -= sum factor * other`, over `(other, factor)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Elimination {
    pub column: usize,
    pub terms: Vec<(usize, f64)>,
}

/// A column of `X T` that is zero but for the rounding of the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Null {
    pub column: usize,
    /// The sum of the norms of the terms that cancel in it.
    pub terms: f64,
    /// That column of `T`, as `(index, entry, uncertainty of the entry)`.
    pub direction: Vec<(usize, f64, f64)>,
}

impl Null {
    /// How fast `row` changes along the direction. Zero, unless that stands out from its uncertainty.
    pub(crate) fn rate(&self, row: Row) -> f64 {
        let (rate, doubt) =
            self.direction.iter().fold((0.0, 0.0), |(rate, doubt), &(col, entry, uncertainty)| {
                (rate + row.at(col) * entry, doubt + row.at(col).abs() * uncertainty)
            });
        if f64::abs(rate) > doubt { rate } else { 0.0 }
    }
}

/// The matrix `T`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub(crate) eliminations: Vec<Elimination>,
    pub(crate) nulls: Vec<Null>,
}

impl Basis {
    /// `T u`.
    pub(crate) fn to_original(&self, point: &[f64]) -> Vec<f64> {
        substitute(self.eliminations.iter().rev(), -1.0, point)
    }

    /// `T^-1 w`.
    pub(crate) fn to_conditioned(&self, point: &[f64]) -> Vec<f64> {
        substitute(self.eliminations.iter(), 1.0, point)
    }

    /// `T' gradient`.
    pub(crate) fn gradient(&self, gradient: &[f64]) -> Vec<f64> {
        let mut row: Vec<Extended> = gradient.iter().map(|&slope| slope.into()).collect();
        self.eliminate(&mut row);
        row.into_iter().map(f64::from).collect()
    }

    /// About the norms of the columns of `X`, from those of `X T`.
    pub(crate) fn original_scales(&self, scales: &[f64]) -> Vec<f64> {
        let mut scales = scales.to_vec();
        for Elimination { column, terms } in self.eliminations.iter().rev() {
            scales[*column] += terms.iter().map(|&(other, factor)| factor.abs() * scales[other]).sum::<f64>();
        }
        scales
    }

    /// From `m` with `sum m w^2` below a penalty, makes `m` with `sum m u^2` below it.
    ///
    /// A changed coordinate of `u = T^-1 w` is a sum over the changed ones of `w`, so the Frobenius norm of that block of
    /// `T^-1` bounds how much longer `u` can be there. The columns that they are made from keep no modulus.
    pub(crate) fn transform_moduli(&self, moduli: &mut [f64]) {
        let (changed, mut stretch) = (self.changed(), 0.0);
        for &col in &changed {
            let mut unit = vec![0.0; moduli.len()];
            unit[col] = 1.0;
            let column = self.to_conditioned(&unit);
            stretch += changed.iter().map(|&row| column[row].powi(2)).sum::<f64>() / moduli[col];
        }
        self.involved().into_iter().for_each(|col| moduli[col] = 0.0);
        changed.into_iter().for_each(|col| moduli[col] = f64::recip(stretch));
    }

    /// The columns that change, in order.
    pub(crate) fn changed(&self) -> Vec<usize> {
        sorted(self.eliminations.iter().map(|step| step.column))
    }

    /// Those, and the columns that they are made from.
    pub(crate) fn involved(&self) -> Vec<usize> {
        sorted(
            self.eliminations
                .iter()
                .flat_map(|step| step.terms.iter().map(|term| term.0).chain([step.column])),
        )
    }

    #[inline(always)]
    fn eliminate(&self, row: &mut [Extended]) {
        for Elimination { column, terms } in &self.eliminations {
            row[*column] = terms.iter().fold(row[*column], |sum, &(other, factor)| sum - row[other] * factor);
        }
    }

    /// `X T` for data, whose null columns are exactly zero. With a `centre`, `X` is `features` less it, and then a column of ones.
    pub(crate) fn data(
        &self,
        features: &Matrix,
        rows: Range<usize>,
        centre: Option<&[f64]>,
    ) -> Matrix<'static> {
        self.transform(features, rows, features.cols() + usize::from(centre.is_some()), centre, |_, _| {
            Some(0.0)
        })
    }

    /// `A T` for constraints. One that does not truly depend on a null column must not seem to, since nothing else
    /// would keep a solver from going as far along it as it takes to escape.
    pub(crate) fn constraints(&self, rows: &Matrix, dim: usize) -> Matrix<'static> {
        self.transform(rows, 0..rows.rows(), dim, None, |null, row| Some(null.rate(row)))
    }

    /// `rows T`, as it is.
    pub(crate) fn rows(&self, rows: &Matrix, dim: usize) -> Matrix<'static> {
        self.transform(rows, 0..rows.rows(), dim, None, |_, _| None)
    }

    fn transform(
        &self,
        rows: &Matrix,
        range: Range<usize>,
        dim: usize,
        centre: Option<&[f64]>,
        of_null: impl Fn(&Null, Row) -> Option<f64>,
    ) -> Matrix<'static> {
        let changed = self.changed();
        // A sparse row looks up its few entries among many terms, rather than walk them all.
        let lookup = match &self.eliminations[..] {
            [Elimination { column, terms }] if rows.is_sparse() => {
                let mut factors = vec![0.0; dim];
                terms.iter().for_each(|&(other, factor)| factors[other] += factor);
                Some((*column, factors))
            }
            _ => None,
        };
        let (mut work, mut entries) = (vec![Extended::default(); dim], Vec::new());
        let (mut dense, mut sparse) = (Vec::new(), SparseRows::default());
        for row in range.map(|row| rows.row(row)) {
            changed.iter().copied().chain(entries.drain(..)).for_each(|col| work[col] = Extended::default());
            for (col, value) in row.entries().chain(centre.map(|centre| (centre.len(), 1.0))) {
                work[col] = Extended::from(value)
                    - centre.and_then(|centre| centre.get(col)).map_or(0.0, |&at| at).into();
                entries.push(col);
            }
            match &lookup {
                Some((column, factors)) => {
                    work[*column] =
                        entries.iter().fold(work[*column], |sum, &col| sum - work[col] * factors[col])
                }
                None => vectorised(
                    #[inline(always)]
                    || self.eliminate(&mut work),
                ),
            }
            self.nulls.iter().for_each(|null| {
                of_null(null, row).into_iter().for_each(|value| work[null.column] = value.into())
            });
            if rows.is_sparse() {
                let columns = sorted(entries.iter().chain(&changed).copied());
                sparse.push_row(
                    columns.into_iter().map(|col| (col, work[col].into())).filter(|entry| entry.1 != 0.0),
                );
            } else {
                dense.extend(work.iter().map(|&value| f64::from(value)));
            }
        }
        if rows.is_sparse() { sparse.finish(dim) } else { Matrix::dense_unchecked(dim, dense) }
    }
}

fn sorted(columns: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut columns: Vec<usize> = columns.collect();
    columns.sort();
    columns.dedup();
    columns
}

fn substitute<'a>(steps: impl Iterator<Item = &'a Elimination>, sign: f64, point: &[f64]) -> Vec<f64> {
    let mut point: Vec<Extended> = point.iter().map(|&value| value.into()).collect();
    for Elimination { column, terms } in steps {
        let value = point[*column];
        terms.iter().for_each(|&(other, factor)| point[other] += value * (sign * factor));
    }
    point.into_iter().map(f64::from).collect()
}
