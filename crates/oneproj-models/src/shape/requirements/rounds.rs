//! A fit under rules, in rounds of one solve and one [audit](crate::fit::audit) of the rows.
//!
//! The first solve has only the shapes, which tells what the rules cost and where intervals belong. Parity then needs
//! the groups' mean rows. Limits on rows are cutting planes: each round adds some that are most broken, and a solution that
//! breaks none is the optimum under all. [Balance](super::balance) renews its one row. Where
//! the rules force an effect that a term's smoothness forbids, that gives way.

use std::collections::HashSet;

use oneproj::{Link, Matrix, Method, Polytope, Report, Settings, Status};

use super::balance::{self, Balance, Verdict};
use super::stack::Requirements;
use crate::error::{Result, ensure};
use crate::fit::audit::{Audit, Auditor, Findings, Group, Limit};
use crate::fit::{Objective, Solved, Watch};
use crate::require::Requirement;
use crate::shape::axis::{Node, collected};
use crate::shape::constraints::Constraints;
use crate::wire::{RuleKind, ShapeOptions};

/// A limit is broken by more than this share of its score, or of 1 if that is a logarithm.
const BROKEN: f64 = 1e-11;
/// A constraint that is missed by this share of the effects' size was lost to rounding, and the point is no solution.
const LOST: f64 = 1e-8;
/// Rows that contradict each other still meet, by their rounding, where a term and the intercept cancel at about 1e15
/// times that size. A solution beyond this multiple is such a point.
const ABSURD: f64 = 1e9;
/// The rows that hold it there have at least this share of the largest multiplier.
const CULPABLE: f64 = 1e-9;
/// Most fits take under ten.
const MOST_ROUNDS: usize = 300;
/// The smoothness gives way at most so often.
const MOST_SOFTENINGS: usize = 6;

/// The penalty to go on with, if the rules have made a point too rough for the present one.
type Soften<'a> = dyn FnMut(&[f64]) -> Result<Option<Matrix<'static>>> + 'a;

pub struct Rounds<'a> {
    pub options: &'a ShapeOptions,
    pub shapes: &'a Constraints,
    pub rules: &'a mut Requirements,
    /// The loss's mean second derivative.
    pub curvature: f64,
    pub soften: &'a mut Soften<'a>,
}

pub struct Ending<'o> {
    /// With the last penalty.
    pub objective: Objective<'o>,
    /// The solution under all rules, unless the rows refused a pass, and the one under the shapes alone.
    pub ruled: Option<Solved>,
    pub unruled: Option<Solved>,
}

/// What follows a round.
enum Next {
    End(Option<Box<Solved>>),
    Again,
    /// From the first solution, since the last may overflow.
    Retreat,
    Soften(Matrix<'static>),
}

/// The rules on the training rows, as far as they have become constraints.
struct Cuts {
    /// The rule of each side of the limits, and the rows and sides that are in.
    sides: [Option<(usize, String)>; 2],
    known: HashSet<(usize, usize)>,
    balance: Option<(usize, Balance)>,
    rounds: usize,
}

/// The solves of one fit, each of which starts where the last ended.
struct Solves<'a, 'o, 'w> {
    objective: Objective<'o>,
    softenings: usize,
    /// Of the effects, and at least 1 if they are logarithms. It is infinite until the first solve has shown it.
    size: f64,
    settings: Settings,
    watch: &'a mut Watch<'w>,
    /// The report of the last, which counts the work of all.
    work: Report,
}

impl Solves<'_, '_, '_> {
    fn next(&mut self, mut set: Polytope) -> Result<Option<Solved>> {
        self.watch.earlier_steps = self.work.steps;
        let Some(mut solved) = self.objective.minimise(&mut set, &self.settings, self.watch)? else {
            return Ok(None);
        };
        let (report, work) = (&mut solved.solution.report, &self.work);
        report.steps += work.steps;
        report.projections += work.projections;
        report.exact_repairs += work.exact_repairs;
        self.work = report.clone();
        if solved.coefficients.as_ref().is_some_and(|(point, _)| largest(point) > ABSURD * self.size) {
            let least = CULPABLE * largest(&solved.solution.multipliers);
            let rows = solved.solution.multipliers.iter().enumerate().filter(|pair| pair.1.abs() > least);
            solved.solution.conflict = rows.map(|pair| pair.0).collect();
            solved.solution.warnings.clear();
            let status =
                if solved.solution.conflict.is_empty() { Status::Diverged } else { Status::Infeasible };
            return Ok(Some(unsolved(solved, status)));
        }
        solved.coefficients.iter().for_each(|(point, _)| self.settings.start = Some(point.clone()));
        Ok(Some(solved))
    }
}

impl Rounds<'_> {
    pub fn solve<'o>(
        mut self,
        objective: Objective<'o>,
        auditor: &mut Auditor,
        settings: Settings,
        watch: &mut Watch,
    ) -> Result<Ending<'o>> {
        let (method, has_row_rules) = (settings.method, self.options.has_row_rules());
        ensure!(
            method == Method::Block || !has_row_rules,
            "balance, parity and limits on rows need the method block, not {method}"
        );
        let mut solves = Solves {
            objective,
            softenings: 0,
            size: f64::INFINITY,
            settings,
            watch,
            work: Report::new(Status::StepLimit),
        };
        let mut free = solves.next(self.shapes.polytope()?)?;
        let has_start =
            |free: &Solved| free.coefficients.is_some() || free.solution.report.status == Status::Unbounded;
        if !free.as_ref().is_some_and(has_start) {
            return Ok(Ending { objective: solves.objective, ruled: free, unruled: None });
        }
        let (options, mut audits) = (ShapeOptions { near: None, ..self.options.clone() }, 0.0);
        let mut audit = |point: &[f64], is_first: bool| {
            if !has_row_rules {
                return Ok(Some(Findings::default()));
            }
            audits += 1.0;
            auditor(&Audit { options: options.clone(), point: point.to_vec(), is_first })
        };
        let start = solves.settings.start.clone().unwrap_or_default();
        let found = audit(&start, true)?;
        let mut cuts = found.as_ref().map(|found| self.open(&start, found)).transpose()?;
        if let Some(conflict) =
            cuts.as_ref().zip(found).and_then(|(cuts, found)| self.beyond_reach(cuts, &found, &start))
        {
            let mut ruled = free.map(|free| unsolved(free, Status::Infeasible));
            if let Some(Solved { solution, .. }) = &mut ruled {
                (solution.conflict, solution.warnings) = (conflict.into(), Vec::new());
            }
            return Ok(Ending { objective: solves.objective, ruled, unruled: None });
        }
        let mut ruled = loop {
            let Some(cuts) = &mut cuts else { break None };
            solves.size = self.size(&start);
            match self.round(&mut solves, cuts, &mut |point| audit(point, false))? {
                Next::End(solved) => break solved.map(|solved| *solved),
                Next::Again => {}
                Next::Retreat => solves.settings.start = Some(start.clone()),
                Next::Soften(penalty) => {
                    solves.objective = solves.objective.with_penalty(penalty)?;
                    solves.softenings += 1;
                }
            }
        };
        if let Some(ruled) = &mut ruled {
            let report = &mut ruled.solution.report;
            if solves.softenings > 0 && report.status.has_solution() {
                solves.settings.start = Some(start);
                free = solves.objective.minimise(
                    &mut self.shapes.polytope()?,
                    &solves.settings,
                    &mut solves.watch.deputy(),
                )?;
                report.passes = free
                    .as_ref()
                    .map_or(report.passes, |free| free.solution.report.passes.max(report.passes));
            }
            report.passes += audits;
        }
        Ok(Ending {
            objective: solves.objective,
            ruled,
            unruled: free.filter(|free| free.coefficients.is_some()),
        })
    }

    fn round(
        &mut self,
        solves: &mut Solves,
        cuts: &mut Cuts,
        audit: &mut dyn FnMut(&[f64]) -> Result<Option<Findings>>,
    ) -> Result<Next> {
        let (fixed, end) = (self.rules.rows.len(), |solved| Ok(Next::End(Some(Box::new(solved)))));
        cuts.rounds += 1;
        self.rules
            .rows
            .extend(cuts.balance.as_ref().and_then(|(rule, balance)| Some((*rule, balance.row()?))));
        let Some(mut solved) = solves.next(self.shapes.polytope_with(self.rules.rows())?)? else {
            return Ok(Next::End(None));
        };
        let (solution, moving) = (&mut solved.solution, self.shapes.len() + fixed);
        let Some((point, _)) = &mut solved.coefficients else {
            // A tangent that all but conflicts with the other rules can also defeat the solver.
            let is_stuck = solution.report.status == Status::Diverged && self.rules.rows.len() > fixed;
            let balance = cuts.balance.as_mut().filter(|_| is_stuck || solution.conflict.contains(&moving));
            if cuts.rounds >= MOST_ROUNDS || !balance.is_some_and(|(_, balance)| balance.retreat()) {
                return end(solved);
            }
            self.rules.rows.truncate(fixed);
            return Ok(Next::Retreat);
        };
        let Some(found) = audit(point)? else { return Ok(Next::End(None)) };
        let (worst, report) = (cuts.worst(&found.limits, self.options), &mut solution.report);
        let is_lost = worst == 0.0 && self.rules.rows().any(|row| is_lost(row, point, solves.size));
        let last_status = last_status(report.status, cuts.rounds).or(is_lost.then_some(Status::Diverged));
        let (is_feasible, multiplier) = (worst == 0.0 && !is_lost, solution.multipliers.get(moving));
        let binds = solution.multipliers.iter().skip(self.shapes.len()).any(|&multiplier| multiplier != 0.0);
        // If the limits cannot all hold, a point that keeps only some of them is as rough as it likes.
        let may_soften = is_feasible && binds && last_status.is_none() && solves.softenings < MOST_SOFTENINGS;
        let penalty = if may_soften { (self.soften)(point)? } else { None };
        let verdict = cuts.balance.as_mut().map(|(rule, balance)| {
            let last = (&point[..], multiplier.copied().unwrap_or(0.0));
            (*rule, balance.solved(last, &found, is_feasible, solves.settings.tol))
        });
        match verdict {
            _ if penalty.is_some() => {}
            None if is_feasible => return end(solved),
            Some((_, Verdict::Balanced { shift, is_stationary, is_convex })) => {
                if self.options.bounds == [None; 2] && cuts.sides == [None, None] {
                    point[self.shapes.dim - 1] += shift;
                }
                if !is_stationary && report.status == Status::Converged {
                    report.status = Status::StepLimit;
                }
                if !(is_stationary && is_convex) {
                    (report.lower_bound, report.gap) = (None, None);
                }
                return end(solved);
            }
            _ => {}
        }
        if let Some(status) = last_status {
            return end(unsolved(solved, status));
        }
        self.rules.rows.truncate(fixed);
        if let Some((rule, Verdict::Again(Some(cut)))) = verdict {
            self.rules.rows.push((rule, cut));
        }
        cuts.add(found.limits, worst, self.rules);
        Ok(penalty.map_or(Next::Again, Next::Soften))
    }

    /// That of the effects at the `start`, or of those that a rule asks for.
    fn size(&self, start: &[f64]) -> f64 {
        let asked = |row: &Requirement| row.lower.max(-row.upper) / length(row);
        let least = largest(start).max(f64::from(self.options.loss.link() != Link::Identity));
        self.rules.rows().map(asked).filter(|size| size.is_finite()).fold(least, f64::max)
    }

    /// The rules on the rows, with their first constraints.
    fn open(&mut self, point: &[f64], found: &Findings) -> Result<Cuts> {
        let ShapeOptions { row_lower, row_upper, parity, max_disparity, loss, .. } = self.options;
        let mut side = |name: &Option<String>, sign: &str| {
            let text = format!("prediction {sign} {}", name.as_ref()?);
            Some((self.rules.open(RuleKind::Rows, text.clone()), text))
        };
        let sides = [side(row_lower, ">="), side(row_upper, "<=")];
        let mut cuts = Cuts { sides, known: HashSet::new(), balance: None, rounds: 0 };
        cuts.add(found.limits.clone(), cuts.worst(&found.limits, self.options), self.rules);
        if let Some((name, most)) = parity.as_ref().zip(*max_disparity) {
            self.equalise(name, most, found);
        }
        if self.options.balance {
            let balance = Balance::new(*loss, self.curvature, point, found)?;
            cuts.balance = Some((self.rules.open(RuleKind::Balance, balance::TEXT.into()), balance));
        }
        Ok(cuts)
    }

    /// If the targets' total is beyond the sum of the rows' own limits, two rows that name this conflict. Cuts would
    /// prove it too, but by way of wild points.
    fn beyond_reach(&mut self, cuts: &Cuts, found: &Findings, start: &[f64]) -> Option<[usize; 2]> {
        let (balance, _) = cuts.balance.as_ref()?;
        // Under the identity link, a sum may cancel to its rounding.
        let size = if self.options.loss.link() == Link::Identity { self.size(start) } else { 0.0 };
        let is_beyond = |&side: &usize| {
            let (reach, is_open) = found.reach[side];
            !is_open
                && [1.0, -1.0][side] * (reach - found.targets) > LOST * reach.abs().max(found.weight * size)
        };
        let (rule, text) = cuts.sides[(0..2).find(is_beyond)?].as_ref()?;
        let rows =
            [(*rule, format!("{text} in the training rows, summed")), (*balance, balance::TEXT.into())];
        Some(rows.map(|(rule, text)| {
            self.rules.rows.push((rule, Requirement { text, terms: Vec::new(), lower: 0.0, upper: 0.0 }));
            self.shapes.len() + self.rules.rows.len() - 1
        }))
    }

    /// Keeps the mean scores of each pair of groups within `most` of each other.
    fn equalise(&mut self, name: &str, most: f64, found: &Findings) {
        let rule = self.rules.open(RuleKind::Parity, format!("mean scores by {name} within {most}"));
        let spelt = |label: &Option<String>| label.clone().unwrap_or_else(|| Node::Missing.to_string());
        let mean = |group: &Group, sign: f64| -> Vec<_> {
            group
                .design
                .iter()
                .map(|sum| sign * sum / group.weight)
                .enumerate()
                .take(self.shapes.dim - 1)
                .collect()
        };
        for (at, (label, one)) in found.groups.iter().enumerate() {
            for (other_label, other) in found.groups.iter().skip(at + 1) {
                let given = one.offsets / one.weight - other.offsets / other.weight;
                let row = Requirement {
                    text: format!(
                        "mean scores of {name} {} and {} within {most}",
                        spelt(label),
                        spelt(other_label)
                    ),
                    terms: collected([mean(one, 1.0), mean(other, -1.0)].concat()),
                    lower: -most - given,
                    upper: most - given,
                };
                self.rules.rows.push((rule, row));
            }
        }
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| value.abs().max(most))
}

fn length(row: &Requirement) -> f64 {
    row.terms.iter().map(|term| term.1.abs()).sum()
}

/// Whether a `point` misses a row by more than the rounding of effects of this `size`.
fn is_lost(row: &Requirement, point: &[f64], size: f64) -> bool {
    let value: f64 = row.terms.iter().map(|&(col, factor)| factor * point[col]).sum();
    (row.lower - value).max(value - row.upper) > LOST * size * length(row).max(1.0)
}

/// The same run without its point.
fn unsolved(mut solved: Solved, status: Status) -> Solved {
    let report = &mut solved.solution.report;
    (report.status, report.objective, report.lower_bound, report.gap) = (status, None, None, None);
    Solved { coefficients: None, ..solved }
}

/// The status of a run that ends at a point which breaks a rule, if it must end.
fn last_status(status: Status, round: usize) -> Option<Status> {
    match status {
        Status::TimeLimit => Some(Status::TimeLimitUnsolved),
        Status::Interrupted => Some(Status::InterruptedUnsolved),
        _ => (round >= MOST_ROUNDS).then_some(Status::Diverged),
    }
}

impl Cuts {
    /// The greatest excess of the broken `limits` that are not yet constraints, or else 0.
    fn worst(&self, limits: &[Limit], options: &ShapeOptions) -> f64 {
        let unit = f64::from(options.loss.link() != Link::Identity);
        let is_broken = |limit: &&Limit| limit.excess > BROKEN * limit.score.abs().max(unit);
        let broken =
            limits.iter().filter(is_broken).filter(|limit| !self.known.contains(&(limit.row, limit.side)));
        broken.fold(0.0, |worst, limit| limit.excess.max(worst))
    }

    /// Makes constraints of the `limits` that a move as large as the `worst` excess could break.
    fn add(&mut self, limits: Vec<Limit>, worst: f64, rules: &mut Requirements) {
        for Limit { row, side, score, entries, excess } in limits {
            let Some((rule, text)) = &self.sides[side] else { continue };
            if excess > -worst && self.known.insert((row, side)) {
                let (lower, upper) =
                    if side == 0 { (score, f64::INFINITY) } else { (f64::NEG_INFINITY, score) };
                // These words reach the model's file, so they hold none of the row's values.
                let text = format!("{text} in training row {}", row + 1);
                rules.rows.push((*rule, Requirement { text, terms: entries, lower, upper }));
            }
        }
    }
}
