//! What a validation finds. The fields' names are the keys of its JSON, and Python's attributes.

use serde::{Serialize, Serializer};

/// The validation of a model.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Validated {
    /// Of one score.
    One(Box<Validation>),
    /// Of several classes or quantiles.
    Several(JointValidation),
}

/// A model of several scores beside the targets of some rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JointValidation {
    /// The rows that have any weight.
    pub rows: usize,
    /// Twice the sum of the rows' multinomial losses, or of their losses under all quantiles.
    pub deviance: f64,
    /// That of the best constant scores.
    pub null_deviance: f64,
    /// One less the ratio of the two.
    pub deviance_explained: Option<f64>,
    /// The share of labels that are right.
    pub accuracy: Option<f64>,
    /// Each quantile, or each class against all the others, by its name.
    #[serde(serialize_with = "as_map")]
    pub scores: Vec<(String, Validation)>,
    /// What the user should know of these rows.
    pub warnings: Vec<String>,
}

/// A model's predictions beside the targets of some rows. A figure that means nothing for the model's loss is `None`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// The sums over all rows.
    #[serde(flatten)]
    pub total: Sums,
    /// The actual total over the expected one.
    pub balance: Option<f64>,
    /// Twice the sum of the rows' losses.
    pub deviance: f64,
    /// That of the best constant score, with the same offsets.
    pub null_deviance: f64,
    /// One less the ratio of the two.
    pub deviance_explained: Option<f64>,
    /// The mean of Pearson's squared residuals.
    pub dispersion: Option<f64>,
    /// The root of the mean squared error.
    pub rmse: Option<f64>,
    /// The mean absolute error.
    pub mae: Option<f64>,
    /// The share of labels that are right.
    pub accuracy: Option<f64>,
    /// The chance that an event outscores another row.
    pub auc: Option<f64>,
    /// For events `2 auc - 1`, and otherwise twice the area between the Lorenz curve and the diagonal.
    pub gini: Option<f64>,
    /// The widest gap between the distributions of the scores of events and of other rows.
    pub ks: Option<f64>,
    /// The actual rate in the highest tenth, over that in all rows.
    pub lift: Option<f64>,
    /// The population stability index of the score.
    pub drift: Option<f64>,
    /// Tenths of the exposure, by predicted rate.
    pub calibration: Vec<Group>,
    /// How the residuals spread.
    pub residuals: Residuals,
    /// The rows by each of the model's columns.
    #[serde(serialize_with = "by_name")]
    pub columns: Vec<Breakdown>,
    /// What the user should know of these rows.
    pub warnings: Vec<String>,
    /// The curve whose area gives `gini`, thinned for a plot.
    #[serde(skip)]
    pub(in crate::report) curve: Vec<[f64; 2]>,
    /// What `actual` adds up, in words.
    #[serde(skip)]
    pub(in crate::report) subject: String,
}

/// Of some rows, under their weights.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Sums {
    /// The rows that have any weight.
    pub rows: usize,
    /// Their exposure, or without one their weight.
    pub exposure: f64,
    /// Their targets or events. For a quantile, those whose target is at most the prediction.
    pub actual: f64,
    /// What the model expects of that.
    pub expected: f64,
    /// If the model is right, `actual` lies above this limit and below the next with a chance of about 95%.
    pub lower: Option<f64>,
    /// The upper limit.
    pub upper: Option<f64>,
}

/// Some rows that are alike.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// Its level, its range, or its number among the tenths.
    pub label: String,
    /// For a range, its least value.
    pub start: Option<f64>,
    /// Its sums.
    #[serde(flatten)]
    pub sums: Sums,
    /// Its actual rate over that of all rows.
    pub lift: Option<f64>,
    /// Its share of the weight of these rows.
    pub share: f64,
    /// Its share of the weight of the training rows.
    pub training_share: Option<f64>,
}

/// The rows by one column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Breakdown {
    /// The column.
    #[serde(skip)]
    pub name: String,
    /// The population stability index of its groups.
    pub drift: Option<f64>,
    /// Those that hold any of these rows, or of the training rows.
    pub groups: Vec<Group>,
    /// How many of the first groups lie in order along the column.
    #[serde(skip)]
    pub(in crate::report) ordered: usize,
}

/// Deviance residuals, or under a loss that is no likelihood the target less the score.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Residuals {
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation.
    pub deviation: f64,
    /// Pairs of a level and the quantile there.
    pub quantiles: Vec<[f64; 2]>,
    /// The two ends of each bar of their histogram, and its rows.
    #[serde(skip)]
    pub(in crate::report) bars: Vec<([f64; 2], usize)>,
}

impl Validated {
    /// What the user should know of the rows.
    pub fn warnings(&self) -> &[String] {
        match self {
            Self::One(validation) => &validation.warnings,
            Self::Several(validation) => &validation.warnings,
        }
    }
}

impl Sums {
    /// Whether the actual total lies outside its band.
    pub fn is_outside(&self) -> bool {
        self.lower.is_some_and(|lower| self.actual < lower)
            || self.upper.is_some_and(|upper| self.actual > upper)
    }
}

fn by_name<S: Serializer>(columns: &[Breakdown], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(columns.iter().map(|column| (&column.name, column)))
}

fn as_map<S: Serializer>(scores: &[(String, Validation)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(scores.iter().map(|(name, validation)| (name, validation)))
}
