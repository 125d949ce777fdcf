//! A sparse factor `L D L'` without pivoting, for a matrix whose diagonal changes while the rest stays.
//!
//! faer finds the order and the pattern, once. The numbers come a column at a time, each from the columns to
//! its left. Neighbouring columns with the same rows form a *run*, whose terms are summed in contiguous memory
//! and scattered once (Ng and Peyton's supernode-column method). The matrices of an interior point have
//! thousands of tiny runs and a few wide ones, so a call to GEMM for each would cost more than it saves.

use faer::Side;
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};

use super::Matrix;
use super::vector::vectorised;

/// A pivot that rounding has brought under the first, or given the wrong sign, is replaced by the second.
const LOST_PIVOT: (f64, f64) = (1e-15, 1e-7);

/// Columns `first..end` share their last `length` rows, and the first of those is the column that they update.
#[derive(Clone, Copy, Default)]
struct Run {
    first: u32,
    end: u32,
    length: u32,
}

pub struct Ldl {
    /// Where each coordinate of the matrix stands in the factor.
    places: Vec<u32>,
    /// Column `j` is `starts[j]..starts[j + 1]` of `rows` and `values`. It begins with `D`'s entry.
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
    /// The matrix's entries off the diagonal, by their place in `values`.
    entries: Vec<(usize, f64)>,
    /// The runs that update each column, laid out as the columns are.
    run_starts: Vec<usize>,
    runs: Vec<Run>,
    signs: Vec<f64>,
    work: Vec<f64>,
    sums: Vec<f64>,
}

impl Ldl {
    /// Prepares for the symmetric matrix with this `upper` triangle, whose rows each begin on the diagonal.
    /// `None` if the factor is too large to lay out.
    pub fn new(upper: &Matrix) -> Option<Self> {
        let side = upper.rows();
        let given =
            || (0..side).flat_map(|row| upper.row(row).entries().map(move |(col, value)| (row, col, value)));
        let indices: Vec<_> = given().map(|entry| entry.1 as u32).collect();
        let mut ends = vec![0u32];
        for row in 0..side {
            ends.push(ends[row].checked_add(upper.row(row).values.len() as u32)?);
        }
        let pattern = SymbolicSparseColMatRef::new_checked(side, side, &ends, None, &indices);
        let choice = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SIMPLICIAL,
            ..Default::default()
        };
        let symbolic =
            factorize_symbolic_cholesky(pattern, Side::Lower, SymmetricOrdering::Amd, choice).ok()?;
        let SymbolicCholeskyRaw::Simplicial(factor) = symbolic.raw() else { return None };
        let places = symbolic.perm()?.arrays().1.to_vec();
        let starts: Vec<_> = factor.col_ptr().iter().map(|&start| start as usize).collect();
        let (rows, mut values) = (factor.row_idx().to_vec(), Vec::new());
        values.try_reserve_exact(rows.len()).ok()?;
        values.resize(rows.len(), 0.0);

        let place = |(row, col, value): (usize, usize, f64)| {
            let (left, below) = (places[row].min(places[col]) as usize, places[row].max(places[col]));
            (starts[left] + rows[starts[left]..starts[left + 1]].partition_point(|&row| row < below), value)
        };
        let entries = given().filter(|entry| entry.0 != entry.1).map(place).collect();
        let (run_starts, runs) = runs(&starts, &rows);
        let [signs, work, sums] = [(); 3].map(|()| vec![0.0; side]);
        Some(Self { places, starts, rows, values, entries, run_starts, runs, signs, work, sums })
    }

    /// Factors the matrix with this `diagonal`, whose signs the pivots must have.
    pub fn factor(&mut self, diagonal: &[f64]) {
        self.values.fill(0.0);
        self.entries.iter().for_each(|&(at, value)| self.values[at] = value);
        for (&col, &entry) in self.places.iter().zip(diagonal) {
            (self.values[self.starts[col as usize]], self.signs[col as usize]) = (entry, entry.signum());
        }
        vectorised(
            #[inline(always)]
            || {
                for col in 0..self.places.len() {
                    self.eliminate(col)
                }
            },
        );
    }

    #[inline(always)]
    fn eliminate(&mut self, col: usize) {
        let Self { starts, rows, work, .. } = self;
        let (left, rest) = self.values.split_at_mut(starts[col]);
        let own_rows = &rows[starts[col]..starts[col + 1]];
        let own = &mut rest[..own_rows.len()];
        let runs = &self.runs[self.run_starts[col]..self.run_starts[col + 1]];
        if !runs.is_empty() {
            own_rows.iter().zip(&*own).for_each(|(&row, &value)| work[row as usize] = value);
            for run in runs {
                let (first, end, length) = (run.first as usize, run.end as usize, run.length as usize);
                let term = |source: usize| {
                    let tail = &left[..starts[source + 1]][starts[source + 1] - length..];
                    (tail[0] * left[starts[source]], tail)
                };
                let (factor, tail) = if end - first == 1 {
                    term(first)
                } else {
                    (1.0, combine(first..end, term, &mut self.sums[..length]))
                };
                let targets = &rows[starts[end] - length..starts[end]];
                targets.iter().zip(tail).for_each(|(&row, value)| work[row as usize] -= factor * value);
            }
            own_rows.iter().zip(&mut *own).for_each(|(&row, value)| *value = work[row as usize]);
        }
        // With no update, the pivot is the matrix's own entry, however small.
        if !runs.is_empty() && own[0] * self.signs[col] <= LOST_PIVOT.0 {
            own[0] = self.signs[col] * LOST_PIVOT.1;
        }
        let inverse = own[0].recip();
        own[1..].iter_mut().for_each(|value| *value *= inverse);
    }

    /// Applies the inverse of the matrix last factored.
    pub fn solve(&mut self, vector: &mut [f64]) {
        let Self { places, starts, rows, values, work, .. } = self;
        let below = |col: usize| {
            let span = starts[col] + 1..starts[col + 1];
            rows[span.clone()].iter().zip(&values[span])
        };
        places.iter().zip(&*vector).for_each(|(&place, &value)| work[place as usize] = value);
        for col in 0..places.len() {
            let value = work[col];
            below(col).for_each(|(&row, entry)| work[row as usize] -= entry * value);
        }
        for col in (0..places.len()).rev() {
            let ahead: f64 = below(col).rev().map(|(&row, entry)| entry * work[row as usize]).sum();
            work[col] = work[col] / values[starts[col]] - ahead;
        }
        places.iter().zip(vector).for_each(|(&place, value)| *value = work[place as usize]);
    }
}

/// The sum of each source's factor times its tail. Four at a time share the loads and stores of the sum.
#[inline(always)]
fn combine<'a, 'b>(
    mut sources: std::ops::Range<usize>,
    term: impl Fn(usize) -> (f64, &'a [f64]),
    sums: &'b mut [f64],
) -> &'b [f64] {
    sums.fill(0.0);
    while sources.len() >= 4 {
        let first = sources.start;
        let ((p, a), (q, b), (r, c), (s, d)) =
            (term(first), term(first + 1), term(first + 2), term(first + 3));
        for ((((sum, a), b), c), d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *sum += (p * a + q * b) + (r * c + s * d);
        }
        sources.start += 4;
    }
    for (factor, tail) in sources.map(term) {
        sums.iter_mut().zip(tail).for_each(|(sum, value)| *sum += factor * value);
    }
    sums
}

/// For each column of a factor with this pattern, the runs that update it.
fn runs(starts: &[usize], rows: &[u32]) -> (Vec<usize>, Vec<Run>) {
    let side = starts.len() - 1;
    let column = |col: usize| &rows[starts[col]..starts[col + 1]];
    // A column's rows are among those of the first one below its diagonal, so their counts tell if they agree.
    let continues = |col: usize| {
        col > 0
            && column(col - 1).get(1) == Some(&(col as u32))
            && column(col - 1).len() == column(col).len() + 1
    };
    let firsts: Vec<_> = (0..side).filter(|&col| !continues(col)).chain([side]).collect();
    let updates = || {
        firsts.windows(2).flat_map(|span| {
            let below = &column(span[0])[1..];
            below.iter().enumerate().map(move |(at, &row)| {
                let end = row.min(span[1] as u32);
                (row as usize, Run { first: span[0] as u32, end, length: (below.len() - at) as u32 })
            })
        })
    };
    let mut ends = vec![0; side + 2];
    updates().for_each(|(col, _)| ends[col + 2] += 1);
    (2..ends.len()).for_each(|col| ends[col] += ends[col - 1]);
    let mut runs = vec![Run::default(); ends[side + 1]];
    updates().for_each(|(col, run)| {
        runs[ends[col + 1]] = run;
        ends[col + 1] += 1;
    });
    (ends, runs)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::Context;
    use crate::linalg::vector::{difference, max_abs};

    #[test]
    fn quasi_definite_systems_are_solved_at_every_density() {
        for (seed, (side, neighbours)) in (0..).zip([(1, 0), (7, 1), (60, 1), (200, 3), (40, 40)]) {
            let mut random = Context::new(seed, 1).unwrap();
            let mut entries: Vec<_> = (0..side).map(|at| (at, at, 1.0)).collect();
            for _ in 0..side * neighbours {
                entries.push((random.index(side / 2), side / 2 + random.index(side / 2), random.normal()));
            }
            let upper = Matrix::from_triplets(side, side, entries.clone()).unwrap();
            let mut ldl = Ldl::new(&upper).unwrap();
            for _ in 0..2 {
                let sign = |at: usize| if at < side / 2 { 1.0 } else { -1.0 };
                let diagonal: Vec<_> = (0..side).map(|at| sign(at) * (0.1 + random.uniform())).collect();
                let truth: Vec<_> = (0..side).map(|_| random.normal()).collect();
                let mut vector: Vec<_> = diagonal.iter().zip(&truth).map(|(entry, x)| entry * x).collect();
                for &(row, col, value) in &entries[side..] {
                    vector[row] += value * truth[col];
                    vector[col] += value * truth[row];
                }
                ldl.factor(&diagonal);
                ldl.solve(&mut vector);
                assert!(max_abs(difference(&vector, &truth)) < 1e-10, "side {side}");
            }
        }
    }
}
