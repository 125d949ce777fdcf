//! What the rows leave uncertain in a smooth model, with its penalties read as Gaussian priors (Wahba 1983; Wood 2017).
//!
//! With `H` Fisher's information and `P` the penalties' Hessian, the covariance is `V = noise (H + P)^-1`. It takes
//! no notice of the shapes: a constraint that binds in one sample need not bind in the truth. The degrees of
//! freedom, the diagonal of `F = (H + P)^-1 H`, do: they are counted on the face where the fit lies.
//!
//! The strengths are estimates too. Where they have shrunk a term to nothing or to a line, intervals and tests are
//! those of a fit under [weaker ones](super::strengths::Strengths::doubtful), which is one Newton step away.

use faer::Mat;

use super::core::{Core, MOST_DENSE, inverse_root};
use super::covariance::{Covariance, Loading, Transfer};
use super::goodness::Goodness;
use super::noise::Noise;
use super::prior::{Prior, Roughness, Spring};
use super::smoothness::{Smooth, Smoothness};
use crate::context::Context;
use crate::glm::{Glm, Source};
use crate::linalg::Hessian;
use crate::linalg::blocks::{mirror, product};
use crate::linalg::two_level::{Alone, Partition};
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
    /// The mean loss's Hessian on the covariance's core.
    hessian: Mat<f64>,
}

impl Uncertainty {
    /// An entry of Fisher's information, or zero for a coordinate of a term that is too wide to keep that.
    pub fn information(&self, one: usize, other: usize) -> f64 {
        let places = self.covariance.place(one).zip(self.covariance.place(other));
        places.map_or(0.0, |places| self.hessian[places])
    }
}

/// A statistic that is about chi-squared with this `freedom` if its term has no effect.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Wald {
    pub statistic: f64,
    pub freedom: f64,
}

/// The loss's Hessian, in both triangles and with the levels of the widest category eliminated by their Schur complement.
///
/// Given the other coordinates, those levels are independent, and each makes up for the mean score of its own rows.
/// Taking that for the mean score of all rows leaves one latent variable in place of one for each level.
struct Information<'a> {
    core: Core,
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
            information.infer(
                (priors, &freedom),
                model.shapes.constraints(),
                (solution, centre),
                &noise,
                context,
            )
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
        let mut core = Core::new(hessian, prior.penalties, levels);
        let latent = core.eliminate(levels, &prior.diagonal(&core.diagonal), context);
        mirror(&mut core.lower);
        match latent {
            Some(latent) => Self { core, transfers, levels, latent },
            None => Self { core, transfers, levels: &[], latent: Vec::new() },
        }
    }

    /// The degrees of freedom and the uncertainty. The `noise` depends on the former.
    fn infer(
        &self,
        ([mut likeliest, doubtful], searched): ([Prior<'a>; 2], &[f64]),
        shapes: &'a Constraints,
        (Solution { point, multipliers, .. }, centre): (&Solution, &[f64]),
        noise: &dyn Fn(&[f64]) -> Noise,
        context: &Context,
    ) -> Option<(Vec<f64>, Option<Uncertainty>)> {
        let (mut covariance, mut released) = (self.covariance(&doubtful, context)?, vec![0.0; point.len()]);
        likeliest.evaluate(centre, 1.0, &mut released);
        doubtful.evaluate(centre, -1.0, &mut released);
        let (mut shift, mut middle) = (covariance.times(&released), point.clone());
        let outside = self.outside(&doubtful, context)?;
        for (term, alone) in &outside {
            let mut own: Vec<f64> =
                doubtful.penalties[*term].columns.iter().map(|&col| released[col]).collect();
            alone.solve(&mut own);
            for (at, &col) in doubtful.penalties[*term].columns.iter().enumerate() {
                (shift[col], covariance.loadings[col].own) = (own[at], alone.variances[at]);
            }
        }
        add_scaled(&mut shift, 1.0, &difference(centre, point));
        add_scaled(&mut middle, 1.0, &shift);
        for transfer in self.transfers {
            transfer.apply(&mut shift);
            transfer.apply(&mut middle);
        }
        covariance.transfer(self.transfers);

        let diagonal = likeliest.diagonal(&self.core.diagonal);
        let binding = multipliers.iter().enumerate().filter(|entry| *entry.1 != 0.0);
        likeliest.face =
            binding.map(|(at, &side)| Spring::holding(shapes, at, side, RIGID, &diagonal)).collect();
        let freedom = if likeliest.face.is_empty() && likeliest.strengths == doubtful.strengths {
            self.freedom(&covariance, &likeliest, searched)
        } else {
            let mut on_face = self.covariance(&likeliest, context)?;
            on_face.transfer(self.transfers);
            self.freedom(&on_face, &likeliest, searched)
        };

        let (noise, spare) = (noise(&freedom).value(), noise(&freedom).uncertain());
        let test = |(at, term): (usize, &Roughness)| {
            let Some((_, alone)) = outside.iter().find(|it| it.0 == at) else {
                return self.test(&covariance, term, &middle, noise, context);
            };
            // The weights of the squared normals are not known, and ones are the most cautious guess.
            let square = alone.square(&Vec::from_iter(term.columns.iter().map(|&col| middle[col])));
            Some(Wald::new(square / noise, alone.freedom, alone.freedom * alone.freedom.min(1.0)))
        };
        let tests = doubtful.penalties.iter().enumerate().map(test);
        let tests = tests.collect::<Option<_>>().filter(|_| noise > 0.0 && is_finite(&shift));
        let uncertainty = tests.zip(covariance.scaled(noise));
        Some((
            freedom,
            uncertainty.map(|(tests, covariance)| Uncertainty {
                covariance,
                shift,
                spare,
                tests,
                hessian: self.core.lower.clone(),
            }),
        ))
    }

    /// The curves and lattices outside the core, each as if the other terms were known but for their means.
    fn outside(&self, prior: &Prior, context: &Context) -> Option<Vec<(usize, Alone)>> {
        let (Core { hessian, places, .. }, penalties) = (&self.core, prior.penalties);
        let is_outside = |term: &Roughness| !term.is_ridge && places[term.columns[0]].is_none();
        let terms: Vec<usize> = (0..penalties.len()).filter(|&at| is_outside(&penalties[at])).collect();
        if terms.is_empty() {
            return Some(Vec::new());
        }
        let partition = Partition::new(penalties.iter().map(Roughness::table), places.len());
        let each = Alone::each((hessian, &prior.hessian(places.len())), &partition, &terms, context)?;
        Some(terms.into_iter().zip(each).collect())
    }

    /// At a noise of one, and before the transfers.
    fn covariance(&self, prior: &Prior, context: &Context) -> Option<Covariance> {
        let (Core { places, diagonal, lower, .. }, inverse) =
            (&self.core, self.core.inverse(prior, context)?);
        let loading = |(place, &own): (&Option<usize>, &f64)| match *place {
            Some(place) => Loading { place, factor: 1.0, own: 0.0 },
            None => Loading { place: lower.nrows(), factor: 0.0, own },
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
        let penalty = own.recip() - self.core.diagonal[col];
        if own > 0.0 { 1.0 - penalty * variance } else { 0.0 }
    }

    /// A curve or a lattice outside the core keeps the freedom that was `searched` out.
    fn freedom(&self, covariance: &Covariance, prior: &Prior, searched: &[f64]) -> Vec<f64> {
        let (hessian, side) = (&self.core.lower, self.core.lower.nrows());
        let influence = |&col: &usize| match covariance.place(col) {
            Some(place) => dot(&covariance.core.col_as_slice(place)[..side], hessian.col_as_slice(place)),
            None => self.influence(covariance, col),
        };
        let freedom = |(term, &searched): (&Roughness, &f64)| {
            let is_counted = term.is_ridge || term.columns.iter().all(|&col| covariance.place(col).is_some());
            let sum = if is_counted { term.columns.iter().map(influence).sum() } else { searched };
            sum.max(0.0).min(term.columns.len() as f64)
        };
        prior.penalties.iter().zip(searched).map(freedom).collect()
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
            let (width, side, lower) = (places.len(), self.core.lower.nrows(), &self.core.lower);
            let [mut rows, mut columns] = [(); 2].map(|()| Mat::zeros(side, width));
            for (at, &place) in places.iter().enumerate() {
                rows.col_as_slice_mut(at).copy_from_slice(&covariance.core.col_as_slice(place)[..side]);
                columns.col_as_slice_mut(at).copy_from_slice(lower.col_as_slice(place));
            }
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
        Some(Wald::new(statistic / noise, trace, squares))
    }
}

impl Wald {
    /// For a `sum` of squared normals, under weights that have this `trace` and these `squares`.
    fn new(sum: f64, trace: f64, squares: f64) -> Self {
        match trace > CENTRED && squares > 0.0 {
            true => Self { statistic: sum * trace / squares, freedom: trace * trace / squares },
            false => Self { statistic: 0.0, freedom: 1.0 },
        }
    }
}
