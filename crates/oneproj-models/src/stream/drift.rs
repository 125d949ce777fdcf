//! Whether the targets depend on the order of the rows, which one pass cannot undo.

use oneproj::stream::Batch;

use crate::wire::Drift;

/// The standard errors by which a batch's mean must differ from the earlier ones' to be no accident.
const SIGNIFICANT: f64 = 4.0;
/// The share of the targets' variance that such differences may explain before they do harm.
const HARMLESS: f64 = 1e-3;

impl Drift {
    pub fn of(batches: &[Batch]) -> Self {
        let rows = || {
            batches.iter().flat_map(|batch| {
                let weight = |row| batch.weights.as_ref().map_or(1.0, |weights| weights[row]);
                batch.targets.iter().enumerate().map(move |(row, &target)| (weight(row), target))
            })
        };
        let sum = |of: &dyn Fn(f64, f64) -> f64| {
            rows().map(|(weight, target)| weight * of(weight, target)).sum::<f64>()
        };
        let weight = sum(&|_, _| 1.0);
        let mean = sum(&|_, target| target) / weight;
        let squares = sum(&|_, target| (target - mean).powi(2));
        Self { weight, squared_weights: sum(&|weight, _| weight), mean, squares, shifts: 0.0 }
    }

    /// Adds `later` targets, and says whether their mean is out of line.
    pub fn add(&mut self, later: Self) -> bool {
        let (weight, shift) = (self.weight + later.weight, later.mean - self.mean);
        let between = shift * shift * self.weight * later.weight / weight;
        let error = |part: &Self| part.squared_weights / (part.weight * part.weight);
        let variance = (self.squares + later.squares) / weight * (error(self) + error(&later));
        let has_shifted = shift * shift > SIGNIFICANT * SIGNIFICANT * variance;
        *self = Self {
            weight,
            squared_weights: self.squared_weights + later.squared_weights,
            mean: self.mean + shift * (later.weight / weight),
            squares: self.squares + later.squares + between,
            shifts: self.shifts + if has_shifted { between } else { 0.0 },
        };
        has_shifted
    }

    pub fn is_uniform(&self) -> bool {
        self.squares == 0.0
    }

    pub fn is_harmful(&self) -> bool {
        self.shifts > HARMLESS * self.squares
    }
}
