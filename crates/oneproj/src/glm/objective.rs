//! The loss of a source's rows and the penalties, as one objective.

use std::borrow::Cow;

use faer::Mat;

use super::conditioning::orthogonalise;
use super::family::Form;
use super::source::Source;
use crate::context::{Context, Stopped};
use crate::error::{Result, ensure};
use crate::linalg::vector::add_scaled;
use crate::linalg::{Basis, Hessian, Matrix, SparseRows};
use crate::objective::{Correction, Evaluation, Profile, SecondOrder};
use crate::penalty::{Curvature, Penalty, Ridge, Tikhonov};

/// The most coordinates whose Hessian is kept for their standard errors.
pub const MOST_KEPT: usize = 1025;

/// The mean loss of the rows of a source, plus penalties.
pub struct Glm<S> {
    pub(crate) source: S,
    /// Each with the name under which a later one replaces it.
    penalties: Vec<(&'static str, Box<dyn Penalty>)>,
    pub(crate) basis: Option<Basis>,
    /// The weights and the smoothing width of the last evaluation, and of the last Hessian.
    last: (Vec<f64>, f64),
    anchor: (Vec<f64>, f64),
    /// What a solve leaves for the standard errors: its basis, and in that the Hessian of a quadratic loss.
    pub(crate) kept: (Option<Basis>, Option<Mat<f64>>),
}

impl<S: Source> Glm<S> {
    pub(crate) fn of(source: S) -> Self {
        Self {
            source,
            penalties: Vec::new(),
            basis: None,
            last: Default::default(),
            anchor: Default::default(),
            kept: (None, None),
        }
    }

    pub(crate) fn set_penalty(&mut self, name: &'static str, penalty: Option<Box<dyn Penalty>>) {
        self.penalties.retain(|known| known.0 != name);
        self.penalties.extend(penalty.map(|penalty| (name, penalty)));
    }

    /// As [`Linear::with_l2`](crate::Linear::with_l2).
    pub fn with_l2(mut self, l2: f64) -> Result<Self> {
        ensure!(l2 >= 0.0 && l2.is_finite(), "l2 must be finite and not negative, not {l2}");
        self.set_penalty("l2", (l2 > 0.0).then(|| Box::new(Ridge(l2)) as _));
        Ok(self)
    }

    /// As [`Linear::with_penalty`](crate::Linear::with_penalty).
    pub fn with_penalty(mut self, rows: Matrix) -> Result<Self> {
        let (found, wanted) = (rows.cols(), self.source.shape().0);
        ensure!(found == wanted, "there are {wanted} features, but the penalty has {found} columns");
        self.set_penalty("rows", Some(Box::new(Tikhonov(rows.compressed(wanted)))));
        Ok(self)
    }

    fn penalties(&self) -> impl Iterator<Item = &dyn Penalty> {
        self.penalties.iter().map(|penalty| &*penalty.1)
    }

    pub(crate) fn modulus(&self) -> f64 {
        self.penalties().fold(0.0, |sum, penalty| sum + penalty.modulus())
    }

    /// `point` in the original coordinates.
    fn original<'p>(&self, point: &'p [f64]) -> Cow<'p, [f64]> {
        self.basis.as_ref().map_or(point.into(), |basis| basis.to_original(point).into())
    }

    /// Lets `add` sum a gradient over the original weights, and adds that to `gradient`.
    fn add_in_original(&self, gradient: &mut [f64], add: impl FnOnce(&mut [f64])) {
        let cols = self.source.shape().0;
        let Some(basis) = &self.basis else { return add(&mut gradient[..cols]) };
        let mut own = vec![0.0; gradient.len()];
        add(&mut own[..cols]);
        add_scaled(gradient, 1.0, &basis.gradient(&own));
    }

    /// The penalties at `point`, whose gradient is added to `gradient`.
    pub(crate) fn penalise(&self, point: &[f64], width: f64, gradient: &mut [f64]) -> Evaluation {
        let (point, mut sum) = (self.original(point), Evaluation::default());
        self.add_in_original(gradient, |gradient| {
            self.penalties()
                .for_each(|penalty| sum += penalty.evaluate(&point[..gradient.len()], width, gradient));
        });
        sum
    }

    /// `direction` on the coordinates that no penalty holds. Only those can run away.
    pub(crate) fn unheld(&self, direction: &[f64]) -> Vec<f64> {
        let mut direction = self.original(direction).into_owned();
        self.penalties().for_each(|penalty| penalty.hold(&mut direction[..self.source.shape().0]));
        self.basis.as_ref().map(|basis| basis.to_conditioned(&direction)).unwrap_or(direction)
    }

    /// The penalties' Hessian at these `weights`: a diagonal, and rows `R` of `R' R`.
    fn curvature(&self, weights: &[f64], width: f64) -> (Vec<f64>, Vec<Matrix<'static>>) {
        let dim = self.source.shape().1;
        let (mut diagonal, mut roots) = (vec![0.0; dim], Vec::new());
        for penalty in self.penalties() {
            match penalty.curvature(weights, width) {
                Curvature::Diagonal(own) => add_scaled(&mut diagonal[..own.len()], 1.0, &own),
                Curvature::Root(rows) => roots.push(rows.compressed(dim)),
            }
        }
        if let Some(basis) = &self.basis {
            let mut rows = SparseRows::default();
            basis.involved().into_iter().for_each(|col| {
                rows.push_row([(col, std::mem::take(&mut diagonal[col]).sqrt())].into_iter())
            });
            roots = roots.iter().chain([&rows.finish(dim)]).map(|rows| basis.rows(rows, dim)).collect();
        }
        (diagonal, roots)
    }

    /// Adds the penalties' Hessian at the point last evaluated.
    pub(crate) fn add_curvature(&self, hessian: &mut Hessian) {
        let (diagonal, roots) = self.curvature(&self.last.0, self.last.1);
        match hessian {
            Hessian::Dense(lower) => {
                diagonal.iter().enumerate().for_each(|(at, entry)| lower[(at, at)] += entry);
                roots.iter().for_each(|rows| rows.add_gram(lower));
            }
            Hessian::Root { parts, shift } => {
                add_scaled(shift, 1.0, &diagonal);
                parts.extend(roots);
            }
            Hessian::Sparse(_) => unreachable!("a source gives its Hessian dense or as a root"),
        }
    }

    pub(crate) fn is_penalised(&self) -> bool {
        !self.penalties.is_empty()
    }

    /// The diagonal of the quadratic penalties' Hessian.
    fn penalty_diagonal(&self) -> Vec<f64> {
        let (shift, parts) = self.curvature(&vec![0.0; self.source.shape().0], f64::INFINITY);
        Hessian::Root { parts, shift }.diagonal()
    }
}

impl<S: Source> SecondOrder for Glm<S> {
    fn profile(&mut self, context: &Context) -> Profile {
        let (mut profile, loss) = (self.source.profile(context), self.source.loss());
        profile.value_at_zero = profile.value_at_zero.min(self.source.targets().largest_ordinary_value(loss));
        if self.penalties().any(Penalty::is_kinked) {
            (profile.is_kinked, profile.is_quadratic) = (true, false);
        }
        for rows in self.curvature(&vec![0.0; self.source.shape().0], f64::INFINITY).1 {
            profile.entries += rows.stored() as f64;
            profile.hessian_products +=
                (0..rows.rows()).map(|row| rows.row(row).values.len().pow(2) as f64 / 2.0).sum::<f64>();
        }
        profile
    }

    fn evaluate(
        &mut self,
        point: &[f64],
        width: f64,
        gradient: &mut [f64],
        context: &mut Context,
    ) -> Result<Evaluation, Stopped> {
        let mut evaluation = self.source.evaluate(point, width, gradient, context)?;
        evaluation += self.penalise(point, width, gradient);
        self.last = (self.original(point)[..self.source.shape().0].to_vec(), width);
        Ok(evaluation)
    }

    fn hessian(
        &mut self,
        dense: bool,
        rows: Option<usize>,
        context: &mut Context,
    ) -> Result<Hessian, Stopped> {
        let mut hessian = self.source.hessian(dense, rows, context)?;
        self.anchor.clone_from(&self.last);
        let is_final = rows.is_none() && self.source.loss().form() == Form::Quadratic;
        self.kept = match &hessian {
            Hessian::Dense(lower) if is_final && lower.nrows() <= MOST_KEPT => {
                (self.basis.clone(), Some(lower.clone()))
            }
            _ => (self.basis.clone(), None),
        };
        self.add_curvature(&mut hessian);
        Ok(hessian)
    }

    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        context: &mut Context,
    ) -> Result<Correction, Stopped> {
        let (mut correction, step) = (self.source.correct(step, residual, context)?, self.original(step));
        let (at, anchor) = ((&self.last.0[..], self.last.1), (&self.anchor.0[..], self.anchor.1));
        self.add_in_original(residual, |residual| {
            self.penalties().for_each(|penalty| {
                correction.gap += penalty.correct(at, anchor, &step[..residual.len()], residual)
            });
        });
        Ok(correction)
    }

    fn moduli(&self) -> Vec<f64> {
        let (cols, dim) = self.source.shape();
        let mut moduli = vec![self.modulus(); cols];
        moduli.resize(dim, 0.0);
        self.basis.iter().for_each(|basis| basis.transform_moduli(&mut moduli));
        moduli
    }

    fn sizes(&mut self, context: &Context) -> Vec<f64> {
        let (unit, diagonal) = (self.source.targets().unit(), self.penalty_diagonal());
        let size = |&magnitude: &f64| if magnitude > 0.0 { unit / magnitude } else { 0.0 };
        let mut sizes: Vec<f64> = self.source.magnitudes(&diagonal, context).iter().map(size).collect();
        sizes.resize(diagonal.len(), 0.0);
        self.basis.iter().flat_map(Basis::changed).for_each(|col| sizes[col] = 0.0);
        sizes
    }

    fn escapes(&mut self, direction: &[f64], context: &mut Context) -> Result<bool, Stopped> {
        self.source.escapes(&self.unheld(direction), self.is_penalised(), context)
    }

    fn condition(
        &mut self,
        constraints: &Matrix,
        is_literal: bool,
        context: &mut Context,
    ) -> Result<Option<Basis>, Stopped> {
        let (diagonal, (cols, dim)) = (self.penalty_diagonal(), self.source.shape());
        if !self.source.screen(&diagonal, context).is_suspect(&diagonal, constraints) {
            return Ok(None);
        }
        let screening = self.source.screen(&diagonal, context).clone();
        let mut gram = |basis: &Basis| self.source.gram(basis, &screening.columns, context);
        let basis = orthogonalise(&screening.columns, cols < dim, is_literal, &diagonal, &mut gram)?;
        Ok(screening.needs(&basis, constraints).then_some(basis))
    }

    fn rebase(&mut self, basis: Option<&Basis>) {
        self.basis = basis.cloned();
        self.source.rebase(basis);
    }

    fn passes(&self) -> f64 {
        self.source.passes()
    }
}
