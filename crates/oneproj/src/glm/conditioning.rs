//! Coordinates in which a Gram matrix keeps its digits.
//!
//! Start and end times, a total beside its parts, and raw powers are all nearly dependent, and a Gram matrix squares
//! that. A pivoted Cholesky factor tells which columns nearly depend on earlier ones, and by what multiples. Those are
//! subtracted from the data, and the Gram matrix is formed anew, until each column is either clearly independent or
//! zero. Pivots go by raw size, so the multiples are small and the constraints stay as well conditioned as they were.

use std::cell::LazyCell;

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::context::Stopped;
use crate::linalg::vector::{max_abs, vectorised};
use crate::linalg::{Basis, Elimination, Matrix, Null, Row, SparseRows, Threads, blocks};

/// The most columns that are examined. Near dependence takes many digits, so they are the largest of the dense ones.
pub const MOST_COLUMNS: usize = 128;
/// The rows of a sample, for each of those columns.
const ROWS_PER_COLUMN: usize = 4;
/// A column depends on others if they explain all but this share of its square.
pub const DEPENDENT: f64 = 1e-7;
/// A remainder below this share of the terms that cancelled is the rounding of the data, and no feature: weights
/// that used it would cancel in so many digits that predictions were noise. The second is what a double cannot hold.
const ROUNDING: [f64; 2] = [3e-13, 1e-15];
/// A ratio of sizes from which the smaller is out of a solver's sight.
const LOPSIDED: f64 = 1e3;
/// Each round gains at least three digits, and mostly eight.
const MOST_ROUNDS: usize = 6;

/// What a sample of rows shows of the columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Screening {
    /// The geometric mean of each column's entries that are not zero, once it is centred.
    pub magnitudes: Vec<f64>,
    /// The columns that were examined, with any intercept first, and their mean squares.
    pub columns: Vec<usize>,
    pub squares: Vec<f64>,
    /// What suits the sample.
    pub basis: Basis,
    /// Whether a column's centre so dwarfs its spread that it must be subtracted from every entry.
    pub is_far_off: bool,
}

/// The weighted products of these `columns` of the design in `basis`. It is formed a block of rows at a time.
pub fn gram(
    features: &Matrix,
    centre: Option<&[f64]>,
    basis: &Basis,
    weight: impl Fn(usize) -> f64,
    columns: &[usize],
    threads: &Threads,
) -> Mat<f64> {
    let (mut sum, count) = (Mat::zeros(columns.len(), columns.len()), ROWS_PER_COLUMN * MOST_COLUMNS);
    for first in (0..features.rows()).step_by(count) {
        let block = basis.data(features, first..features.rows().min(first + count), centre);
        sum += blocks::gram(columns.len(), block.rows(), threads, |row, out: &mut [f64]| {
            let root = weight(first + row).sqrt();
            out.iter_mut().zip(columns).for_each(|(out, &col)| *out = root * block.row(row).at(col));
        });
    }
    sum
}

/// Of each centred column's nonzero entries in these `rows`: their number, the sum of their squares, and their
/// geometric mean, which is one for an intercept.
pub fn magnitudes(
    features: &Matrix,
    rows: impl Iterator<Item = usize>,
    centre: Option<&[f64]>,
) -> [Vec<f64>; 3] {
    let [mut counts, mut squares, mut exponents, zeros] = [(); 4].map(|()| vec![0.0; features.cols()]);
    let add = |value: f64, count: &mut f64, square: &mut f64, exponents: &mut f64| {
        let exponent = f64::from((value.abs().to_bits() >> 32) as i32) / f64::from(1 << 20) - 1023.0;
        let is_seen = f64::from(value != 0.0);
        (*count, *square, *exponents) =
            (*count + is_seen, *square + value * value, *exponents + is_seen * exponent);
    };
    let middle = centre.unwrap_or(&zeros);
    for row in rows.map(|row| features.row(row)) {
        if features.is_sparse() {
            row.for_each(|col, value| {
                add(value - middle[col], &mut counts[col], &mut squares[col], &mut exponents[col])
            });
            continue;
        }
        let sums = counts.iter_mut().zip(&mut squares).zip(&mut exponents);
        vectorised(
            #[inline(always)]
            || {
                for (((count, square), exponents), (value, middle)) in sums.zip(row.values.iter().zip(middle))
                {
                    add(value - middle, count, square, exponents);
                }
            },
        );
    }
    let mean = |(count, exponents): (&f64, f64)| if *count > 0.0 { (exponents / count).exp2() } else { 0.0 };
    let means = counts.iter().zip(exponents).map(mean).chain(centre.map(|_| 1.0)).collect();
    [counts, squares, means]
}

impl Screening {
    /// Examines some of the `rows` of `features`. A penalty with this `diagonal` already keeps columns apart.
    pub(crate) fn of(
        features: &Matrix,
        rows: impl Iterator<Item = usize> + Clone,
        centre: Option<&[f64]>,
        diagonal: &[f64],
        threads: &Threads,
    ) -> Self {
        let (cols, stride) =
            (features.cols(), (rows.clone().count() / (ROWS_PER_COLUMN * MOST_COLUMNS)).max(1));
        let mut rows: Vec<usize> = rows.step_by(stride).collect();
        let decoded = features
            .codes()
            .map(|codes| codes.compressed(&Vec::from_iter(rows.iter().map(|&row| (row, 1.0)))));
        decoded.iter().for_each(|decoded| rows = (0..decoded.rows()).collect());
        let features = decoded.as_ref().unwrap_or(features);

        let (count, centre_of) = (rows.len() as f64, |col: usize| centre.map_or(0.0, |centre| centre[col]));
        let [seen, squares, magnitudes] = magnitudes(features, rows.iter().copied(), centre);
        let is_far_off =
            (0..cols).any(|col| centre_of(col).abs() > (10.0 * LOPSIDED * magnitudes[col]).max(1.0));

        let mut columns: Vec<usize> =
            (0..cols).filter(|&col| cols <= MOST_COLUMNS || 32.0 * seen[col] >= count).collect();
        columns.sort_by(|&a, &b| magnitudes[b].total_cmp(&magnitudes[a]));
        if cols > MOST_COLUMNS {
            // Any columns depend on each other if the rows are few, and most such directions would go unseen.
            columns.truncate(MOST_COLUMNS.min(rows.len() / ROWS_PER_COLUMN));
        }
        columns.splice(..0, centre.map(|_| cols));
        let squares = columns.iter().map(|&col| squares.get(col).map_or(1.0, |sum| sum / count)).collect();
        let mut screening = Self { magnitudes, columns, squares, basis: Basis::default(), is_far_off };
        if screening.exposed(diagonal).any(|col| col < cols) {
            let sample = LazyCell::new(|| screening.sample(features, &rows));
            let mut gram = |basis: &Basis| {
                let Self { columns, .. } = &screening;
                if *basis != Basis::default() {
                    return Ok(gram(&sample, centre, basis, |_| count.recip(), columns, threads));
                }
                let entry = |row: Row, col: usize| if col < cols { row.at(col) - centre_of(col) } else { 1.0 } / count.sqrt();
                Ok(blocks::gram(columns.len(), rows.len(), threads, |at, out: &mut [f64]| {
                    out.iter_mut()
                        .zip(columns)
                        .for_each(|(out, &col)| *out = entry(features.row(rows[at]), col));
                }))
            };
            let basis = orthogonalise(&screening.columns, centre.is_some(), false, diagonal, &mut gram);
            drop(sample);
            screening.basis = basis.unwrap_or_default();
        }
        screening
    }

    /// These `rows` of `features`. Of many columns, only the examined ones have entries.
    fn sample(&self, features: &Matrix, rows: &[usize]) -> Matrix<'static> {
        let (cols, mut sample) = (features.cols(), SparseRows::default());
        if cols <= MOST_COLUMNS {
            return features.mapped(rows, |_, value| value);
        }
        let mut examined: Vec<usize> = self.columns.iter().copied().filter(|&col| col < cols).collect();
        examined.sort_unstable();
        for row in rows.iter().map(|&row| features.row(row)) {
            sample.push_row(examined.iter().filter_map(|&col| Some((col, row.values[row.place(col)?]))));
        }
        sample.finish(cols)
    }

    /// The columns that a penalty with this `diagonal` is too weak to keep apart.
    fn exposed(&self, diagonal: &[f64]) -> impl Iterator<Item = usize> {
        let columns = self.columns.iter().copied().zip(&self.squares);
        columns.filter(|&(col, square)| diagonal[col] < DEPENDENT * square).map(|column| column.0)
    }

    /// Whether all rows are worth a look. Large columns that agree in the sample may differ slightly in other rows.
    pub fn is_suspect(&self, diagonal: &[f64], constraints: &Matrix) -> bool {
        let changed = self.basis.changed();
        self.is_far_off
            || (self.exposed(diagonal).any(|col| changed.contains(&col))
                && (self.needs(&self.basis, constraints)
                    || self.basis.nulls.iter().any(|null| null.terms > LOPSIDED)))
    }

    /// Whether `basis` is needed. A solver's ridge copes with exact dependence, and shares the weight among the
    /// columns, unless a constraint barely feels the flat direction and so sends it a long way.
    pub fn needs(&self, basis: &Basis, constraints: &Matrix) -> bool {
        let is_far = |null: &Null, row| {
            let (rate, row) = (null.rate(constraints.row(row)).abs(), constraints.row(row));
            let sizes = row.entries().filter(|entry| self.magnitudes[entry.0] > 0.0);
            rate > 0.0
                && LOPSIDED * rate
                    < null.terms * max_abs(sizes.map(|(col, value)| value / self.magnitudes[col]))
        };
        self.is_far_off
            || basis.changed().len() > basis.nulls.len()
            || basis.nulls.iter().any(|null| (0..constraints.rows()).any(|row| is_far(null, row)))
    }
}

/// A basis in which these `columns` are far from dependent, or null. `gram` gives their products in any basis.
pub fn orthogonalise(
    columns: &[usize],
    has_intercept: bool,
    is_literal: bool,
    diagonal: &[f64],
    gram: &mut dyn FnMut(&Basis) -> Result<Mat<f64>, Stopped>,
) -> Result<Basis, Stopped> {
    let (mut basis, mut products) = (Basis::default(), gram(&Basis::default())?);
    let rounding = ROUNDING[usize::from(is_literal)];
    let norms: Vec<f64> = (0..columns.len()).map(|at| products[(at, at)].sqrt()).collect();
    // For each column, the sum of the norms of the original ones in it.
    let (mut terms, mut is_null) =
        (norms.clone(), norms.iter().map(|norm| !norm.is_normal()).collect::<Vec<_>>());
    for _ in 0..MOST_ROUNDS {
        let floors: Vec<f64> = columns.iter().map(|&col| diagonal[col]).collect();
        let found = dependencies(&products, &is_null, &floors, has_intercept);
        if found.is_empty() {
            break;
        }
        for Elimination { column, terms: mut multiples } in found {
            // Leaving out what is beneath notice keeps the basis sparse.
            let norm = |at: usize| products[(at, at)].sqrt();
            let least = (DEPENDENT / 10.0 * norm(column)).max(rounding / 10.0 * terms[column]);
            multiples.retain(|&(other, factor)| factor.abs() * norm(other) > least);
            terms[column] +=
                multiples.iter().map(|&(other, factor)| factor.abs() * terms[other]).sum::<f64>();
            let multiples = multiples.into_iter().map(|(other, factor)| (columns[other], factor)).collect();
            basis.eliminations.push(Elimination { column: columns[column], terms: multiples });
        }
        products = gram(&basis)?;
        (0..columns.len())
            .for_each(|at| is_null[at] |= (products[(at, at)] + floors[at]).sqrt() <= rounding * terms[at]);
    }

    for at in (0..columns.len()).filter(|&at| is_null[at] && norms[at].is_normal()) {
        let mut unit = vec![0.0; diagonal.len()];
        unit[columns[at]] = 1.0;
        let direction = basis.to_original(&unit);
        let terms: f64 = columns.iter().zip(&norms).map(|(&col, norm)| direction[col].abs() * norm).sum();
        // Totals and copies have whole entries. Left inexact, they would make dependent constraints independent.
        let entries = columns.iter().zip(&norms).map(|(&col, norm)| {
            let (entry, uncertainty) = (direction[col], rounding / 3.0 * terms / norm);
            let whole = [0.0, entry.round()].into_iter().find(|whole| (entry - whole).abs() <= uncertainty);
            (col, whole.unwrap_or(entry), uncertainty)
        });
        let direction = entries.filter(|entry| entry.1 != 0.0).collect();
        basis.nulls.push(Null { column: columns[at], terms, direction });
    }
    Ok(basis)
}

/// Factors `products` with the largest pivot first, but for an intercept, and gives up each column as soon as the pivots
/// so far explain it. Returns those columns, with their least-squares multiples of the pivots.
fn dependencies(
    products: &Mat<f64>,
    is_null: &[bool],
    floors: &[f64],
    has_intercept: bool,
) -> Vec<Elimination> {
    let mut open: Vec<usize> = (0..is_null.len()).filter(|&at| !is_null[at]).collect();
    let (mut rest, mut pivots, mut found) = (products.clone(), Vec::new(), Vec::new());
    let largest = |open: &[usize], rest: &Mat<f64>| {
        open.iter().copied().max_by(|&a, &b| rest[(a, a)].total_cmp(&rest[(b, b)]))
    };
    while let Some(pivot) = if has_intercept && pivots.is_empty() { Some(0) } else { largest(&open, &rest) } {
        if rest[(pivot, pivot)] <= 0.0 {
            break;
        }
        open.retain(|&at| at != pivot);
        pivots.push(pivot);
        for &col in &open {
            let factor = rest[(pivot, col)] / rest[(pivot, pivot)];
            open.iter().for_each(|&row| rest[(row, col)] -= factor * rest[(row, pivot)]);
        }
        for column in
            open.extract_if(.., |&mut at| rest[(at, at)] + floors[at] < DEPENDENT * products[(at, at)])
        {
            let mut terms: Vec<(usize, f64)> = Vec::new();
            for &pivot in pivots.iter().rev() {
                let known: f64 = terms.iter().map(|&(later, factor)| rest[(pivot, later)] * factor).sum();
                terms.push((pivot, (rest[(pivot, column)] - known) / rest[(pivot, pivot)]));
            }
            found.push(Elimination { column, terms });
        }
    }
    found
}
