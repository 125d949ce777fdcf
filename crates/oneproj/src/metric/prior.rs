//! The prior metric for labelled rows, chosen by how well it classifies rows that it was not made from.
//!
//! The candidates are `discriminants + share * whitening`, over a few shrinkages and shares. The
//! Euclidean metric takes over if it is clearly better than the best of them.

use std::fmt;

use faer::Mat;

use super::discriminant::{Scatter, Shrinkage};
use super::neighbours::{Nearest, QUERIES, Search, search};
use super::{Frame, Labels, Moments};
use crate::context::Context;
use crate::error::Result;
use crate::linalg::blocks::{cast, image, product};
use crate::linalg::eigen::Eigen;
use crate::linalg::{Matrix, Threads};

/// In order of preference, since a tie goes to the first.
const SHRINKAGES: [Shrinkage; 6] = [
    Shrinkage { size: 1.5, power: 0.5 },
    Shrinkage { size: 1.5, power: 0.0 },
    Shrinkage { size: 0.3, power: 0.5 },
    Shrinkage { size: 0.3, power: 1.0 },
    Shrinkage { size: 7.5, power: 0.0 },
    Shrinkage { size: 0.03, power: 0.5 },
];
const SHARES: [f32; 4] = [0.3, 0.06, 2.0, 0.0];
/// The most rows that take part, and the held-out rows after which no further fold is run.
const MOST_ROWS: usize = 8000;
const ENOUGH_QUERIES: usize = 1500;
const FOLDS: usize = 5;
/// A sample keeps at least this many rows of each class that it takes, so that they have neighbours.
const CLASS_SAMPLE: usize = 20;
/// A row's score is the share of these votes that label it rightly, which is steadier than any one.
const VOTES: [usize; 3] = [1, 3, 5];
/// The standard errors by which a Euclidean metric must win. In the features' own units it must win
/// by more, since it is the one choice that depends on them.
const CLEAR: f64 = 0.5;
const CLEAR_WITH_UNITS: f64 = 1.5;

/// The metric that learning starts from and is pulled towards. It prints as a phrase.
#[derive(Clone, Copy, Debug)]
pub struct Prior(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Discriminant(Shrinkage, f32),
    WithoutUnits,
    WithUnits,
}

impl fmt::Display for Prior {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Discriminant(Shrinkage { size, power }, share) => {
                write!(out, "discriminants + {share} x whitening, at shrinkage {size} with power {power}")
            }
            Kind::WithoutUnits => out.write_str("Euclidean, each feature divided by its range"),
            Kind::WithUnits => out.write_str("Euclidean"),
        }
    }
}

struct Fold {
    queries: Vec<usize>,
    known: Vec<usize>,
}

impl Prior {
    /// Whether it is made from the classes' means and scatter.
    pub fn is_discriminant(self) -> bool {
        matches!(self.0, Kind::Discriminant(..))
    }

    /// The best prior, and the frame in which it is the identity. Once `has_time` returns false, the
    /// choice is made from the folds that are complete.
    pub fn choose(
        features: &Matrix,
        labels: &Labels,
        context: &mut Context,
        has_time: &mut dyn FnMut() -> bool,
    ) -> Result<(Self, Frame)> {
        Self::choose_on_sample(features, labels, None, context, has_time)
    }

    /// The same, but made from the `moments` of all the rows once a sample of them has chosen its form.
    pub fn choose_on_sample(
        features: &Matrix,
        labels: &Labels,
        moments: Option<&Moments>,
        context: &mut Context,
        has_time: &mut dyn FnMut() -> bool,
    ) -> Result<(Self, Frame)> {
        labels.check(features)?;
        labels.check_learnable()?;
        let frame = Frame::without_units(features, context)?;
        let folds = folds(labels, context);
        let (best, mut scores, done) = best_discriminant(&frame, labels, &folds, context, has_time);
        let (folds, threads) = (&folds[..done], &context.threads);

        let mut kind = best;
        let plain = euclidean_scores(frame.points(), labels, folds, threads, has_time);
        if let Some(plain) = plain.filter(|plain| is_clearly_better(plain, &scores, CLEAR)) {
            (kind, scores) = (Kind::WithoutUnits, plain);
        }
        if has_time() {
            let own = Frame::with_units(features)?;
            let plain = euclidean_scores(own.points(), labels, folds, threads, has_time);
            if plain.is_some_and(|plain| is_clearly_better(&plain, &scores, CLEAR_WITH_UNITS)) {
                return Ok((Self(Kind::WithUnits), own.within_span(1.0, threads)?));
            }
        }
        if let Kind::Discriminant(shrinkage, share) = kind {
            let scatter = match moments.and_then(|moments| frame.spread_of(moments)) {
                Some(spread) => Scatter::of(spread, context),
                None => Scatter::new(frame.points(), labels, &labels.weighty_rows(), context),
            };
            let threads = &context.threads;
            if let Some(map) =
                scatter.maps(shrinkage, threads).and_then(|maps| combine(&maps, share, threads))
            {
                return Ok((Self(kind), frame.then(map, threads)));
            }
        }
        Ok((Self(Kind::WithoutUnits), frame))
    }
}

/// Deals a sample of the rows into folds, class by class.
fn folds(labels: &Labels, context: &mut Context) -> Vec<Fold> {
    let mut rows = labels.weighty_rows();
    context.rng.shuffle(&mut rows);
    let mut groups = labels.groups(&rows);
    context.rng.shuffle(&mut groups);
    let share = MOST_ROWS as f64 / rows.len() as f64;
    let sampled = |group: &Vec<usize>| ((share * group.len() as f64) as usize).max(CLASS_SAMPLE);
    let sample: Vec<_> =
        groups.iter().flat_map(|group| &group[..sampled(group).min(group.len())]).take(MOST_ROWS).collect();
    let part = |fold: usize, is_held_out: bool| {
        sample
            .iter()
            .enumerate()
            .filter(|(at, _)| (at % FOLDS == fold) == is_held_out)
            .map(|(_, &&row)| row)
            .collect()
    };
    let count = (ENOUGH_QUERIES * FOLDS).div_ceil(sample.len()).min(FOLDS).min(sample.len());
    (0..count).map(|fold| Fold { queries: part(fold, true), known: part(fold, false) }).collect()
}

/// The best candidate, the score of each held-out row under it, and the folds that there was time for.
fn best_discriminant(
    frame: &Frame,
    labels: &Labels,
    folds: &[Fold],
    context: &mut Context,
    has_time: &mut dyn FnMut() -> bool,
) -> (Kind, Vec<f64>, usize) {
    // The axes of a span are arbitrary, so their own variances mean nothing.
    let mut shrinkages = SHRINKAGES.to_vec();
    if frame.is_span() {
        shrinkages.iter_mut().for_each(|shrinkage| shrinkage.power = 0.0);
        shrinkages.dedup_by_key(|shrinkage| shrinkage.size);
    }
    let (mut scores, mut done) = (vec![Vec::new(); shrinkages.len() * SHARES.len()], 0);
    'folds: for fold in folds {
        let scatter = Scatter::new(frame.points(), labels, &fold.known, context);
        let mut fresh = Vec::new();
        for &shrinkage in &shrinkages {
            if !has_time() {
                break 'folds;
            }
            fresh.extend(match scatter.maps(shrinkage, &context.threads) {
                Some(maps) => blend_scores(&maps, frame.points(), labels, fold, &context.threads),
                None => SHARES.map(|_| vec![0.0; fold.queries.len()]),
            });
        }
        scores.iter_mut().zip(fresh).for_each(|(scores, fresh)| scores.extend(fresh));
        done += 1;
    }
    let totals: Vec<f64> = scores.iter().map(|scores| scores.iter().sum()).collect();
    let best = (0..totals.len()).fold(0, |best, at| if totals[at] > totals[best] + 1e-9 { at } else { best });
    let kind = Kind::Discriminant(shrinkages[best / SHARES.len()], SHARES[best % SHARES.len()]);
    (kind, scores.swap_remove(best), done)
}

/// For each of the [`SHARES`], the score of each held-out row.
fn blend_scores(
    maps: &[Mat<f32>; 2],
    points: &Matrix,
    labels: &Labels,
    fold: &Fold,
    threads: &Threads,
) -> [Vec<f64>; SHARES.len()] {
    let known = maps.each_ref().map(|map| image(map, points, &fold.known, threads));
    let norms = known
        .each_ref()
        .map(|known| known.col_iter().map(|point| point.squared_norm_l2()).collect::<Vec<_>>());
    let mut scores = SHARES.map(|_| Vec::new());
    for queries in fold.queries.chunks(QUERIES) {
        let [first, second] = [0, 1].map(|at| {
            product(image(&maps[at], points, queries, threads).transpose(), known[at].as_ref(), threads)
        });
        let mut searches = SHARES.map(|_| Search::new(queries.len(), VOTES[VOTES.len() - 1]));
        let mut distances = vec![0.0; queries.len()];
        for (col, &row) in fold.known.iter().enumerate() {
            for (search, share) in searches.iter_mut().zip(SHARES) {
                let (norm, products) = (
                    norms[0][col] + share * norms[1][col],
                    first.col_as_slice(col).iter().zip(second.col_as_slice(col)),
                );
                distances
                    .iter_mut()
                    .zip(products)
                    .for_each(|(out, (a, b))| *out = norm - 2.0 * (a + share * b));
                search.offer(row, &distances, |_| true);
            }
        }
        for (scores, search) in scores.iter_mut().zip(&searches) {
            scores.extend(
                queries.iter().zip(&search.nearest).map(|(&row, nearest)| score(row, nearest, labels)),
            );
        }
    }
    scores
}

fn euclidean_scores(
    points: &Matrix,
    labels: &Labels,
    folds: &[Fold],
    threads: &Threads,
    has_time: &mut dyn FnMut() -> bool,
) -> Option<Vec<f64>> {
    let (mut scores, wanted) = (Vec::new(), VOTES[VOTES.len() - 1]);
    for Fold { queries, known } in folds {
        let nearest = search((points, queries), (points, known), wanted, |_, _| true, threads, has_time)?;
        scores.extend(queries.iter().zip(&nearest).map(|(&row, nearest)| score(row, nearest, labels)));
    }
    Some(scores)
}

fn score(row: usize, nearest: &Nearest, labels: &Labels) -> f64 {
    let right =
        VOTES.iter().filter(|&&count| nearest.vote(count, &labels.classes) == Some(labels.classes[row]));
    labels.weights[row] * right.count() as f64 / VOTES.len() as f64
}

/// Whether the sum of the rows' gains is above so many standard `errors`.
fn is_clearly_better(scores: &[f64], others: &[f64], errors: f64) -> bool {
    let gains = scores.iter().zip(others).map(|(score, other)| score - other);
    gains.clone().sum::<f64>() > errors * gains.map(|gain| gain * gain).sum::<f64>().sqrt()
}

/// One map with independent rows, whose squared distance is the first map's plus `share` of the second's.
fn combine([first, second]: &[Mat<f32>; 2], share: f32, threads: &Threads) -> Option<Mat<f64>> {
    let (count, side) = (first.nrows(), first.ncols());
    let more = if share > 0.0 || count == 0 { second.nrows() } else { 0 };
    let root = if count == 0 { 1.0 } else { share.sqrt() };
    let stacked = Mat::from_fn(count + more, side, |row, col| match row.checked_sub(count) {
        None => first[(row, col)],
        Some(row) => root * second[(row, col)],
    });
    let stacked: Mat<f64> = cast(stacked.as_ref());
    let eigen = Eigen::new(product(stacked.as_ref(), stacked.transpose(), threads).as_ref(), threads)?;
    let dependent = eigen.values.partition_point(|&value| value <= 1e-12 * eigen.spectral_norm());
    let independent = eigen.vectors.subcols(dependent, eigen.values.len() - dependent);
    (independent.ncols() > 0).then(|| product(independent.transpose(), stacked.as_ref(), threads))
}
