//! A model's points as a table for people to read.

use std::io::{self, Write};

use super::additive::Additive;
use super::points::Points;
use super::shape::brief;
use super::text::{rounded, write_table};
use crate::error::Result;
use crate::model::Model;
use crate::wire::Term;

/// The place of the one line that stands for all those of no training row and no points.
const UNLISTED: &str = "missing or unseen, if not listed";

/// A row's points are the base, plus those of its line in each term.
pub struct Scorecard {
    /// The scale, and how to add up a row, in words.
    pub(super) note: String,
    pub(super) base: String,
    /// For each term, its name and its lines: a place and its points.
    pub(super) terms: Vec<(String, Vec<(String, String)>)>,
}

impl Scorecard {
    /// Fails unless the score of `model` is log-odds.
    pub fn new(model: &Model, points: Points) -> Result<Self> {
        let (points, additive) = (points.check(model)?, Additive::new(model, "points")?);
        // A linear model refuses a missing number, so it can promise no such line.
        let (has_default, nothing) = (matches!(model, Model::Shape(_)), tenths(0.0));
        let lines = |term: &Term| {
            if let Some(weight) = additive.weight(term) {
                return vec![("each unit".into(), rounded(points.of_effect(weight), 4))];
            }
            let line = |(index, &effect): (usize, &f64)| {
                let (nodes, points) =
                    (|| term.axes.iter().zip(term.nodes(index)), tenths(points.of_effect(effect)));
                let is_default =
                    has_default && points == nothing && nodes().any(|(axis, node)| node >= axis.shares.len());
                let places: Vec<_> = nodes().map(|(axis, node)| brief(axis.node(node))).collect();
                (!is_default).then(|| (places.join(", "), points))
            };
            term.effects.iter().enumerate().filter_map(line).collect()
        };
        let default = has_default.then(|| ("(any term)".into(), vec![(UNLISTED.into(), tenths(0.0))]));
        Ok(Self {
            note: points.describe(model)
                + ". Add the base and one line of each term; between knots, interpolate.",
            base: tenths(points.of_score(additive.intercept)),
            terms: additive
                .terms
                .iter()
                .map(|term| (additive.name(term), lines(term)))
                .chain(default)
                .collect(),
        })
    }

    /// All its lines.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\nScorecard. {}", super::text::printable(&self.note))?;
        let mut rows = vec![vec!["(base)".into(), String::new(), self.base.clone()]];
        for (name, lines) in &self.terms {
            rows.extend(
                lines.iter().map(|(place, points)| vec![name.clone(), place.clone(), points.clone()]),
            );
        }
        write_table(out, 2, &rows)
    }
}

fn tenths(points: f64) -> String {
    format!("{:.1}", (10.0 * points).round() / 10.0 + 0.0)
}
