//! Confidence intervals of a shape model's predictions.
//!
//! A row's score lies within some standard errors of its estimate. Where the score rises with a column, it is also
//! no less than at any lower value of that column. So a lower limit is the greatest of those to its left, and an upper
//! limit the least to its right, which makes both rise too. Several such columns take turns until none gains.

use super::axis::{Combination, Spot};
use super::layout::{own_axes, starts};
use super::model::ShapeModel;
use super::rule::{Kind, Rule};
use super::uncertainty::Uncertainty;
use crate::data::{Frame, Offsets};
use crate::error::Result;
use crate::fit::confidence;
use crate::wire::Axis;

const IF_ABSENT: &str = "it was written by oneproj 0.1.0, or its fit was cut short, or it left no residuals to estimate the noise";
/// The most turns of each monotone column. Their variances nearly add up, so the second seldom gains.
const MOST_TURNS: usize = 20;

/// A column along which the score is monotone.
struct Monotone<'a> {
    axis: &'a Axis,
    /// +1 if it rises, and -1 if it falls.
    direction: f64,
    range: [f64; 2],
    /// The terms that hold the column.
    holders: Vec<usize>,
}

/// Some terms' part of a score, as a combination of the coordinates and as the middle of its interval.
#[derive(Default)]
struct Part {
    combination: Combination,
    value: f64,
}

struct Limits<'a> {
    model: &'a ShapeModel,
    uncertainty: &'a Uncertainty,
    starts: Vec<usize>,
    reach: f64,
    monotone: Vec<Monotone<'a>>,
    /// The variance of each column's effect at a value that the fit never saw.
    unseen: Vec<f64>,
}

impl ShapeModel {
    /// The lower and the upper confidence limit of each row's prediction, or of its probability. The arguments are
    /// those of [`scores`](Self::scores).
    pub fn intervals(&self, frame: &Frame, offsets: &Offsets, level: f64) -> Result<Vec<[f64; 2]>> {
        let (loss, [least, most]) = (self.options.loss, self.options.score_bounds()?);
        let limits =
            Limits::new(self, confidence::for_intervals(loss, self.uncertainty.as_ref(), IF_ABSENT)?, level)?;
        let (scores, offsets) = (self.scores(frame, offsets)?, offsets.total(frame.rows, self.roles())?);
        let cells = frame.cells(self.columns(), own_axes(&self.terms))?;
        let interval = |(row, &score): (usize, &f64)| {
            let spots: Vec<Spot> = cells.iter().map(|cells| cells.spot(row)).collect();
            let offset = offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
            let [lower, upper] =
                [-1.0, 1.0].map(|side| limits.of(&spots, side).max(least).min(most) + offset);
            [lower.min(score), upper.max(score)].map(|limit| loss.mean(limit))
        };
        Ok(scores.iter().enumerate().map(interval).collect())
    }
}

impl Monotone<'_> {
    /// Where a row's `own` value lies, and from there on the nodes whose limits on this `side` hold for it too.
    fn onward(&self, own: Spot, side: f64) -> Option<(f64, Vec<usize>)> {
        let (axis, onwards, range) = (self.axis, side * self.direction, self.range[0]..=self.range[1]);
        let here = axis.place(own)?;
        let mut nodes: Vec<usize> = (0..axis.count()).collect();
        nodes.retain(|&node| {
            range.contains(&axis.position(node)) && onwards * (axis.position(node) - here) > 0.0
        });
        if onwards < 0.0 {
            nodes.reverse();
        }
        range.contains(&here).then_some((here, nodes))
    }
}

impl<'a> Limits<'a> {
    fn new(model: &'a ShapeModel, uncertainty: &'a Uncertainty, level: f64) -> Result<Self> {
        let (terms, starts, mut monotone) = (&model.terms, starts(&model.terms), Vec::new());
        for Rule { column, kind, limits, range, .. } in Rule::all(&model.options, model.columns())? {
            let holders: Vec<usize> =
                (0..terms.len()).filter(|&at| terms[at].axis(column).is_some()).collect();
            let directions = [(limits[0] >= 0.0).then_some(1.0), (limits[1] <= 0.0).then_some(-1.0)];
            for direction in directions.into_iter().flatten().filter(|_| kind != Kind::Bend) {
                let axis = &terms[column].axes[0];
                monotone.push(Monotone {
                    axis,
                    direction,
                    range: axis.stretch(range),
                    holders: holders.clone(),
                });
            }
        }
        let own = terms.iter().zip(&starts).take(model.columns().count());
        let unseen = own.map(|(term, &start)| uncertainty.of_unseen(term, start)).collect();
        Ok(Self {
            model,
            uncertainty,
            starts,
            reach: confidence::reach(level, uncertainty.spare)?,
            monotone,
            unseen,
        })
    }

    /// The limit on this `side`, -1 or +1, of the score without offsets of a row at these spots. Turns of several
    /// columns can end at a limit that only a joint move would tighten, so they start from both corners.
    fn of(&self, own: &[Spot], side: f64) -> f64 {
        let mut far = own.to_vec();
        for column @ Monotone { axis, .. } in &self.monotone {
            let last = column.onward(own[axis.column], side).and_then(|(_, nodes)| nodes.last().copied());
            last.into_iter().for_each(|node| far[axis.column] = axis.spot(node));
        }
        let starts = [own.to_vec()].into_iter().chain((self.monotone.len() > 1).then_some(far));
        side * starts.map(|spots| side * self.descend(own, spots, side)).fold(f64::INFINITY, f64::min)
    }

    fn descend(&self, own: &[Spot], mut spots: Vec<Spot>, side: f64) -> f64 {
        let is_unseen = |(axis, &spot): (&Axis, &Spot)| axis.locate(spot).0 >= axis.fitted();
        let columns = own_axes(&self.model.terms).zip(&spots).map(is_unseen).zip(&self.unseen);
        let unseen: f64 = columns.filter(|pair| pair.0).map(|pair| pair.1).sum();
        let (count, mut idle) = (self.monotone.len(), 0);
        for column in self.monotone.iter().cycle().take(MOST_TURNS * count) {
            let at = column.axis.column;
            let best = self.tightest(column, own[at], &spots, side, unseen);
            idle = if best.is_some() { 1 } else { idle + 1 };
            spots[at] = best.unwrap_or(spots[at]);
            if idle == count {
                break;
            }
        }
        let whole = self.rest(&spots, &[]);
        whole.value + side * self.reach * (self.uncertainty.variance(&whole.combination) + unseen).sqrt()
    }

    /// The value of `column`, from the row's `own` on, at which the limit is tighter than at `spots`, if there is one.
    fn tightest(&self, column: &Monotone, own: Spot, spots: &[Spot], side: f64, unseen: f64) -> Option<Spot> {
        let (Monotone { axis, holders, .. }, (here, nodes)) = (column, column.onward(own, side)?);
        let (rest, mut spots) = (self.rest(spots, holders), spots.to_vec());
        let (covariance, present) = (&self.uncertainty.covariance, spots[axis.column]);
        let of_rest = self.uncertainty.variance(&rest.combination) + unseen;
        // Each with its covariance with the rest, and the variance of the whole.
        let mut part_at = |spot| {
            spots[axis.column] = spot;
            let part = self.part(&spots, holders.iter().copied());
            let shared = covariance.between(&part.combination, &rest.combination);
            let variance = of_rest + 2.0 * shared + self.uncertainty.variance(&part.combination);
            (part, shared, variance)
        };
        let outward = |value: f64, variance: f64| side * value + self.reach * variance.max(0.0).sqrt();
        let now = part_at(present);
        let (mut least, mut best) = (outward(now.0.value, now.2) - 1e-12 * now.2.abs().sqrt(), None);
        // From where the middle of an interval is twice as far out as this limit, no later one comes back.
        let hopeless = 2.0 * least - side * now.0.value;
        let mut offer = |limit: f64, spot| {
            if limit < least {
                (least, best) = (limit, Some(spot));
            }
        };
        let (mut last, mut position) = (part_at(own), here);
        offer(outward(last.0.value, last.2), own);
        for node in nodes {
            if side * last.0.value > hopeless {
                break;
            }
            let next = part_at(axis.spot(node));
            offer(outward(next.0.value, next.2), axis.spot(node));
            if axis.knots().is_some() {
                // Along a segment the value is linear and the variance quadratic, so the limit may be least inside it.
                let joint =
                    of_rest + last.1 + next.1 + covariance.between(&last.0.combination, &next.0.combination);
                let (bend, rise) =
                    (last.2 - 2.0 * joint + next.2, side * (next.0.value - last.0.value) / self.reach);
                let vertex = (last.2 - joint) / bend;
                let floor = last.2 - bend * vertex * vertex;
                let along = vertex - rise * (floor / (bend * (bend - rise * rise))).sqrt();
                if 0.0 < along && along < 1.0 {
                    let value = last.0.value + along * (next.0.value - last.0.value);
                    let spot = Spot::Number(position + along * (axis.position(node) - position));
                    offer(outward(value, floor + bend * (along - vertex).powi(2)), spot);
                }
            }
            (last, position) = (next, axis.position(node));
        }
        best
    }

    /// The intercept and all terms but the `holders`.
    fn rest(&self, spots: &[Spot], holders: &[usize]) -> Part {
        let mut rest = self.part(spots, (0..self.model.terms.len()).filter(|term| !holders.contains(term)));
        rest.combination.push(self.uncertainty.intercept());
        Part {
            value: rest.value
                + self.model.intercept
                + self.uncertainty.shift_of(&[self.uncertainty.intercept()]),
            ..rest
        }
    }

    fn part(&self, spots: &[Spot], terms: impl Iterator<Item = usize>) -> Part {
        let mut part = Part::default();
        for (term, start) in terms.map(|at| (&self.model.terms[at], self.starts[at])) {
            part.value += term.at(|column| spots[column]);
            term.push_weights(|column| spots[column], start, &mut part.combination);
        }
        Part { value: part.value + self.uncertainty.shift_of(&part.combination), ..part }
    }
}
