//! Scorecard points: a scale of the log-odds on which more is better, and the event is the bad outcome.

use std::f64::consts::LN_2;
use std::str::FromStr;

use oneproj::Link;

use super::additive::predictor;
use super::text::rounded;
use crate::error::{Error, Result, ensure};
use crate::model::Model;

/// So many points stand for some odds against the event, and so many more double those odds.
#[derive(Clone, Copy, Debug)]
pub struct Points {
    score: f64,
    odds: f64,
    doubling: f64,
}

impl Points {
    /// From the score, its odds, and the points that double them.
    pub fn new([score, odds, doubling]: [f64; 3]) -> Result<Self> {
        let points = Self { score, odds, doubling };
        ensure!(
            odds > 0.0 && doubling > 0.0 && points.of_score(0.0).is_finite(),
            "points need a finite score, and odds and a doubling above 0, not {score}, {odds} and {doubling}"
        );
        Ok(points)
    }

    /// Fails unless the score of `model` is log-odds.
    pub fn check(self, model: &Model) -> Result<Self> {
        let loss = predictor(model, "points")?.0.loss();
        ensure!(
            loss.link() == Link::Logit,
            "points scale the odds of an event, which the {} loss does not give; use the logistic or the binomial loss",
            loss.name()
        );
        Ok(self)
    }

    /// Of a whole score, or of the intercept.
    pub fn of_score(self, score: f64) -> f64 {
        self.score + self.of_effect(score + self.odds.ln())
    }

    /// Of a part of the score.
    pub fn of_effect(self, effect: f64) -> f64 {
        0.0 - self.doubling / LN_2 * effect
    }

    /// The scale in a sentence.
    pub(super) fn describe(self, model: &Model) -> String {
        let event = model.classes().map_or("the event".into(), |classes| format!("\"{}\"", classes.positive));
        let [score, odds, doubling] = [self.score, self.odds, self.doubling].map(|figure| rounded(figure, 8));
        format!("{score} points are odds of {odds} to 1 against {event}, and {doubling} more double them")
    }
}

impl FromStr for Points {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Option<Vec<f64>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
        let wrong = "give a score, its odds, and the points that double them, such as 600,50,20";
        Self::new(
            numbers
                .and_then(|numbers| numbers.try_into().ok())
                .ok_or_else(|| Error::Invalid(wrong.into()))?,
        )
    }
}
