//! A fit under rules, in rounds of one solve and one [audit](crate::fit::audit) of the rows.
//!
//! The first solve has only the shapes, which tells what the rules cost and where intervals belong. Parity then needs
//! the groups' mean rows. Limits on rows are cutting planes: each round adds some that are most broken, and a solution that
//! breaks none is the optimum under all. [Balance](super::balance) renews its one row.

use std::collections::HashSet;

use oneproj::{Link, Method, Polytope, Report, Settings, Smoothness, Status};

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
/// Most fits take under ten.
const MOST_ROUNDS: usize = 300;

pub struct Rounds<'a> {
    pub options: &'a ShapeOptions,
    pub shapes: &'a Constraints,
    pub rules: &'a mut Requirements,
    pub smoothness: &'a Smoothness,
}

/// The rules on the training rows, as far as they have become constraints.
struct Cuts {
    /// The rule of each side of the limits, and the rows and sides that are in.
    sides: [Option<(usize, String)>; 2],
    known: HashSet<(usize, usize)>,
    balance: Option<(usize, Balance)>,
}

/// The solves of one fit, each of which starts where the last ended.
struct Solves<'a, 'o, 'w> {
    objective: &'a mut Objective<'o>,
    settings: Settings,
    watch: &'a mut Watch<'w>,
    /// The work so far. Only its passes are those of the audits alone, since the objective counts its own.
    work: Report,
}

impl Solves<'_, '_, '_> {
    fn next(&mut self, mut set: Polytope) -> Result<Option<Solved>> {
        self.watch.earlier_steps = self.work.steps;
        let Some(mut solved) = self.objective.minimise(&mut set, &self.settings, self.watch)? else {
            return Ok(None);
        };
        let (report, work) = (&mut solved.solution.report, &self.work);
        (report.steps, report.passes) = (report.steps + work.steps, report.passes + work.passes);
        report.projections += work.projections;
        report.exact_repairs += work.exact_repairs;
        let audits = work.passes;
        self.work = report.clone();
        self.work.passes = audits;
        solved.coefficients.iter().for_each(|(point, _)| self.settings.start = Some(point.clone()));
        Ok(Some(solved))
    }
}

impl Rounds<'_> {
    /// The solution under all rules, and the one under the shapes alone. `None` if the rows refused a pass.
    pub fn solve(
        mut self,
        objective: &mut Objective,
        auditor: &mut Auditor,
        settings: Settings,
        watch: &mut Watch,
    ) -> Result<Option<(Solved, Option<Solved>)>> {
        let method = settings.method;
        ensure!(
            method == Method::Block || !self.options.has_row_rules(),
            "balance, parity and limits on rows need the method block, not {method}"
        );
        let mut solves = Solves { objective, settings, watch, work: Report::new(Status::StepLimit) };
        let Some(free) = solves.next(self.shapes.polytope()?)? else { return Ok(None) };
        let ruled = match free.solution.report.status {
            status if !status.has_solution() && status != Status::Unbounded => return Ok(Some((free, None))),
            _ if self.options.has_row_rules() => self.audited(&mut solves, auditor)?,
            _ => solves.next(self.shapes.polytope_with(self.rules.rows())?)?,
        };
        Ok(ruled.map(|ruled| (ruled, Some(free).filter(|free| free.coefficients.is_some()))))
    }

    fn audited(&mut self, solves: &mut Solves, auditor: &mut Auditor) -> Result<Option<Solved>> {
        let point = solves.settings.start.clone().unwrap_or_default();
        let options = ShapeOptions { near: None, ..self.options.clone() };
        let mut audit = Audit { options, point, wants_groups: true };
        let Some(found) = auditor(&audit)? else { return Ok(None) };
        let mut cuts = self.open(&audit.point, &found)?;
        audit.wants_groups = false;
        for round in 1.. {
            solves.work.passes += 1.0;
            let fixed = self.rules.rows.len();
            self.rules
                .rows
                .extend(cuts.balance.as_ref().and_then(|(rule, balance)| Some((*rule, balance.row()?))));
            let Some(mut solved) = solves.next(self.shapes.polytope_with(self.rules.rows())?)? else { break };
            let (solution, moving) = (&mut solved.solution, self.shapes.len() + fixed);
            let Some((point, _)) = &mut solved.coefficients else {
                let balance = cuts.balance.as_mut().filter(|_| solution.conflict.contains(&moving));
                if round >= MOST_ROUNDS || !balance.is_some_and(|(_, balance)| balance.retreat()) {
                    return Ok(Some(solved));
                }
                self.rules.rows.truncate(fixed);
                continue;
            };
            audit.point.clone_from(point);
            let Some(found) = auditor(&audit)? else { break };
            let (worst, report) = (cuts.worst(&found.limits, self.options), &mut solution.report);
            let multiplier = solution.multipliers.get(moving).copied().unwrap_or(0.0);
            let verdict = cuts.balance.as_mut().map(|(rule, balance)| {
                (
                    *rule,
                    balance.solved((point, multiplier), &found, worst == 0.0, solves.settings.tol),
                    balance.is_convex(),
                )
            });
            match verdict {
                None if worst == 0.0 => return Ok(Some(solved)),
                Some((_, Verdict::Balanced { shift, is_stationary }, is_convex)) => {
                    if self.options.bounds == [None; 2] && cuts.known.is_empty() {
                        point[self.shapes.dim - 1] += shift;
                    }
                    if !is_stationary && report.status == Status::Converged {
                        report.status = Status::StepLimit;
                    }
                    if !(is_stationary && is_convex) {
                        (report.lower_bound, report.gap) = (None, None);
                    }
                    return Ok(Some(solved));
                }
                _ => {}
            }
            if let Some(status) = reason_to_give_up(report.status, round) {
                (report.status, report.objective, report.lower_bound, report.gap) =
                    (status, None, None, None);
                return Ok(Some(Solved { coefficients: None, ..solved }));
            }
            self.rules.rows.truncate(fixed);
            if let Some((rule, Verdict::Again(Some(cut)), _)) = verdict {
                self.rules.rows.push((rule, cut));
            }
            cuts.add(found.limits, worst, self.rules);
        }
        Ok(None)
    }

    /// The rules on the rows, with their first constraints.
    fn open(&mut self, point: &[f64], found: &Findings) -> Result<Cuts> {
        let ShapeOptions { row_lower, row_upper, parity, max_disparity, loss, .. } = self.options;
        let mut side = |name: &Option<String>, sign: &str| {
            let text = format!("prediction {sign} {}", name.as_ref()?);
            Some((self.rules.open(RuleKind::Rows, text.clone()), text))
        };
        let sides = [side(row_lower, ">="), side(row_upper, "<=")];
        let mut cuts = Cuts { sides, known: HashSet::new(), balance: None };
        cuts.add(found.limits.clone(), cuts.worst(&found.limits, self.options), self.rules);
        if let Some((name, most)) = parity.as_ref().zip(*max_disparity) {
            self.equalise(name, most, found);
        }
        if self.options.balance {
            let balance = Balance::new(*loss, self.smoothness.curvature, point, found)?;
            cuts.balance = Some((self.rules.open(RuleKind::Balance, balance::TEXT.into()), balance));
        }
        Ok(cuts)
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

/// The status of a run that ends at a point which breaks a rule, if it must end.
fn reason_to_give_up(status: Status, round: usize) -> Option<Status> {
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
        for Limit { row, side, prediction, score, entries, excess } in limits {
            let Some((rule, text)) = &self.sides[side] else { continue };
            if excess > -worst && self.known.insert((row, side)) {
                let (lower, upper) =
                    if side == 0 { (score, f64::INFINITY) } else { (f64::NEG_INFINITY, score) };
                let text = format!("{text}, which is {} in training row {}", prediction as f32, row + 1);
                rules.rows.push((*rule, Requirement { text, terms: entries, lower, upper }));
            }
        }
    }
}
