//! What the rows leave uncertain in a smooth model, with its penalties read as Gaussian priors (Wahba 1983; Wood 2017).
//!
//! With `H` Fisher's information and `P` the penalties' Hessian, the covariance is `V = noise (H + P)^-1`. It takes
//! no notice of the shapes: a constraint that binds in one sample need not bind in the truth. The degrees of
//! freedom, the diagonal of `F = (H + P)^-1 H`, do: they are counted on the face where the fit lies.
//!
//! The strengths are estimates too. Where they have shrunk a term to nothing or to a line, intervals and tests are
//! those of a fit under [weaker ones](super::strengths::Strengths::doubtful), which is one Newton step away.

use faer::Mat;

use super::covariance::{Covariance, Loading, Transfer};
use super::goodness::Goodness;
use super::noise::Noise;
use super::prior::{Prior, Roughness, Spring};
use super::smoothness::{Smooth, Smoothness};
use super::system::{MOST_DENSE, System, inverse_root};
use crate::context::Context;
use crate::glm::{Glm, Source};
use crate::linalg::Hessian;
use crate::linalg::blocks::{mirror, product};
use crate::linalg::vector::{add_scaled, difference, dot, is_finite};
use crate::report::Solution;
use crate::subproblem::Constraints;

/// A category with more levels stays out of the core, whose size in a model grows with its square.
const MANY_LEVELS: usize = 256;
/// The curvature that holds a binding constraint, relative to the model's own. It leaves a long chain of them about a
/// hundredth of a degree of freedom, and the Hessian enough of its digits.
const RIGID: f64 = 1e6;
/// The share of its diagonal that makes the covariance of centred effects definite.
const CENTRED: f64 = 1e-8;

/// The statistics of a fitted smooth model.
#[non_exhaustive]
pub struct Posterior {
    /// Of the fit as a whole.
    pub goodness: Goodness,
    /// The effective degrees of freedom of each term.
    pub freedom: Vec<f64>,
    /// `None` if the run was cut short, or the rows say nothing of their noise.
    pub uncertainty: Option<Uncertainty>,
}

/// Of a smooth model's effects.
#[non_exhaustive]
pub struct Uncertainty {
    /// Of the coordinates after their transfers.
    pub covariance: Covariance,
    /// From those to the middle of their intervals.
    pub shift: Vec<f64>,
    /// The degrees of freedom of the dispersion, if that was estimated.
    pub spare: Option<f64>,
    /// For each term.
    pub tests: Vec<Wald>,
}

/// A statistic that is about chi-squared with this `freedom` if its term has no effect.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Wald {
    pub statistic: f64,
    pub freedom: f64,
}

/// The loss's Hessian, with the levels of the widest category eliminated by their Schur complement.
///
/// Given the other coordinates, those levels are independent, and each makes up for the mean score of its own rows.
/// Taking that for the mean score of all rows leaves one latent variable in place of one for each level.
struct Information<'a> {
    system: System,
    transfers: &'a [Transfer],
    levels: &'a [usize],
    latent: Vec<f64>,
}

impl<S: Source> Glm<S> {
    /// The statistics of the `solution` under the penalties that were `found`, in the coordinates after `transfers`.
    /// If `is_hurried`, only those that one pass gives.
    ///
    /// Intervals and tests are about the `centre`: the solution without any constraints that need not hold of the truth.
    pub fn posterior(
        &mut self,
        (model, found): (&Smooth, &Smoothness),
        (solution, centre): (&Solution, &[f64]),
        transfers: &[Transfer],
        is_hurried: bool,
        context: &mut Context,
    ) -> Posterior {
        let (freedom, dim) = (found.freedom.clone(), solution.point.len());
        let total = 1.0 + freedom.iter().sum::<f64>();
        let (moments, goodness) = self.examine(&solution.point, total, found.levels.clone(), context);
        let moments = moments.filter(|_| !is_hurried);
        let hessian =
            moments.as_ref().and_then(|_| self.source.hessian(dim <= MOST_DENSE, None, context).ok());
        let inferred = moments.zip(hessian).and_then(|(moments, hessian)| {
            let priors = found.searched.clone().map(|strengths| Prior {
                penalties: model.penalties,
                strengths,
                curvature: found.curvature,
                face: Vec::new(),
            });
            let information = Information::new(hessian, &priors[1], transfers, context);
            let noise = |freedom: &[f64]| model.noise(&moments, self.source.loss(), freedom);
            information.infer(priors, model.shapes.constraints(), (solution, centre), &noise, context)
        });
        let (mut freedom, uncertainty) = inferred.unwrap_or((freedom, None));
        found.erased.iter().for_each(|&term| freedom[term] = 0.0);
        Posterior { goodness, freedom, uncertainty }
    }
}

impl<'a> Information<'a> {
    fn new(hessian: Hessian, prior: &Prior<'a>, transfers: &'a [Transfer], context: &Context) -> Self {
        let is_alone = |penalty: &Roughness| {
            let mut receivers =
                transfers.iter().filter(|it| it.to.iter().any(|entry| entry.0 == penalty.columns[0]));
            receivers.nth(1).is_none()
        };
        let wide =
            prior.penalties.iter().filter(|it| it.is_ridge && it.columns.len() > MANY_LEVELS && is_alone(it));
        let levels =
            wide.max_by_key(|penalty| penalty.columns.len()).map_or(&[][..], |penalty| &penalty.columns);
        let mut system = System::new(hessian, prior.penalties, levels);
        match system.eliminate(levels, &prior.diagonal(&system.diagonal), context) {
            Some(latent) => Self { system, transfers, levels, latent },
            None => Self { system, transfers, levels: &[], latent: Vec::new() },
        }
    }

    /// The degrees of freedom and the uncertainty. The `noise` depends on the former.
    fn infer(
        &self,
        [mut likeliest, doubtful]: [Prior<'a>; 2],
        shapes: &'a Constraints,
        (Solution { point, multipliers, .. }, centre): (&Solution, &[f64]),
        noise: &dyn Fn(&[f64]) -> Noise,
        context: &Context,
    ) -> Option<(Vec<f64>, Option<Uncertainty>)> {
        let (mut covariance, mut released) = (self.covariance(&doubtful, context)?, vec![0.0; point.len()]);
        likeliest.evaluate(centre, 1.0, &mut released);
        doubtful.evaluate(centre, -1.0, &mut released);
        let (mut shift, mut middle) = (covariance.times(&released), point.clone());
        add_scaled(&mut shift, 1.0, &difference(centre, point));
        add_scaled(&mut middle, 1.0, &shift);
        for transfer in self.transfers {
            transfer.apply(&mut shift);
            transfer.apply(&mut middle);
        }
        covariance.transfer(self.transfers);

        let diagonal = likeliest.diagonal(&self.system.diagonal);
        let binding = multipliers.iter().enumerate().filter(|entry| *entry.1 != 0.0);
        likeliest.face =
            binding.map(|(at, &side)| Spring::holding(shapes, at, side, RIGID, &diagonal)).collect();
        let freedom = if likeliest.face.is_empty() && likeliest.strengths == doubtful.strengths {
            self.freedom(&covariance, &likeliest)
        } else {
            let mut on_face = self.covariance(&likeliest, context)?;
            on_face.transfer(self.transfers);
            self.freedom(&on_face, &likeliest)
        };

        let (noise, spare) = (noise(&freedom).value(), noise(&freedom).uncertain());
        let tests =
            doubtful.penalties.iter().map(|term| self.test(&covariance, term, &middle, noise, context));
        let tests = tests.collect::<Option<_>>().filter(|_| noise > 0.0 && is_finite(&shift));
        let uncertainty = tests.zip(covariance.scaled(noise));
        Some((
            freedom,
            uncertainty.map(|(tests, covariance)| Uncertainty { covariance, shift, spare, tests }),
        ))
    }

    /// At a noise of one, and before the transfers.
    fn covariance(&self, prior: &Prior, context: &Context) -> Option<Covariance> {
        let (System { places, diagonal, core, .. }, inverse) =
            (&self.system, self.system.inverse(prior, context)?);
        let loading = |(place, &own): (&Option<usize>, &f64)| match *place {
            Some(place) => Loading { place, factor: 1.0, own: 0.0 },
            None => Loading { place: core.nrows(), factor: 0.0, own },
        };
        let loadings = places.iter().zip(&inverse.diagonal).map(loading).collect();
        let mut covariance = Covariance { core: inverse.bordered(context), loadings };
        self.levels
            .iter()
            .for_each(|&col| covariance.loadings[col].factor = -diagonal[col] * inverse.diagonal[col]);
        if !self.levels.is_empty() {
            covariance.border(&self.latent);
        }
        Some(covariance)
    }

    /// The diagonal entry of `F` for a coordinate outside the core.
    fn influence(&self, covariance: &Covariance, col: usize) -> f64 {
        let (own, variance) =
            (covariance.loadings[col].own, covariance.between(&[(col, 1.0)], &[(col, 1.0)]));
        let penalty = own.recip() - self.system.diagonal[col];
        if own > 0.0 { 1.0 - penalty * variance } else { 0.0 }
    }

    fn freedom(&self, covariance: &Covariance, prior: &Prior) -> Vec<f64> {
        let (mut hessian, side) = (self.system.core.clone(), self.system.core.nrows());
        mirror(&mut hessian);
        let influence = |&col: &usize| match covariance.place(col) {
            Some(place) => dot(&covariance.core.col_as_slice(place)[..side], hessian.col_as_slice(place)),
            None => self.influence(covariance, col),
        };
        prior
            .penalties
            .iter()
            .map(|it| it.columns.iter().map(influence).sum::<f64>().max(0.0).min(it.columns.len() as f64))
            .collect()
    }

    /// Without an effect, `e' V^-1 e` is a sum of squared normals, weighted by the eigenvalues of the term's block of
    /// `F`. Satterthwaite's multiple of a chi-squared has the same mean and variance.
    fn test(
        &self,
        covariance: &Covariance,
        term: &Roughness,
        effects: &[f64],
        noise: f64,
        context: &Context,
    ) -> Option<Wald> {
        let places: Option<Vec<usize>> = term.columns.iter().map(|&col| covariance.place(col)).collect();
        let (mut statistic, mut trace, mut squares) = (0.0, 0.0, 0.0);
        if let Some(places) = places {
            let (width, side, lower) = (places.len(), self.system.core.nrows(), &self.system.core);
            let rows = Mat::from_fn(side, width, |row, at| covariance.core[(row, places[at])]);
            let columns =
                Mat::from_fn(side, width, |row, at| lower[(row.max(places[at]), row.min(places[at]))]);
            let block = product(rows.transpose(), columns.as_ref(), &context.threads);
            for col in 0..width {
                trace += block[(col, col)];
                squares += (0..width).map(|row| block[(row, col)] * block[(col, row)]).sum::<f64>();
            }
            let ridge = |row, col| if row == col { 1.0 + CENTRED } else { 1.0 };
            let variance = Mat::from_fn(width, width, |row, col| ridge(row, col) * rows[(places[row], col)]);
            if trace > CENTRED {
                let (root, mut white) = (inverse_root(variance, context)?, vec![0.0; width]);
                for (at, &col) in term.columns.iter().enumerate() {
                    add_scaled(&mut white, effects[col], root.col_as_slice(at));
                }
                statistic = dot(&white, &white);
            }
        } else {
            for &col in term.columns.iter().filter(|&&col| covariance.loadings[col].own > 0.0) {
                let influence = self.influence(covariance, col);
                statistic += effects[col].powi(2) / covariance.loadings[col].own;
                (trace, squares) = (trace + influence, squares + influence * influence);
            }
        }
        Some(match trace > CENTRED && squares > 0.0 {
            true => Wald { statistic: statistic / noise * trace / squares, freedom: trace * trace / squares },
            false => Wald { statistic: 0.0, freedom: 1.0 },
        })
    }
}
