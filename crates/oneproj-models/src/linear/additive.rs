//! A linear model column by column: as terms, which reports take, and in what it keeps of its training rows.

use oneproj::Matrix;

use super::model::LinearModel;
use crate::data::{Encoded, counted};
use crate::fit::sample;
use crate::wire::{Axis, Category, Columns, Histogram, Profile, Scale, Term, Totals, Training};

/// The most rows and columns that histograms are made of. A linear fit is quick, and they must cost it little.
const SAMPLED: usize = 1 << 11;
const WIDEST: usize = 100;

impl LinearModel {
    /// One for each column. That of a number is the line through 0 and its weight, with no effect for a missing value.
    pub(crate) fn terms(&self) -> Vec<Term> {
        let term = |(column, (own, category)): (usize, (_, Option<&Category>))| {
            let (weights, kind): (&[f64], _) = (&self.weights[own], self.types().of(column));
            let Some(Category { levels, has_missing, shares, .. }) = category else {
                let scale = Scale::Knots { knots: vec![0.0, 1.0], straight: [true; 2] };
                let effects = vec![0.0, weights[0], f64::NAN];
                return Term { effects, ..Term::over(vec![Axis::new(column, kind, scale)]) };
            };
            let scale = Scale::Levels { levels: levels.clone(), ordered: false };
            let axis =
                Axis { has_missing: *has_missing, shares: shares.clone(), ..Axis::new(column, kind, scale) };
            let mut effects = weights.to_vec();
            effects
                .resize(axis.size(), shares.iter().zip(weights).map(|(share, weight)| share * weight).sum());
            Term { effects, ..Term::over(vec![axis]) }
        };
        self.coding.blocks().enumerate().map(term).collect()
    }

    /// The aggregates of its training rows.
    pub(super) fn aggregate(&self, design: &Matrix, response: &Encoded) -> Training {
        let counted: Vec<usize> = counted(design.rows(), response.weights.as_deref()).collect();
        let sampled: Vec<usize> = sample(counted.len(), SAMPLED).map(|at| counted[at]).collect();
        let score =
            |&row: &usize| (design.row(row).dot(&self.weights) + self.intercept, response.weight(row));
        let scores = Histogram::of(&sampled.iter().map(score).collect::<Vec<_>>());
        // Nobody reports on the nameless numbers of an array, and their fits are the quickest.
        let is_table = matches!(self.columns(), Columns::Named(_)) || !self.coding.is_plain();
        let columns = if is_table && self.columns().count() <= WIDEST {
            self.profiles(design, response, &sampled)
        } else {
            Vec::new()
        };
        Training { scores, columns }
    }

    fn profiles(&self, design: &Matrix, response: &Encoded, sampled: &[usize]) -> Vec<Profile> {
        let zeros: Vec<_> = sampled.iter().map(|&row| (0.0, response.weight(row))).collect();
        let mut numbers = vec![Vec::new(); design.cols()];
        for (own, _) in self.coding.blocks().filter(|block| block.1.is_none()) {
            numbers[own.start].clone_from(&zeros);
        }
        for (at, &row) in sampled.iter().enumerate() {
            for (col, value) in design.row(row).entries() {
                numbers[col].get_mut(at).into_iter().for_each(|number| number.0 = value);
            }
        }
        let mut totals = vec![Totals::default(); design.cols()];
        if !self.coding.is_plain() {
            for (row, own) in Totals::of_rows(response, self.options.loss) {
                design
                    .row(row)
                    .entries()
                    .filter(|entry| entry.1 != 0.0)
                    .for_each(|(col, _)| totals[col].add(&own));
            }
        }
        let profile = |(own, category): (std::ops::Range<usize>, Option<&Category>)| match category {
            None => Profile::new(Histogram::of(&numbers[own.start]), Vec::new()),
            Some(category) => {
                let mut nodes = totals[own].to_vec();
                nodes.resize(category.levels.len() + 2, Totals::default());
                Profile::new(None, nodes)
            }
        };
        self.coding.blocks().map(profile).collect()
    }
}
