//! The loss of a source's rows and the penalties, as one objective.

use std::borrow::Cow;
use std::sync::Arc;

use faer::Mat;

use super::conditioning::{DEPENDENT, orthogonalise};
use super::family::Form;
use super::source::Source;
use crate::context::{Context, Stopped};
use crate::cost;
use crate::error::{Result, ensure};
use crate::linalg::two_level::{Partition, Split};
use crate::linalg::vector::add_scaled;
use crate::linalg::{Basis, Hessian, Matrix, SparseRows};
use crate::objective::{Correction, Evaluation, Kinks, Parts, Profile, SecondOrder};
use crate::penalty::{self, Curvature, Lasso, Penalty, Ridge};

/// The most coordinates whose Hessian is kept for their standard errors.
pub const MOST_KEPT: usize = 1025;

/// The mean loss of the rows of a source, plus penalties.
pub struct Glm<S> {
    pub(crate) source: S,
    /// Each with the name under which a later one replaces it.
    penalties: Vec<(&'static str, Box<dyn Penalty>)>,
    pub(crate) basis: Option<Basis>,
    /// What a solve leaves for the standard errors: its basis, and in that the Hessian of a quadratic loss.
    pub(crate) kept: (Option<Basis>, Option<Mat<f64>>),
    /// The terms of an additive model, once its smoothness has been chosen.
    pub(crate) partition: Option<Arc<Partition>>,
    /// The last Hessian of that search, and whether it is of all rows. The source still knows its terms.
    pub(crate) searched: Option<(Hessian, Split, bool)>,
}

impl<S: Source> Glm<S> {
    pub(crate) fn of(source: S) -> Self {
        Self {
            source,
            penalties: Vec::new(),
            basis: None,
            kept: (None, None),
            partition: None,
            searched: None,
        }
    }

    pub(crate) fn set_penalty(&mut self, name: &'static str, penalty: Option<Box<dyn Penalty>>) {
        self.penalties.retain(|known| known.0 != name);
        self.penalties.extend(penalty.map(|penalty| (name, penalty)));
    }

    /// As [`Linear::with_l2`](crate::Linear::with_l2).
    pub fn with_l2(mut self, l2: f64) -> Result<Self> {
        ensure!(l2 >= 0.0 && l2.is_finite(), "l2 must be finite and not negative, not {l2}");
        self.set_penalty("l2", (l2 > 0.0).then(|| Box::new(Ridge(vec![l2; self.source.shape().0])) as _));
        Ok(self)
    }

    /// As [`Linear::with_l1`](crate::Linear::with_l1).
    pub fn set_l1(&mut self, l1: f64) -> Result<()> {
        ensure!(l1 >= 0.0 && l1.is_finite(), "l1 must be finite and not negative, not {l1}");
        self.set_penalty("l1", (l1 > 0.0).then(|| Box::new(Lasso(vec![l1; self.source.shape().0])) as _));
        Ok(())
    }

    /// As [`Linear::with_penalty`](crate::Linear::with_penalty).
    pub fn with_penalty(mut self, rows: Matrix) -> Result<Self> {
        let (found, wanted) = (rows.cols(), self.source.shape().0);
        ensure!(found == wanted, "there are {wanted} features, but the penalty has {found} columns");
        self.set_penalty("rows", Some(penalty::of_rows(rows.compressed(wanted))));
        Ok(self)
    }

    fn penalties(&self) -> impl Iterator<Item = &dyn Penalty> {
        self.penalties.iter().map(|penalty| &*penalty.1)
    }

    /// The diagonal penalties' Hessian, in the original coordinates.
    fn ridges(&self) -> Vec<f64> {
        let mut ridges = vec![0.0; self.source.shape().1];
        for penalty in self.penalties() {
            if let Curvature::Diagonal(own) = penalty.curvature() {
                add_scaled(&mut ridges[..own.len()], 1.0, own);
            }
        }
        ridges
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

    /// The penalties at `point`. The gradient of all but their L1 terms is added to `gradient`.
    pub(crate) fn penalise(&self, point: &[f64], gradient: &mut [f64]) -> Evaluation {
        let (point, mut smoothed) = (self.original(point), 0.0);
        self.add_in_original(gradient, |gradient| {
            smoothed =
                self.penalties().map(|penalty| penalty.evaluate(&point[..gradient.len()], gradient)).sum();
        });
        let terms = self.penalties().flat_map(|penalty| penalty.l1().iter().zip(&*point));
        let value = smoothed + terms.map(|(strength, weight)| strength * weight.abs()).sum::<f64>();
        Evaluation { value, smoothed, scale: value, ..Evaluation::default() }
    }

    /// `direction` on the coordinates that no penalty holds. Only those can run away.
    pub(crate) fn unheld(&self, direction: &[f64]) -> Vec<f64> {
        let mut direction = self.original(direction).into_owned();
        self.penalties().for_each(|penalty| penalty.hold(&mut direction[..self.source.shape().0]));
        self.basis.as_ref().map(|basis| basis.to_conditioned(&direction)).unwrap_or(direction)
    }

    /// The penalties' Hessian: a diagonal, and rows `R` of `R' R`.
    fn curvature(&self) -> (Vec<f64>, Vec<Matrix<'static>>) {
        let dim = self.source.shape().1;
        let (mut diagonal, mut roots) = (self.ridges(), Vec::new());
        for penalty in self.penalties() {
            if let Curvature::Root(rows) = penalty.curvature() {
                roots.push(rows.compressed(dim));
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

    /// Adds the penalties' Hessian.
    pub(crate) fn add_curvature(&self, hessian: &mut Hessian) {
        let (diagonal, roots) = self.curvature();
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

    /// The loss's Hessian from so many `rows`, in the form that is cheaper to multiply by, and split by the terms.
    pub(crate) fn split_loss(
        &mut self,
        profile: &Profile,
        rows: Option<usize>,
        context: &mut Context,
    ) -> Result<(Hessian, Split), Stopped> {
        self.searched = None;
        let (dim, share) =
            (self.source.shape().1, rows.map_or(1.0, |rows| rows as f64 / profile.rows as f64));
        let most = (cost::DENSE_PER_ENTRY * share * profile.entries).sqrt() as usize;
        let hessian = self.source.hessian(
            dim <= most.clamp(cost::ALWAYS_DENSE, cost::MOST_DENSE / 2),
            rows,
            context,
        )?;
        let partition = self.partition.clone().expect("the model has terms");
        Split::new(&hessian, partition, context).map(|split| (hessian, split))
    }

    fn parts(&self, (mut hessian, split): (Hessian, Split)) -> Parts {
        let (shift, parts) = self.curvature();
        self.add_curvature(&mut hessian);
        Parts { hessian, split, penalty: Hessian::Root { parts, shift } }
    }

    pub(crate) fn is_penalised(&self) -> bool {
        !self.penalties.is_empty()
    }

    /// The diagonal of the penalties' Hessian.
    fn penalty_diagonal(&self) -> Vec<f64> {
        let (shift, parts) = self.curvature();
        Hessian::Root { parts, shift }.diagonal()
    }

    /// The same, in units of a row's curvature. Around a sharp kink that is about one over the targets' spread.
    fn relative_penalty(&self) -> Vec<f64> {
        let is_sharp = self.source.loss().kink().is_some_and(|kink| kink.bowl == 0.0);
        let unit = if is_sharp { self.source.targets().unit() } else { 1.0 };
        self.penalty_diagonal().into_iter().map(|entry| entry * unit).collect()
    }
}

impl<S: Source> SecondOrder for Glm<S> {
    fn profile(&mut self, context: &Context) -> Profile {
        let (mut profile, loss) = (self.source.profile(context), self.source.loss());
        profile.value_at_zero = profile.value_at_zero.min(self.source.targets().largest_ordinary_value(loss));
        for rows in self.curvature().1 {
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
        evaluation += self.penalise(point, gradient);
        Ok(evaluation)
    }

    fn hessian(
        &mut self,
        dense: bool,
        rows: Option<usize>,
        context: &mut Context,
    ) -> Result<Hessian, Stopped> {
        self.searched = None;
        let mut hessian = self.source.hessian(dense, rows, context)?;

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

    fn damp(&mut self, share: f64) -> bool {
        self.source.damp(share)
    }

    fn has_terms(&self) -> bool {
        self.partition.is_some() && self.basis.is_none()
    }

    fn split(
        &mut self,
        profile: &Profile,
        rows: Option<usize>,
        context: &mut Context,
    ) -> Result<Parts, Stopped> {
        self.split_loss(profile, rows, context).map(|loss| self.parts(loss))
    }

    fn inherit(&mut self, is_exact: bool) -> Option<Parts> {
        let (hessian, split, is_whole) = self.searched.take().filter(|_| self.has_terms())?;
        (is_whole || !is_exact).then(|| self.parts((hessian, split)))
    }

    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        context: &mut Context,
    ) -> Result<Correction, Stopped> {
        let mut correction = self.source.correct(step, residual, context)?;
        // A quadratic form is its own model.
        correction.gap += self.penalise(step, residual).smoothed;
        Ok(correction)
    }

    fn l1(&self) -> Vec<f64> {
        let mut strengths = Vec::new();
        for own in self.penalties().map(Penalty::l1).filter(|own| !own.is_empty()) {
            strengths.resize(own.len(), 0.0);
            add_scaled(&mut strengths, 1.0, own);
        }
        strengths
    }

    fn diagonal(&mut self, rows: Option<usize>, context: &mut Context) -> Option<Vec<f64>> {
        let mut diagonal = self.source.columnar()?.diagonal(rows, context);
        add_scaled(&mut diagonal, 1.0, &self.penalty_diagonal());
        self.kept = (self.basis.clone(), None);
        Some(diagonal)
    }

    fn columns(&mut self, which: &[usize], context: &Context) -> Option<(Matrix<'static>, Vec<f64>)> {
        let (columns, (shift, roots)) = (self.source.columnar()?.columns(which, context), self.curvature());
        let columns = roots.iter().fold(columns, |columns, rows| columns.beside(&rows.transposed(), which));
        Some((columns, which.iter().map(|&col| shift[col]).collect()))
    }

    fn kinks(&mut self) -> Option<Kinks> {
        let ((ridges, roots), cols) = (self.curvature(), self.source.shape().0);
        let is_ridged = roots.is_empty() && cols > 0 && ridges[..cols].iter().all(|&ridge| ridge > 0.0);
        self.source.columnar().filter(|_| is_ridged)?.kinks(&ridges[..cols])
    }

    fn moduli(&self) -> Vec<f64> {
        let mut moduli = self.ridges();
        self.basis.iter().for_each(|basis| basis.transform_moduli(&mut moduli));
        moduli
    }

    fn sizes(&mut self, context: &Context) -> Vec<f64> {
        let (unit, diagonal) = (self.source.targets().unit(), self.relative_penalty());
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
        let (diagonal, (cols, dim)) = (self.relative_penalty(), self.source.shape());
        if !self.source.screen(&diagonal, context).is_suspect(&diagonal, constraints) {
            let is_exposed = diagonal.iter().sum::<f64>() < DEPENDENT;
            return Ok(is_exposed.then(|| self.source.shares(constraints)).flatten());
        }
        let screening = self.source.screen(&diagonal, context).clone();
        let mut gram = |basis: &Basis| self.source.gram(basis, &screening.columns, context);
        let basis = orthogonalise(&screening.columns, cols < dim, is_literal, &diagonal, &mut gram)?;
        Ok(screening.needs(&basis, constraints).then_some(basis))
    }

    fn dependent(&mut self, context: &Context) -> usize {
        let diagonal = self.relative_penalty();
        let screening = self.source.screen(&diagonal, context);
        if screening.is_far_off { 0 } else { screening.basis.changed().len() }
    }

    fn rebase(&mut self, basis: Option<&Basis>) {
        self.basis = basis.cloned();
        self.source.rebase(basis);
    }

    fn passes(&self) -> f64 {
        self.source.passes()
    }
}
