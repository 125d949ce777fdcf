//! The rows as coordinate descent reads them: by columns, or as the variables of a dual.

use super::Memory;
use crate::context::Context;
use crate::glm::source::{Columnar, Source};
use crate::linalg::vector::{add_scaled, vectorised};
use crate::linalg::{Matrix, Threads};
use crate::objective::Kinks;

impl Memory<'_> {
    /// For each feature, the sum over `terms` of the square of its centred value times the row's factor.
    pub(super) fn squares(&self, terms: &[(usize, f64)], threads: &Threads) -> Vec<f64> {
        let (features, mut total) = (self.features(), vec![0.0; self.features().cols()]);
        let (centre, work) = (
            self.centre().unwrap_or(&total),
            terms.len() as f64 * features.stored() as f64 / self.rows() as f64,
        );
        let is_centred = centre.iter().any(|&value| value != 0.0);
        let parts = threads.map(threads.ranges(terms.len(), work), |range| {
            let mut sums = vec![0.0; centre.len()];
            vectorised(
                #[inline(always)]
                || {
                    for (row, factor) in terms[range].iter().map(|&(row, factor)| (features.row(row), factor))
                    {
                        let square = |value: f64, centre: f64| (factor * (value - centre)).powi(2);
                        match features.is_sparse() {
                            true if is_centred => {
                                row.for_each(|col, value| sums[col] += square(value, centre[col]))
                            }
                            true => row.for_each(|col, value| sums[col] += square(value, 0.0)),
                            false => sums
                                .iter_mut()
                                .zip(row.values)
                                .zip(centre)
                                .for_each(|((sum, &value), &centre)| *sum += square(value, centre)),
                        }
                    }
                },
            );
            sums
        });
        parts.iter().for_each(|part| add_scaled(&mut total, 1.0, part));
        total
    }
}

impl Columnar for Memory<'_> {
    fn diagonal(&mut self, rows: Option<usize>, context: &mut Context) -> Vec<f64> {
        self.weigh_terms(rows, context);
        self.rows_read += self.terms.len();
        let mut diagonal = self.squares(&self.terms, &context.threads);
        diagonal.extend(self.centre().map(|_| self.terms.iter().map(|term| term.1 * term.1).sum::<f64>()));
        diagonal
    }

    fn columns(&mut self, which: &[usize], context: &Context) -> Matrix<'static> {
        self.rows_read += self.terms.len();
        self.features().columns(&self.terms, which, self.centre().unwrap_or_default(), &context.threads)
    }

    fn kinks(&mut self, moduli: &[f64]) -> Option<Kinks> {
        let (kink, rows) = (self.loss.kink()?, self.weighted().collect::<Vec<_>>());
        let centre = self.centre().unwrap_or_default();
        let factors: Vec<f64> = moduli.iter().map(|modulus| modulus.sqrt().recip()).collect();
        let entry = |col: usize, value: f64| (value - centre.get(col).unwrap_or(&0.0)) * factors[col];
        let tilt = |row: usize| kink.tilt + kink.tilt_per_target * self.targets[row];
        let kinks = Kinks {
            rows: self.features().mapped(&rows, entry),
            slopes: rows
                .iter()
                .map(|&row| [-kink.height, kink.height].map(|side| self.weight(row) * (tilt(row) + side)))
                .collect(),
            places: rows.iter().map(|&row| self.targets[row] - self.offset(row)).collect(),
            bowls: rows.iter().map(|&row| kink.bowl / (kink.height * self.weight(row))).collect(),
        };
        self.rows_read += rows.len();
        Some(kinks)
    }
}
