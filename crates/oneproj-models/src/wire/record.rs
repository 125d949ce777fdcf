//! The metadata that the file of every kind of model has.

use std::collections::BTreeMap;

use oneproj::{Parameters, Phases, Status};
use oneproj_table::Type;
use serde::{Deserialize, Deserializer, Serialize};

/// The feature columns of a data set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Columns {
    /// The columns of a table.
    Named(Vec<String>),
    /// The columns of an array. They answer to `x` and their number: `x0`, `x1` and so on.
    Numbered {
        /// The index of a LIBSVM file's first column. Other arrays have none, and count from 0.
        first: Option<usize>,
        /// How many there are.
        count: usize,
    },
}

/// What each feature column holds. The list is empty if all hold plain numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Types(pub(crate) Vec<Type>);

/// The names of the columns that are not features.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Roles {
    /// The column of targets.
    pub target: Option<String>,
    /// The column of row weights.
    pub weight: Option<String>,
    /// The column that is added to the score.
    pub offset: Option<String>,
    /// The column whose logarithm is added to the score.
    pub exposure: Option<String>,
}

/// The labels of a classifier. Unless they are given an order they are sorted, as numbers if all are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Classes {
    /// The first label. Of two, it is that of the target -1.
    pub negative: String,
    /// Of more than two, those between the first and the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub between: Vec<String>,
    /// The last label. Of two, it is that of the target +1.
    pub positive: String,
}

/// The file keeps the two kinds of choice under one key, as the user gave them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Choices<O, S> {
    #[serde(flatten)]
    pub options: O,
    #[serde(flatten)]
    pub settings: S,
}

/// Declares the stored form of the solver's report, and copies each field in both directions.
macro_rules! report {
    ($($(#[$attribute:meta])* $field:ident: $type:ty,)+) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) struct Report {
            $($(#[$attribute])* $field: $type,)+
        }

        impl From<oneproj::Report> for Report {
            fn from(report: oneproj::Report) -> Self {
                Self { $($field: report.$field),+ }
            }
        }

        impl From<Report> for oneproj::Report {
            fn from(stored: Report) -> Self {
                let mut report = Self::new(stored.status);
                $(report.$field = stored.$field;)+
                report
            }
        }
    };
}

report! {
    status: Status,
    #[serde(default)]
    algorithm: String,
    objective: Option<f64>,
    violation: Option<f64>,
    lower_bound: Option<f64>,
    gap: Option<f64>,
    projections: u64,
    #[serde(default)]
    exact_repairs: u64,
    steps: u64,
    passes: f64,
    seconds: f64,
    phases: Phases,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Parameters>,
}

/// The steps of a fit, and how its model did on held-out rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct History {
    /// The steps of the run that brought new estimates, thinned evenly, and with the last of them.
    pub steps: Vec<Step>,
    /// The quality on held-out rows, if there were any.
    pub held_out: Option<Quality>,
    /// Their expected and actual rate, in up to ten groups of rising predicted rate. A classifier's
    /// targets count as 0 and 1. Empty for a loss that predicts no mean.
    pub calibration: Vec<[f64; 2]>,
    /// Aggregates of the training rows, if those were in memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) training: Option<Training>,
}

/// What a model keeps of its training rows, beside the shares of its levels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Training {
    /// Of their scores, without any offset.
    pub scores: Option<Histogram>,
    /// One for each column, or none of a wide model.
    pub columns: Vec<Profile>,
}

/// The training rows by one column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// Of its numbers, without missing values and special codes.
    pub histogram: Option<Histogram>,
    /// At each node, unless they are pooled.
    pub totals: Vec<Option<Totals>>,
    /// Those of the nodes with few rows, together.
    pub pooled: Option<Totals>,
}

/// How some numbers spread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Histogram {
    /// The inner edges. Each belongs to the bin above it.
    pub edges: Vec<f64>,
    /// Each bin's share of the weight.
    pub shares: Vec<f64>,
    pub mean: f64,
}

/// Sums over some rows. The last two are weighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "(usize, f64, f64)")]
pub(crate) struct Totals {
    pub rows: usize,
    pub exposure: f64,
    /// The targets, or the events.
    pub actual: f64,
}

/// Each level has one, and the names would be most of a model's file.
impl From<Totals> for (usize, f64, f64) {
    fn from(Totals { rows, exposure, actual }: Totals) -> Self {
        (rows, exposure, actual)
    }
}

/// The method's own estimates after one step, of an iterate that need not be feasible.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The steps taken.
    pub step: u64,
    /// The objective.
    pub objective: Option<f64>,
    /// The relative gap.
    pub gap: Option<f64>,
}

/// Means over held-out rows, weighted as those rows are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quality {
    /// The number of rows that have any weight.
    pub rows: usize,
    /// The loss of the fit, without the penalty. For a metric, the share of labels that it gets wrong.
    #[serde(deserialize_with = "infinite_if_null")]
    pub loss: f64,
    /// For a regression, the root of the mean squared error of the prediction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// For a regression, the mean absolute error of the prediction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mae: Option<f64>,
    /// For a classifier, or a metric's three nearest neighbours, the share of labels that it gets right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// For a metric, that share under the Euclidean distance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy_before: Option<f64>,
    /// For a classifier, the area under the ROC curve, if both classes occur.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
}

/// One wild held-out row can overflow the loss, which JSON then holds as `null`.
fn infinite_if_null<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or(f64::INFINITY))
}

/// One multiplier for each row, and the words of the rows with the largest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Multipliers {
    pub rows: usize,
    pub binding: BTreeMap<usize, String>,
    #[serde(skip)]
    pub values: Vec<f64>,
}
