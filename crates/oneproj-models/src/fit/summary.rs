//! How well a model fits its training rows.

use oneproj::{Goodness, Loss};

use crate::wire::{Shape, Summary};

impl Summary {
    pub(crate) fn new(goodness: Goodness, freedom: f64, loss: Loss, shapes: Vec<Shape>) -> Self {
        let Goodness { rows, repeats, deviance, pearson, log_likelihood, .. } = goodness;
        let spare = repeats.unwrap_or(rows as f64) - freedom;
        let dispersion = pearson.filter(|_| spare >= 1.0).map(|pearson| pearson / spare);
        let has_nuisance = !loss.has_unit_dispersion() || loss.parameter().is_some_and(|it| it.is_estimated);
        let log_likelihood = log_likelihood.filter(|_| loss.has_unit_dispersion() || dispersion.is_some());
        let aic = log_likelihood.map(|likelihood| 2.0 * (freedom + f64::from(has_nuisance) - likelihood));
        Self {
            rows,
            repeats,
            freedom,
            deviance,
            dispersion,
            log_likelihood,
            aic,
            shapes,
            rules: Vec::new(),
            cost_of_rules: None,
        }
    }
}
