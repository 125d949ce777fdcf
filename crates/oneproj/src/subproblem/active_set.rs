//! Half-space steps that keep the other held rows tight, for any metric with a factor.
//!
//! These are the steps of Goldfarb and Idnani's dual method (1983). The *held* rows are independent,
//! tight, and have multipliers of the right sign, so the point is always the exact projection onto a
//! larger set. A violated row pulls the point along the face of the held ones, and releases any
//! whose multiplier falls to zero on the way. Unlike Hildreth's steps, these do not slow down when
//! rows are nearly parallel, but each costs a product with the basis.

use super::basis::{Basis, DEPENDENT};
use super::conflict::{Finding, judge};
use super::constraints::Constraints;
use crate::linalg::vector::{add_scaled, norm, scale};
use crate::linalg::{Preconditioner, Threads};

/// A violation below this share of the point's scale is rounding.
const ROUNDING: f64 = 1e-12;
/// A dependent row inherits the rounding of all the rows that it depends on.
const DEPENDENT_ROUNDING: f64 = 1e-10;
/// A unit normal nearer than this to the span of the held ones has no digits left to step along.
const BARELY_FREE: f64 = 1e-14;

struct Held {
    row: usize,
    /// +1 at the upper limit and -1 at the lower.
    side: f64,
    /// The norm of the whitened row, which the basis holds as a unit vector.
    length: f64,
}

/// What one sweep did.
#[derive(Default)]
pub struct Sweep {
    /// The rows that it made tight.
    pub entered: usize,
    /// The distance to the furthest row that it had to mend, in the diagonal of the metric.
    pub distance: f64,
    /// Rows that cannot all hold, if it met such rows.
    pub contradiction: Option<Vec<usize>>,
}

/// The held rows in one metric.
pub struct ActiveSet {
    held: Vec<Held>,
    basis: Basis,
    inverse_norms: Vec<f64>,
}

/// One projection: of the step from `start` along `gradient`.
pub struct Step<'a> {
    pub constraints: &'a Constraints<'a>,
    pub metric: &'a Preconditioner,
    pub start: &'a [f64],
    pub gradient: &'a [f64],
    pub multipliers: &'a mut [f64],
}

impl ActiveSet {
    /// Holds the equalities and the rows that have a multiplier, and clears the multipliers of dependent ones.
    pub fn new(
        constraints: &Constraints,
        metric: &Preconditioner,
        multipliers: &mut [f64],
        threads: &Threads,
    ) -> Self {
        let dim = metric.scales.len();
        let inverse_norms = constraints.inverse_norms_in(&metric.scales);
        let is_held = |&row: &usize| {
            multipliers[row] != 0.0 || (is_equality(constraints, row) && constraints.restricts(row))
        };
        let mut rows: Vec<usize> = (0..constraints.len()).filter(is_held).collect();
        let force = |row: usize| {
            if is_equality(constraints, row) {
                f64::INFINITY
            } else {
                multipliers[row].abs() / inverse_norms[row]
            }
        };
        rows.sort_by(|&a, &b| force(b).total_cmp(&force(a)));
        // At a degenerate point more rows have a multiplier than can be independent.
        rows.drain(rows.len().min(2 * dim)..).for_each(|row| multipliers[row] = 0.0);

        let mut normals = vec![0.0; rows.len() * dim];
        rows.iter()
            .zip(normals.chunks_exact_mut(dim))
            .for_each(|(&row, normal)| constraints.rows.row(row).add_to(1.0, normal));
        metric.whiten_many(&mut normals, threads);
        let to_held = |(&row, normal): (&usize, &mut [f64])| Held {
            row,
            side: multipliers[row].signum(),
            length: normalise(normal),
        };
        let mut held: Vec<Held> = rows.iter().zip(normals.chunks_exact_mut(dim)).map(to_held).collect();

        let mut basis = Basis::new(dim);
        let mut is_independent = basis.extend(&normals, threads).into_iter();
        held.extract_if(.., |_| is_independent.next() == Some(false))
            .for_each(|held| multipliers[held.row] = 0.0);
        Self { held, basis, inverse_norms }
    }

    /// Holds no row any more.
    pub fn forget(&mut self) {
        self.held.clear();
        self.basis.clear();
    }

    /// Writes the step into `point`, and sweeps `count` times or until nothing is left to do. Returns the last sweep.
    pub fn sweeps(&mut self, step: &mut Step, point: &mut [f64], count: usize) -> Sweep {
        self.settle(step, point);
        let mut last = Sweep::default();
        for _ in 0..count {
            last = self.sweep(step, point);
            if last.entered == 0 || last.contradiction.is_some() {
                break;
            }
        }
        last
    }

    /// Writes the projection onto the held rows alone, after releasing those that it would pull on.
    ///
    /// This solves for the change of the multipliers, so calling it again refines its rounding.
    fn settle(&mut self, step: &mut Step, point: &mut [f64]) {
        loop {
            // With c the whitened residual, the whitened move v keeps N'v = slack and v + c in span N.
            point.copy_from_slice(step.gradient);
            self.held.iter().for_each(|held| {
                step.constraints.rows.row(held.row).add_to(step.multipliers[held.row], point)
            });
            step.metric.whiten(point);
            scale(point, -1.0);
            let mut change = vec![0.0; self.held.len()];
            self.basis.remove_span(point, &mut change);
            let to_face = self.to_face(step.constraints, step.start);
            add_scaled(&mut change, -1.0, &to_face);
            self.basis.solve(&mut change);
            self.held
                .iter()
                .zip(&change)
                .for_each(|(held, change)| step.multipliers[held.row] += change / held.length);

            let count = self.held.len();
            for at in (0..count).rev() {
                let Held { row, side, .. } = self.held[at];
                if side * step.multipliers[row] < 0.0 && !is_equality(step.constraints, row) {
                    self.release(at, step.multipliers);
                }
            }
            if self.held.len() == count {
                self.basis.add_to(&to_face, point);
                step.metric.unwhiten(point);
                add_scaled(point, 1.0, step.start);
                return self.tighten(step, point);
            }
        }
    }

    /// The shortest whitened move from `point` that makes the held rows tight, in the basis.
    fn to_face(&self, constraints: &Constraints, point: &[f64]) -> Vec<f64> {
        let slack = |held: &Held| {
            (constraints.limit(held.row, held.side) - constraints.rows.row(held.row).dot(point)) / held.length
        };
        let mut coordinates: Vec<f64> = self.held.iter().map(slack).collect();
        self.basis.solve_transposed(&mut coordinates);
        coordinates
    }

    /// Puts `point` back on the held rows, from which an ill-conditioned metric lets it drift.
    fn tighten(&self, step: &Step, point: &mut [f64]) {
        let mut correction = vec![0.0; point.len()];
        self.basis.add_to(&self.to_face(step.constraints, point), &mut correction);
        step.metric.unwhiten(&mut correction);
        add_scaled(point, 1.0, &correction);
    }

    /// Scans the rows once, and steps onto those that it found violated, furthest first and each at most once.
    fn sweep(&mut self, step: &mut Step, point: &mut [f64]) -> Sweep {
        let constraints = step.constraints;
        let (mut sweep, mut is_unsettled) = (Sweep::default(), false);
        let mut violated: Vec<usize> =
            (0..constraints.len()).filter(|&row| step.multipliers[row] == 0.0).collect();
        loop {
            // A violation counts if it does in the user's units or in the metric's.
            let (scale, scale_in_metric) =
                (constraints.scale(point), constraints.scale_in(&step.metric.scales, point));
            let relative = |row: usize, excess: f64| {
                excess.abs()
                    * (constraints.inverse_norms[row] / scale).max(self.inverse_norms[row] / scale_in_metric)
            };
            let mut furthest = (0.0, 0, 0.0);
            violated.retain(|&row| {
                let excess = constraints.excess(row, point);
                let counts = excess != 0.0 && relative(row, excess) > ROUNDING;
                if counts && excess.abs() * self.inverse_norms[row] > furthest.0 {
                    furthest = (excess.abs() * self.inverse_norms[row], row, excess);
                }
                counts
            });
            let (distance, row, excess) = furthest;
            if distance == 0.0 {
                break;
            }
            violated.retain(|&other| other != row);
            is_unsettled = true;
            let is_slight = relative(row, excess) <= DEPENDENT_ROUNDING;
            match self.enter(step, row, excess, is_slight, point) {
                Ok(()) => (sweep.entered, sweep.distance) = (sweep.entered + 1, sweep.distance.max(distance)),
                Err(Finding::Conflict(rows)) => {
                    sweep.contradiction = Some(rows);
                    break;
                }
                Err(_) if is_slight => {}
                Err(_) => sweep.distance = sweep.distance.max(distance),
            }
        }
        if is_unsettled {
            self.settle(step, point);
        }
        sweep
    }

    /// Steps onto `row`. If it depends on held rows that none can give way to, returns what that shows.
    fn enter(
        &mut self,
        step: &mut Step,
        row: usize,
        excess: f64,
        is_slight: bool,
        point: &mut [f64],
    ) -> Result<(), Finding> {
        let side = excess.signum();
        let mut normal = vec![0.0; point.len()];
        step.constraints.rows.row(row).add_to(1.0, &mut normal);
        step.metric.whiten(&mut normal);
        let length = normalise(&mut normal);
        let (mut distance, mut force, mut moved) = (excess.abs() / length, 0.0, vec![0.0; point.len()]);
        loop {
            let mut rest = normal.clone();
            let (coordinates, freedom) = self.basis.split(&mut rest);
            // As this row's multiplier grows by one, those of the held rows fall by `rates`.
            let mut rates = coordinates.clone();
            self.basis.solve(&mut rates);
            scale(&mut rates, side);
            // Coordinates of very different weight make distinct rows nearly parallel in the metric.
            // Only the rows themselves can tell that from dependence.
            let finding = (freedom <= DEPENDENT).then(|| {
                let others =
                    self.held.iter().zip(&rates).map(|(held, rate)| (held.row, -rate / held.length, *rate));
                judge(step.constraints, &others.chain([(row, side / length, 1.0)]).collect::<Vec<_>>())
            });
            let is_free = finding
                .as_ref()
                .is_none_or(|finding| matches!(finding, Finding::Nothing) && freedom > BARELY_FREE);
            let yielding = self.held.iter().zip(&rates).enumerate().filter_map(|(at, (held, rate))| {
                let yields = held.side * rate > DEPENDENT && !is_equality(step.constraints, held.row);
                yields.then(|| (at, (step.multipliers[held.row] * held.length / rate).max(0.0)))
            });
            let first_to_yield = yielding.min_by(|a, b| a.1.total_cmp(&b.1));
            if let Some(finding) =
                finding.filter(|_| !is_free && (first_to_yield.is_none() || (is_slight && force == 0.0)))
            {
                return Err(finding);
            }
            let to_row = if is_free { distance / (freedom * freedom) } else { f64::INFINITY };
            let blocked = first_to_yield.filter(|&(_, amount)| amount < to_row);
            let amount = blocked.map_or(to_row, |(_, amount)| amount);

            self.held
                .iter()
                .zip(&rates)
                .for_each(|(held, rate)| step.multipliers[held.row] -= amount * rate / held.length);
            force += amount;
            if is_free {
                add_scaled(&mut moved, -side * amount, &rest);
                distance -= amount * freedom * freedom;
            }
            let Some((at, _)) = blocked else {
                self.basis.push(coordinates, &rest, freedom);
                self.held.push(Held { row, side, length });
                step.multipliers[row] = side * force / length;
                step.metric.unwhiten(&mut moved);
                add_scaled(point, 1.0, &moved);
                return Ok(());
            };
            self.release(at, step.multipliers);
        }
    }

    fn release(&mut self, at: usize, multipliers: &mut [f64]) {
        multipliers[self.held.remove(at).row] = 0.0;
        self.basis.remove(at);
    }
}

fn is_equality(constraints: &Constraints, row: usize) -> bool {
    constraints.lower[row] == constraints.upper[row]
}

/// Makes `vector` a unit vector, and returns the length that it had.
fn normalise(vector: &mut [f64]) -> f64 {
    let length = norm(vector);
    scale(vector, length.recip());
    length
}
