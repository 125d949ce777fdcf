//! The set `{x : g(x) <= 0}`, known through its oracle alone.
//!
//! Where an exact `g` is smooth, [steps along the boundary](super::boundary) meet the optimality conditions to the last digits, however
//! far the target is. If they fail, as at a kink, [cutting planes](crate::subproblem::cuts) find the projection.
//!
//! The plane of one noisy draw may cut into the
//! set, so a sampled oracle keeps a single plane: a running mean of the linearisations of `g` at the points that it
//! has led to. A projection then steps inwards until a large batch puts `g` below zero by several standard errors.

use std::mem::replace;

use super::boundary::slide;
use super::{Cut, Projection, Set, check_finite};
use crate::context::Context;
use crate::error::{Result, check_length, ensure};
use crate::linalg::vector::{add_scaled, distance, dot, is_finite, norm, scale};
use crate::linalg::{Direction, Row};
use crate::subproblem::cuts::{Cuts, Plane, Separator};

/// An oracle is exact if so many calls agree to this share. An iterative one need not repeat its last digits.
const PROBES: usize = 8;
const AGREEMENT: f64 = 1e-6;
/// The search for the boundary ends within this share of its way.
const ROUGHLY: f64 = 0.25;
/// The halvings of the way to a point where `g` is not finite.
const BISECTIONS: usize = 40;
/// The draws behind one linearisation of a sampled `g`, and behind a verdict on a point.
const BATCH: usize = 16;
const VERDICT: usize = 4096;
/// The linearisations of a projection, and its most steps inwards.
const ROUNDS: usize = 256;
const MOST_STEPS: usize = 12;
/// A point is feasible if the mean of `g` is this many standard errors below zero. A step aims for the second.
const MARGIN: [f64; 2] = [3.0, 5.0];

type Constraint<'a> = Box<dyn FnMut(&[f64], &mut [f64], &mut Context) -> Result<f64> + 'a>;

/// The set `{x : g(x) <= 0}` of a convex `g` whose projection nobody has written.
///
/// If the oracle is sampled, a projection is as near as the noise allows, and feasible with high probability.
///
/// ```
/// use oneproj::{Context, Set, Sublevel};
///
/// // x^4 + y^4 <= 2.
/// let mut set = Sublevel::new(2, |point, subgradient, _| {
///     subgradient.iter_mut().zip(point).for_each(|(slope, value)| *slope = 4.0 * value.powi(3));
///     Ok(point[0].powi(4) + point[1].powi(4) - 2.0)
/// });
/// let mut point = [3.0, 3.0];
/// set.project(&mut point, &mut Context::new(0, 1)?)?;
/// assert!((point[0] - 1.0).abs() < 1e-6 && (point[1] - 1.0).abs() < 1e-6);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Sublevel<'a> {
    oracle: Oracle<'a>,
    /// `None` until the first point has shown it.
    is_sampled: Option<bool>,
    cuts: Cuts,
    /// The last projection, or estimate of one.
    last: Vec<f64>,
    /// Whether the last search along the boundary succeeded. `None` before the first.
    is_smooth: Option<bool>,
    mean: MeanPlane,
}

struct Oracle<'a> {
    constraint: Constraint<'a>,
    subgradient: Vec<f64>,
    /// The least value of `g` so far, and its point.
    deepest: Option<(f64, Vec<f64>)>,
    has_tried_zero: bool,
}

/// The half-space `<normal, x> + offset <= 0`, and the point that it last led to.
#[derive(Default)]
struct MeanPlane {
    normal: Vec<f64>,
    offset: f64,
    anchor: Vec<f64>,
    rounds: f64,
}

impl<'a> Sublevel<'a> {
    /// `constraint(point, subgradient, context)` returns `g` and writes a subgradient of it over zeros, or unbiased
    /// estimates of both. It is taken to be exact if eight calls at the first point agree.
    pub fn new(
        dim: usize,
        constraint: impl FnMut(&[f64], &mut [f64], &mut Context) -> Result<f64> + 'a,
    ) -> Self {
        let oracle = Oracle {
            constraint: Box::new(constraint),
            subgradient: vec![0.0; dim],
            deepest: None,
            has_tried_zero: false,
        };
        Self {
            oracle,
            is_sampled: None,
            cuts: Cuts::default(),
            last: vec![0.0; dim],
            is_smooth: None,
            mean: MeanPlane::default(),
        }
    }

    /// Says outright whether the oracle is sampled.
    pub fn with_noise(self, is_sampled: bool) -> Self {
        Self { is_sampled: Some(is_sampled), ..self }
    }

    fn is_sampled(&mut self, point: &[f64], context: &mut Context) -> Result<bool> {
        check_length("set", self.dim(), point)?;
        if let Some(is_sampled) = self.is_sampled {
            return Ok(is_sampled);
        }
        let (value, first) = (self.oracle.draw(point, context)?, self.oracle.subgradient.clone());
        let (mut differs, size) = (false, value.abs() + norm(&first) * norm(point));
        for _ in 1..PROBES {
            differs |= (self.oracle.draw(point, context)? - value).abs() > AGREEMENT * size
                || distance(&self.oracle.subgradient, &first) > AGREEMENT * norm(&first);
        }
        // A point where `g` is flat, or not defined, may hide the noise.
        self.is_sampled = (differs || (size.is_finite() && norm(&first) > 0.0)).then_some(differs);
        Ok(differs)
    }

    /// Replaces `point` with its projection, or with an `estimate` of it.
    fn project_exact(
        &mut self,
        point: &mut [f64],
        estimate: bool,
        context: &mut Context,
    ) -> Result<Projection> {
        let Self { oracle, cuts, last, is_smooth, .. } = self;
        let (target, reference) = (point.to_vec(), estimate.then_some(&last[..]));
        if oracle.draw(point, context)? <= 0.0 {
            last.copy_from_slice(point);
            return Ok(Projection::Exact);
        }
        let search = |oracle: &mut Oracle, from: Vec<f64>, context: &mut Context| {
            slide(&mut |at, context| oracle.linearise(at, context), &target, from, reference, context)
        };
        let mut found = None;
        if *is_smooth == Some(true) {
            found = search(oracle, last.clone(), context)?;
        }
        if found.is_none() && *is_smooth != Some(false) {
            let entry = oracle.entry(&target, context)?;
            found = search(oracle, entry, context)?;
        }
        if found.is_none() {
            let outcome = cuts.project(oracle, point, estimate, context)?;
            if outcome != Projection::Exact {
                return Ok(outcome);
            }
            // Planes place a point on a curved boundary to only half its digits.
            found = search(oracle, point.to_vec(), context)?;
        }
        *is_smooth = Some(found.is_some());
        found.inspect(|nearest| point.copy_from_slice(nearest));
        last.copy_from_slice(point);
        Ok(Projection::Exact)
    }

    fn project_sampled(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        if self.violation(point, context)? == 0.0 {
            return Ok(Projection::Exact);
        }
        let (target, mut mean) = (point.to_vec(), MeanPlane::default());
        for round in 0..ROUNDS {
            if context.reason_to_stop().is_some() {
                break;
            }
            point.copy_from_slice(&target);
            mean.project(&mut self.oracle, point, 3.0 / (3 + round) as f64, context)?;
        }
        for _ in 0..MOST_STEPS {
            let (value, error) = self.oracle.mean(point, VERDICT, context)?;
            let slope = norm(&self.oracle.subgradient);
            if value + MARGIN[0] * error <= super::FEASIBLE * slope * norm(point) {
                return Ok(Projection::Exact);
            } else if slope == 0.0 || context.check().is_err() {
                break;
            }
            add_scaled(point, -(value + MARGIN[1] * error) / (slope * slope), &self.oracle.subgradient);
        }
        Ok(Projection::Inexact)
    }
}

impl Oracle<'_> {
    fn draw(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.subgradient.fill(0.0);
        let value = (self.constraint)(point, &mut self.subgradient, context)?;
        let is_usable = (value + norm(&self.subgradient)).is_finite();
        if is_usable && self.deepest.as_ref().is_none_or(|deepest| value < deepest.0) {
            self.deepest = Some((value, point.to_vec()));
        }
        Ok(value)
    }

    /// The plane of the last draw, which gave this `value` at `point`.
    fn plane(&self, point: &[f64], value: f64) -> Plane {
        let normal = Row { values: &self.subgradient, indices: None };
        Plane::new(normal, normal.dot(point) - value)
    }

    /// The distance to the plane at `point`, and its unit normal. `None` where `g` is flat or not finite.
    fn linearise(&mut self, point: &[f64], context: &mut Context) -> Result<Option<(f64, Vec<f64>)>> {
        let (value, slope) = (self.draw(point, context)?, norm(&self.subgradient));
        let is_usable = slope.is_normal() && value.is_finite();
        Ok(is_usable.then(|| (value / slope, self.subgradient.iter().map(|entry| entry / slope).collect())))
    }

    /// A point near the boundary on the way from inside the set to `target`, or `target` if no inner point is known.
    fn entry(&mut self, target: &[f64], context: &mut Context) -> Result<Vec<f64>> {
        let mut outer = target.to_vec();
        if let Some((_, centre)) = self.deepest(context)?.filter(|deepest| deepest.0 < 0.0) {
            let mut inner = centre.clone();
            while distance(&inner, &outer) > ROUGHLY * distance(&centre, &inner) {
                let middle = midpoint(&inner, &outer);
                if middle == inner || middle == outer {
                    break;
                }
                let end = if self.draw(&middle, context)? <= 0.0 { &mut inner } else { &mut outer };
                *end = middle;
            }
        }
        Ok(outer)
    }

    /// The point with the least `g` so far. If that is not inside the set, zero is tried too.
    fn deepest(&mut self, context: &mut Context) -> Result<Option<(f64, Vec<f64>)>> {
        if self.deepest.as_ref().is_none_or(|deepest| deepest.0 >= 0.0)
            && !replace(&mut self.has_tried_zero, true)
        {
            self.draw(&vec![0.0; self.subgradient.len()], context)?;
        }
        Ok(self.deepest.clone())
    }

    /// The mean of `g` over so many `draws`, and its standard error. It leaves the mean subgradient.
    fn mean(&mut self, point: &[f64], draws: usize, context: &mut Context) -> Result<(f64, f64)> {
        let (mut values, mut sum) = (Vec::new(), vec![0.0; point.len()]);
        while values.len() < draws && (values.len() < BATCH || context.check().is_ok()) {
            values.push(self.draw(point, context)?);
            add_scaled(&mut sum, 1.0, &self.subgradient);
        }
        ensure!(
            is_finite(&values) && is_finite(&sum),
            "the set's oracle returned a number that is not finite"
        );
        let count = values.len() as f64;
        scale(&mut sum, count.recip());
        self.subgradient = sum;
        let mean = values.iter().sum::<f64>() / count;
        Ok((mean, distance(&values, &vec![mean; values.len()]) / count))
    }
}

impl Separator for Oracle<'_> {
    fn separate(&mut self, point: &[f64], context: &mut Context) -> Result<Vec<Plane>> {
        let value = self.draw(point, context)?;
        if (value + norm(&self.subgradient)).is_finite() {
            return Ok(Vec::from_iter((value > 0.0).then(|| self.plane(point, value))));
        }
        // `g` overflows there, or is not defined. A plane from the way there can cut the point off as well.
        let mut found = None;
        if let Some((_, mut near)) = self.deepest(context)? {
            let mut far = point.to_vec();
            for _ in 0..BISECTIONS {
                let middle = midpoint(&near, &far);
                let value = self.draw(&middle, context)?;
                if !(value + norm(&self.subgradient)).is_finite() {
                    far = middle;
                } else if value > 0.0 && self.plane(&middle, value).excess(point) > 0.0 {
                    (found, far) = (Some(self.plane(&middle, value)), middle);
                } else {
                    near = middle;
                }
            }
        }
        ensure!(found.is_some(), "the set's oracle returned a number that is not finite");
        Ok(Vec::from_iter(found))
    }
}

fn midpoint(one: &[f64], other: &[f64]) -> Vec<f64> {
    one.iter().zip(other).map(|(one, other)| one.midpoint(*other)).collect()
}

impl MeanPlane {
    /// Takes in the linearisation at the anchor with this `weight`, and projects `point` onto the half-space.
    fn project(
        &mut self,
        oracle: &mut Oracle,
        point: &mut [f64],
        weight: f64,
        context: &mut Context,
    ) -> Result<()> {
        if self.anchor.is_empty() {
            (self.anchor, self.normal) = (point.to_vec(), vec![0.0; point.len()]);
        }
        let (value, _) = oracle.mean(&self.anchor, BATCH, context)?;
        self.offset += weight * (value - dot(&oracle.subgradient, &self.anchor) - self.offset);
        scale(&mut self.normal, 1.0 - weight);
        add_scaled(&mut self.normal, weight, &oracle.subgradient);
        let (excess, squared_norm) =
            (dot(&self.normal, point) + self.offset, dot(&self.normal, &self.normal));
        if excess > 0.0 && squared_norm > 0.0 {
            add_scaled(point, -excess / squared_norm, &self.normal);
        }
        self.anchor.copy_from_slice(point);
        self.rounds += 1.0;
        Ok(())
    }
}

impl Set for Sublevel<'_> {
    fn dim(&self) -> usize {
        self.oracle.subgradient.len()
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        let value = match self.is_sampled(point, context)? {
            true => self.oracle.mean(point, BATCH, context)?.0,
            false => self.oracle.draw(point, context)?,
        };
        Ok(Cut::new(value, Direction::Dense(&self.oracle.subgradient)))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        check_finite(point)?;
        if self.is_sampled(point, context)? {
            return self.project_sampled(point, context);
        }
        self.project_exact(point, false, context)
    }

    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        super::track_or_project(self, point, context)
    }

    fn track(&mut self, point: &mut [f64], _: bool, context: &mut Context) -> Result<bool> {
        if !self.is_sampled(point, context)? {
            let target = point.to_vec();
            let is_done = is_finite(point) && self.project_exact(point, true, context)? == Projection::Exact;
            if !is_done {
                point.copy_from_slice(&target);
            }
            return Ok(is_done);
        }
        // The mean forgets fast enough to follow the steps, and slowly enough for its noise to die out.
        let weight = (self.mean.rounds + 1.0).powf(-0.6);
        self.mean.project(&mut self.oracle, point, weight, context).map(|()| true)
    }

    fn can_track(&self) -> bool {
        self.is_sampled != Some(true)
    }

    /// The positive part of `g`, or of its upper confidence limit if it is sampled.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        let (value, error) = match self.is_sampled(point, context)? {
            true => self.oracle.mean(point, VERDICT, context)?,
            false => (self.oracle.draw(point, context)?, 0.0),
        };
        ensure!(!value.is_nan(), "the set's oracle returned a number that is not finite");
        Ok((value + MARGIN[0] * error).max(0.0))
    }

    fn projection_algorithm(&self) -> &'static str {
        "cutting-planes"
    }
}
