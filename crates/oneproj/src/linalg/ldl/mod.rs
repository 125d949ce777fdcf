//! A sparse factor `L D L'` without pivoting, for a matrix whose diagonal changes while the rest stays.
//!
//! faer finds the order and the pattern, once. The numbers come a column at a time, each from the columns to
//! its left. Neighbouring columns with the same rows form a *run*, whose terms are summed in contiguous memory
//! and scattered once (Ng and Peyton's supernode-column method). The matrices of an interior point have
//! thousands of tiny runs and a few wide ones, so a call to GEMM for each would cost more than it saves.
//!
//! Without pivoting, a tiny pivot swamps the entries that it updates. The numbers can be [`Extended`] for that.

mod inverse;

use std::ops::{Add, Div, Mul, Sub};

use faer::Side;
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};

use super::vector::vectorised;
use super::{Extended, Matrix};
use crate::context::{Context, Stopped};

/// The multiplications between two looks at the run's limits.
const WORK_PER_CHECK: usize = 1 << 22;

trait Number:
    Copy
    + Default
    + From<f64>
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const EPSILON: f64;
}

impl Number for f64 {
    const EPSILON: f64 = f64::EPSILON;
}

impl Number for Extended {
    const EPSILON: f64 = f64::EPSILON * f64::EPSILON;
}

/// Columns `first..end` share their last `length` rows, and the first of those is the column that they update.
#[derive(Clone, Copy, Default)]
struct Run {
    first: u32,
    end: u32,
    length: u32,
}

pub struct Ldl {
    pattern: Pattern,
    values: Values,
}

enum Values {
    Double(Vec<f64>),
    Extended(Vec<Extended>),
}

struct Pattern {
    /// Where each coordinate of the matrix stands in the factor.
    places: Vec<u32>,
    /// Column `j` is `starts[j]..starts[j + 1]` of `rows` and of the values. It begins with `D`'s entry.
    starts: Vec<usize>,
    rows: Vec<u32>,
    /// The matrix's entries off the diagonal, by their place among the values.
    entries: Vec<(usize, f64)>,
    /// The runs that update each column, laid out as the columns are.
    run_starts: Vec<usize>,
    runs: Vec<Run>,
}

impl Ldl {
    /// Prepares for the symmetric matrix with this `upper` triangle, whose rows each begin on the diagonal.
    /// `None` if the factor is too large to lay out.
    pub fn new(upper: &Matrix) -> Option<Self> {
        let side = upper.rows();
        let indices: Vec<_> =
            (0..side).flat_map(|row| upper.row(row).entries()).map(|entry| entry.0 as u32).collect();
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

        let (run_starts, runs) = runs(&starts, &rows);
        let pattern = Pattern { places, starts, rows, entries: Vec::new(), run_starts, runs };
        Some(Self { pattern, values: Values::Double(values) }.with_entries(upper))
    }

    /// Prepares for another `upper` triangle of the same pattern.
    pub fn with_entries(mut self, upper: &Matrix) -> Self {
        let mut entries = Vec::with_capacity(upper.stored());
        for row in 0..upper.rows() {
            entries.extend(
                upper.row(row).entries().skip(1).map(|(col, value)| (self.pattern.place(row, col), value)),
            );
        }
        self.pattern.entries = entries;
        self
    }

    pub fn is_extended(&self) -> bool {
        matches!(self.values, Values::Extended(_))
    }

    /// Makes later factors in twice the digits.
    pub fn extend_precision(&mut self) {
        self.values = Values::Extended(Vec::new());
    }

    /// Factors the matrix with this `diagonal`, whose signs the pivots must have.
    pub fn factor(&mut self, diagonal: &[f64], context: &Context) -> Result<(), Stopped> {
        vectorised(
            #[inline(always)]
            || match &mut self.values {
                Values::Double(values) => self.pattern.factor(values, diagonal, context),
                Values::Extended(values) => self.pattern.factor(values, diagonal, context),
            },
        )
    }

    /// Applies the inverse of the matrix last factored. A short `vector` is followed by zeros, and gets the leading part.
    pub fn solve(&self, vector: &mut [f64]) {
        vectorised(
            #[inline(always)]
            || match &self.values {
                Values::Double(values) => self.pattern.solve(values, vector),
                Values::Extended(values) => self.pattern.solve(values, vector),
            },
        );
    }
}

impl Pattern {
    /// Of an entry of the matrix among the values.
    fn place(&self, row: usize, col: usize) -> usize {
        let Self { places, starts, rows, .. } = self;
        let (left, below) = (places[row].min(places[col]) as usize, places[row].max(places[col]));
        starts[left] + rows[starts[left]..starts[left + 1]].partition_point(|&row| row < below)
    }

    #[inline(always)]
    fn factor<T: Number>(
        &self,
        values: &mut Vec<T>,
        diagonal: &[f64],
        context: &Context,
    ) -> Result<(), Stopped> {
        values.clear();
        values.resize(self.rows.len(), T::default());
        self.entries.iter().for_each(|&(at, value)| values[at] = value.into());
        self.places
            .iter()
            .zip(diagonal)
            .for_each(|(&col, &entry)| values[self.starts[col as usize]] = entry.into());
        let [mut work, mut sums] = [(); 2].map(|()| vec![T::default(); self.places.len()]);
        let mut unchecked = 0;
        for col in 0..self.places.len() {
            self.eliminate(col, values, &mut work, &mut sums);
            unchecked += (self.starts[col + 1] - self.starts[col]).pow(2);
            if unchecked > WORK_PER_CHECK {
                context.check()?;
                unchecked = 0;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn eliminate<T: Number>(&self, col: usize, values: &mut [T], work: &mut [T], sums: &mut [T]) {
        let Self { starts, rows, .. } = self;
        let (left, rest) = values.split_at_mut(starts[col]);
        let own_rows = &rows[starts[col]..starts[col + 1]];
        let own = &mut rest[..own_rows.len()];
        let runs = &self.runs[self.run_starts[col]..self.run_starts[col + 1]];
        if !runs.is_empty() {
            let (given, mut largest): (f64, f64) = (own[0].into(), 0.0);
            own_rows.iter().zip(&*own).for_each(|(&row, &value)| work[row as usize] = value);
            for run in runs {
                let (first, end, length) = (run.first as usize, run.end as usize, run.length as usize);
                let targets = &rows[starts[end] - length..starts[end]];
                let (factor, tail) = if end - first == 1 {
                    term(left, starts, first, length)
                } else {
                    (1.0.into(), combine(left, starts, first..end, &mut sums[..length]))
                };
                // Near the end of the factor the rows are mostly contiguous, and the update vectorises.
                if targets[length - 1] as usize == col + length - 1 {
                    for (sum, &value) in work[col..].iter_mut().zip(tail) {
                        *sum = *sum - factor * value;
                    }
                } else {
                    for (&row, &value) in targets.iter().zip(tail) {
                        work[row as usize] = work[row as usize] - factor * value;
                    }
                }
                largest = largest.max(work[col].into().abs());
            }
            own_rows.iter().zip(&mut *own).for_each(|(&row, value)| *value = work[row as usize]);
            // No pivot of a quasi-definite matrix is lost but to rounding. A larger one only damps its coordinate.
            let noise = T::EPSILON * largest.max(given.abs());
            if own[0].into() * given.signum() <= noise {
                own[0] = (noise / f64::EPSILON.sqrt()).copysign(given).into();
            }
        }
        let inverse = T::from(1.0) / own[0];
        for value in &mut own[1..] {
            *value = *value * inverse;
        }
    }

    #[inline(always)]
    fn solve<T: Number>(&self, values: &[T], vector: &mut [f64]) {
        let Self { places, starts, rows, .. } = self;
        let below = |col: usize| {
            let span = starts[col] + 1..starts[col + 1];
            rows[span.clone()].iter().zip(&values[span])
        };
        let mut work = vec![T::default(); places.len()];
        places.iter().zip(&*vector).for_each(|(&place, &value)| work[place as usize] = value.into());
        for col in 0..places.len() {
            let value = work[col];
            for (&row, &entry) in below(col) {
                work[row as usize] = work[row as usize] - entry * value;
            }
        }
        for col in (0..places.len()).rev() {
            let mut value = work[col] / values[starts[col]];
            for (&row, &entry) in below(col).rev() {
                value = value - entry * work[row as usize];
            }
            work[col] = value;
        }
        places.iter().zip(vector).for_each(|(&place, value)| *value = work[place as usize].into());
    }
}

/// The last `length` entries of column `source`, and the factor by which they update the column of the first of them.
#[inline(always)]
fn term<'a, T: Number>(values: &'a [T], starts: &[usize], source: usize, length: usize) -> (T, &'a [T]) {
    let tail = &values[starts[source + 1] - length..starts[source + 1]];
    (tail[0] * values[starts[source]], tail)
}

/// The sum of the sources' [`term`]s. Four at a time share the loads and stores of the sum.
#[inline(always)]
fn combine<'a, T: Number>(
    values: &[T],
    starts: &[usize],
    mut sources: std::ops::Range<usize>,
    sums: &'a mut [T],
) -> &'a [T] {
    let length = sums.len();
    sums.fill(T::default());
    while sources.len() >= 4 {
        let first = sources.start;
        let ((p, a), (q, b)) = (term(values, starts, first, length), term(values, starts, first + 1, length));
        let ((r, c), (s, d)) =
            (term(values, starts, first + 2, length), term(values, starts, first + 3, length));
        for ((((sum, &a), &b), &c), &d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *sum = *sum + ((p * a + q * b) + (r * c + s * d));
        }
        sources.start += 4;
    }
    for source in sources {
        let (factor, tail) = term(values, starts, source, length);
        for (sum, &value) in sums.iter_mut().zip(tail) {
            *sum = *sum + factor * value;
        }
    }
    sums
}

/// The first of each set of neighbouring columns with the same rows, in a factor with this pattern, and then the end.
fn supernodes(starts: &[usize], rows: &[u32]) -> Vec<usize> {
    let side = starts.len() - 1;
    let column = |col: usize| &rows[starts[col]..starts[col + 1]];
    // A column's rows are among those of the first one below its diagonal, so their counts tell if they agree.
    let continues = |col: usize| {
        col > 0
            && column(col - 1).get(1) == Some(&(col as u32))
            && column(col - 1).len() == column(col).len() + 1
    };
    (0..side).filter(|&col| !continues(col)).chain([side]).collect()
}

/// For each column of a factor with this pattern, the runs that update it.
fn runs(starts: &[usize], rows: &[u32]) -> (Vec<usize>, Vec<Run>) {
    let (side, firsts) = (starts.len() - 1, supernodes(starts, rows));
    let column = |col: usize| &rows[starts[col]..starts[col + 1]];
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
            for is_extended in [false, false, true] {
                if is_extended {
                    ldl.extend_precision();
                }
                let sign = |at: usize| if at < side / 2 { 1.0 } else { -1.0 };
                let diagonal: Vec<_> = (0..side).map(|at| sign(at) * (0.1 + random.uniform())).collect();
                let truth: Vec<_> = (0..side).map(|_| random.normal()).collect();
                let mut vector: Vec<_> = diagonal.iter().zip(&truth).map(|(entry, x)| entry * x).collect();
                for &(row, col, value) in &entries[side..] {
                    vector[row] += value * truth[col];
                    vector[col] += value * truth[row];
                }
                ldl.factor(&diagonal, &random).unwrap();
                ldl.solve(&mut vector);
                assert!(max_abs(difference(&vector, &truth)) < 1e-10, "side {side}");
            }
        }
    }
}
