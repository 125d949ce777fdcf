//! From variances to intervals, and from statistics to p-values.
//!
//! `spare` is the degrees of freedom of an estimated dispersion. With it the distributions are Student's and Fisher's,
//! and without it the normal and the chi-squared.

use oneproj::{Link, Loss, Wald};
use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor, Normal, StudentsT};

use crate::error::{Error, Result, ensure};

/// The level of the bands in reports.
pub const USUAL_LEVEL: f64 = 0.95;
/// With more degrees of freedom a dispersion is as good as known, and the incomplete beta function converges slowly.
const MOST_SPARE: f64 = 1e4;

fn student(spare: Option<f64>) -> Option<f64> {
    spare.filter(|&spare| spare < MOST_SPARE).map(|spare| spare.max(1.0))
}

/// The standard errors on either side of an estimate that make an interval of this `level`.
pub(crate) fn reach(level: f64, spare: Option<f64>) -> Result<f64> {
    ensure!(
        0.0 < level && level < 1.0,
        "the level of an interval lies between 0 and 1, such as 0.95, not {level}"
    );
    let tail = (1.0 - level) / 2.0;
    Ok(match student(spare).and_then(|spare| StudentsT::new(0.0, 1.0, spare).ok()) {
        Some(student) => -student.inverse_cdf(tail),
        None => -Normal::standard().inverse_cdf(tail),
    })
}

/// The chance of so large a statistic without any effect.
pub(crate) fn p_value(Wald { statistic, freedom }: Wald, spare: Option<f64>) -> Option<f64> {
    if !(statistic.is_finite() && freedom.is_finite()) {
        return None;
    }
    Some(match student(spare) {
        Some(spare) => FisherSnedecor::new(freedom, spare).ok()?.sf(statistic / freedom),
        None => ChiSquared::new(freedom).ok()?.sf(statistic),
    })
}

/// What a model needs for intervals of its predictions under `loss`, or why it cannot give any.
pub(crate) fn for_intervals<T>(loss: Loss, uncertainty: Option<T>, if_absent: &str) -> Result<T> {
    let name = loss.name();
    ensure!(
        loss.link() != Link::Sign,
        "the {name} loss predicts a label, which has no interval; the logistic loss gives one of a probability"
    );
    uncertainty.ok_or_else(|| Error::Invalid(format!("the model has no intervals: {if_absent}")))
}
