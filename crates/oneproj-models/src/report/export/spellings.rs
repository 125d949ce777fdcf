//! The texts that stand for each node of an axis, for programs that can only compare text.

use std::collections::HashSet;

use oneproj_table::{Levels, Type, is_missing};

use crate::wire::Axis;

/// What marks a missing value among numbers, in lower case.
const NO_NUMBER: [&str; 11] = ["", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "none", "null"];
/// The common spellings of what marks one in any column, and of booleans.
const NO_LEVEL: [&str; 10] = ["", "?", "NA", "na", "nan", "NaN", "NAN", "null", "Null", "NULL"];
const BOOLEANS: [&str; 10] = ["False", "True", "false", "true", "FALSE", "TRUE", "0", "1", "0.0", "1.0"];

/// Each of the `levels` of an axis as it is spelt, and as databases and spreadsheets print it if it is a typed value;
/// then the texts that are missing, with the user's `marks`. A text has the node that a prediction gives it.
pub fn of_levels(axis: &Axis, levels: &[String], marks: &[String]) -> Vec<(String, usize)> {
    let known = Levels::new(levels, axis.kind == Type::Text);
    let printed = |level: &String| match level.parse::<f64>() {
        Ok(number) => vec![level.clone(), number.to_string(), format!("{number}.0")],
        Err(_) if oneproj_table::time::date(level).is_some() => {
            vec![level.clone(), format!("{level} 00:00:00")]
        }
        Err(_) => vec![level.clone()],
    };
    let others = BOOLEANS.into_iter().chain(NO_LEVEL).chain(marks.iter().map(|mark| mark.trim()));
    let node = |text: &String| match marks.iter().any(|mark| mark.trim() == text) {
        true => Some(axis.missing()),
        false => known.of_text(text).or(is_missing(text).then_some(axis.missing())),
    };
    let mut seen = HashSet::new();
    let texts = levels
        .iter()
        .flat_map(printed)
        .chain(others.map(String::from))
        .filter(|text| seen.insert(text.clone()));
    let mut spellings: Vec<_> = texts.filter_map(|text| node(&text).map(|node| (text, node))).collect();
    spellings.sort_by_key(|spelling| spelling.1);
    spellings
}

/// What is missing among numbers, with the user's `marks`: texts in lower case, and numbers.
pub fn of_gaps(marks: &[String]) -> (Vec<String>, Vec<f64>) {
    let number = |mark: &String| mark.trim().parse().ok().filter(|number: &f64| number.is_finite());
    let words = marks.iter().filter(|mark| number(mark).is_none()).map(|mark| mark.trim().to_lowercase());
    (
        NO_NUMBER.into_iter().map(String::from).chain(words).collect(),
        marks.iter().filter_map(number).collect(),
    )
}
