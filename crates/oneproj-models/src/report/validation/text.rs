//! A validation in words and tables, for the terminal and for its page.

use std::io::{self, Write};

use super::figures::{Breakdown, Group, JointValidation, Sums, Validated, Validation};
use crate::report::text::{amount, printable, rounded, write_pairs, write_table};

/// By custom, a stability index above the first is worth a look, and one above the second is a real shift.
const DRIFTS: [f64; 2] = [0.1, 0.25];

impl Validated {
    /// Its figures and all its tables.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let joint = match self {
            Self::One(validation) => return validation.write(out),
            Self::Several(joint) => joint,
        };
        write_pairs(out, "", &joint.facts())?;
        let shares = |(name, Validation { total, .. }): &(String, Validation)| {
            let [actual, expected] =
                [total.actual, total.expected].map(|sum| format!("{:.1}%", 100.0 * sum / total.exposure));
            vec![name.clone(), actual, expected, if total.is_outside() { "*" } else { "" }.into()]
        };
        let what = if joint.accuracy.is_some() { "of each class" } else { "at or below each quantile" };
        writeln!(out, "\nThe rows {what}:")?;
        let header = ["", "actual", "expected", ""].map(String::from).into();
        write_table(out, 1, &Vec::from_iter([header].into_iter().chain(joint.scores.iter().map(shares))))?;
        joint.scores.iter().try_for_each(|(name, validation)| {
            writeln!(out, "\n== {}\n", printable(&joint.heading(name)))?;
            validation.write(out)
        })
    }
}

impl JointValidation {
    pub(in crate::report) fn heading(&self, name: &str) -> String {
        if self.accuracy.is_some() {
            format!("Class {name}, against the others")
        } else {
            format!("Quantile {name}")
        }
    }

    pub(in crate::report) fn facts(&self) -> Vec<(&'static str, String)> {
        let facts = [
            ("rows", Some(self.rows.to_string())),
            ("deviance", Some(rounded(self.deviance, 8))),
            ("null deviance", Some(rounded(self.null_deviance, 8))),
            ("deviance explained", self.deviance_explained.map(|share| rounded(share, 5))),
            ("accuracy", self.accuracy.map(|share| rounded(share, 5))),
        ];
        facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

impl Validation {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write_pairs(out, "", &self.facts())?;
        writeln!(
            out,
            "\nIn tenths of the exposure, by predicted rate. A * marks an actual total outside its 95% band."
        )?;
        write_table(out, 1, &Group::table("tenth", &self.calibration))?;
        for column in &self.columns {
            writeln!(out, "\nBy {}: {}", printable(&column.name), column.verdict())?;
            write_table(out, 1, &Group::table("", &column.groups))?;
        }
        Ok(())
    }

    pub(in crate::report) fn facts(&self) -> Vec<(&'static str, String)> {
        let (figure, total) = (|value: Option<f64>| value.map(|value| rounded(value, 5)), &self.total);
        let band = total.band().map_or(String::new(), |band| format!(" (95% band {band})"));
        let [least, median, most] = [0, 4, 8].map(|at| rounded(self.residuals.quantiles[at][1], 3));
        let [mean, deviation] =
            [self.residuals.mean, self.residuals.deviation].map(|figure| rounded(figure, 3));
        let facts = [
            ("rows", Some(total.rows.to_string())),
            ("exposure", Some(amount(total.exposure))),
            ("actual", Some(format!("{} ({})", amount(total.actual), self.subject))),
            ("expected", Some(amount(total.expected) + &band)),
            ("balance", figure(self.balance)),
            ("deviance", Some(rounded(self.deviance, 8))),
            ("null deviance", Some(rounded(self.null_deviance, 8))),
            ("deviance explained", figure(self.deviance_explained)),
            ("dispersion", figure(self.dispersion)),
            ("RMSE", figure(self.rmse)),
            ("MAE", figure(self.mae)),
            ("accuracy", figure(self.accuracy)),
            ("AUC", figure(self.auc)),
            ("Gini", figure(self.gini)),
            ("KS", figure(self.ks)),
            ("lift", figure(self.lift)),
            ("drift of the score", self.drift.map(describe_drift)),
            (
                "residuals",
                Some(format!(
                    "mean {mean}, deviation {deviation}; least {least}, median {median}, most {most}"
                )),
            ),
        ];
        facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

fn describe_drift(index: f64) -> String {
    let size = ["", " (moderate)", " (large)"][DRIFTS.partition_point(|&limit| limit < index)];
    format!("{index:.4}{size}")
}

impl Breakdown {
    /// How many groups lie outside their bands, and the drift.
    pub(in crate::report) fn verdict(&self) -> String {
        let banded = || self.groups.iter().filter(|group| group.sums.rows > 0 && group.sums.lower.is_some());
        let (outside, all) = (banded().filter(|group| group.sums.is_outside()).count(), banded().count());
        let parts = [
            (all > 0).then(|| format!("{outside} of {all} outside the band")),
            self.drift.map(|index| format!("drift {}", describe_drift(index))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Sums {
    fn band(&self) -> Option<String> {
        Some(format!("{} to {}", amount(self.lower?), amount(self.upper?)))
    }
}

impl Group {
    /// A header that begins with `corner`, and a row for each of `groups`. Columns that would be empty are left out.
    pub(in crate::report) fn table(corner: &str, groups: &[Self]) -> Vec<Vec<String>> {
        type Figure = fn(&Group) -> Option<String>;
        fn percent(share: f64) -> String {
            format!("{:.1}%", 100.0 * share)
        }
        let figures: [(&str, Figure); 11] = [
            (corner, |group| Some(group.label.clone())),
            ("rows", |group| Some(group.sums.rows.to_string())),
            ("exposure", |group| Some(amount(group.sums.exposure))),
            ("actual", |group| Some(amount(group.sums.actual))),
            ("expected", |group| Some(amount(group.sums.expected))),
            ("band", |group| group.sums.band()),
            ("A/E", |Group { sums, .. }| {
                (sums.expected > 0.0).then(|| format!("{:.3}", sums.actual / sums.expected))
            }),
            ("", |group| group.sums.is_outside().then(|| "*".into())),
            ("lift", |group| group.lift.map(|lift| format!("{lift:.2}"))),
            ("share", |group| group.training_share.map(|_| percent(group.share))),
            ("in training", |group| group.training_share.map(percent)),
        ];
        let used: Vec<_> =
            figures.iter().filter(|(_, of)| groups.iter().any(|group| of(group).is_some())).collect();
        let row = |group: &Self| used.iter().map(|(_, of)| of(group).unwrap_or_default()).collect();
        [used.iter().map(|figure| figure.0.into()).collect()]
            .into_iter()
            .chain(groups.iter().map(row))
            .collect()
    }
}
