//! Rows that can be read only once, remembered as a quadratic model of their loss.
//!
//! The caller steps on the model plus the exact loss of the newest batches. Those are then expanded at
//! the point reached, and added to the model (renewable estimation: Luo and Song 2020). The error is of third
//! order in how far the point has moved since, so it is small for shuffled rows and zero for the squared loss.

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::passes::{Passes, Place};
use super::sums::{self, Instead, Request, Scoring, Sums, Wants};
use crate::context::Context;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, difference, dot};

/// The width over which a kink's curvature is estimated, as a share of the rows' mean distance from it.
const BANDWIDTH: f64 = 0.05;

/// The sums of all earlier rows, as their model has them at one point. Checkpoints hold these fields by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    scoring: Scoring,
    point: Vec<f64>,
    sums: Sums,
}

/// A [`Running`] model and the batches that it does not hold yet.
pub struct Recent<'a> {
    model: &'a Running,
    batches: &'a [Batch<'a>],
    context: Context,
}

impl Running {
    /// The model of no rows.
    pub fn new(scoring: Scoring) -> Self {
        Self { point: vec![0.0; scoring.dim()], scoring, sums: Sums::default() }
    }

    /// How points score rows.
    pub fn scoring(&self) -> &Scoring {
        &self.scoring
    }

    /// The point at which the last batches were expanded, unless there were none. It need not be feasible.
    pub fn point(&self) -> Option<&[f64]> {
        (self.sums.weight > 0.0).then_some(&self.point)
    }

    /// The model and `batches` together.
    pub fn with<'a>(&'a self, batches: &'a [Batch<'a>], context: Context) -> Recent<'a> {
        Recent { model: self, batches, context }
    }

    /// Expands `batches` at `point`. Without one, as while there is a single class, the place is zero and a
    /// kink is smoothed over all rows, which gives a crude model whose error is small at any later point.
    pub fn absorb(
        &mut self,
        batches: &[Batch],
        point: Option<Vec<f64>>,
        context: &mut Context,
    ) -> Result<()> {
        let bandwidth = if point.is_some() { BANDWIDTH } else { 1.0 };
        let point = point.unwrap_or_else(|| vec![0.0; self.point.len()]);
        let mut sum = |request: &Request| -> Result<Sums> {
            let mut sums = Sums::default();
            batches.iter().try_for_each(|batch| request.add(batch, &mut sums, context))?;
            Ok(sums)
        };
        let is_kinked = self.scoring.loss.kink().is_some();
        let all = Wants { hessian: true, moments: true, census: true, sample: 0.0 };
        let request = self.scoring.at(point.clone(), 0.0, Wants { hessian: !is_kinked, ..all });
        let mut new = sum(&request)?;
        if is_kinked {
            // The slope stays that of the kink itself, since smoothing would bias it.
            let width = Some(bandwidth * new.spread / new.weight).filter(|&width| width > 0.0).unwrap_or(1.0);
            let from = Some((point.clone(), width));
            let Sums { hessian, moments, .. } =
                sum(&Request { from, ..self.scoring.at(point.clone(), width, all) })?;
            (new.hessian, new.moments) = (hessian, moments);
        }
        let mut sums = self.at(&point, all);
        sums.merge(new);
        (self.point, self.sums) = (point, sums);
        Ok(())
    }

    /// Changes to `cols` other features. On the earlier rows, each old weight acts as this combination of the new
    /// ones, whose coefficients are positive. The model is the same function of those rows' scores.
    pub fn substitute(&mut self, weights: &[Vec<(usize, f64)>], cols: usize) {
        let intercept = vec![(cols, 1.0)];
        let map: Vec<_> = weights.iter().chain(self.scoring.centre.as_ref().map(|_| &intercept)).collect();
        let transposed = |old: &[f64], length| {
            let mut new = vec![0.0; length];
            for (value, entries) in old.iter().zip(&map) {
                entries.iter().for_each(|&(at, share)| new[at] += share * value);
            }
            new
        };
        let centre = self.scoring.centre.as_ref().map(|centre| transposed(centre, cols));
        let scoring = Scoring { cols, centre, ..self.scoring };
        let (before, dim) = (self.scoring.dim(), scoring.dim());

        // A new weight starts at the mean of those that it stands in for.
        let totals = transposed(&vec![1.0; before], dim);
        let mean = |(sum, total): (f64, f64)| if total > 0.0 { sum / total } else { 0.0 };
        let point: Vec<f64> = transposed(&self.point, dim).into_iter().zip(totals).map(mean).collect();
        let image: Vec<f64> =
            map.iter().map(|entries| entries.iter().map(|&(at, share)| share * point[at]).sum()).collect();
        let mut sums = self.at(&image, Wants::default());
        sums.gradient = transposed(&sums.gradient, dim);
        sums.census.columns = transposed(&sums.census.columns, cols);
        sums.census.screening = None;

        let old = &self.sums.hessian;
        sums.hessian = if self.scoring.is_wide() {
            let diagonal = transposed(old, dim);
            let column = |col| (col..dim).map(move |row| (row, col));
            let entry = |(row, col)| if row == col { diagonal[row] } else { 0.0 };
            if scoring.is_wide() { diagonal } else { (0..dim).flat_map(column).map(entry).collect() }
        } else if scoring.is_wide() {
            transposed(&sums::columns(old, before).map(|column| column.1[0]).collect::<Vec<_>>(), dim)
        } else {
            congruent(old, &map, dim)
        };
        *self = Self { scoring, point, sums };
    }

    fn hessian_times(&self, step: &[f64]) -> Vec<f64> {
        let (hessian, mut product) = (&self.sums.hessian, vec![0.0; step.len()]);
        if self.scoring.is_wide() {
            product.iter_mut().zip(hessian).zip(step).for_each(|((out, entry), step)| *out = entry * step);
        } else {
            for (col, column) in sums::columns(hessian, step.len()) {
                product[col] += dot(column, &step[col..]);
                add_scaled(&mut product[col + 1..], step[col], &column[1..]);
            }
        }
        product
    }

    /// What the model takes the sums at `point` to be.
    fn at(&self, point: &[f64], wants: Wants) -> Sums {
        let (old, step) = (&self.sums, difference(point, &self.point));
        if old.weight == 0.0 {
            return Sums::default();
        }
        let mut gradient = self.hessian_times(&step);
        add_scaled(&mut gradient, 1.0, &old.gradient);
        let value = old.value + 0.5 * (dot(&old.gradient, &step) + dot(&gradient, &step));
        Sums {
            rows: old.rows,
            weight: old.weight,
            value,
            smoothed: value,
            spread: old.spread,
            gradient,
            hessian: if wants.hessian { old.hessian.clone() } else { Vec::new() },
            moments: old.moments.clone(),
            is_held: true,
            // The costs are those of the rows that are still there to be read.
            census: sums::Census { entries: 0.0, hessian_cost: 0.0, ..old.census.clone() },
            ..Sums::default()
        }
    }
}

impl Passes for Recent<'_> {
    fn pass(&mut self, request: &Request) -> Option<Sums> {
        let mut sums = self.model.at(&request.point, request.wants);
        sums.scale = request.bulk.map(|_| sums.value.abs());
        if let Some(Instead::Correction { step, .. }) = &request.instead {
            sums.gradient = self.model.hessian_times(step);
            sums.value = 0.5 * dot(&sums.gradient, step);
        }
        self.batches.iter().try_for_each(|batch| request.add(batch, &mut sums, &mut self.context)).ok()?;
        Some(sums)
    }

    fn place(&self) -> Place {
        Place::Memory
    }
}

/// `T' H T`, from one packed lower triangle to another. `map` holds the rows of `T`, which has `dim` columns.
fn congruent(hessian: &[f64], map: &[&Vec<(usize, f64)>], dim: usize) -> Vec<f64> {
    let mut new = vec![0.0; dim * (dim + 1) / 2];
    for (col, column) in sums::columns(hessian, map.len()) {
        for (row, &entry) in (col..).zip(column) {
            // `H = L + L'`, where `L` has half the diagonal. An entry of `T' L T` and its mirror add up.
            let entry = if row == col { entry / 2.0 } else { entry };
            for (&(one, left), &(other, right)) in
                map[row].iter().flat_map(|one| map[col].iter().map(move |other| (one, other)))
            {
                let (row, col) = (one.max(other), one.min(other));
                new[col * dim - col * (col + 1) / 2 + row] +=
                    if row == col { 2.0 } else { 1.0 } * left * entry * right;
            }
        }
    }
    new
}
