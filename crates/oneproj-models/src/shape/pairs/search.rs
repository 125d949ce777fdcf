//! Forward selection of pairs, each at the resolution that pays best on held-out rows.
//!
//! All pairs are ranked by what a coarse grid explains of the residuals, as in FAST (Lou, Caruana, Gehrke and Hooker
//! 2013). The best are cross-validated. The winner's fit is taken from the residuals, which seldom raises another's
//! gain, so only the leader is ever tried again.

use super::column::Column;
use super::lattice::{Equations, Gain, Lattice};
use super::residuals::Residuals;
use super::table::{Split, Table};
use crate::fit::sample;
use crate::wire::Axis;

/// The pairs that are cross-validated, for each that may be chosen, and at least.
const CANDIDATES_EACH: usize = 3;
const FEWEST_CANDIDATES: usize = 48;
/// The ranking visits about so many rows in all, and at least so many for each pair.
const RANKING_VISITS: usize = 1 << 28;
const FEWEST_RANKED_ROWS: usize = 2000;
/// The most nodes of a lattice, which allows the finest map with missing values in both its columns.
const MOST_NODES: usize = 4500;
/// A pair must gain `ln(pairs * ODDS)` of held-out log-likelihood twice over, since each row both fits and judges.
/// Noise should then pass for a pair in about one table of so many, at most.
const ODDS: f64 = 10.0;
/// What a pair and each of its nodes must earn for the time that they take, in log-likelihood a row.
const PAIR_PRICE: f64 = 5e-4;
const NODE_PRICE: f64 = 3e-6;
/// A pair is not tried if its coarse grid is so many standard errors short of this share of that price.
const DOUBT: f64 = 1.0;
const SHOWN: f64 = 0.75;
/// The strength of a trial's penalty, in rows: the first, the factor between two, and the range.
const FIRST_STRENGTH: f64 = 16.0;
const STRENGTH_FACTOR: f64 = 4.0;
const STRENGTHS: std::ops::RangeInclusive<f64> = 0.05..=1e5;
/// The changes of resolution that are tried, the finer first.
const MOVES: [[isize; 2]; 5] = [[-1, 0], [0, -1], [-1, -1], [1, 0], [0, 1]];

#[derive(Clone, Copy)]
struct Candidate<'a> {
    columns: [&'a Column; 2],
    resolutions: [usize; 2],
    strength: f64,
    /// Its held-out log-likelihood less its price, and how many pairs had been chosen when that was found.
    profit: f64,
    judged_after: Option<usize>,
}

/// The axes of up to so many pairs of `columns`, the best first. The search ends early unless it may `proceed`.
pub fn forward(
    columns: &[Column],
    is_given: &dyn Fn([&Column; 2]) -> bool,
    mut residuals: Residuals,
    most: usize,
    proceed: &mut dyn FnMut() -> bool,
) -> Vec<Vec<Axis>> {
    let (mut candidates, pairs) = ranked(columns, is_given, &residuals, proceed);
    candidates.truncate(most.saturating_mul(CANDIDATES_EACH).max(FEWEST_CANDIDATES));
    let (evidence, mut chosen) = (2.0 * (pairs as f64 * ODDS).ln(), Vec::new());
    while chosen.len() < most && proceed() {
        candidates.sort_by(|a, b| a.profit.total_cmp(&b.profit));
        let Some(leader) = candidates.pop() else { break };
        if leader.judged_after != Some(chosen.len()) {
            let judged = leader.judged(&residuals, evidence);
            candidates.push(Candidate { judged_after: Some(chosen.len()), ..judged });
        } else if leader.profit > 0.0 {
            leader.take_from(&mut residuals);
            chosen.push(leader.axes());
        } else {
            break;
        }
    }
    chosen
}

/// The pairs that may pay, the most promising first, and the number of all that could be fitted.
fn ranked<'a>(
    columns: &'a [Column],
    is_given: &dyn Fn([&Column; 2]) -> bool,
    residuals: &Residuals,
    proceed: &mut dyn FnMut() -> bool,
) -> (Vec<Candidate<'a>>, usize) {
    let each = (2 * RANKING_VISITS / columns.len().pow(2).max(1)).max(FEWEST_RANKED_ROWS);
    let sampled: Vec<usize> = sample(residuals.0.len(), each).collect();
    let rows: Vec<_> = sampled.iter().map(|&row| residuals.0[row]).collect();
    let coarse: Vec<_> = columns.iter().map(|column| column.coarse(&sampled)).collect();
    let (dispersion, mut ranking) = (residuals.dispersion(), Vec::new());
    for other in (1..columns.len()).take_while(|_| proceed()) {
        for pair in (0..other).map(|one| [one, other]) {
            let columns = pair.map(|at| &columns[at]);
            let candidate = Candidate {
                columns,
                resolutions: columns.map(Column::first),
                strength: FIRST_STRENGTH,
                profit: f64::INFINITY,
                judged_after: None,
            };
            if candidate.lattice().size() <= MOST_NODES && !is_given(columns) {
                let [excess, error] =
                    Table::new(pair.map(|at| (&coarse[at].0[..], coarse[at].1)), &rows).contrast(dispersion);
                // The excess is twice the log-likelihood that the grid would gain.
                let may_pay = excess + DOUBT * error >= 2.0 * SHOWN * PAIR_PRICE * rows.len() as f64;
                ranking.push((excess / error, may_pay.then_some(candidate)));
            }
        }
    }
    ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
    (ranking.iter().filter_map(|pair| pair.1).collect(), ranking.len())
}

impl<'a> Candidate<'a> {
    fn lattice(&self) -> Lattice<'a> {
        Lattice::new([0, 1].map(|side| &self.columns[side].resolutions[self.resolutions[side]]))
    }

    fn axes(&self) -> Vec<Axis> {
        self.columns
            .iter()
            .zip(self.resolutions)
            .map(|(column, at)| column.resolutions[at].axis.clone())
            .collect()
    }

    fn table(&self, residuals: &Residuals) -> Table {
        Table::new(self.columns.map(|column| (&column.codes[..], column.count())), &residuals.0)
    }

    fn moved(&self, by: [isize; 2]) -> Option<Self> {
        let at = |side: usize| {
            let moved = self.resolutions[side].checked_add_signed(by[side]);
            moved.filter(|&at| at < self.columns[side].resolutions.len())
        };
        Some(Self { resolutions: [at(0)?, at(1)?], ..*self }).filter(|it| it.lattice().size() <= MOST_NODES)
    }

    /// At the resolution and strength that a local search from its own finds best. Its gain must exceed `evidence`.
    fn judged(self, residuals: &Residuals, evidence: f64) -> Self {
        let rows = residuals.0.len() as f64;
        let judge = Judge { split: &self.table(residuals).split(), dispersion: residuals.dispersion(), rows };
        let (mut best, mut gain) = judge.tuned(self, &judge.equations(&self));
        let mut tried = vec![self.resolutions];
        let mut moves = MOVES.iter();
        // A pair that shows nothing on a coarse grid is not worth a finer one.
        while let Some(&by) = moves.next().filter(|_| gain.fall > 0.0) {
            let Some(next) = best.moved(by).filter(|next| !tried.contains(&next.resolutions)) else {
                continue;
            };
            tried.push(next.resolutions);
            let equations = judge.equations(&next);
            if judge.tried(next, &equations).0.profit > best.profit {
                ((best, gain), moves) = (judge.tuned(next, &equations), MOVES.iter());
            }
        }
        let is_evident = gain.fall > evidence * gain.dispersion.max(judge.dispersion);
        Self { profit: if is_evident { best.profit } else { 0.0 }, ..best }
    }

    fn take_from(&self, residuals: &mut Residuals) {
        let (lattice, (cells, margins)) = (self.lattice(), self.table(residuals).whole());
        let effects = lattice.solve(&lattice.equations(&cells), self.strength);
        for (at, row) in residuals.0.iter_mut().enumerate() {
            let codes = self.columns.map(|column| usize::from(column.codes[at]));
            row.residual -= row.weight * (margins.at(codes) + lattice.at(&effects, codes)).0[0];
        }
    }
}

/// The cross-validation of one pair.
struct Judge<'a> {
    split: &'a Split,
    dispersion: f64,
    rows: f64,
}

impl Judge<'_> {
    fn equations(&self, candidate: &Candidate) -> Equations {
        candidate.lattice().equations(&self.split.fitted)
    }

    fn tried<'c>(&self, candidate: Candidate<'c>, equations: &Equations) -> (Candidate<'c>, Gain) {
        let lattice = candidate.lattice();
        let gain = lattice.gain(self.split, equations, candidate.strength);
        let price = self.rows * (PAIR_PRICE + NODE_PRICE * lattice.size() as f64);
        (Candidate { profit: gain.fall / self.dispersion - price, ..candidate }, gain)
    }

    /// At its best strength.
    fn tuned<'c>(&self, candidate: Candidate<'c>, equations: &Equations) -> (Candidate<'c>, Gain) {
        let mut best = self.tried(candidate, equations);
        for factor in [STRENGTH_FACTOR.recip(), STRENGTH_FACTOR] {
            while let Some(strength) = Some(best.0.strength * factor).filter(|it| STRENGTHS.contains(it))
                && let next = self.tried(Candidate { strength, ..candidate }, equations)
                && next.0.profit > best.0.profit
            {
                best = next;
            }
            if best.0.strength != candidate.strength {
                break;
            }
        }
        best
    }
}
