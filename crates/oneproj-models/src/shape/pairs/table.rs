//! The sums of the rows at each combination of two columns' codes, and the part of them that is additive.

use super::folds::Folds;
use super::residuals::Row;

/// The sweeps of backfitting. The residuals are those of an additive fit, so there is little left to take.
const SWEEPS: usize = 3;

#[derive(Clone, Copy)]
pub struct Cell {
    pub codes: [usize; 2],
    pub residual: Folds,
    pub weight: Folds,
}

/// An effect for each code of either column.
pub struct Margins([Vec<Folds>; 2]);

pub struct Table {
    counts: [usize; 2],
    /// The cells that have rows.
    cells: Vec<Cell>,
    /// For each, the sum of the squared residuals, which estimates the variance of their sum.
    squares: Vec<Folds>,
}

/// The cells without each fold and those of that fold, less the additive fit of the former.
pub struct Split {
    pub fitted: Vec<Cell>,
    pub held_out: Vec<Cell>,
    pub squares: Vec<Folds>,
}

impl Table {
    /// Each column has the code of each row, and a count of codes.
    pub fn new(columns: [(&[u16], usize); 2], rows: &[Row]) -> Self {
        let counts = columns.map(|column| column.1);
        let mut sums = vec![[Folds::default(); 3]; counts[0] * counts[1]];
        for ((&one, &other), row) in columns[0].0.iter().zip(columns[1].0).zip(rows) {
            let [residual, weight, squares] = &mut sums[usize::from(one) * counts[1] + usize::from(other)];
            residual.0[row.fold] += row.residual;
            weight.0[row.fold] += row.weight;
            squares.0[row.fold] += row.residual * row.residual;
        }
        let cell = |(at, [residual, weight, squares]): (usize, [Folds; 3])| {
            (Cell { codes: [at / counts[1], at % counts[1]], residual, weight }, squares)
        };
        let (cells, squares) =
            sums.into_iter().enumerate().filter(|cell| cell.1[1].sum() > 0.0).map(cell).unzip();
        Self { counts, cells, squares }
    }

    /// All its rows in each fold, less their additive fit, and that fit.
    pub fn whole(&self) -> (Vec<Cell>, Margins) {
        self.pooled(|folds| Folds::all(folds.sum()))
    }

    pub fn split(self) -> Split {
        let ((fitted, margins), mut held_out) = (self.pooled(Folds::others), self.cells);
        held_out.iter_mut().for_each(|cell| cell.residual -= cell.weight * margins.at(cell.codes));
        Split { fitted, held_out, squares: self.squares }
    }

    /// Pearson's statistic of what is not additive, less its mean under noise of this `dispersion`, and its standard
    /// deviation under that.
    pub fn contrast(&self, dispersion: f64) -> [f64; 2] {
        let cells = self.whole().0;
        let statistic: f64 = cells.iter().map(|cell| cell.residual.0[0].powi(2) / cell.weight.0[0]).sum();
        let freedom = (cells.len() + 1).saturating_sub(self.counts[0] + self.counts[1]).max(1) as f64;
        [statistic / dispersion - freedom, (2.0 * freedom).sqrt()]
    }

    fn pooled(&self, pool: impl Fn(Folds) -> Folds) -> (Vec<Cell>, Margins) {
        let pooled = |cell: &Cell| Cell { residual: pool(cell.residual), weight: pool(cell.weight), ..*cell };
        let mut cells: Vec<Cell> = self.cells.iter().map(pooled).collect();
        let margins = Margins::take_from(&mut cells, self.counts);
        (cells, margins)
    }
}

impl Margins {
    /// Without this, a column whose data run against its shape would seem to interact with every other.
    fn take_from(cells: &mut [Cell], counts: [usize; 2]) -> Self {
        let mut effects = counts.map(|count| vec![Folds::default(); count]);
        for side in (0..2).cycle().take(2 * SWEEPS) {
            // A prior of one row keeps a code of next to no weight from a wild effect.
            let prior = |&effect: &Folds| [Folds::default() - effect, Folds::all(1.0)];
            let mut sums: Vec<[Folds; 2]> = effects[side].iter().map(prior).collect();
            for cell in &*cells {
                sums[cell.codes[side]][0] += cell.residual;
                sums[cell.codes[side]][1] += cell.weight;
            }
            let steps: Vec<Folds> = sums.iter().map(|&[residual, weight]| residual / weight).collect();
            cells.iter_mut().for_each(|cell| cell.residual -= cell.weight * steps[cell.codes[side]]);
            effects[side].iter_mut().zip(steps).for_each(|(effect, step)| *effect += step);
        }
        Self(effects)
    }

    pub fn at(&self, codes: [usize; 2]) -> Folds {
        self.0[0][codes[0]] + self.0[1][codes[1]]
    }
}
