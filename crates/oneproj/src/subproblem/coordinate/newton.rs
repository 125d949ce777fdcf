//! Steps of all free coordinates at once.

use super::descent::CoordinateDescent;
use super::face::{Face, FaceStep};
use crate::context::{Context, Stopped};
use crate::linalg::ConjugateGradients;
use crate::linalg::vector::{add_scaled, dot};

/// Conjugate gradients stop when the square of their residual has fallen by this factor. By then the face has mostly changed.
const ENOUGH: f64 = 1e-4;
/// The trials of a projected search.
const MOST_TRIALS: usize = 6;
/// The iterations of a correction within which its price must halve.
const PATIENCE: usize = 20;

/// What some coordinates' slopes would cost a certificate.
pub type Price<'a> = dyn Fn(&mut dyn Iterator<Item = (usize, f64)>) -> f64 + 'a;

impl CoordinateDescent {
    /// What a step on the face of these `members` would cost.
    fn price(&self, members: &[usize]) -> f64 {
        let known = self.face.as_ref().filter(|face| face.members == members);
        known.map_or_else(|| Face::cost(&self.hessian, members).0, |_| 0.0)
    }

    /// That of a step on the present face.
    pub fn face_price(&self) -> f64 {
        self.price(&self.free())
    }

    /// The factor of `members`, if `spare` and the sweeps' credit pay for it.
    fn take_face(
        &mut self,
        members: &[usize],
        spare: &mut f64,
        context: &Context,
    ) -> Result<Option<Face>, Stopped> {
        let price = self.price(members);
        if price > *spare + self.credit {
            return Ok(None);
        }
        self.credit -= (price - *spare).max(0.0);
        (*spare, self.work) = ((*spare - price).max(0.0), self.work + price);
        let known = self.face.take().filter(|face| face.members == members);
        let face = known.or_else(|| Face::new(&self.hessian, members.to_vec(), context));
        context.check().map(|()| face)
    }

    /// The slopes along free `members`, with those of their terms.
    fn slopes(&self, members: &[usize]) -> Vec<f64> {
        members.iter().map(|&at| self.slope(at) + self.terms[at].multiplier(self.point[at], 0.0)).collect()
    }

    /// Turns the `step` of `members` into one that also removes these `misses` of the general rows.
    fn under_rows(
        &self,
        members: &[usize],
        step: Vec<f64>,
        misses: &[f64],
        solve: &mut dyn FnMut(&mut [f64]),
    ) -> FaceStep {
        let (mut newton, mut normals) = (FaceStep::new(step, misses.len()), vec![Vec::new(); misses.len()]);
        for (place, &at) in members.iter().enumerate() {
            self.hessian.links.row(at).entries().for_each(|(row, value)| normals[row].push((place, value)));
        }
        for (row, normal) in normals.into_iter().enumerate() {
            newton.hold(normal, -misses[row], Some(row), solve);
        }
        newton
    }

    /// Follows Newton's step, if its factor is affordable. A coordinate that meets a bound or a kink stays there, and
    /// the others go on without it. Returns whether they reached their optimum.
    pub(super) fn step_on_face(&mut self, spare: &mut f64, context: &Context) -> Result<bool, Stopped> {
        let members = self.free();
        let Some(face) = self.take_face(&members, spare, context)? else { return Ok(false) };
        let mut step: Vec<f64> = self.slopes(&members).iter().map(|slope| -slope).collect();
        face.solve(&self.hessian, &mut step);
        let mut newton =
            self.under_rows(&members, step, &self.misses(), &mut |vector| face.solve(&self.hessian, vector));

        let mut values: Vec<f64> = members.iter().map(|&at| self.point[at]).collect();
        let pieces: Vec<_> = members.iter().map(|&at| self.terms[at].piece(self.point[at])).collect();
        // Beyond the price of another factor, more sweeps and a smaller face are the quicker way.
        let most =
            (Face::cost(&self.hessian, &members).0 / face.solve_cost(&self.hessian).max(1.0)) as usize + 8;
        let mut blocked = Vec::new();
        let is_exact = loop {
            context.check()?;
            blocked.iter().for_each(|&place| newton.step[place] = 0.0);
            let ends = pieces
                .iter()
                .zip(&newton.step)
                .map(|(piece, &step)| if step > 0.0 { piece.upper } else { piece.lower });
            let rooms = ends
                .enumerate()
                .map(|(place, end)| (((end - values[place]) / newton.step[place]).abs(), place, end));
            let first = rooms.filter(|room| room.0 < 1.0).min_by(|a, b| a.0.total_cmp(&b.0));
            let share = first.map_or(1.0, |first| first.0);
            add_scaled(&mut values, share, &newton.step);
            let Some((_, place, end)) = first else { break true };
            values[place] = end;
            newton.step.iter_mut().for_each(|step| *step *= 1.0 - share);
            blocked.push(place);
            self.work += face.solve_cost(&self.hessian);
            if blocked.len() > most
                || !newton
                    .hold(vec![(place, 1.0)], 0.0, None, &mut |vector| face.solve(&self.hessian, vector))
            {
                break false;
            }
        };
        members
            .iter()
            .zip(values)
            .zip(pieces)
            .for_each(|((&at, value), piece)| self.move_to(at, piece.clamp(value)));
        if is_exact {
            self.raise_multipliers(&newton.change);
        }
        self.face = Some(face);
        Ok(is_exact)
    }

    fn product_cost(&self, members: &[usize]) -> f64 {
        members.iter().flat_map(|&at| self.hessian.costs(at)).sum()
    }

    fn precondition(&self, members: &[usize], vector: &mut [f64]) {
        vector.iter_mut().zip(members).for_each(|(value, &at)| *value /= self.hessian.diagonal[at]);
    }

    /// Runs conjugate gradients on the face until the work reaches `limit`, and searches along their projected step.
    pub(super) fn step_by_conjugate_gradients(
        &mut self,
        limit: f64,
        goal: f64,
        context: &Context,
    ) -> Result<(), Stopped> {
        let members = self.free();
        let (slopes, cost) = (self.slopes(&members), self.product_cost(&members));
        let (mut solver, mut least, began) = (ConjugateGradients::new(slopes.clone()), 0.0, self.work);
        let multiply = |vector: &[f64], out: &mut [f64]| self.hessian.multiply(&members, vector, out);
        let mut work = 0.0;
        while began + work < limit
            && solver.iterate(|vector| self.precondition(&members, vector), multiply, least)
        {
            context.check()?;
            least = if work == 0.0 { goal.max(ENOUGH * solver.size) } else { least };
            work += cost;
        }
        let mut product = vec![0.0; members.len()];
        let found = (0..MOST_TRIALS).find_map(|trial| {
            let (share, from) =
                (0.5f64.powi(trial as i32), members.iter().map(|&at| (self.terms[at], self.point[at])));
            let to: Vec<f64> = from
                .zip(&solver.step)
                .map(|((term, x), step)| term.piece(x).clamp(x + share * step))
                .collect();
            let step: Vec<f64> = to.iter().zip(&members).map(|(to, &at)| to - self.point[at]).collect();
            multiply(&step, &mut product);
            work += cost;
            (dot(&slopes, &step) + 0.5 * dot(&step, &product) < 0.0).then_some(to)
        });
        (self.work, self.credit) = (self.work + work, self.credit + work);
        members.iter().zip(found.unwrap_or_default()).for_each(|(&at, value)| self.move_to(at, value));
        Ok(())
    }

    /// Newton's step on the face of the start, whatever it runs into, with the multipliers moved to suit: what a
    /// certificate corrects its dual point by. It is refined until `price`, of the slopes that are left along each
    /// coordinate, is at most one. An `intercept`, which no ridge holds, gets its best value.
    pub fn correction(
        &mut self,
        mut spare: f64,
        intercept: Option<usize>,
        price: &Price,
        context: &Context,
    ) -> Result<Vec<f64>, Stopped> {
        let (members, own) = (self.free(), self.hessian.block.len());
        let face = self.take_face(&members, &mut spare, context)?;
        let last = members.iter().position(|&at| Some(at) == intercept);
        let mut column = vec![0.0; members.len()];
        if let Some(last) = last {
            let unit: Vec<f64> = (0..members.len()).map(|place| f64::from(place == last)).collect();
            self.hessian.multiply(&members, &unit, &mut column);
        }

        let mut solver = ConjugateGradients::new(self.slopes(&members));
        let (mut best, mut landmark, mut waited) = ((Vec::new(), f64::INFINITY), f64::INFINITY, 0);
        loop {
            context.check()?;
            let (mut step, mut left) = (solver.step.clone(), solver.residual.clone());
            if let Some(last) = last.filter(|&last| column[last] > 0.0) {
                let change = -left[last] / column[last];
                step[last] += change;
                add_scaled(&mut left, change, &column);
            }
            let now = price(&mut members.iter().copied().zip(left).filter(|pair| pair.0 < own));
            if now < best.1 || best.0.is_empty() {
                best = (step, now);
            }
            (landmark, waited) = if now < 0.5 * landmark { (now, 0) } else { (landmark, waited + 1) };
            let precondition = |vector: &mut [f64]| match &face {
                Some(face) => face.solve(&self.hessian, vector),
                None => self.precondition(&members, vector),
            };
            let multiply = |vector: &[f64], out: &mut [f64]| self.hessian.multiply(&members, vector, out);
            let is_enough = best.1 <= 1.0 && (face.is_none() || solver.size.is_finite());
            if is_enough || waited > PATIENCE || !solver.iterate(precondition, multiply, 0.0) {
                break;
            }
            let cost = self.product_cost(&members);
            (self.work, self.credit) = (self.work + cost, self.credit + cost);
        }

        // The penalty's share of the step falls to the multipliers.
        let mut step = vec![0.0; self.point.len()];
        members.iter().zip(best.0).for_each(|(&at, value)| step[at] = value);
        self.multipliers.clone_from(&self.image.of_rows);
        self.hessian.links.add_rows(0..step.len(), &step, &mut self.multipliers);
        step.truncate(own);
        self.face = face.or(self.face.take());
        Ok(step)
    }
}
