//! The sweeps, and when they give way to a step on their face.

use super::block::Block;
use super::face::Face;
use super::hessian::{AugmentedHessian, Image};
use super::term::Term;
use crate::context::{Context, Stopped};
use crate::linalg::vector::difference;
use crate::linalg::{Matrix, Row};

/// The share by which a general row's penalty stiffens a typical coordinate. More steadies the multiplier, and slows the sweeps.
const STIFFENING: f64 = 0.3;
/// A round of sweeps leaves out the coordinates that rest, until the others have gained this factor.
const ROUND: f64 = 1e-2;
/// Sweeps keep to the order of memory while each gains this factor. A random order copes with correlated columns.
const ORDERLY: f64 = 0.3;
/// A random order is one of so many runs of neighbours, which memory delivers faster than single coordinates.
const RUNS: usize = 2000;
/// After so many sweeps a round counts as slow.
const LONGEST_ROUND: usize = 12;

/// What a [`CoordinateDescent`] is to reach, and may spend. Progress is measured by `sum curvature * step^2` over one sweep.
pub struct Effort {
    pub goal: f64,
    /// A coordinate that would gain less than this stays at rest. Rounding is no reason to leave zero.
    pub noise: f64,
    /// The work that an exact answer is worth, and the work after which it returns in any case.
    pub spare: f64,
    pub most: f64,
}

pub struct CoordinateDescent {
    pub(super) hessian: AugmentedHessian,
    pub(super) terms: Vec<Term>,
    /// The gradient at `start`, without the general rows.
    gradient: Vec<f64>,
    start: Vec<f64>,
    pub(super) point: Vec<f64>,
    /// That of the way from `start`. The part of the rows also holds their multipliers, and their misses at the start.
    pub(super) image: Image,
    pub(super) multipliers: Vec<f64>,
    /// The last factor.
    pub(super) face: Option<Face>,
    /// All work so far, and how much of it has not yet been matched by work on faces.
    pub work: f64,
    pub(super) credit: f64,
    is_shuffled: bool,
    /// The coordinates that the next round sweeps, and the last sweep. Both carry over from one call to the next.
    restless: Vec<usize>,
    last: Option<Sweep>,
}

/// What a sweep did.
#[derive(Clone, Copy, Default)]
struct Sweep {
    progress: f64,
    /// The largest share of that.
    largest: f64,
    /// The coordinates that came to rest, or left it.
    changes: usize,
}

/// The factor on a general `row` under which its squared miss is a suitable penalty, if the Hessian has this `diagonal`.
pub fn penalty_root(row: Row, diagonal: &[f64]) -> f64 {
    let ratios = row.nonzeros().map(|(col, value)| diagonal[col] / (value * value));
    let mut ratios: Vec<f64> = ratios.filter(|ratio| ratio.is_normal()).collect();
    match ratios.len() {
        0 => 1.0,
        count => (STIFFENING * *ratios.select_nth_unstable_by(count / 2, f64::total_cmp).1).sqrt(),
    }
}

impl CoordinateDescent {
    /// Row `j` of `links` holds the entries of coordinate `j` in the general rows, each scaled by its [`penalty_root`].
    pub fn new(block: Block, links: Matrix<'static>) -> Self {
        let mut hessian = AugmentedHessian::new(block, links);
        // A column of zeros has no slope either. It only has to reach the least of its own term.
        hessian.diagonal.iter_mut().for_each(|entry| *entry = entry.max(f64::MIN_POSITIVE.sqrt()));
        let [gradient, start, point, multipliers] = Default::default();
        let (terms, image) = Default::default();
        let (face, work, credit, is_shuffled) = Default::default();
        Self {
            hessian,
            terms,
            gradient,
            start,
            point,
            image,
            multipliers,
            face,
            work,
            credit,
            is_shuffled,
            restless: Vec::new(),
            last: None,
        }
    }

    pub fn into_block(self) -> Block {
        self.hessian.block
    }

    /// Poses a problem. Each coordinate has a term, a start and a slope there. Each row has limits, a value at the start and a multiplier.
    pub fn pose(
        &mut self,
        coordinates: impl Iterator<Item = (Term, f64, f64)>,
        rows: impl Iterator<Item = (Term, f64, f64)>,
    ) {
        (self.terms, self.start, self.gradient) = coordinates.collect();
        (self.image, self.multipliers) = (self.hessian.image(), Vec::new());
        for ((limits, value, multiplier), force) in rows.zip(&mut self.image.of_rows) {
            let slack = limits.clamp(value + multiplier);
            *force = multiplier + (value - slack);
            self.terms.push(limits);
            self.start.push(slack);
            self.gradient.push(0.0);
            self.multipliers.push(multiplier);
        }
        self.point.clone_from(&self.start);
        self.last = None;
    }

    pub fn point(&self) -> &[f64] {
        &self.point[..self.hessian.block.len()]
    }

    /// Those of the general rows. One whose slack is not at a limit has none.
    pub fn multipliers(&self) -> impl Iterator<Item = f64> {
        let slacks = self.terms.iter().zip(&self.point).skip(self.hessian.block.len());
        slacks.zip(&self.multipliers).map(|((limits, &slack), &y)| limits.multiplier(slack, -y))
    }

    /// `s' H s` for the way `s` from the start.
    pub fn curvature(&self) -> f64 {
        self.hessian.block.curvature(&difference(self.point(), &self.start), &self.image.of_block)
    }

    pub fn has_gram(&self) -> bool {
        self.hessian.block.gram.is_some()
    }

    /// `R point`.
    pub fn product(&self, point: &[f64]) -> Vec<f64> {
        let (columns, entries) = (&self.hessian.block.columns, point.iter().enumerate());
        let mut product = vec![0.0; columns.cols()];
        entries
            .filter(|entry| *entry.1 != 0.0)
            .for_each(|(at, &value)| columns.add_row(at, value, &mut product));
        product
    }

    #[inline(always)]
    pub(super) fn slope(&self, at: usize) -> f64 {
        self.gradient[at] + self.hessian.slope(at, self.point[at] - self.start[at], &self.image)
    }

    #[inline(always)]
    pub(super) fn move_to(&mut self, at: usize, value: f64) {
        self.hessian.add(at, value - self.point[at], &mut self.image);
        self.point[at] = value;
        self.spend(self.hessian.costs(at)[1]);
    }

    #[inline(always)]
    fn spend(&mut self, work: f64) {
        self.work += work;
        self.credit += work;
    }

    /// By how much each general row misses its slack.
    pub(super) fn misses(&self) -> Vec<f64> {
        self.image.of_rows.iter().zip(&self.multipliers).map(|(force, y)| force - y).collect()
    }

    pub(super) fn raise_multipliers(&mut self, changes: &[f64]) {
        for ((force, y), change) in self.image.of_rows.iter_mut().zip(&mut self.multipliers).zip(changes) {
            (*force, *y) = (*force + change, *y + change);
        }
    }

    /// The coordinates that are not at rest.
    pub(super) fn free(&self) -> Vec<usize> {
        (0..self.point.len()).filter(|&at| self.terms[at].is_free(self.point[at])).collect()
    }

    /// Descends, and returns the progress of its last sweep over all coordinates.
    pub fn minimise(&mut self, effort: &Effort, context: &mut Context) -> Result<f64, Stopped> {
        let (limit, mut spare) = (self.work + effort.most, effort.spare);
        // Sweeps would leave the null space of a wide problem, which a factor keeps to.
        let is_smooth = self.terms[..self.hessian.block.len()].iter().all(|term| term.is_smooth());
        let mut is_exact = is_smooth && self.step_on_face(&mut spare, context)?;
        loop {
            self.form_gram(spare, context);
            let before = self.last.map_or(f64::INFINITY, |last| last.progress);
            if let Some(first) = self.last {
                is_exact = self.round(first, effort, &mut spare, limit, context)?;
            }
            self.restless = (0..self.point.len()).collect();
            let Sweep { progress, changes, .. } = self.sweep(effort.noise, context)?;
            let is_met = progress <= effort.goal && (is_exact || self.face_price() > spare + self.credit);
            // An exact step that changes nothing and gains nothing has only rounding left.
            let is_stuck = is_exact && changes == 0 && progress >= ROUND * before;
            if is_met || is_stuck || self.work >= limit || !progress.is_finite() {
                return Ok(progress);
            }
        }
    }

    /// Sweeps the restless coordinates after a `first` sweep over all, and then steps on their face if that is due.
    /// Returns whether that step was exact.
    fn round(
        &mut self,
        first: Sweep,
        effort: &Effort,
        spare: &mut f64,
        limit: f64,
        context: &mut Context,
    ) -> Result<bool, Stopped> {
        let (goal, began, price) =
            (f64::max(0.5 * effort.goal, ROUND * first.progress), self.work, self.face_price());
        let (mut last, mut count) = (first, 0);
        let is_settled = |last: Sweep, restless: &[usize]| last.changes <= restless.len() / 100;
        while last.progress > goal && count < LONGEST_ROUND {
            if price <= *spare + self.credit
                && (is_settled(last, &self.restless) || self.work - began >= price)
            {
                break;
            }
            let next = self.sweep(effort.noise, context)?;
            self.is_shuffled |= next.progress > ORDERLY * last.progress;
            (last, count) = (next, count + 1);
        }
        let is_exact = self.step_on_face(spare, context)?;
        if !is_exact && count == LONGEST_ROUND {
            // While the face still changes, its optimum is worth no more than the sweeps were.
            let worth = if is_settled(last, &self.restless) { self.work } else { 2.0 * (self.work - began) };
            self.step_by_conjugate_gradients(limit.min(self.work + worth), effort.goal, context)?;
        }
        Ok(is_exact)
    }

    /// Turns to the Gram matrix once the sweeps have cost as much, unless most of it would go unused.
    fn form_gram(&mut self, spare: f64, context: &Context) {
        if 2 * self.free().len() >= self.point.len()
            && self.hessian.block.form_gram_within(self.work + spare, &context.threads)
        {
            let mut image = self.hessian.image();
            let way = self.point.iter().zip(&self.start).enumerate();
            way.for_each(|(at, (to, from))| self.hessian.add(at, to - from, &mut image));
            self.image.of_block = image.of_block;
        }
    }

    /// Minimises along each restless coordinate in turn, and then moves the multipliers. One that rests by a margin
    /// beyond any step of the last sweep is dropped.
    fn sweep(&mut self, noise: f64, context: &mut Context) -> Result<Sweep, Stopped> {
        context.check()?;
        let mut runs: Vec<&[usize]> =
            self.restless.chunks(self.restless.len().div_ceil(RUNS).max(1)).collect();
        if self.is_shuffled {
            context.rng.shuffle(&mut runs);
        }
        let (order, mut sweep, mut is_kept) =
            (runs.concat(), Sweep::default(), vec![false; self.point.len()]);
        let safe = self.last.map_or(f64::INFINITY, |last| last.largest);

        for (place, &at) in order.iter().enumerate() {
            order.get(place + 3).into_iter().for_each(|&soon| self.hessian.block.moves().fetch(soon));
            let (term, x, slope, curvature) =
                (self.terms[at], self.point[at], self.slope(at), self.hessian.diagonal[at]);
            let (violation, is_free) = (term.violation(x, slope), term.is_free(x));
            self.spend(self.hessian.costs(at)[0]);
            if violation > 0.0 && (is_free || violation * violation > noise * curvature) {
                let value = term.minimiser(x, slope, curvature);
                let gain = curvature * (value - x) * (value - x);
                self.move_to(at, value);
                sweep.progress += gain;
                sweep.largest = sweep.largest.max(gain);
                sweep.changes += usize::from(term.is_free(value) != is_free);
            }
            is_kept[at] = violation >= 0.0 || violation * violation <= safe * curvature;
        }
        self.restless.retain(|&at| is_kept[at]);
        let misses = self.misses();
        self.raise_multipliers(&misses);
        sweep.progress += misses.iter().map(|miss| miss * miss).sum::<f64>();
        Ok(*self.last.insert(sweep))
    }
}
