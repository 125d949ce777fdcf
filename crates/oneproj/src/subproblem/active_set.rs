//! Goldfarb and Idnani's dual active-set method (1983), for a preconditioner that has a factor.
//!
//! The *active* rows are independent, tight, and have multipliers of the right sign, so the point is always the exact
//! projection onto a larger set. A violated row pulls the point along the face of the active ones, and releases any
//! whose multiplier falls to zero on the way. Unlike Hildreth's steps, these do not slow down when rows are nearly
//! parallel, but each costs a product with the orthogonal factor.
//!
//! A soft row is also released when its multiplier reaches the cap, where it then rests.

use super::constraints::{Constraints, Step, Support, clamp};
use super::farkas::{Finding, judge};
use super::precision::Precision;
use super::qr::{DEPENDENT, Qr};
use crate::context::{Context, Stopped};
use crate::linalg::Threads;

/// The units of rounding below which a violation, or a normal's distance from the span of the active ones, is none.
const NOISE: f64 = 1e4;

struct Active<T> {
    row: usize,
    /// +1 at the upper limit and -1 at the lower.
    side: f64,
    /// The norm of the whitened row, which the factorisation holds as a unit vector.
    length: T,
    multiplier: T,
}

/// How some sweeps ended.
pub enum Ending {
    /// No row is violated.
    Exact,
    /// Some still are.
    Inexact,
    /// These rows cannot all hold.
    Conflict(Vec<usize>),
}

/// An active set in either precision.
pub trait Pivoting: Send + Sync {
    /// Writes the end of the step into `point`, and its multipliers into `step`. Each of at most `count` sweeps scans
    /// the rows once, and steps onto those that it found violated.
    fn sweeps(
        &mut self,
        step: &mut Step,
        point: &mut [f64],
        count: usize,
        context: &Context,
    ) -> Result<Ending, Stopped>;

    /// As [`Constraints::support`], before the multipliers are rounded.
    fn support(&self, constraints: &Constraints, point: &[f64], normal: &mut [f64]) -> Support;
}

pub struct ActiveSet<T> {
    active: Vec<Active<T>>,
    qr: Qr<T>,
    /// One over the norm of each row, in the diagonal of the preconditioner.
    inverse_norms: Vec<f64>,
    point: Vec<T>,
    /// The multiplier of each row that is not active.
    resting: Vec<f64>,
}

/// The least and the largest multiplier of a `row` that is active on this `side`.
fn range(constraints: &Constraints, row: usize, side: f64) -> [f64; 2] {
    let cap = constraints.cap(row);
    match side > 0.0 {
        _ if cap.is_finite() || constraints.is_equality(row) => [-cap, cap],
        true => [0.0, cap],
        false => [-cap, 0.0],
    }
}

fn widened<T: Precision>(vector: &[f64]) -> Vec<T> {
    vector.iter().map(|&value| value.into()).collect()
}

/// Makes `vector` a unit vector, and returns the length that it had.
fn normalise<T: Precision>(vector: &mut [T]) -> T {
    let length = T::norm(vector);
    let inverse = T::from(1.0) / length;
    vector.iter_mut().for_each(|value| *value = *value * inverse);
    length
}

impl<T: Precision> ActiveSet<T> {
    /// Starts with the equalities and the rows that have a multiplier, as far as they are independent.
    pub fn new(step: &Step, context: &Context) -> Result<Self, Stopped> {
        let (constraints, multipliers, dim) = (step.constraints, &*step.multipliers, step.start.len());
        let inverse_norms = constraints.inverse_norms_in(&step.preconditioner.scales);
        let force = |row: usize| match constraints.is_equality(row) && constraints.restricts(row) {
            true => f64::INFINITY,
            false => multipliers[row].abs() / inverse_norms[row],
        };
        // The rounding of a multiplier that rests at its cap is no reason to make it active.
        let is_capped = |row: usize| multipliers[row].abs() >= (1.0 - DEPENDENT) * constraints.cap(row);
        let rest =
            |row: usize| if is_capped(row) { constraints.cap(row).copysign(multipliers[row]) } else { 0.0 };
        let mut rows: Vec<usize> =
            (0..constraints.len()).filter(|&row| force(row) > 0.0 && !is_capped(row)).collect();
        rows.sort_by(|&a, &b| force(b).total_cmp(&force(a)));
        // At a degenerate point more rows have a multiplier than can be independent.
        rows.truncate(2 * dim);

        let (mut active, mut qr) = (Vec::new(), Qr::new(dim));
        for rows in rows.chunks(192) {
            context.check()?;
            let mut normals = vec![T::default(); rows.len() * dim];
            for (&row, normal) in rows.iter().zip(normals.chunks_exact_mut(dim)) {
                T::add_row(normal, 1.0.into(), constraints.rows.row(row));
            }
            T::whiten(step.preconditioner, &mut normals, &context.threads);
            let lengths: Vec<T> = normals.chunks_exact_mut(dim).map(normalise).collect();
            let kept =
                rows.iter().zip(lengths).zip(qr.extend(&normals, &context.threads)).filter(|row| row.1);
            active.extend(kept.map(|((&row, length), _)| Active {
                row,
                side: multipliers[row].signum(),
                length,
                multiplier: multipliers[row].into(),
            }));
        }
        Ok(Self {
            active,
            qr,
            inverse_norms,
            point: Vec::new(),
            resting: (0..constraints.len()).map(rest).collect(),
        })
    }

    /// Moves to the projection onto the active rows alone, after releasing those that it would pull on.
    ///
    /// This solves for the change of the multipliers, so calling it again refines its rounding.
    fn settle(&mut self, step: &Step, context: &Context) -> Result<(), Stopped> {
        let start = widened(step.start);
        loop {
            context.check()?;
            // With c the whitened residual, the whitened move v keeps N'v = slack and v + c in span N.
            let mut moved: Vec<T> = step.gradient.iter().map(|&slope| (-slope).into()).collect();
            for active in &self.active {
                T::add_row(&mut moved, -active.multiplier, step.constraints.rows.row(active.row));
            }
            for row in step.constraints.soft() {
                T::add_row(&mut moved, (-self.resting[row]).into(), step.constraints.rows.row(row));
            }
            T::whiten(step.preconditioner, &mut moved, &context.threads);
            let mut change = vec![T::default(); self.active.len()];
            self.qr.remove_span(&mut moved, &mut change);
            let to_face = self.to_face(step.constraints, &start);
            T::add_scaled(&mut change, (-1.0).into(), &to_face);
            self.qr.solve(&mut change);
            self.active
                .iter_mut()
                .zip(change)
                .for_each(|(active, change)| active.multiplier += change / active.length);

            let count = self.active.len();
            for at in (0..count).rev() {
                let Active { row, side, multiplier, .. } = self.active[at];
                let (multiplier, [least, most]) = (multiplier.rounded(), range(step.constraints, row, side));
                if multiplier < least || multiplier > most {
                    self.release(at, clamp(multiplier, least, most));
                }
            }
            if self.active.len() == count {
                self.qr.add_to(&to_face, &mut moved);
                self.point = start;
                self.shift(step, moved);
                // An ill-conditioned preconditioner lets the point drift off the face.
                let mut back = vec![T::default(); self.point.len()];
                self.qr.add_to(&self.to_face(step.constraints, &self.point), &mut back);
                self.shift(step, back);
                return Ok(());
            }
        }
    }

    /// The shortest whitened move from `point` that makes the active rows tight, in the orthogonal factor.
    fn to_face(&self, constraints: &Constraints, point: &[T]) -> Vec<T> {
        let slack = |active: &Active<T>| active.slack(constraints, point) / active.length;
        let mut coordinates: Vec<T> = self.active.iter().map(slack).collect();
        self.qr.solve_transposed(&mut coordinates);
        coordinates
    }

    fn shift(&mut self, step: &Step, mut whitened: Vec<T>) {
        T::unwhiten(step.preconditioner, &mut whitened);
        T::add_scaled(&mut self.point, 1.0.into(), &whitened);
    }

    fn excess(&self, constraints: &Constraints, row: usize) -> T {
        let value = T::dot_row(constraints.rows.row(row), &self.point);
        // A multiplier that rests at a cap has nothing more to give on that side.
        let [lower, upper] = [-1.0, 1.0].map(|side: f64| match side * self.resting[row] > 0.0 {
            true => T::from(side * f64::MAX),
            false => T::from(constraints.limit(row, side)),
        });
        value
            - if value > upper {
                upper
            } else if value < lower {
                lower
            } else {
                value
            }
    }

    /// One sweep, furthest row first and each at most once. `None` if it entered a row, so that another should follow.
    fn sweep(&mut self, step: &Step, context: &Context) -> Result<Option<Ending>, Stopped> {
        let (constraints, scales) = (step.constraints, &step.preconditioner.scales);
        let mut is_idle = vec![true; constraints.len()];
        self.active.iter().for_each(|active| is_idle[active.row] = false);
        let mut violated: Vec<usize> = (0..constraints.len()).filter(|&row| is_idle[row]).collect();
        let (mut ending, mut has_moved, reach) = (Some(Ending::Exact), false, step.reach());
        loop {
            context.check()?;
            let point: Vec<f64> = self.point.iter().map(|&value| value.into()).collect();
            let size = constraints.scale_in(scales, &point).max(reach);
            let mut furthest = None;
            violated.retain(|&row| {
                let excess = self.excess(constraints, row);
                let distance = excess.rounded().abs() * self.inverse_norms[row];
                let counts = distance > NOISE * T::EPSILON * size;
                if counts && furthest.is_none_or(|(most, _, _)| distance > most) {
                    furthest = Some((distance, row, excess));
                }
                counts
            });
            let Some((distance, row, excess)) = furthest else { break };
            violated.retain(|&other| other != row);
            has_moved = true;
            // A dependent row inherits the rounding of the rows that it depends on, and of their limits.
            let is_slight = distance <= DEPENDENT * (T::EPSILON / f64::EPSILON) * size
                || excess.rounded().abs() <= DEPENDENT * constraints.terms(row, &point);
            match self.enter(step, row, excess, is_slight) {
                Ok(()) => ending = None,
                Err(Finding::Conflict(rows)) => return Ok(Some(Ending::Conflict(rows))),
                Err(Finding::Nothing) if !is_slight => ending = ending.and(Some(Ending::Inexact)),
                Err(_) => {}
            }
        }
        if has_moved {
            self.settle(step, context)?;
        }
        Ok(ending)
    }

    /// Steps onto `row`. If it depends on active rows of which none can give way, returns what that shows.
    fn enter(&mut self, step: &Step, row: usize, excess: T, is_slight: bool) -> Result<(), Finding> {
        let (side, zero) = (excess.rounded().signum(), T::default());
        let mut normal = vec![zero; self.point.len()];
        T::add_row(&mut normal, 1.0.into(), step.constraints.rows.row(row));
        T::whiten(step.preconditioner, &mut normal, &Threads::one());
        let length = normalise(&mut normal);
        let (mut distance, mut force, mut moved) = (excess * side / length, zero, vec![zero; normal.len()]);
        let (cap, from) = (step.constraints.cap(row), self.resting[row]);
        loop {
            let mut rest = normal.clone();
            let (coordinates, freedom) = self.qr.split(&mut rest);
            // As this row's multiplier grows by one, those of the active rows fall by `rates`.
            let mut rates: Vec<T> = coordinates.iter().map(|&along| along * side).collect();
            self.qr.solve(&mut rates);
            // Only the rows themselves can tell dependence from being nearly parallel in the preconditioner's norm.
            let finding = (freedom.rounded() <= DEPENDENT).then(|| {
                let others = self.active.iter().zip(&rates);
                let weights = others
                    .map(|(active, &rate)| (active.row, -(rate / active.length).rounded(), rate.rounded()));
                judge(
                    step.constraints,
                    &weights.chain([(row, side / length.rounded(), 1.0)]).collect::<Vec<_>>(),
                )
            });
            let is_free = match finding {
                None | Some(Finding::Nothing) => freedom.rounded() > NOISE.sqrt() * T::EPSILON,
                Some(_) => false,
            };
            let may_yield = |row: usize, rate: f64| match &finding {
                Some(Finding::Conflict(rows) | Finding::Dependence(rows)) => rows.binary_search(&row).is_ok(),
                _ => is_free || rate.abs() > DEPENDENT * (T::EPSILON / f64::EPSILON),
            };
            let yielding = self.active.iter().zip(&rates).enumerate().filter_map(|(at, (active, &rate))| {
                let end = range(step.constraints, active.row, active.side)[usize::from(rate.rounded() < 0.0)];
                (rate.rounded() != 0.0 && end.is_finite() && may_yield(active.row, rate.rounded())).then(
                    || {
                        let amount = (active.multiplier - end.into()) * active.length / rate;
                        (Some(at), if amount > zero { amount } else { zero }, end)
                    },
                )
            });
            let own = cap.is_finite().then(|| (None, length * (cap - side * from) - force, side * cap));
            let first = yielding.chain(own).min_by(|a, b| a.1.rounded().total_cmp(&b.1.rounded()));
            let to_row = distance / (freedom * freedom);
            let blocked = first.filter(|&(_, amount, _)| !is_free || amount < to_row);
            if !is_free && (blocked.is_none() || (is_slight && force == zero)) {
                return Err(finding.unwrap_or(Finding::Nothing));
            }

            let amount = blocked.map_or(to_row, |(_, amount, _)| amount);
            self.active
                .iter_mut()
                .zip(rates)
                .for_each(|(active, rate)| active.multiplier += -amount * rate / active.length);
            force += amount;
            if is_free {
                T::add_scaled(&mut moved, amount * -side, &rest);
                distance += -amount * freedom * freedom;
            }
            match blocked {
                Some((Some(at), _, end)) => {
                    self.release(at, end);
                    continue;
                }
                Some((None, _, end)) => self.resting[row] = end,
                None => {
                    self.qr.push(coordinates, &rest, freedom);
                    self.active.push(Active {
                        row,
                        side,
                        length,
                        multiplier: force * side / length + from.into(),
                    });
                    self.resting[row] = 0.0;
                }
            }
            self.shift(step, moved);
            return Ok(());
        }
    }

    fn release(&mut self, at: usize, multiplier: f64) {
        self.resting[self.active.remove(at).row] = multiplier;
        self.qr.remove(at);
    }
}

impl<T: Precision> Active<T> {
    fn slack(&self, constraints: &Constraints, point: &[T]) -> T {
        T::from(constraints.limit(self.row, self.side)) - T::dot_row(constraints.rows.row(self.row), point)
    }
}

impl<T: Precision + Send + Sync> Pivoting for ActiveSet<T> {
    fn sweeps(
        &mut self,
        step: &mut Step,
        point: &mut [f64],
        count: usize,
        context: &Context,
    ) -> Result<Ending, Stopped> {
        self.settle(step, context)?;
        let ending =
            (0..count).find_map(|_| self.sweep(step, context).transpose()).unwrap_or(Ok(Ending::Inexact))?;
        point.iter_mut().zip(&self.point).for_each(|(out, &value)| *out = value.into());
        step.multipliers.copy_from_slice(&self.resting);
        self.active.iter().for_each(|active| step.multipliers[active.row] = active.multiplier.into());
        Ok(ending)
    }

    fn support(&self, constraints: &Constraints, point: &[f64], normal: &mut [f64]) -> Support {
        let (point, mut sum, mut slack) = (widened(point), vec![T::default(); point.len()], T::default());
        for active in &self.active {
            T::add_row(&mut sum, active.multiplier, constraints.rows.row(active.row));
            if active.row < constraints.soft().start {
                slack += active.multiplier * active.slack(constraints, &point);
            }
        }
        constraints
            .soft()
            .for_each(|row| T::add_row(&mut sum, self.resting[row].into(), constraints.rows.row(row)));
        normal.iter_mut().zip(sum).for_each(|(out, sum)| *out = sum.into());
        Support { slack: slack.into(), complementarity: slack.rounded().abs() }
    }
}
