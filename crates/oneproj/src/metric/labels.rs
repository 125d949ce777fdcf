//! Class labels, and the triplets that they imply: a row, a near row of its class, and a near row of another.

use super::Tuples;
use super::cells::{CANDIDATES, Cells};
use super::distance::squared_length;
use super::neighbours::{Nearest, search};
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::linalg::Matrix;
use crate::linalg::vector::max_abs;

/// The neighbours of its own class that a row is drawn to, and the impostors that each must beat.
const TARGETS: usize = 3;
const IMPOSTORS: usize = 10;
/// A target whose squared distance is over this many times the furthest impostor's is likely to be mislabelled, or
/// its anchor is. Its pull would grow with that distance, so its weight falls with the square.
const STRAY: f64 = 1.5;
const LEAST_TRUST: f64 = 1e-6;
/// The penalty times the number of rows. The prior then weighs as much as a fixed number of them.
const PRIOR_WEIGHT: f64 = 20.0;
/// The classes, and the rows of each, that are left when there is no time to search them all.
const HASTY_CLASSES: usize = 32;
const HASTY_ROWS: usize = 8;

/// A class and a weight for each row. A row without weight takes no part.
#[derive(Clone, Debug)]
pub struct Labels {
    pub(super) classes: Vec<u32>,
    /// At most one.
    pub(super) weights: Vec<f64>,
}

impl Labels {
    /// Rows with the same number are of one class. Only the weights' proportions matter.
    pub fn new(classes: Vec<u32>, weights: Option<&[f64]>) -> Result<Self> {
        ensure!(!classes.is_empty(), "there are no rows");
        let mut weights = weights.map_or_else(|| vec![1.0; classes.len()], <[f64]>::to_vec);
        ensure!(
            weights.len() == classes.len(),
            "there are {} weights for {} rows",
            weights.len(),
            classes.len()
        );
        if let Some(row) = weights.iter().position(|weight| !(*weight >= 0.0 && weight.is_finite())) {
            let cause = format!("the weight is {}; it must be finite and not negative", weights[row]);
            return Err(Error::Row { row, cause });
        }
        let most = max_abs(&weights);
        ensure!(most > 0.0, "every weight is zero");
        weights.iter_mut().for_each(|weight| *weight /= most);
        Ok(Self { classes, weights })
    }

    pub(super) fn check(&self, points: &Matrix) -> Result<()> {
        let (labels, rows) = (self.classes.len(), points.rows());
        ensure!(labels == rows, "there are {labels} labels for {rows} rows");
        Ok(())
    }

    /// Fails unless there is something to learn: two classes, and two rows in one of them.
    pub fn check_learnable(&self) -> Result<()> {
        let groups = self.groups(&self.weighty_rows());
        ensure!(groups.len() > 1, "there is one class only; a metric needs two");
        ensure!(
            groups.iter().any(|group| group.len() > 1),
            "every row is in a class of its own, so none has a neighbour to learn from; check the label column"
        );
        Ok(())
    }

    pub(super) fn weighty_rows(&self) -> Vec<usize> {
        (0..self.classes.len()).filter(|&row| self.weights[row] > 0.0).collect()
    }

    /// `rows`, class by class, each in the order given.
    pub(super) fn groups(&self, rows: &[usize]) -> Vec<Vec<usize>> {
        let mut rows = rows.to_vec();
        rows.sort_by_key(|&row| self.classes[row]);
        rows.chunk_by(|&a, &b| self.classes[a] == self.classes[b]).map(<[usize]>::to_vec).collect()
    }

    fn l2(&self) -> f64 {
        // Kish's effective number of rows.
        let squares: f64 = self.weights.iter().map(|weight| weight * weight).sum();
        PRIOR_WEIGHT * squares / self.weights.iter().sum::<f64>().powi(2)
    }

    /// Each row with its 3 nearest rows of the same class and its 10 nearest of others, or as many as
    /// there are. A row's triplets share its weight, less for a stray target. Beyond a few thousand rows the search is approximate.
    /// Also returns the penalty that suits them in a calibrated frame.
    ///
    /// Once `has_time` returns false, the triplets are those of a few rows, and the penalty keeps the prior.
    pub fn triplets(
        &self,
        points: &Matrix,
        context: &mut Context,
        has_time: &mut dyn FnMut() -> bool,
    ) -> Result<(Tuples, f64)> {
        self.check(points)?;
        self.check_learnable()?;
        let targets = self.targets(points, context, has_time);
        let impostors = targets.as_ref().and_then(|_| self.impostors(points, context, has_time));
        let Some((targets, impostors)) = targets.zip(impostors) else {
            return self.few().triplets(points, context, &mut || true);
        };
        let (mut triplets, mut weights, mut zeros) = (Vec::new(), Vec::new(), vec![0.0; points.cols()]);
        for (anchor, (targets, impostors)) in targets.iter().zip(&impostors).enumerate() {
            let mut distance = |row: usize| squared_length([anchor as u32, row as u32], points, &mut zeros);
            let reach = STRAY * max_abs(impostors.iter().map(|&impostor| distance(impostor)));
            let share = self.weights[anchor] / (targets.len() * impostors.len()) as f64;
            for &target in targets {
                let trust = (reach / distance(target)).min(1.0).powi(2).max(LEAST_TRUST);
                triplets.extend(impostors.iter().map(|&impostor| [anchor, target, impostor]));
                weights.resize(triplets.len(), share * trust);
            }
        }
        Ok((Tuples::triplets(points.rows(), &triplets, Some(&weights))?, self.l2()))
    }

    /// The same labels, with weight left on only a few rows of the largest classes.
    fn few(&self) -> Self {
        let (mut groups, mut weights) = (self.groups(&self.weighty_rows()), vec![0.0; self.weights.len()]);
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let kept = groups.iter().take(HASTY_CLASSES).flat_map(|group| group.iter().take(HASTY_ROWS));
        kept.for_each(|&row| weights[row] = 1.0);
        Self { classes: self.classes.clone(), weights }
    }

    fn targets(
        &self,
        points: &Matrix,
        context: &mut Context,
        has_time: &mut dyn FnMut() -> bool,
    ) -> Option<Vec<Vec<usize>>> {
        let mut targets = vec![Vec::new(); points.rows()];
        for class in self.groups(&self.weighty_rows()) {
            let cells = Cells::new(points, &class, context, has_time)?;
            for (cell, queries) in cells.members.iter().enumerate() {
                let candidates: Vec<_> = cells.around(cell).take(CANDIDATES).collect();
                let (asking, known) = ((points, &queries[..]), (points, &candidates[..]));
                let nearest = search(asking, known, TARGETS, |a, b| a != b, &context.threads, has_time)?;
                note(queries, nearest, &mut targets);
            }
        }
        Some(targets)
    }

    fn impostors(
        &self,
        points: &Matrix,
        context: &mut Context,
        has_time: &mut dyn FnMut() -> bool,
    ) -> Option<Vec<Vec<usize>>> {
        let mut impostors = vec![Vec::new(); points.rows()];
        let cells = Cells::new(points, &self.weighty_rows(), context, has_time)?;
        let differ = |a: usize, b: usize| self.classes[a] != self.classes[b];
        for (cell, members) in cells.members.iter().enumerate() {
            // The cell's main class may fill the cells around it too, so its rows look past their own kind.
            let main = self.groups(members).into_iter().max_by_key(Vec::len).unwrap_or_default();
            let others: Vec<_> = members.iter().copied().filter(|&row| differ(row, main[0])).collect();
            let around = cells.around(cell);
            let strangers: Vec<_> =
                around.clone().filter(|&row| differ(row, main[0])).take(CANDIDATES).collect();
            for (queries, candidates) in [(&main, strangers), (&others, around.take(CANDIDATES).collect())] {
                let (asking, known) = ((points, &queries[..]), (points, &candidates[..]));
                let nearest = search(asking, known, IMPOSTORS, differ, &context.threads, has_time)?;
                note(queries, nearest, &mut impostors);
            }
        }
        Some(impostors)
    }
}

fn note(queries: &[usize], nearest: Vec<Nearest>, neighbours: &mut [Vec<usize>]) {
    queries.iter().zip(nearest).for_each(|(&row, nearest)| neighbours[row] = nearest.rows().collect());
}
