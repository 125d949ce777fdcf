//! Rows in memory.

mod columns;
mod curvature;
mod pass;
mod residuals;
mod sample;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use faer::Mat;

use self::curvature::Term;
use self::sample::Sampler;
use super::conditioning::{self, Screening};
use super::family::{BLOCK, Form, Loss, Prediction};
use super::moments::{Inquiry, Moments};
use super::shares;
use super::source::{Columnar, Source};
use super::targets::{Bulk, Targets};
use crate::context::{Context, Stopped};
use crate::error::{Error, Result, ensure};
use crate::linalg::vector::precise_dot;
use crate::linalg::{Basis, Codes, Hessian, Matrix, Row};
use crate::objective::{Correction, Evaluation, Hessians, Profile};

/// The most coordinates of a Hessian that is kept. It takes 32 MB.
const MOST_KEPT: usize = 2048;

/// Features, and how a point scores them.
struct Design<'a> {
    features: Matrix<'a>,
    /// `Some` if there is an intercept. It is zero in every column that some row leaves out.
    centre: Option<Vec<f64>>,
}

pub struct Memory<'a> {
    design: Design<'a>,
    /// The original design, while the other is in a basis.
    original: Option<Design<'a>>,
    targets: &'a [f64],
    loss: Loss,
    /// They sum to one. `None` if they are all equal.
    weights: Option<Vec<f64>>,
    /// Of the weights as they were given.
    total_weight: f64,
    has_whole_weights: bool,
    offsets: Option<Cow<'a, [f64]>>,
    /// The targets that count towards the scale of a gap, if not all do.
    pub bulk: Option<Bulk>,
    inquiry: Inquiry,

    /// The scores and the smoothing width of the last evaluation, and the terms of the last Hessian.
    scores: Vec<f64>,
    width: f64,
    terms: Vec<Term>,
    predictions: Vec<Prediction>,
    /// That of the next Hessian alone.
    damping: f64,
    cache: Cache,
    rows_read: usize,
}

/// What is worked out on first use, and holds until the rows change.
#[derive(Default)]
struct Cache {
    sampler: Sampler,
    targets: OnceLock<Targets>,
    screening: Option<Screening>,
    cells: OnceLock<Vec<u32>>,
    /// The point of the scores, and its evaluation.
    last: Option<(Vec<f64>, Evaluation)>,
    /// The gradient there, if it was asked for.
    gradient: Vec<f64>,
    magnitudes: Vec<f64>,
    hessian: Option<Hessian>,
}

/// The weights and the intercept of a point.
pub fn split<'p>(point: &'p [f64], cols: usize, centre: Option<&[f64]>) -> (&'p [f64], f64) {
    let (weights, rest) = point.split_at(cols);
    (weights, centre.map_or(0.0, |centre| rest[0] - precise_dot(centre, weights)))
}

impl<'a> Memory<'a> {
    pub fn new(features: Matrix<'a>, targets: &'a [f64], loss: Loss) -> Result<Self> {
        loss.validate()?;
        let rows = features.rows();
        ensure!(rows > 0, "the data have no rows");
        ensure!(rows <= u32::MAX as usize, "{rows} rows are too many: the limit is 2^32 - 1");
        let memory = Self {
            design: Design { features, centre: None },
            original: None,
            targets,
            loss,
            weights: None,
            total_weight: rows as f64,
            has_whole_weights: true,
            offsets: None,
            bulk: None,
            inquiry: Inquiry::default(),
            scores: Vec::new(),
            width: 0.0,
            terms: Vec::new(),
            predictions: Vec::new(),
            damping: 0.0,
            cache: Cache::default(),
            rows_read: 0,
        };
        memory.check_column(targets, "targets", |target| loss.check(target))?;
        Ok(memory)
    }

    pub fn set_weights(&mut self, weights: &[f64]) -> Result<()> {
        self.check_column(weights, "weights", |weight| match weight {
            0.0..f64::INFINITY => Ok(()),
            _ => Err(format!("a weight must be finite and not negative, not {weight}")),
        })?;
        let largest = weights.iter().copied().fold(0.0, f64::max);
        ensure!(largest > 0.0, "every row has weight zero");
        let total: f64 = weights.iter().map(|weight| weight / largest).sum();
        self.weights = Some(weights.iter().map(|weight| weight / largest / total).collect());
        self.total_weight = total * largest;
        self.has_whole_weights = weights.iter().all(|weight| weight.fract() == 0.0);
        self.set_centre(self.centre().map(|_| self.medians_of_full_columns()));
        Ok(())
    }

    pub fn set_offsets(&mut self, offsets: Cow<'a, [f64]>) -> Result<()> {
        self.check_column(&offsets, "offsets", |offset| match offset.is_finite() {
            true => Ok(()),
            false => Err(format!("an offset must be finite, not {offset}")),
        })?;
        (self.offsets, self.cache) = (Some(offsets), Cache::default());
        Ok(())
    }

    pub fn set_centre(&mut self, centre: Option<Vec<f64>>) {
        (self.design.centre, self.cache) = (centre, Cache::default());
    }

    fn check_column(
        &self,
        values: &[f64],
        what: &str,
        check: impl Fn(f64) -> Result<(), String>,
    ) -> Result<()> {
        ensure!(values.len() == self.rows(), "there are {} rows but {} {what}", self.rows(), values.len());
        values
            .iter()
            .enumerate()
            .try_for_each(|(row, &value)| check(value).map_err(|cause| Error::Row { row, cause }))
    }

    pub fn features(&self) -> &Matrix<'a> {
        &self.design.features
    }

    /// Those of the features, unless they are centred.
    fn codes(&self) -> Option<&Codes> {
        self.features().codes().filter(|_| self.centre().is_none())
    }

    /// The rows that a pass takes at once.
    fn stride(&self) -> usize {
        self.features().rows_in_cache(if self.codes().is_some() { usize::MAX } else { BLOCK })
    }

    /// All rows, so many at a time.
    fn blocks(&self, count: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.rows();
        (0..rows).step_by(count).map(move |first| first..rows.min(first + count))
    }

    /// The weighted mean of each feature.
    pub fn means(&self) -> Vec<f64> {
        let mut means = vec![0.0; self.features().cols()];
        for rows in self.blocks(self.stride()) {
            let weights: Vec<f64> = rows.clone().map(|row| self.weight(row)).collect();
            self.features().add_rows(rows, &weights, &mut means);
        }
        means
    }

    /// The multiplications that form the whole Hessian. The four products of two coded edges cost as much as one.
    pub fn hessian_products(&self) -> f64 {
        let products = |length: usize| (length as f64).powi(2) / 2.0;
        match self.codes() {
            Some(codes) => self.rows() as f64 * products(codes.edges() + 1),
            None => (0..self.rows()).map(|row| products(self.features().row(row).values.len() + 1)).sum(),
        }
    }

    pub fn split<'p>(&self, point: &'p [f64]) -> (&'p [f64], f64) {
        split(point, self.features().cols(), self.centre())
    }

    pub fn rows(&self) -> usize {
        self.features().rows()
    }

    fn dim(&self) -> usize {
        self.features().cols() + usize::from(self.centre().is_some())
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0 / self.rows() as f64, |weights| weights[row])
    }

    #[inline]
    fn offset(&self, row: usize) -> f64 {
        self.offsets.as_ref().map_or(0.0, |offsets| offsets[row])
    }

    /// The rows that have any weight.
    pub fn weighted(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.rows()).filter(|&row| self.weights.as_ref().is_none_or(|weights| weights[row] > 0.0))
    }

    /// Subtracting these keeps a sparse matrix sparse. Unlike a mean, a median centres a constant column
    /// to zero exactly, and one far-out row cannot move it.
    pub fn medians_of_full_columns(&self) -> Vec<f64> {
        let rows = || self.weighted().map(|row| self.features().row(row));
        let mut full: Vec<usize> = rows().take(1).flat_map(Row::entries).map(|entry| entry.0).collect();
        for row in rows().take_while(|row| row.indices.is_some()) {
            full.retain(|&col| row.place(col).is_some());
            if full.is_empty() {
                break;
            }
        }
        let sample: Vec<Row> = rows().step_by(rows().count().div_ceil(63)).collect();
        let mut centre = vec![0.0; self.features().cols()];
        for col in full {
            let mut values: Vec<f64> = sample.iter().map(|row| row.at(col)).collect();
            centre[col] = *values.select_nth_unstable_by((sample.len() - 1) / 2, f64::total_cmp).1;
        }
        centre
    }

    /// Whether every row's loss falls for ever along `direction`.
    pub fn all_escape(&self, direction: &[f64]) -> bool {
        let ((weights, intercept), mut moves) = (self.split(direction), [0.0; BLOCK]);
        self.blocks(self.features().rows_in_cache(BLOCK)).all(|rows| {
            self.features().dot_rows(rows.clone(), weights, &mut moves);
            let mut weighted = rows.zip(&moves).filter(|&(row, _)| self.weight(row) > 0.0);
            weighted.all(|(row, moved)| self.loss.escape(self.targets[row]) * (moved + intercept) > 0.0)
        })
    }
}

impl Source for Memory<'_> {
    fn loss(&self) -> Loss {
        self.loss
    }

    fn shape(&self) -> (usize, usize) {
        (self.original.as_ref().unwrap_or(&self.design).features.cols(), self.dim())
    }

    fn centre(&self) -> Option<&[f64]> {
        self.design.centre.as_deref()
    }

    fn targets(&self) -> Targets {
        let rows = self.weighted().map(|row| (self.weight(row), self.targets[row], self.offset(row)));
        *self.cache.targets.get_or_init(|| Targets::of(rows, self.rows(), self.offsets.is_some(), self.loss))
    }

    fn profile(&mut self, context: &Context) -> Profile {
        self.predictions.clear();
        self.bulk = self.targets().robust(self.loss);
        self.cache.last.take_if(|_| self.bulk.is_some());
        Profile {
            rows: self.rows(),
            entries: (self.features().stored() + self.rows()) as f64,
            hessian_products: self.hessian_products(),
            is_sparse: self.features().is_sparse(),
            hessians: Hessians::Any,
            is_quadratic: self.loss.form() == Form::Quadratic,
            is_kinked: self.loss.kink().is_some(),
            floor: 0.0,
            value_at_zero: self.value_at_zero(&context.threads),
        }
    }

    fn evaluate(
        &mut self,
        point: &[f64],
        width: f64,
        gradient: &mut [f64],
        context: &mut Context,
    ) -> Result<Evaluation, Stopped> {
        // A run on a path starts where the last one ended.
        let is_known =
            |last: &&(Vec<f64>, _)| last.0 == point && self.width == width && !self.cache.gradient.is_empty();
        if let Some((_, evaluation)) = self.cache.last.as_ref().filter(is_known) {
            gradient.copy_from_slice(&self.cache.gradient);
            return Ok(*evaluation);
        }
        Ok(self.pass(point, width, Some(gradient), &context.threads))
    }

    fn revisit(&mut self, point: &[f64], width: f64, context: &mut Context) -> Result<Evaluation, Stopped> {
        let known = self.cache.last.as_ref().filter(|last| last.0 == point && self.width == width);
        Ok(known.map(|last| last.1).unwrap_or_else(|| self.pass(point, width, None, &context.threads)))
    }

    fn hessian(
        &mut self,
        dense: bool,
        rows: Option<usize>,
        context: &mut Context,
    ) -> Result<Hessian, Stopped> {
        // A smooth model asks for a quadratic's Hessian in its search, its solve and its statistics.
        let is_kept =
            dense && rows.is_none() && self.loss.form() == Form::Quadratic && self.codes().is_some();
        self.weigh_terms(rows, context);
        if let Some(kept) = self.cache.hessian.as_ref().filter(|_| is_kept) {
            return Ok(kept.clone());
        }
        self.rows_read += self.terms.len();
        let hessian = if dense { self.dense_hessian(context)? } else { self.root(&context.threads) };
        self.cache.hessian = (is_kept && self.dim() <= MOST_KEPT).then(|| hessian.clone());
        Ok(hessian)
    }

    fn damp(&mut self, share: f64) -> bool {
        let is_smooth = self.loss.form() == Form::Smooth;
        self.damping = if is_smooth { share } else { 0.0 };
        is_smooth
    }

    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        context: &mut Context,
    ) -> Result<Correction, Stopped> {
        self.rows_read += self.terms.len();
        Ok(self.move_duals(step, residual, &context.threads))
    }

    fn escapes(&mut self, direction: &[f64], _: bool, _: &mut Context) -> Result<bool, Stopped> {
        Ok(self.all_escape(direction))
    }

    fn inquire(&mut self, inquiry: Option<Inquiry>) {
        self.inquiry = inquiry.unwrap_or_default();
    }

    fn moments(&self) -> Moments {
        self.sum_moments()
    }

    fn screen(&mut self, diagonal: &[f64], context: &Context) -> &Screening {
        let screening = self.cache.screening.take().unwrap_or_else(|| {
            let Design { features, centre } = self.original.as_ref().unwrap_or(&self.design);
            Screening::of(features, self.weighted(), centre.as_deref(), diagonal, &context.threads)
        });
        self.cache.screening.insert(screening)
    }

    /// A sample misses rare columns.
    fn magnitudes(&mut self, diagonal: &[f64], context: &Context) -> Vec<f64> {
        if self.cache.magnitudes.is_empty() {
            let mut magnitudes = self.screen(diagonal, context).magnitudes.clone();
            let Design { features, centre } = self.original.as_ref().unwrap_or(&self.design);
            if let Some(codes) = features.codes() {
                // The entries of a table are shares of one.
                codes.columns().for_each(|col| magnitudes[col] += f64::from(magnitudes[col] == 0.0));
            } else if magnitudes.contains(&0.0) {
                [.., magnitudes] = conditioning::magnitudes(features, self.weighted(), centre.as_deref());
            }
            self.cache.magnitudes = magnitudes;
        }
        self.cache.magnitudes.clone()
    }

    fn shares(&self, constraints: &Matrix) -> Option<Basis> {
        shares::basis(self.features(), self.weighted(), self.centre()?, constraints)
    }

    fn gram(&mut self, basis: &Basis, columns: &[usize], context: &mut Context) -> Result<Mat<f64>, Stopped> {
        context.check()?;
        self.rows_read += self.rows();
        Ok(conditioning::gram(
            self.features(),
            self.centre(),
            basis,
            |row| self.weight(row),
            columns,
            &context.threads,
        ))
    }

    fn rebase(&mut self, basis: Option<&Basis>) {
        self.original.take().into_iter().for_each(|original| self.design = original);
        if let Some(basis) = basis {
            let features = basis.data(self.features(), 0..self.rows(), self.centre());
            self.original = Some(std::mem::replace(&mut self.design, Design { features, centre: None }));
        }
        (self.cache.sampler, self.cache.last) = (Sampler::default(), None);
    }

    fn passes(&self) -> f64 {
        self.rows_read as f64 / self.rows() as f64
    }

    fn columnar(&mut self) -> Option<&mut dyn Columnar> {
        Some(self)
    }
}
