//! Planted problems on columns as tables hold them: timestamps, money, totals and raw powers.
//!
//! Such a column is a shift, plus multiples of earlier columns, plus a part of its own: `M x = shift + own`, with `M`
//! unit lower triangular. All three are whole numbers, so this holds exactly. The own parts are well conditioned, and
//! the gradient is cancelled in their coordinates `v`, where the weights are `M' v`. The constraints and the penalty
//! are on the weights themselves.

use oneproj::Context;

use super::{Constraint, Entries, Planted, Recipe, Rows, constraints, exact_dot};

#[derive(Clone, Copy, Debug)]
pub enum Columns {
    Plain,
    /// Start and end times in Unix seconds, at most a minute apart.
    Timestamps,
    /// Log-normal amounts in cents.
    Money,
    /// Two amounts and their exact sum.
    Totals,
    /// A year, its square and its cube.
    Powers,
    Mixed,
}

struct Column {
    shift: f64,
    /// The multiples of earlier columns.
    parts: Entries,
    /// The own part in each row, and its typical size.
    own: Vec<f64>,
    size: f64,
    /// Whether it has no part of its own.
    is_total: bool,
}

impl Column {
    fn new(shift: f64, parts: Entries, size: f64, rows: usize, draw: impl FnMut(usize) -> f64) -> Self {
        Self { shift, parts, own: (0..rows).map(draw).collect(), size, is_total: false }
    }
}

impl Columns {
    /// A group of columns that belong together, of which the first has the index `at`.
    fn group(self, at: usize, recipe: &Recipe, random: &mut Context) -> Vec<Column> {
        let rows = recipe.rows;
        let money = |size: f64, random: &mut Context| {
            Column::new(0.0, vec![], 3.0 * size, rows, |_| (size * (1.2 * random.normal()).exp()).round())
        };
        let size = (7.0 + 10.0 * random.uniform()).exp();
        match self {
            Self::Plain if recipe.entries.is_some() => {
                vec![Column::new(0.0, vec![], 1.0, rows, |_| f64::from(random.index(5) == 0))]
            }
            Self::Plain => vec![Column::new(0.0, vec![], 1.0, rows, |_| random.normal())],
            Self::Timestamps => {
                let span = [86_400, 30_000_000][random.index(2)];
                vec![
                    Column::new(1.7e9, vec![], span as f64, rows, |_| random.index(span) as f64),
                    Column::new(0.0, vec![(at, 1.0)], 60.0, rows, |_| random.index(60) as f64),
                ]
            }
            Self::Money => vec![money(size, random)],
            Self::Totals => vec![
                money(size, random),
                money(size / 10.0, random),
                Column {
                    is_total: true,
                    ..Column::new(0.0, vec![(at, 1.0), (at + 1, 1.0)], 3.0 * size, rows, |_| 0.0)
                },
            ],
            Self::Powers => {
                // The binomial theorem for `(year - mid)^k`, solved for `year^k`.
                let (mid, reach) = (2008.0, 18.0_f64);
                let years: Vec<f64> = (0..rows).map(|_| random.index(37) as f64 - reach).collect();
                let power = |k, shift, parts| {
                    Column::new(shift, parts, reach.powi(k), rows, |row| years[row].powi(k))
                };
                vec![
                    power(1, mid, vec![]),
                    power(2, -mid * mid, vec![(at, 2.0 * mid)]),
                    power(3, mid * mid * mid, vec![(at, -3.0 * mid * mid), (at + 1, 3.0 * mid)]),
                ]
            }
            Self::Mixed => [Self::Timestamps, Self::Money, Self::Totals, Self::Powers][random.index(4)]
                .group(at, recipe, random),
        }
    }

    /// Groups of this kind, with plain columns among them.
    fn draw(self, recipe: &Recipe, random: &mut Context) -> Vec<Column> {
        let mut columns = self.group(0, recipe, random);
        while columns.len() < recipe.cols {
            let kind = if random.index(3) == 0 { self } else { Self::Plain };
            columns.extend(kind.group(columns.len(), recipe, random));
        }
        columns.truncate(recipe.cols);
        columns
    }
}

fn features(columns: &[Column], row: usize) -> Entries {
    let mut values = Vec::new();
    for column in columns {
        values.push(exact_dot(&column.parts, &values, [column.shift, column.own[row]]));
    }
    values.into_iter().enumerate().filter(|entry| entry.1 != 0.0).collect()
}

/// A gradient by the weights as one by `v`, which is `M gradient`.
fn by_own_parts(columns: &[Column], gradient: &[f64]) -> Vec<f64> {
    columns.iter().zip(gradient).map(|(column, own)| -exact_dot(&column.parts, gradient, [-own])).collect()
}

impl Planted {
    pub(super) fn raw(mut recipe: Recipe, random: &mut Context) -> Self {
        let Recipe { rows: count, cols, .. } = recipe;
        let total = count + cols;
        let mut rows = Rows::draw(&recipe, total, cols / 2, random);
        let mut columns = recipe.columns.draw(&recipe, random);
        for column in &mut columns {
            // The first two rows pull on the intercept alone.
            column.own[..2].fill(0.0);
            column.own.resize(total, 0.0);
        }
        let length = |gradient: &[f64]| {
            gradient
                .iter()
                .zip(&columns)
                .map(|(slope, column)| (slope / column.size).powi(2))
                .sum::<f64>()
                .sqrt()
        };

        let spread = 0.5 * rows.stretch / (cols as f64).sqrt();
        let mut point = vec![0.0; cols];
        for (col, column) in columns.iter().enumerate() {
            point[col] = spread * random.normal() / column.size;
            column.parts.iter().for_each(|&(earlier, multiple)| point[earlier] -= multiple * point[col]);
        }
        // Weights on one grid, and constraints in quarters, make each limit exact. A rounded one could cut the point off.
        let largest = point.iter().fold(0.0, |most, weight| weight.abs().max(most));
        let grid = 2f64.powi(largest.log2().ceil() as i32 - 42);
        point.iter_mut().for_each(|weight| *weight = (*weight / grid).round() * grid);
        let shift = exact_dot(&features(&columns, 0), &point, []);
        // Without an intercept to take up the shift, the offsets would have to.
        recipe.has_intercept |= shift != 0.0;
        let intercept =
            if recipe.has_intercept { rows.level.ln() + rows.stretch * random.normal() - shift } else { 0.0 };

        // Until the row weights are final, the penalty and the multipliers go with the sum of the losses, not the mean.
        let force = rows.slopes[0].abs() * (total as f64).sqrt() / 15.0;
        let mut residual = by_own_parts(&columns, &point);
        recipe.l2 *= 100.0 * force / length(&residual);
        for (slope, column) in residual.iter_mut().zip(&columns) {
            *slope = recipe.l2 * *slope + (0..count).map(|row| rows.pull(row) * column.own[row]).sum::<f64>();
        }
        let mut constraints = constraints(&recipe, &vec![0.0; cols], force, random);
        for row in &mut constraints {
            row.entries.iter_mut().for_each(|(_, entry)| *entry = (4.0 * *entry).round() / 4.0);
            let mut normal = vec![0.0; cols];
            row.entries.iter().for_each(|&(col, entry)| normal[col] += entry);
            let normal = by_own_parts(&columns, &normal);
            let (value, length) = (exact_dot(&row.entries, &point, []), length(&normal));
            if length == 0.0 {
                continue;
            }
            [row.lower, row.upper] = [row.lower, row.upper].map(|room| value + room * length * rows.stretch);
            row.multiplier /= length;
            residual.iter_mut().zip(normal).for_each(|(slope, entry)| *slope += row.multiplier * entry);
        }

        for (col, (column, slope)) in
            columns.iter_mut().zip(residual).enumerate().filter(|(_, (_, slope))| *slope != 0.0)
        {
            if column.is_total {
                // An extra row would spoil the sum, so a bound on the total's weight takes its place.
                let sign = -slope.signum();
                constraints.push(Constraint {
                    multiplier: slope.abs(),
                    ..Constraint::at_most(vec![(col, sign)], sign * point[col])
                });
            } else {
                // The entry must be whole, and the row's weight makes up for that.
                let entry = -slope / rows.pull(count + col);
                column.own[count + col] = entry.abs().ceil().copysign(entry);
                rows.weights[count + col] *= entry / column.own[count + col];
            }
        }
        let imbalance: f64 = (0..total).map(|row| rows.pull(row)).sum();
        let opposed = usize::from(imbalance > 0.0);
        rows.weights[opposed] -= imbalance / rows.slopes[opposed];
        let total_weight: f64 = rows.weights.iter().sum();
        recipe.l2 /= total_weight;
        constraints.iter_mut().for_each(|row| row.multiplier /= total_weight);

        let features = (0..total).map(|row| features(&columns, row)).collect();
        rows.plant(&recipe, features, constraints, &point, intercept)
    }
}
