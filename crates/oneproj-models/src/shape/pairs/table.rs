//! The sums of the rows at each combination of two columns' codes, and the part of them that is additive.

use super::residuals::{FOLDS, Row};

/// The sweeps of backfitting. The residuals are those of an additive fit, so there is little left to take.
const SWEEPS: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub codes: [usize; 2],
    pub residual: f64,
    pub weight: f64,
    /// The sum of the squared residuals, which estimates the variance of their sum.
    pub squares: f64,
}

/// An effect for each code of either column.
pub struct Margins([Vec<f64>; 2]);

pub struct Table {
    counts: [usize; 2],
    /// The cells that have rows, each in its folds.
    cells: Vec<[Cell; FOLDS]>,
}

/// The cells without one fold and those of that fold, less the additive fit of the former.
pub struct Split {
    pub fitted: Vec<Cell>,
    pub held_out: Vec<Cell>,
}

impl Table {
    /// Each column has the code of each row, and a count of codes.
    pub fn new(columns: [(&[u16], usize); 2], rows: &[Row]) -> Self {
        let counts = columns.map(|column| column.1);
        let mut sums = vec![[[0.0; 3]; FOLDS]; counts[0] * counts[1]];
        for ((&one, &other), row) in columns[0].0.iter().zip(columns[1].0).zip(rows) {
            let [residual, weight, squares] =
                &mut sums[usize::from(one) * counts[1] + usize::from(other)][row.fold];
            *residual += row.residual;
            *weight += row.weight;
            *squares += row.residual * row.residual;
        }
        let cell = |(at, folds): (usize, [[f64; 3]; FOLDS])| {
            let codes = [at / counts[1], at % counts[1]];
            folds.map(|[residual, weight, squares]| Cell { codes, residual, weight, squares })
        };
        let filled = sums.into_iter().enumerate().filter(|cell| cell.1.iter().any(|sums| sums[1] > 0.0));
        Self { counts, cells: filled.map(cell).collect() }
    }

    /// All its rows, less their additive fit, and that fit.
    pub fn whole(&self) -> (Vec<Cell>, Margins) {
        let mut cells = self.pooled(|_| true);
        let margins = Margins::take_from(&mut cells, self.counts);
        (cells, margins)
    }

    pub fn splits(&self) -> [Split; FOLDS] {
        std::array::from_fn(|held| {
            let (mut fitted, mut held_out) =
                (self.pooled(|fold| fold != held), self.pooled(|fold| fold == held));
            let margins = Margins::take_from(&mut fitted, self.counts);
            held_out.iter_mut().for_each(|cell| cell.residual -= cell.weight * margins.at(cell.codes));
            Split { fitted, held_out }
        })
    }

    /// Pearson's statistic of what is not additive, in standard deviations above its mean under noise of this `dispersion`.
    pub fn contrast(&self, dispersion: f64) -> f64 {
        let cells = self.whole().0;
        let statistic: f64 = cells.iter().map(|cell| cell.residual * cell.residual / cell.weight).sum();
        let freedom = (cells.len() + 1).saturating_sub(self.counts[0] + self.counts[1]).max(1) as f64;
        (statistic / dispersion - freedom) / (2.0 * freedom).sqrt()
    }

    fn pooled(&self, takes: impl Fn(usize) -> bool) -> Vec<Cell> {
        let pool = |folds: &[Cell; FOLDS]| {
            let mut sum = Cell { codes: folds[0].codes, ..Cell::default() };
            for cell in (0..FOLDS).filter(|&fold| takes(fold)).map(|fold| &folds[fold]) {
                sum.residual += cell.residual;
                sum.weight += cell.weight;
                sum.squares += cell.squares;
            }
            sum
        };
        self.cells.iter().map(pool).filter(|cell| cell.weight > 0.0).collect()
    }
}

impl Margins {
    /// Without this, a column whose data run against its shape would seem to interact with every other.
    fn take_from(cells: &mut [Cell], counts: [usize; 2]) -> Self {
        let mut effects = counts.map(|count| vec![0.0; count]);
        for side in (0..2).cycle().take(2 * SWEEPS) {
            // A prior of one row keeps a code of next to no weight from a wild effect.
            let mut sums: Vec<[f64; 2]> = effects[side].iter().map(|effect: &f64| [-effect, 1.0]).collect();
            for cell in &*cells {
                sums[cell.codes[side]][0] += cell.residual;
                sums[cell.codes[side]][1] += cell.weight;
            }
            let steps: Vec<f64> = sums.iter().map(|[residual, weight]| residual / weight).collect();
            cells.iter_mut().for_each(|cell| cell.residual -= cell.weight * steps[cell.codes[side]]);
            effects[side].iter_mut().zip(steps).for_each(|(effect, step)| *effect += step);
        }
        Self(effects)
    }

    pub fn at(&self, codes: [usize; 2]) -> f64 {
        self.0[0][codes[0]] + self.0[1][codes[1]]
    }
}
