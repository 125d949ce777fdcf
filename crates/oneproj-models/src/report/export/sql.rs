//! A model as one `SELECT`, in the SQL that SQLite and DuckDB share.
//!
//! The innermost query turns column `i` into `xi`: a float, days, or trimmed text. The next adds one `CASE` for each
//! term, nested for a lattice. The outermost applies the link, or joins several scores. Nothing is joined, so each row gives one row.

use std::collections::HashMap;

use oneproj::Link;
use oneproj_table::Type;

use super::spellings;
use crate::error::{Error, Result, ensure};
use crate::model::Model;
use crate::report::additive::Additive;
use crate::report::points::Points;
use crate::report::text::{exact, heading, printable};
use crate::wire::{Axis, Classes, Joining, Scale, Term};

/// Databases limit the depth of an expression, so a long sum is bracketed in runs of so many.
const RUN: usize = 50;
/// DuckDB turns a longer `IN` list into a join, and takes minutes to plan hundreds of those.
const LISTED: usize = 5;
/// A limit that no table reaches, and both databases take.
const ALL_ROWS: u64 = 1_000_000_000_000_000_000;

/// The expression of a column of the result, and its name.
type Output = (String, String);

/// What a query reads and gives, beside the model's own columns.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// The table of the rows.
    pub table: &'a str,
    /// Its columns that are carried through.
    pub keep: &'a [String],
    /// The scale of a column `points`.
    pub points: Option<Points>,
}

/// The query whose columns are those that `apply` writes.
pub fn sql(model: &Model, Query { table, keep, points }: Query) -> Result<String> {
    let each = Additive::each(model, "prediction to write as SQL")?;
    let points = points.map(|points| points.check(model)).transpose()?;
    ensure!(!table.is_empty(), "the name of the table is empty");
    let column = |name: &str| format!("t.{}", identifier(name));
    let input = |axis: &Axis| {
        let value = value(axis, &column(&model.columns().name(axis.column)), model.missing_marks());
        format!("{value} AS {}", alias(axis))
    };
    let mut inputs: Vec<String> = each[0].axes().map(input).collect();
    let (mut carried, mut outputs) = (Vec::new(), Vec::new());
    for (name, number) in keep.iter().zip(1..) {
        inputs.push(format!("{} AS k{number}", column(name)));
        carried.push(format!("k{number}"));
        outputs.push((format!("k{number}"), name.clone()));
    }
    if let Some(name) = &model.roles().offset {
        inputs.push(format!("{} AS fixed", value_of_number(&column(name), Type::Number, &[])));
    }
    if let Some(name) = &model.roles().exposure {
        inputs.push(format!("{} AS exposure", value_of_number(&column(name), Type::Number, &[])));
        carried.push("exposure".into());
    }
    for (additive, number) in each.iter().zip(1..) {
        let mut parts = vec![float(additive.intercept)];
        parts.extend(additive.terms.iter().map(|term| part(additive, term)));
        parts.extend(model.roles().offset.as_ref().map(|_| "fixed".into()));
        let suffix = additive.score.as_ref().map_or(String::new(), |_| format!("{number}"));
        carried.push(format!("{} AS score{suffix}", sum(&parts)));
    }
    inputs.extend(inputs.is_empty().then(|| "1 AS one".into()));
    let mut scores = format!(
        "SELECT\n    {}\n  FROM (\n    SELECT\n      {}\n    FROM {} AS t\n  ) AS inputs",
        carried.join(",\n    "),
        inputs.join(",\n      "),
        identifier(table)
    );
    outputs.extend(match (model, model.classes()) {
        (Model::Joint(joint), Some(classes)) => of_classes(&mut scores, joint.joining(), classes),
        (Model::Joint(joint), None) => of_quantiles(&mut scores, joint.joining(), &each),
        _ => of_one_score(&each[0], points),
    });
    let query = format!("SELECT\n  {}\nFROM (\n  {scores}\n) AS scores\n", select_list(&outputs)?);
    ensure!(!query.contains('\0'), "a name or a level holds the character NUL, which SQL cannot; rename it");
    Ok(query)
}

/// Databases ignore the case of names, even quoted ones, and would take the first of two that differ in nothing else.
fn select_list(outputs: &[Output]) -> Result<String> {
    let mut seen = HashMap::new();
    for (_, name) in outputs {
        if let Some(other) = seen.insert(name.to_ascii_lowercase(), name) {
            return Err(Error::Invalid(format!(
                "SQL cannot tell the columns \"{other}\" and \"{name}\" apart; keep or label them differently"
            )));
        }
    }
    let each = outputs.iter().map(|(value, name)| format!("{value} AS {}", identifier(name)));
    Ok(each.collect::<Vec<_>>().join(",\n  "))
}

/// The labels as literals.
fn labels(classes: &Classes) -> Vec<String> {
    let numbers = classes.as_numbers().map(|numbers| numbers.into_iter().map(exact).collect());
    numbers.unwrap_or_else(|| classes.labels().iter().map(|label| text(label)).collect())
}

fn of_one_score(&Additive { model, loss, .. }: &Additive, points: Option<Points>) -> Vec<Output> {
    let mean = match loss.link() {
        Link::Identity | Link::Sign => "score",
        Link::Log if model.roles().exposure.is_some() => "exposure * EXP(score)",
        Link::Log => "EXP(score)",
        Link::Logit => "1e0 / (1e0 + EXP(-score))",
    };
    let mut outputs = Vec::new();
    if let Some([negative, positive]) = model.classes().map(labels).as_deref() {
        let label = format!("CASE WHEN score > 0 THEN {positive} WHEN score <= 0 THEN {negative} END");
        outputs.push((label, "prediction".into()));
        outputs.extend((loss.link() == Link::Logit).then(|| (mean.into(), "probability".into())));
    } else {
        outputs.push((mean.into(), "prediction".into()));
    }
    let scaled = |points: Points| {
        (
            format!("{} + {} * score", float(points.of_score(0.0)), float(points.of_effect(1.0))),
            "points".into(),
        )
    };
    outputs.extend(points.map(scaled));
    outputs
}

/// Puts `query` inside one that adds these `columns`. An offset keeps SQLite from pasting a column's whole expression
/// into each use of it.
fn wrap(query: &mut String, columns: impl Iterator<Item = String>) {
    let columns: String = columns.map(|column| format!(",\n    {column}")).collect();
    *query = format!("SELECT *{columns}\n  FROM (\n  {query}\n  LIMIT {ALL_ROWS} OFFSET 0) AS earlier");
}

/// For each of some `values`, the test that no later one is greater. The first that passes is the greatest.
fn leads(values: &[String]) -> impl Iterator<Item = String> {
    let test = |(at, value): (usize, &String)| {
        let later = &values[(at + 1).min(values.len() - 1)..];
        later.iter().map(|other| format!("{value} >= {other}")).collect::<Vec<_>>().join(" AND ")
    };
    values.iter().enumerate().map(test)
}

/// The one of `results` that belongs to the greatest of `values`, or to the first of those.
fn at_greatest(values: &[String], results: &[String]) -> String {
    let branches: String =
        leads(values).zip(results).map(|(test, result)| format!(" WHEN {test} THEN {result}")).collect();
    format!("CASE{branches} END")
}

fn of_quantiles(query: &mut String, joining: &Joining, each: &[Additive]) -> Vec<Output> {
    let mut values: Vec<String> = (1..=each.len()).map(|number| format!("score{number}")).collect();
    let (pairs, from_above) = joining.carries();
    if !pairs.is_empty() {
        wrap(query, [].into_iter());
    }
    let mut so_far = Vec::new();
    for [from, to] in pairs {
        so_far.extend(so_far.is_empty().then(|| values[from].clone()));
        so_far.insert(0, values[to].clone());
        let signed: Vec<_> =
            so_far.iter().map(|name| format!("{}{name}", if from_above { "-" } else { "" })).collect();
        values[to] = at_greatest(&signed, &so_far);
    }
    values.into_iter().zip(each.iter().map(|own| own.heading("prediction"))).collect()
}

fn of_classes(query: &mut String, joining: &Joining, classes: &Classes) -> Vec<Output> {
    let names = |stem: &str| Vec::from_iter((1..=classes.count()).map(|number| format!("{stem}{number}")));
    let (mut scores, odds) = (names("score"), names("odds"));
    if *joining == Joining::OrderedClasses {
        let total = |(at, name): (usize, &String)| {
            format!("{} AS {name}", sum(&[&["0e0".into()], &scores[..at]].concat()))
        };
        wrap(query, names("total").iter().enumerate().map(total));
        scores = names("total");
    }
    wrap(query, [format!("{} AS peak", at_greatest(&scores, &scores))].into_iter());
    wrap(query, scores.iter().zip(&odds).map(|(score, odds)| format!("EXP({score} - peak) AS {odds}")));
    wrap(query, [format!("{} AS whole", sum(&odds))].into_iter());
    let probability =
        |(odds, label): (&String, String)| (format!("{odds} / whole"), heading("probability", Some(&label)));
    let prediction = (at_greatest(&scores, &labels(classes)), "prediction".into());
    [prediction].into_iter().chain(odds.iter().zip(classes.labels()).map(probability)).collect()
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// With an exponent, since DuckDB takes any other fraction for a decimal of fixed point.
fn float(value: f64) -> String {
    let digits = exact(value + 0.0);
    let literal = if digits.contains('e') { digits } else { digits + "e0" };
    if value < 0.0 { format!("({literal})") } else { literal }
}

fn alias(axis: &Axis) -> String {
    format!("x{}", axis.column + 1)
}

fn sum(parts: &[String]) -> String {
    if parts.len() <= RUN {
        return parts.join("\n    + ");
    }
    sum(&parts.chunks(RUN).map(|run| format!("({})", sum(run))).collect::<Vec<_>>())
}

fn as_text(column: &str) -> String {
    format!("TRIM(CAST({column} AS VARCHAR))")
}

fn as_float(value: &str) -> String {
    format!("CAST({value} AS DOUBLE PRECISION)")
}

fn value(axis: &Axis, column: &str, marks: &[String]) -> String {
    if axis.is_numeric() {
        value_of_number(column, axis.kind, marks)
    } else {
        format!("COALESCE({}, '')", as_text(column))
    }
}

/// A missing value becomes `NULL`. SQLite would otherwise cast the empty text of an imported file to 0.
fn value_of_number(column: &str, kind: Type, marks: &[String]) -> String {
    let ((words, numbers), spelt) = (spellings::of_gaps(marks), as_text(column));
    let value = match kind {
        Type::Date => date(&spelt),
        Type::Time => duration(&spelt),
        Type::Boolean => format!(
            "CASE LOWER({spelt}) WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 ELSE {} END",
            as_float(column)
        ),
        Type::Number | Type::Text => numbers
            .into_iter()
            .fold(as_float(column), |value, mark| format!("NULLIF({value}, {})", float(mark))),
    };
    let words = text(&format!("|{}|", words.join("|")));
    format!("CASE WHEN INSTR({words}, '|' || LOWER({spelt}) || '|') = 0 THEN {value} END")
}

/// The days since 1970 of `2024-01-31` or `2024-01-31 09:30:00`, by Hinnant's formula. No date function is portable.
fn date(spelt: &str) -> String {
    let field = |place: &str| as_float(&format!("'0' || SUBSTR({spelt}, {place})"));
    let [year, month, day, hours, minutes, seconds] =
        ["1, 4", "6, 2", "9, 2", "12, 2", "15, 2", "18"].map(field);
    // The year begins in March.
    let (year, month) = (
        format!("({year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END)"),
        format!("({month} + CASE WHEN {month} < 3 THEN 9 ELSE -3 END)"),
    );
    format!(
        "365 * {year} + FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400) + FLOOR((153 * {month} + 2) / 5) + {day} \
         - 719469 + (3600 * {hours} + 60 * {minutes} + {seconds}) / 86400"
    )
}

/// The days of `09:30:00`, `3 days` or `3 days 09:30:00`.
fn duration(spelt: &str) -> String {
    let word = format!("INSTR({spelt}, 'day')");
    let days = format!(
        "CASE WHEN {word} > 0 THEN {} ELSE 0 END",
        as_float(&format!("SUBSTR({spelt}, 1, {word} - 2)"))
    );
    let clock =
        format!("CASE WHEN {word} > 0 THEN LTRIM(SUBSTR({spelt}, {word} + 3), 's, ') ELSE {spelt} END");
    let colon = format!("INSTR({clock}, ':')");
    let field = |place: String| as_float(&format!("'0' || LTRIM(SUBSTR({clock}, {place}), '+-')"));
    let [hours, minutes, seconds] =
        [format!("1, {colon} - 1"), format!("{colon} + 1, 2"), format!("{colon} + 4")].map(field);
    format!(
        "{days} + CASE WHEN {clock} = '' THEN 0 WHEN {colon} = 0 THEN {} WHEN {clock} LIKE '-%' THEN -{time} ELSE {time} END",
        as_float(&clock),
        time = format_args!("(3600 * {hours} + 60 * {minutes} + {seconds}) / 86400"),
    )
}

fn part(additive: &Additive, term: &Term) -> String {
    let effect = match additive.weight(term) {
        Some(weight) => format!("{} * {}", float(weight), alias(&term.axes[0])),
        None => cases(&term.effects, &term.axes, additive.model.missing_marks(), "\n      "),
    };
    format!("-- {}\n    {effect}", printable(&additive.name(term)))
}

/// The effect in a table of `effects` over `axes`. Each branch of the outer `CASE` follows a `gap`.
fn cases(effects: &[f64], axes: &[Axis], marks: &[String], gap: &str) -> String {
    let Some((axis, rest)) = axes.split_first() else { return float(effects[0]) };
    let at: Vec<String> =
        effects.chunks(effects.len() / axis.size()).map(|inner| cases(inner, rest, marks, " ")).collect();
    let x = alias(axis);
    let mut branches = Vec::new();
    if axis.is_numeric() {
        branches.push((format!("{x} IS NULL"), at[axis.missing()].clone()));
        let codes = axis.specials.iter().zip(&at[axis.count()..]);
        branches.extend(codes.map(|(&code, effect)| (format!("{x} = {}", float(code)), effect.clone())));
    }
    let below = |x: &str, end: f64| format!("{x} < {}", float(end));
    let segment = |x: &str, &[from, to]: &[f64; 2], [near, far]: [&String; 2]| {
        let along = format!("({x} - {}) / {}", float(from), float(to - from));
        (
            below(x, to),
            if near == far { near.clone() } else { format!("{near} * (1 - {along}) + {far} * {along}") },
        )
    };
    match &axis.scale {
        Scale::Levels { levels, .. } => {
            let spellings = spellings::of_levels(axis, levels, marks);
            for same in spellings.chunk_by(|a, b| a.1 == b.1).flat_map(|same| same.chunks(LISTED)) {
                let texts: Vec<String> = same.iter().map(|spelling| text(&spelling.0)).collect();
                branches.push((format!("{x} IN ({})", texts.join(", ")), at[same[0].1].clone()));
            }
            branches.push((String::new(), at[axis.size() - 1].clone()));
        }
        Scale::Bins { edges } => {
            branches.extend(edges.iter().zip(&at).map(|(&edge, effect)| (below(&x, edge), effect.clone())));
            branches.push((String::new(), at[edges.len()].clone()));
        }
        Scale::Knots { knots, straight } => {
            branches.extend((!straight[0]).then(|| (below(&x, knots[0]), at[0].clone())));
            let segments = knots.array_windows().zip(at.array_windows());
            branches.extend(segments.map(|(ends, [near, far])| segment(&x, ends, [near, far])));
            branches.extend((!straight[1]).then(|| (String::new(), at[knots.len() - 1].clone())));
        }
        Scale::Cycle { knots, end } => {
            let [start, period] = [knots[0], end - knots[0]].map(float);
            let (x, ends) = (
                format!("{x} - {period} * FLOOR(({x} - {start}) / {period})"),
                [knots, &[*end][..]].concat(),
            );
            let segments = ends.array_windows().enumerate();
            branches.extend(
                segments.map(|(node, ends)| segment(&x, ends, [&at[node], &at[(node + 1) % knots.len()]])),
            );
        }
    }
    let otherwise = branches.pop().map(|last| last.1).unwrap_or_default();
    let branches: String =
        branches.iter().map(|(test, effect)| format!("{gap}WHEN {test} THEN {effect}")).collect();
    format!("CASE{branches}{gap}ELSE {otherwise} END")
}
