//! A positive definite band matrix, and its solution by Cholesky's factor.

/// Each row holds the `reach` entries before its diagonal, and then that.
#[derive(Clone)]
pub struct Banded {
    reach: usize,
    entries: Vec<f64>,
}

impl Banded {
    pub fn zeros(size: usize, reach: usize) -> Self {
        Self { reach, entries: vec![0.0; size * (reach + 1)] }
    }

    /// Of an entry on or below the diagonal.
    #[inline]
    fn index(&self, row: usize, col: usize) -> usize {
        (row + 1) * self.reach + col
    }

    /// Adds to an entry and to its mirror image.
    #[inline]
    pub fn add(&mut self, one: usize, other: usize, value: f64) {
        let index = self.index(one.max(other), one.min(other));
        self.entries[index] += value;
    }

    fn span(&self, row: usize, from: usize, to: usize) -> &[f64] {
        &self.entries[self.index(row, from)..self.index(row, to)]
    }

    pub fn solve(mut self, mut right: Vec<f64>) -> Vec<f64> {
        // The factor's diagonal is kept as reciprocals.
        let mut pivots = vec![0.0; right.len()];
        for row in 0..right.len() {
            let first = row.saturating_sub(self.reach);
            for col in first..=row {
                let index = self.index(row, col);
                let rest = self.entries[index] - dot(self.span(row, first, col), self.span(col, first, col));
                if col < row {
                    self.entries[index] = rest * pivots[col];
                } else {
                    pivots[row] = rest.sqrt().recip();
                }
            }
            right[row] = (right[row] - dot(self.span(row, first, row), &right[first..row])) * pivots[row];
        }
        for row in (0..right.len()).rev() {
            let (first, solved) = (row.saturating_sub(self.reach), right[row] * pivots[row]);
            right[first..]
                .iter_mut()
                .zip(self.span(row, first, row))
                .for_each(|(it, entry)| *it -= entry * solved);
            right[row] = solved;
        }
        right
    }
}

/// In four independent sums, which the compiler can vectorise.
#[inline]
fn dot(one: &[f64], other: &[f64]) -> f64 {
    let ((ones, one_rest), (others, other_rest)) = (one.as_chunks::<4>(), other.as_chunks::<4>());
    let add =
        |sums: [f64; 4], (a, b): (&[f64; 4], &[f64; 4])| std::array::from_fn(|at| sums[at] + a[at] * b[at]);
    let sums = ones.iter().zip(others).fold([0.0; 4], add);
    one_rest.iter().zip(other_rest).fold(sums.iter().sum(), |sum, (a, b)| sum + a * b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_planted_solution_is_found() {
        let (size, reach) = (20, 6);
        let planted: Vec<f64> = (0..size).map(|at| (at as f64).sin()).collect();
        let (mut matrix, mut right) = (Banded::zeros(size, reach), vec![0.0; size]);
        for row in 0..size {
            matrix.add(row, row, 13.0);
            right[row] += 13.0 * planted[row];
            for col in row.saturating_sub(reach)..row {
                let entry = ((3 * row + col) as f64).cos();
                matrix.add(col, row, entry);
                right[row] += entry * planted[col];
                right[col] += entry * planted[row];
            }
        }
        assert!(
            matrix.solve(right).iter().zip(planted).all(|(found, planted)| (found - planted).abs() < 1e-12)
        );
    }
}
