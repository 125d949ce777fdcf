//! A source whose rows are read in passes, from files or on other machines.

use faer::Mat;

use super::batch::Sample;
use super::sketch;
use super::sums::{self, Census, Instead, Request, Scoring, Sums, Wants};
use crate::context::{Context, Stopped};
use crate::cost;
use crate::error::{Error, Result};
use crate::glm::conditioning::Screening;
use crate::glm::family::{Form, Loss};
use crate::glm::link::Link;
use crate::glm::moments::{Inquiry, Moments};
use crate::glm::objective::Glm;
use crate::glm::source::Source;
use crate::glm::targets::Targets;
use crate::linalg::vector::add_scaled;
use crate::linalg::{Basis, Direction, Hessian, blocks};
use crate::objective::{Correction, Evaluation, Hessians, Objective, Profile, Structure};

/// Where rows are, which decides what a pass costs beside its arithmetic.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// In files.
    Files,
    /// In the memory of other processes.
    Workers,
    /// In this memory, or nowhere but in a [`Running`](super::Running) model.
    Memory,
}

/// Rows that can answer a request any number of times.
pub trait Passes {
    /// The sums over all rows. `None` stops the run, and the rows remember why.
    fn pass(&mut self, request: &Request) -> Option<Sums>;

    /// Where the rows are.
    fn place(&self) -> Place;
}

/// Rows that are read in passes, with what the last passes said.
pub struct Stream<'a> {
    rows: &'a mut dyn Passes,
    census: Census,
    value_at_zero: f64,
    /// What every request starts as.
    template: Request,
    /// The last evaluation, and the last one at which a Hessian was formed.
    last: (Request, Sums),
    anchor: Option<(Request, Sums)>,
    sample: Option<Sample>,
    passes: usize,
    is_stopped: bool,
}

/// Whether Newton's steps from zero are as good as from a typical score, so that the census can be the first.
fn starts_at_zero(loss: Loss) -> bool {
    loss.form() == Form::Quadratic || loss.link() == Link::Logit
}

impl<'a> Glm<Stream<'a>> {
    /// Takes stock of the rows, in one pass. `None` if that is stopped.
    pub fn new(rows: &'a mut dyn Passes, scoring: Scoring, l2: f64) -> Result<Option<Self>> {
        // A Hessian of so few coordinates costs less than the pass that it may save.
        let hessian = starts_at_zero(scoring.loss) && scoring.dim() <= 128 && rows.place() != Place::Memory;
        let request =
            scoring.at(vec![0.0; scoring.dim()], 0.0, Wants { census: true, hessian, ..Wants::default() });
        let Some(mut sums) = rows.pass(&request) else { return Ok(None) };
        let census = std::mem::take(&mut sums.census);
        // A pass brings its Hessian along, unless that costs more than another pass would.
        let hessian = match rows.place() {
            Place::Memory => false,
            _ if scoring.is_wide() => true,
            Place::Files => census.hessian_cost <= cost::READING * census.entries,
            Place::Workers => census.hessian_cost <= cost::LATENCY + 2.0 * census.entries,
        };
        let (wants, bulk) = (Wants { hessian, ..Wants::default() }, census.means.robust(scoring.loss));
        let stream = Stream {
            rows,
            census,
            value_at_zero: sums.value / sums.weight,
            template: Request { bulk, ..scoring.at(Vec::new(), 0.0, wants) },
            last: (request, sums),
            anchor: None,
            sample: None,
            passes: 1,
            is_stopped: false,
        };
        Self::of(stream).with_l2(l2).map(Some)
    }

    /// The weighted mean of each feature.
    pub fn column_means(&self) -> Vec<f64> {
        self.source.census.columns.iter().map(|sum| sum / self.source.last.1.weight).collect()
    }

    /// A constant score close to the best one.
    pub fn typical_score(&self) -> f64 {
        self.source.targets().typical_score(self.source.loss())
    }
}

impl Objective for Glm<Stream<'_>> {
    fn dim(&self) -> usize {
        self.source.shape().1
    }

    fn sample_gradient(&mut self, _: &[f64], _: usize, _: &mut Context) -> Result<Direction<'_>> {
        Err(Error::Invalid("rows that are read in passes need the method block".into()))
    }

    fn start(&self) -> Vec<f64> {
        let (scoring, typical) = (self.source.scoring(), self.typical_score());
        // Residuals that are all far from zero would cost the gradient the digits of their spread.
        let is_far = scoring.loss.form() == Form::Quadratic
            && typical * typical / 2.0 > 0.99 * self.source.value_at_zero;
        let mut point = vec![0.0; scoring.cols];
        point.extend(
            scoring
                .centre
                .as_ref()
                .map(|_| if starts_at_zero(scoring.loss) && !is_far { 0.0 } else { typical }),
        );
        point
    }

    fn structure(&mut self) -> Structure<'_> {
        Structure::SecondOrder(self)
    }
}

impl Stream<'_> {
    fn scoring(&self) -> &Scoring {
        &self.template.scoring
    }

    fn pass(&mut self, request: &Request) -> Result<Sums, Stopped> {
        let sums = if self.is_stopped { None } else { self.rows.pass(request) };
        self.is_stopped = sums.is_none();
        self.passes += usize::from(sums.is_some());
        sums.ok_or(Stopped)
    }

    /// Makes `point` the last evaluation, by a pass unless that already has what is wanted.
    fn visit(&mut self, point: &[f64], width: f64, wants: Wants) -> Result<(), Stopped> {
        let last = &self.last.0;
        let is_here = last.point == point && last.width == width && last.basis == self.template.basis;
        let has_moments = !wants.moments || (last.wants.moments && last.inquiry == self.template.inquiry);
        let has_all = last.wants.hessian >= wants.hessian && has_moments;
        if !(is_here && has_all && last.bulk.is_some() == self.template.bulk.is_some()) {
            let anchor = self.anchor.as_ref().filter(|_| self.loss().kink().is_some());
            let from = anchor.map(|(request, _)| (request.point.clone(), request.width));
            let mut request = Request { point: point.to_vec(), width, from, wants, ..self.template.clone() };
            // The first step on an exact model is its last, so this pass can serve the standard errors too.
            if !wants.moments && self.scoring().is_quadratic() && self.rows.place() != Place::Memory {
                (request.wants.moments, request.inquiry) =
                    (true, Some(Inquiry { is_final: true, ..Inquiry::default() }));
            }
            self.last.1 = self.pass(&request)?;
            self.last.0 = request;
        }
        Ok(())
    }
}

fn unpacked(sums: &Sums, side: usize) -> Mat<f64> {
    let mut lower = Mat::zeros(side, side);
    for (col, column) in sums::columns(&sums.hessian, side) {
        add_scaled(&mut lower.col_as_slice_mut(col)[col..], sums.weight.recip(), column);
    }
    lower
}

impl Source for Stream<'_> {
    fn loss(&self) -> Loss {
        self.scoring().loss
    }

    fn shape(&self) -> (usize, usize) {
        (self.scoring().cols, self.scoring().dim())
    }

    fn centre(&self) -> Option<&[f64]> {
        self.scoring().centre.as_deref()
    }

    fn targets(&self) -> Targets {
        self.census.means
    }

    fn profile(&mut self, _: &Context) -> Profile {
        Profile {
            rows: self.last.1.rows,
            entries: cost::READING * self.census.entries,
            hessian_products: self.census.hessian_cost,
            is_sparse: true,
            hessians: if self.scoring().is_wide() { Hessians::Sketch } else { Hessians::Dense },
            is_quadratic: self.scoring().is_quadratic(),
            is_kinked: self.loss().kink().is_some(),
            // A model of a loss can go below zero.
            floor: if self.rows.place() == Place::Memory { f64::NEG_INFINITY } else { 0.0 },
            value_at_zero: self.value_at_zero,
        }
    }

    fn evaluate(
        &mut self,
        point: &[f64],
        width: f64,
        gradient: &mut [f64],
        _: &mut Context,
    ) -> Result<Evaluation, Stopped> {
        let (wants, is_known) = (self.template.wants, self.scoring().is_quadratic() && self.anchor.is_some());
        self.visit(point, width, Wants { hessian: wants.hessian && !is_known, ..wants })?;
        let sums = &self.last.1;
        gradient.iter_mut().zip(&sums.gradient).for_each(|(slope, sum)| *slope = sum / sums.weight);
        let [value, smoothed, slack, spread, scale] =
            [sums.value, sums.smoothed, sums.slack, sums.spread, sums.scale.unwrap_or(sums.value.abs())]
                .map(|sum| sum / sums.weight);
        Ok(Evaluation { value, smoothed, slack, spread, scale })
    }

    fn hessian(&mut self, _: bool, _: Option<usize>, context: &mut Context) -> Result<Hessian, Stopped> {
        let Request { point, width, wants, .. } = self.last.0.clone();
        match &self.anchor {
            Some(anchor) if self.scoring().is_quadratic() => {
                self.last.1.hessian.clone_from(&anchor.1.hessian)
            }
            _ => self.visit(&point, width, Wants { hessian: true, census: false, ..wants })?,
        }
        self.anchor = Some(self.last.clone());
        if !self.scoring().is_wide() {
            return Ok(Hessian::Dense(unpacked(&self.last.1, point.len())));
        }
        let (weight, chance) = (self.last.1.weight, (sketch::ENTRIES / self.census.entries).min(1.0));
        let sample = match self.sample.take() {
            Some(sample) => sample,
            None => {
                self.pass(&Request {
                    point,
                    width,
                    wants: Wants { sample: chance, ..Wants::default() },
                    ..self.template.clone()
                })?
                .sample
            }
        };
        let diagonal = self.last.1.hessian.iter().map(|sum| sum / weight).collect();
        let sample = self.sample.insert(sample);
        let (parts, shift) =
            sketch::hessian(sample, &self.last.0, (weight, chance), diagonal, context).or(Err(Stopped))?;
        Ok(Hessian::Root { parts, shift })
    }

    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        _: &mut Context,
    ) -> Result<Correction, Stopped> {
        let Request { point, width, .. } = self.last.0.clone();
        let anchor = self.anchor.as_ref().unwrap_or(&self.last).0.clone();
        let sums = self.pass(&Request {
            instead: Some(Instead::Correction { point, width, step: step.to_vec() }),
            ..anchor
        })?;
        add_scaled(residual, sums.weight.recip(), &sums.gradient);
        Ok(Correction { gap: sums.value / sums.weight, is_on_tail: sums.drifts })
    }

    /// Costs a pass, so it is tried only where the last point, or a lone intercept, escapes.
    fn escapes(&mut self, direction: &[f64], is_lone: bool, _: &mut Context) -> Result<bool, Stopped> {
        if self.last.1.is_held || (is_lone && !self.census.is_uniform()) {
            return Ok(false);
        }
        Ok(!self
            .pass(&Request { point: direction.to_vec(), wants: Wants::default(), ..self.template.clone() })?
            .is_held)
    }

    fn inquire(&mut self, inquiry: Option<Inquiry>) {
        self.template.wants.moments = inquiry.is_some();
        self.template.inquiry = inquiry.filter(|inquiry| *inquiry != Inquiry::default());
    }

    fn moments(&self) -> Moments {
        let (&Sums { rows, weight, .. }, mut moments) = (&self.last.1, Moments::default());
        moments.add(weight.recip(), &self.last.1.moments);
        Moments { rows: rows as f64, weight, ..moments }
    }

    fn screen(&mut self, _: &[f64], _: &Context) -> &Screening {
        let screening = self.census.screening.get_or_insert_default();
        if self.rows.place() == Place::Memory {
            *screening =
                Screening { magnitudes: std::mem::take(&mut screening.magnitudes), ..Screening::default() };
        }
        screening
    }

    fn gram(&mut self, basis: &Basis, columns: &[usize], _: &mut Context) -> Result<Mat<f64>, Stopped> {
        let (basis, instead) = (Some(basis.clone()), Some(Instead::Gram(columns.to_vec())));
        let mut products =
            unpacked(&self.pass(&Request { basis, instead, ..self.template.clone() })?, columns.len());
        blocks::mirror(&mut products);
        Ok(products)
    }

    fn rebase(&mut self, basis: Option<&Basis>) {
        (self.template.basis, self.anchor) = (basis.cloned(), None);
    }

    fn passes(&self) -> f64 {
        self.passes as f64
    }
}
