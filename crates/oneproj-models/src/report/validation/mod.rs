//! Actual against expected, on any rows.

mod deviance;
mod figures;
mod grouping;
mod noise;
mod text;

use oneproj::{Link, Loss};

pub use self::figures::{Breakdown, Group, JointValidation, Residuals, Sums, Validated, Validation};
use self::grouping::{Grouping, stability};
use self::noise::Noise;
use super::additive::{Additive, predictor};
use crate::data::{Chunk, Encoded};
use crate::error::Result;
use crate::fit::{Joint, Ranking, Scored, area, without_nan};
use crate::model::Model;
use crate::wire::{Histogram, Quality};

/// A wider model's rows are not broken down by column. They are mostly sparse, and nobody reads so many tables.
const WIDEST: usize = 200;
/// About how many points of a curve are kept for its plot.
const PLOTTED: f64 = 400.0;

/// A loss, the scores of some rows before any offset, their response, and warnings.
type Assessed<'r> = (Loss, Vec<f64>, Encoded<'r>, Vec<String>);

fn assess<'r>(model: &Model, rows: &'r Chunk) -> Result<Assessed<'r>> {
    let predictor = predictor(model, "targets to validate")?.0;
    let ((scores, warnings), loss) = (predictor.assess(rows)?, predictor.loss());
    Ok((loss, without_nan(scores)?, rows.encoded(loss, model.roles(), model.classes())?, warnings))
}

/// The deviance of `model` on `rows`, that of the best constant, and the warnings about those rows.
pub fn deviances(model: &Model, rows: &Chunk) -> Result<([f64; 2], Vec<String>)> {
    if let Model::Joint(joint) = model {
        let JointValidation { deviance, null_deviance, warnings, .. } = of_joint(joint, rows)?;
        return Ok(([deviance, null_deviance], warnings));
    }
    let (loss, scores, response, warnings) = assess(model, rows)?;
    let scored = Scored::all(&scores, &response, loss);
    Ok(([deviance::of(&scored, loss), deviance::of_null(&scored, &response, loss)], warnings))
}

impl Validated {
    /// Of `rows` that have the model's columns, and the offsets that its fit had.
    pub fn new(model: &Model, rows: &Chunk) -> Result<Self> {
        Ok(match model {
            Model::Joint(joint) => Self::Several(of_joint(joint, rows)?),
            _ => Self::One(Validation::new(model, rows, assess(model, rows)?)?.into()),
        })
    }
}

/// Each quantile is validated as it stands, and each class as an event against all the others.
fn of_joint(joint: &Joint<Model>, rows: &Chunk) -> Result<JointValidation> {
    let (mut scores, response) = joint.compare(rows)?;
    let (Quality { rows: count, loss, accuracy, .. }, mut each) =
        (joint.quality(&scores, &response), Vec::new());
    if let Some(classes) = &response.classes {
        for (class, label) in classes.labels().into_iter().enumerate() {
            let assessed = (
                Loss::Logistic,
                scores.log_odds(class),
                response.of_event(Some(&(class..class + 1))),
                Vec::new(),
            );
            let own = Validation::new(&joint.parts()[0], rows, assessed)?;
            // No part keeps the spread of these log-odds on the training rows.
            each.push((
                label.clone(),
                Validation { subject: format!("rows of \"{label}\""), drift: None, ..own },
            ));
        }
    } else {
        for (name, part) in joint.names().into_iter().zip(joint.parts()) {
            each.push((name, Validation::new(part, rows, assess(part, rows)?)?));
        }
    }
    let mut warnings = std::mem::take(&mut scores.warnings);
    for warning in each.iter_mut().flat_map(|own| std::mem::take(&mut own.1.warnings)) {
        warnings.extend((!warnings.contains(&warning)).then_some(warning));
    }
    let (weight, has_classes) = (each[0].1.total.exposure, response.classes.is_some());
    let of_null = |own: &Validation| match own.total.actual {
        _ if !has_classes => own.null_deviance,
        0.0 => 0.0,
        actual => 2.0 * actual * (weight / actual).ln(),
    };
    let (deviance, null_deviance) = (2.0 * weight * loss, each.iter().map(|own| of_null(&own.1)).sum());
    let deviance_explained = (null_deviance > 0.0).then(|| 1.0 - deviance / null_deviance);
    Ok(JointValidation {
        rows: count,
        deviance,
        null_deviance,
        deviance_explained,
        accuracy,
        scores: each,
        warnings,
    })
}

impl Validation {
    /// Of `rows` that have been assessed, by the columns of `model`.
    fn new(model: &Model, rows: &Chunk, (loss, scores, response, warnings): Assessed) -> Result<Self> {
        let ranking = Ranking::new(Scored::all(&scores, &response, loss));
        let (scored, summary) = (&ranking.0[..], predictor(model, "")?.1);
        let noise = Noise::new(scored, loss, summary.is_some_and(|summary| summary.repeats.is_some()));
        let (total, Quality { rmse, mae, accuracy, .. }) = (noise.sums(scored), Quality::of(&ranking, loss));
        let (deviance, null_deviance) =
            (deviance::of(scored, loss), deviance::of_null(scored, &response, loss));
        let mut validation = Self {
            total,
            balance: Some(total.actual / total.expected).filter(|ratio| ratio.is_finite()),
            deviance,
            null_deviance,
            deviance_explained: (null_deviance > 0.0).then(|| 1.0 - deviance / null_deviance),
            dispersion: noise.dispersion,
            rmse,
            mae,
            accuracy,
            drift: model
                .history()
                .training
                .as_ref()
                .and_then(|it| drift(it.scores.as_ref()?, &scores, scored)),
            residuals: deviance::residuals(scored, loss),
            warnings,
            subject: subject(model, loss),
            ..Self::default()
        };
        validation.rank(&ranking, loss);
        let weight = Scored::sum(scored, |row| row.weight);
        let overall = validation.gini.map(|_| total.actual / total.exposure);
        let group = |label: String, rows: &[&Scored]| {
            let sums = noise.sums(rows.iter().copied());
            let lift = overall.filter(|_| sums.rows > 0).map(|overall| sums.actual / sums.exposure / overall);
            let share = rows.iter().fold(0.0, |sum, row| sum + row.weight) / weight;
            Group { label, sums, lift, share, ..Group::default() }
        };
        let tenth = |(number, rows): (usize, &[Scored])| group(number.to_string(), &Vec::from_iter(rows));
        validation.calibration = ranking.tenths().into_iter().map(tenth).collect();
        validation.lift = validation.calibration.last().and_then(|highest| highest.lift);

        let count = model.columns().count();
        if count > WIDEST {
            validation.warnings.push(format!(
                "the rows are not broken down by column, since {count} columns are over {WIDEST}"
            ));
        } else if count > 0 {
            let (additive, frame) = (Additive::new(model, "")?, rows.frame(model.columns())?);
            let placed = additive.place(&frame)?;
            for axis in additive.axes() {
                let grouping = Grouping::new(axis, additive.histogram(axis.column), &placed, scored);
                let name = model.columns().name(axis.column).into_owned();
                validation.columns.push(breakdown(name, grouping, scored, &group));
            }
        }
        Ok(validation)
    }

    /// Measures how well the predictions order the rows.
    fn rank(&mut self, ranking: &Ranking, loss: Loss) {
        let has_events = matches!(loss.link(), Link::Logit | Link::Sign);
        let curve = match loss {
            Loss::Quantile { .. } => None,
            _ if has_events => ranking.separation(),
            _ => ranking.lorenz(),
        };
        let Some(mut curve) = curve else { return };
        let below = area(&curve);
        self.gini = Some(1.0 - 2.0 * below);
        self.auc = has_events.then_some(1.0 - below);
        self.ks = has_events
            .then(|| curve.iter().map(|[others, events]| (others - events).abs()).fold(0.0, f64::max));
        curve.dedup_by_key(|[x, y]| (x.midpoint(*y) * PLOTTED) as usize);
        self.curve = curve;
    }
}

fn subject(model: &Model, loss: Loss) -> String {
    match (model.classes(), &model.roles().target) {
        (Some(classes), _) => format!("rows of \"{}\"", classes.positive),
        _ if matches!(loss, Loss::Quantile { .. }) => "rows at or below the predicted quantile".into(),
        (None, target) => target.clone().unwrap_or_else(|| "the target".into()),
    }
}

/// Of the `scores` of some `rows`, from those of the training rows.
fn drift(training: &Histogram, scores: &[f64], rows: &[Scored]) -> Option<f64> {
    let (mut shares, weight) = (vec![0.0; training.edges.len() + 1], Scored::sum(rows, |row| row.weight));
    rows.iter().for_each(|row| shares[training.bin(scores[row.row])] += row.weight / weight);
    (training.is_sound() && shares.len() > 1)
        .then(|| stability(shares.into_iter().zip(training.shares.iter().copied())))
}

fn breakdown(
    name: String,
    grouping: Grouping,
    rows: &[Scored],
    group: &dyn Fn(String, &[&Scored]) -> Group,
) -> Breakdown {
    let Grouping { labels, starts, training, members, ordered } = grouping;
    let mut each = vec![Vec::new(); labels.len()];
    members.into_iter().zip(rows).for_each(|(group, row)| each[group].push(row));
    let groups = labels.into_iter().enumerate().map(|(at, label)| Group {
        start: starts.get(at).copied().filter(|start| start.is_finite()),
        training_share: training.as_ref().map(|shares| shares[at]),
        ..group(label, &each[at])
    });
    let mut groups: Vec<Group> = groups.collect();
    let is_used =
        |group: &Group| group.sums.rows > 0 || group.training_share.is_some_and(|share| share > 0.0);
    let ordered = groups[..ordered].iter().filter(|group| is_used(group)).count();
    groups.retain(is_used);
    let shares = groups.iter().filter_map(|group| Some((group.share, group.training_share?)));
    Breakdown { name, drift: training.map(|_| stability(shares)), groups, ordered }
}
