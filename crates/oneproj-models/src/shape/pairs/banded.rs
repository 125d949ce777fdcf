//! A positive definite band matrix for each fold, and its solution by the factor `L D L'`.

use oneproj::vectorised;

use super::folds::Folds;

/// Each column holds its diagonal entry, and then the `reach` below that.
#[derive(Clone)]
pub struct Banded {
    reach: usize,
    entries: Vec<Folds>,
}

impl Banded {
    pub fn zeros(size: usize, reach: usize) -> Self {
        Self { reach, entries: vec![Folds::default(); size * (reach + 1)] }
    }

    /// Adds to an entry and to its mirror image.
    #[inline(always)]
    pub fn add(&mut self, one: usize, other: usize, value: Folds) {
        self.entries[one.min(other) * self.reach + one.max(other)] += value;
    }

    pub fn solve(mut self, mut right: Vec<Folds>) -> Vec<Folds> {
        let (stride, size) = (self.reach + 1, right.len());
        vectorised(
            #[inline(always)]
            || {
                for col in 0..size {
                    let (own, later) = self.entries[col * stride..].split_at_mut(stride);
                    let inverse = Folds::all(1.0) / own[0];
                    for (at, column) in (1..stride).zip(later.chunks_exact_mut(stride)) {
                        let (factor, solved) = (own[at] * inverse, right[col]);
                        for (entry, &term) in column.iter_mut().zip(&own[at..]) {
                            *entry -= factor * term;
                        }
                        right[col + at] -= factor * solved;
                    }
                }
                for (col, own) in self.entries.chunks_exact(stride).enumerate().rev() {
                    let mut rest = right[col];
                    for (&entry, &solved) in own[1..].iter().zip(&right[col + 1..]) {
                        rest -= entry * solved;
                    }
                    right[col] = rest / own[0];
                }
            },
        );
        right
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_planted_solution_is_found() {
        let (size, reach) = (20, 6);
        let diagonal = Folds([13.0, 14.0, 20.0, 99.0]);
        let planted: Vec<_> = (0..size).map(|at| Folds::all((at as f64).sin())).collect();
        let (mut matrix, mut right) = (Banded::zeros(size, reach), vec![Folds::default(); size]);
        for row in 0..size {
            matrix.add(row, row, diagonal);
            right[row] += diagonal * planted[row];
            for col in row.saturating_sub(reach)..row {
                let entry = Folds::all(((3 * row + col) as f64).cos());
                matrix.add(col, row, entry);
                right[row] += entry * planted[col];
                right[col] += entry * planted[row];
            }
        }
        assert!(
            matrix
                .solve(right)
                .into_iter()
                .zip(planted)
                .flat_map(|(found, planted)| (found - planted).0)
                .all(|error| error.abs() < 1e-12)
        );
    }
}
