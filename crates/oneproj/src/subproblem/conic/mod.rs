//! Quadratic programs over cones, by a primal-dual interior-point method.
//!
//! This is the projection, in any norm, onto matrix inequalities, quadratic constraints and
//! linear ones together. Its steps do not care how the problem is scaled, and it ends with
//! multipliers: they bound the gap, or prove that the set is empty.

mod cone;
mod equalities;
pub(crate) mod packed;
mod run;
mod scaling;
mod schur;
mod step;

use std::sync::Arc;

use faer::Mat;

pub use self::cone::Cone;
pub(crate) use self::cone::{Allowance, Kind};
use self::equalities::Equalities;
use self::run::Run;
pub(crate) use self::scaling::lowest;
use self::step::{Iterate, Parts, Residuals, inner};
use crate::context::Context;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, difference, distance, norm};
use crate::linalg::{Hessian, Threads};
use crate::subproblem::outcome::Projection;

/// The violation that is allowed, as a share of the largest term of a constraint.
const FEASIBLE: f64 = 1e-10;
/// The error that a projection aims for, and the one that it must reach, as shares of the point's size.
const TARGET_GAP: f64 = 1e-11;
const EXACT: f64 = 1e-9;
/// Each step factors a dense matrix of this side. Beyond it, only a matrix inequality has no better way.
const MOST_COORDINATES: usize = 2048;

/// A set's constraints, each with the number by which a conflict names it.
pub type Cones = Vec<(usize, Arc<Cone>)>;

/// `<gradient, x> + x' (hessian + ridge I) x / 2`, of the way `x` from `origin`.
#[derive(Clone, Copy)]
pub(crate) struct Model<'a> {
    pub origin: &'a [f64],
    pub gradient: &'a [f64],
    /// A dense one.
    pub hessian: Option<&'a Hessian>,
    pub ridge: f64,
}

impl Model<'_> {
    fn lower(&self) -> Option<&Mat<f64>> {
        if let Some(Hessian::Dense(lower)) = self.hessian { Some(lower) } else { None }
    }

    fn diagonal(&self) -> Vec<f64> {
        (0..self.origin.len())
            .map(|at| self.ridge + self.lower().map_or(0.0, |lower| lower[(at, at)]))
            .collect()
    }

    /// `P way`.
    fn hessian_product(&self, way: &[f64], threads: &Threads) -> Vec<f64> {
        let mut product = vec![0.0; way.len()];
        if let Some(hessian) = self.hessian {
            hessian.multiply(way, &mut product, &mut Vec::new(), threads);
        }
        add_scaled(&mut product, self.ridge, way);
        product
    }
}

/// A gap of at most `share` times `scale(way, change of the model)`. With a share of one, any feasible point will do.
pub(crate) struct Goal<'a> {
    pub share: f64,
    pub scale: &'a dyn Fn(&[f64], f64) -> f64,
    /// Whether the point matters, and not only its value.
    pub is_centred: bool,
}

pub(crate) enum End {
    /// The best feasible point met, which need not reach the goal.
    Feasible(Optimum),
    Empty(Vec<usize>),
    /// The model falls for ever along a direction of the set, which may still be empty.
    Unbounded,
    /// Neither a feasible point nor a proof that there is none.
    Lost,
    /// The run had to stop before it met a feasible point.
    Stopped,
}

pub(crate) struct Optimum {
    pub point: Vec<f64>,
    /// The model's value there, and how far that can be from its least.
    pub change: f64,
    pub gap: f64,
    /// The multipliers `z`, and `G' z`. The Lagrangian is the model less `slack`.
    pub duals: Parts,
    pub normal: Vec<f64>,
    pub slack: f64,
    /// The change of value that the sizes of the data suggested.
    pub magnitude: f64,
}

pub(crate) struct Program {
    /// The inequalities.
    cones: Vec<Arc<Cone>>,
    labels: Vec<usize>,
    equalities: Option<Equalities>,
    /// How strongly the constraints feel each coordinate: at most one.
    units: Vec<f64>,
    /// The iterates of the last projection, with their gaps, and the point that it began from.
    trail: Vec<(f64, Iterate)>,
    trail_origin: Vec<f64>,
}

impl Program {
    /// The program of a set's conic form, if it has one and this method suits that.
    pub fn of(dim: usize, cones: Option<Cones>, threads: &Threads) -> Result<Option<Self>> {
        let cones = cones.filter(|cones| Self::suits(dim, cones));
        cones.map(|cones| Self::new(dim, cones, threads)).transpose()
    }

    /// Whether this method suits these cones.
    pub fn suits(dim: usize, cones: &Cones) -> bool {
        dim <= MOST_COORDINATES || cones.iter().any(|cone| matches!(cone.1.kind, Kind::Semidefinite(_)))
    }

    pub fn new(dim: usize, cones: Cones, threads: &Threads) -> Result<Self> {
        let (equalities, inequalities): (Cones, Cones) =
            cones.into_iter().partition(|cone| cone.1.kind == Kind::Zero);
        let (labels, cones): (_, Vec<_>) = inequalities.into_iter().unzip();
        let mut units = vec![0.0f64; dim];
        for (cone, gain) in cones.iter().map(|cone| (cone, cone.gain())) {
            cone.variables
                .iter()
                .zip(&cone.peaks)
                .for_each(|(&at, peak)| units[at] = units[at].max(peak / gain));
        }
        units.iter_mut().filter(|unit| **unit == 0.0).for_each(|unit| *unit = 1.0);

        let has_rows = equalities.iter().any(|cone| !cone.1.offset.is_empty());
        let equalities = has_rows.then(|| Equalities::new(dim, &equalities, threads)).transpose()?;
        Ok(Self { cones, labels, equalities, units, trail: Vec::new(), trail_origin: Vec::new() })
    }

    fn null_space(&self) -> Option<&Mat<f64>> {
        self.equalities.as_ref().map(|equalities| &equalities.null_space)
    }

    /// `G way`.
    fn image(&self, way: &[f64]) -> Parts {
        let mut images: Parts = self.cones.iter().map(|cone| vec![0.0; cone.offset.len()]).collect();
        self.cones.iter().zip(&mut images).for_each(|(cone, image)| cone.add_image(way, image));
        images
    }

    /// `G' duals`.
    fn adjoint(&self, duals: &Parts) -> Vec<f64> {
        let mut sum = vec![0.0; self.units.len()];
        self.cones.iter().zip(duals).for_each(|(cone, dual)| cone.add_adjoint(dual, &mut sum));
        sum
    }

    /// The part of `vector` that the equalities do not take up.
    pub fn tangent(&self, vector: &[f64]) -> Vec<f64> {
        schur::within(self.null_space(), vector, |parts| parts)
    }

    /// The norm of a way, and the dual norm of a gradient.
    fn length(&self, way: &[f64]) -> f64 {
        way.iter().zip(&self.units).map(|(way, unit)| (way * unit).powi(2)).sum::<f64>().sqrt()
    }

    fn dual_norm(&self, gradient: &[f64]) -> f64 {
        gradient.iter().zip(&self.units).map(|(slope, unit)| (slope / unit).powi(2)).sum::<f64>().sqrt()
    }

    /// The labels of these inequalities, and of all equalities.
    fn labels_of(&self, cones: &[usize]) -> Vec<usize> {
        let of_equalities = self.equalities.iter().flat_map(|equalities| equalities.labels.clone());
        let mut labels: Vec<_> = cones.iter().map(|&at| self.labels[at]).chain(of_equalities).collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    }

    fn all_hold(&self, slacks: Parts, point: &[f64], threads: &Threads) -> bool {
        self.cones
            .iter()
            .zip(slacks)
            .all(|(cone, slack)| cone.holds(&slack, cone.allowance(point, FEASIBLE), threads))
    }

    /// Whether `point` keeps the inequalities.
    pub fn admits(&self, point: &[f64], threads: &Threads) -> bool {
        self.all_hold(self.cones.iter().map(|cone| cone.slack(point)).collect(), point, threads)
    }

    /// Whether the inequalities hold for ever along `way`.
    pub fn recedes(&self, way: &[f64], threads: &Threads) -> bool {
        self.all_hold(self.image(way), way, threads)
    }

    /// Moves `point` onto the equalities, where every run must start. Returns their labels if they conflict.
    pub fn flatten(&self, point: &mut [f64]) -> Option<Vec<usize>> {
        self.equalities
            .as_ref()
            .is_some_and(|equalities| !equalities.project(point))
            .then(|| self.labels_of(&[]))
    }

    fn run_cold(
        &self,
        model: &Model,
        goal: &Goal,
        visit: &mut dyn FnMut(&Iterate, &Residuals),
        context: &mut Context,
    ) -> End {
        let mut run = |model: &Model, goal: &Goal, context: &mut Context| {
            let run = Run::new(self, model, &context.threads);
            run.cold_start(&context.threads)
                .map_or(End::Lost, |start| run.finish(start, goal, visit, context))
        };
        let end = run(model, goal, context);
        if !matches!(end, End::Lost) {
            return end;
        }
        // An objective only blurs a proof of emptiness.
        let bare = Model { gradient: &vec![0.0; self.units.len()], hessian: None, ridge: 0.0, ..*model };
        match run(&bare, &Goal { share: 1.0, is_centred: false, ..*goal }, context) {
            End::Feasible(found) => End::Feasible(Optimum { gap: f64::INFINITY, ..found }),
            end => end,
        }
    }

    /// Minimises a model whose origin keeps the equalities.
    pub fn minimise(&self, model: &Model, goal: &Goal, context: &mut Context) -> End {
        self.run_cold(model, goal, &mut |_, _| {}, context)
    }

    /// The Euclidean projection of a finite point, and the multipliers of the inequalities if any was violated.
    ///
    /// It resumes from the last projection's path, at the latest iterate whose gap can absorb the move of the point.
    pub fn project(&mut self, point: &mut [f64], context: &mut Context) -> (Projection, Parts) {
        let mut origin = point.to_vec();
        if let Some(conflict) = self.flatten(&mut origin) {
            return (Projection::Empty { conflict }, Parts::new());
        }
        if self.admits(&origin, &context.threads) {
            point.copy_from_slice(&origin);
            return (Projection::Exact, Parts::new());
        }
        let model = Model { origin: &origin, gradient: &vec![0.0; origin.len()], hessian: None, ridge: 1.0 };
        let scale = |way: &[f64], _| norm(way) * norm(way).max(norm(&origin));
        let goal = Goal { share: TARGET_GAP, scale: &scale, is_centred: true };
        let is_exact = |found: &Optimum| found.gap <= EXACT * scale(&difference(&found.point, &origin), 0.0);

        let (mut trail, mut end) = (std::mem::take(&mut self.trail), End::Lost);
        let moved = distance(&origin, &self.trail_origin);
        trail.truncate(
            trail.iter().take_while(|(gap, _)| *gap >= moved * moved.max(1e-3 * norm(&origin))).count(),
        );
        if let Some((_, mut start)) = trail.pop() {
            add_scaled(&mut start.way, 1.0, &difference(&self.trail_origin, &origin));
            trail.clear();
            let run = Run::new(self, &model, &context.threads);
            end = run.finish(Iterate { tau: 1.0, ..start }, &goal, &mut recorder(&mut trail), context);
        }
        if !matches!(&end, End::Feasible(found) if is_exact(found)) && context.check().is_ok() {
            trail.clear();
            end = self.run_cold(&model, &goal, &mut recorder(&mut trail), context);
        }
        match end {
            End::Feasible(found) if is_exact(&found) => {
                point.copy_from_slice(&found.point);
                (self.trail, self.trail_origin) = (trail, origin);
                (Projection::Exact, found.duals)
            }
            End::Feasible(found) => {
                point.copy_from_slice(&found.point);
                (Projection::Inexact, found.duals)
            }
            End::Empty(conflict) => (Projection::Empty { conflict }, Parts::new()),
            End::Unbounded | End::Lost | End::Stopped => (Projection::Inexact, Parts::new()),
        }
    }
}

fn recorder(trail: &mut Vec<(f64, Iterate)>) -> impl FnMut(&Iterate, &Residuals) {
    |iterate, left| trail.push((inner(&left.lambda, &left.lambda), iterate.clone()))
}
