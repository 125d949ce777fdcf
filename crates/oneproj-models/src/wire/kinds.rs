//! The metadata that belongs to one kind of model.

use std::ops::Not;

use oneproj::Loss;
use oneproj_table::Type;
use serde::{Deserialize, Serialize};

use super::record::Columns;

/// What a linear fit minimises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinearOptions {
    /// The loss of each row.
    pub loss: Loss,
    /// The strength of the L1 penalty.
    #[serde(default)]
    pub l1: f64,
    /// Whether cross-validation chooses that.
    #[serde(default)]
    pub chooses_l1: bool,
    /// The strength of the ridge.
    pub l2: f64,
    /// Whether the ridge is on the weights of standardised columns, so that their units do not matter.
    #[serde(default)]
    pub standardise: bool,
    /// Whether the score has an intercept.
    pub intercept: bool,
}

/// What the choice of an L1 penalty rested on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    /// The penalties that were tried, from the largest down.
    pub l1s: Vec<f64>,
    /// Under each: the mean held-out loss with its standard error, and the weights that are not zero.
    pub losses: Vec<[f64; 2]>,
    pub counts: Vec<usize>,
    /// The weights that matter most, each with its value under each penalty.
    pub traces: Vec<(usize, Vec<f64>)>,
}

/// A column of a linear model that has one weight for each level.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Category {
    /// The column's position among the model's.
    pub column: usize,
    pub levels: Vec<String>,
    /// Whether one more weight follows those of the levels, for missing cells.
    pub has_missing: bool,
    /// The share of the training rows at each weight.
    pub shares: Vec<f64>,
}

/// The terms, shapes and loss of a fit. Columns are given by name.
///
/// A shape holds on the scale of the score. `x[0:5]`, `x[:5]` or `x[0:]` in place of `x` confines it to a range.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ShapeOptions {
    /// The loss of each row.
    pub loss: Loss,
    /// The columns along which the score never falls.
    pub increasing: Vec<String>,
    /// The columns along which it never rises.
    pub decreasing: Vec<String>,
    /// The columns along which its slope never falls.
    pub convex: Vec<String>,
    /// The columns along which its slope never rises.
    pub concave: Vec<String>,
    /// Limits on its slope, such as `x >= 0.5` or `0 <= x[1:2] <= 3`.
    pub slopes: Vec<String>,
    /// The least and the greatest prediction, at unit exposure and zero offset.
    pub bounds: [Option<f64>; 2],
    /// Ordered categories: a column, and all its levels in order.
    pub orders: Vec<(String, Vec<String>)>,
    /// Columns whose numbers are codes of categories.
    pub categorical: Vec<String>,
    /// Groups of columns that each get a lattice.
    pub interactions: Vec<Vec<String>>,
    /// Further pairs of columns that get one, which are chosen from the training rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairs: Option<Pairs>,
    /// Numeric columns whose effect is a straight line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub linear: Vec<String>,
    /// Numeric columns that run in a cycle, each with the two values at which its curve's ends meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cyclic: Vec<(String, [f64; 2])>,
    /// Numeric columns whose effect is steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binned: Vec<String>,
    /// The numbers of a column that are codes, in place of any that would be detected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub special: Vec<(String, Vec<f64>)>,
    /// The level or value of a column at which its effect is zero.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub base: Vec<(String, String)>,
    /// The most knots or bins of a column, or with no name of all other columns.
    pub knots: Vec<(Option<String>, usize)>,
    /// The inner knots or edges of a column, rising, in place of those that would be chosen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub breaks: Vec<(String, Vec<f64>)>,
    /// The strength of the penalty of a [term](Term::name), or with no name of all other terms.
    /// Those that are not given are chosen from the training rows.
    pub smoothness: Vec<(Option<String>, f64)>,
    /// Limits on effects and relativities, such as `relativity(use, work) <= 1.1`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub require: Vec<String>,
    /// An earlier tariff to stay near.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near: Option<Tariff>,
    /// The share by which a relativity may differ from that tariff's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_change: Option<f64>,
    /// The name of the column that holds each training row's least prediction, at unit exposure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_lower: Option<String>,
    /// The same for its greatest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_upper: Option<String>,
    /// Whether the predictions of the training rows sum to their targets.
    #[serde(skip_serializing_if = "Not::not")]
    pub balance: bool,
    /// The name of the column that puts the training rows into groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parity: Option<String>,
    /// The most by which two groups' mean scores may differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_disparity: Option<f64>,
}

/// How many pairs of columns a fit may choose. It takes only those that help on held-out training rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pairs {
    /// As many as repay their time.
    Auto,
    /// At most so many.
    Most(usize),
}

/// What a later fit needs of a [shape model](crate::shape::ShapeModel::tariff) to stay near it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tariff {
    pub(crate) loss: Loss,
    pub(crate) columns: Columns,
    pub(crate) types: Vec<Type>,
    /// A classifier's last label.
    pub(crate) event: Option<String>,
    /// Each term, and its effects.
    pub(crate) terms: Vec<(Term, Vec<f64>)>,
}

/// One summand of the score: the curve or the levels of a column, or the lattice of several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Term {
    /// One for each of its columns.
    pub axes: Vec<Axis>,
    /// The strength of its penalty.
    pub smoothness: f64,
    /// For a curve, that of the penalty on its steps, which follows from the smoothness.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub tension: f64,
    /// Its effective degrees of freedom, less what binding constraints take away.
    pub freedom: f64,
    /// The chance of so large an effect if the term had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub p_value: Option<f64>,
    /// The standard deviation of a lattice on the training rows, which its axes' shares do not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deviation: Option<f64>,
    /// One for each combination of the axes' nodes, the last axis running fastest.
    #[serde(skip)]
    pub effects: Vec<f64>,
}

fn is_zero(number: &f64) -> bool {
    *number == 0.0
}

/// A column's nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Axis {
    /// The column's position among the model's.
    pub column: usize,
    /// What the column holds. A file keeps that once, among its [`Types`](super::Types).
    #[serde(skip)]
    pub kind: Type,
    /// Its knots, bins or levels.
    pub scale: Scale,
    /// Whether it is a straight line, which has only its two ends for knots.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_line: bool,
    /// Numbers that are codes, in rising order. Each has an effect of its own, outside the scale and its shapes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub specials: Vec<f64>,
    /// On the axis of a column's own term, any level or value at which the effect is zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Whether a training row had no value.
    pub has_missing: bool,
    /// The share of the training weight at each knot, bin or level, at each code, and then of missing values if there were any.
    pub shares: Vec<f64>,
}

/// The values of a column that have an effect of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scale {
    /// Of a numeric column.
    Knots {
        /// They rise strictly.
        knots: Vec<f64>,
        /// Whether the effect continues straight, not flat, below the first knot and above the last.
        straight: [bool; 2],
    },
    /// Of a numeric column that comes round again.
    Cycle {
        /// They rise strictly, from the start of the cycle.
        knots: Vec<f64>,
        /// The value beyond the last knot that is the first once more.
        end: f64,
    },
    /// Of a numeric column in steps.
    Bins {
        /// The inner edges, which rise strictly. Each belongs to the bin above it.
        edges: Vec<f64>,
    },
    /// Of categories.
    Levels {
        /// Their names.
        levels: Vec<String>,
        /// Whether their order means something.
        ordered: bool,
    },
}

/// How a model fits its training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The rows that have any weight.
    pub rows: usize,
    /// The rows that they stand for, if their weights were read as counts.
    #[serde(default)]
    pub repeats: Option<f64>,
    /// The effective degrees of freedom of the terms and the intercept.
    pub freedom: f64,
    /// Twice the sum of the rows' losses, with their weights as given. `None` if that overflows, or the rows were read only once.
    pub deviance: Option<f64>,
    /// Pearson's estimate, for a loss that is a likelihood, if there are rows to spare.
    pub dispersion: Option<f64>,
    /// For a loss that is a likelihood.
    #[serde(default)]
    pub log_likelihood: Option<f64>,
    /// Akaike's criterion. It counts the degrees of freedom, and one more for an estimated dispersion or theta.
    #[serde(default)]
    pub aic: Option<f64>,
    /// The shapes and bounds that the model obeys.
    pub shapes: Vec<Shape>,
    /// The other rules that it obeys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleCost>,
    /// The penalised deviance that those add together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_of_rules: Option<f64>,
}

/// A rule of a tariff, and what it costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuleCost {
    /// In words.
    pub text: String,
    /// What it limits.
    pub kind: RuleKind,
    /// How many of its linear constraints have a multiplier that is not zero.
    pub binding: usize,
    /// The rate at which the penalised deviance would fall if all its limits gave way, for each unit of the score. Of
    /// balance, it is the rate as the total rises, which may be negative.
    pub price: f64,
}

/// What a rule limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleKind {
    /// Some effects.
    Requirement,
    /// The change of one term from an earlier tariff.
    Change,
    /// Each training row's prediction, on one side.
    Rows,
    /// The total of the predictions.
    Balance,
    /// The differences between groups.
    Parity,
}

/// Says that a file has a covariance.
#[derive(Serialize, Deserialize)]
pub(crate) struct Precision {
    /// The degrees of freedom of the dispersion, if that was estimated.
    pub spare: Option<f64>,
}

/// One shape or bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shape {
    /// In words.
    pub text: String,
    /// The column that it runs along. A bound has none.
    pub column: Option<usize>,
    /// The linear constraints that it makes.
    pub constraints: usize,
    /// How many of those have a multiplier that is not zero.
    pub binding: usize,
    /// The first and last node of each stretch on which it binds, on the axis of the column's own term.
    pub spans: Vec<[usize; 2]>,
}

/// What the scores of a model that has several stand for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
pub enum Joining {
    /// Each is a quantile of the target.
    Quantiles {
        /// Their levels, in the order in which they were asked for.
        levels: Vec<f64>,
        /// Whether they keep their order at every input, and not only within the ranges of the training columns.
        everywhere: bool,
        /// Where the scores of those cross, each is raised to the one below it, or with this lowered to the one above.
        from_above: bool,
    },
    /// Each class has one, and the probabilities are their softmax.
    Classes,
    /// Each is the log-odds of a class against the one before it.
    OrderedClasses,
}

/// The constraints between the scores of a model that has several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Links {
    /// How many there are.
    pub constraints: usize,
    /// How many pairs of neighbouring quantiles they hold apart.
    pub binding: usize,
}

/// What a metric's fit minimises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MetricOptions {
    /// The loss of each margin, which is one for two classes.
    pub loss: Loss,
    /// The strength of the pull towards the prior. Without it, it is chosen from the data.
    /// With it, tuples are fitted on the features as given, and their prior is zero unless one is given.
    pub l2: Option<f64>,
    /// The number of components. Without it, the metric's rank.
    pub dim: Option<usize>,
}

/// What a metric was learned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The rows' classes.
    Labels,
    /// Triplets of rows.
    Triplets,
    /// Similar and dissimilar pairs of rows.
    Pairs,
}

/// The problem that was solved, with what the fit chose for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lesson {
    /// What was known of the rows.
    pub source: Source,
    /// The triplets or pairs in the objective.
    pub tuples: usize,
    /// The strength of the pull towards the prior.
    pub l2: f64,
    /// The prior in words, unless it was zero.
    pub prior: Option<String>,
}

/// Up to 300 training rows, on the plane in which they vary most under the metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// The two coordinates of each row.
    pub points: Vec<[f32; 2]>,
    /// The label of each row. Empty if the fit had none.
    pub labels: Vec<String>,
    /// The share of those rows' variance under the metric that the plane shows.
    pub share: f64,
}
