//! A model as one `SELECT`, in the SQL that SQLite and DuckDB share.
//!
//! The innermost query turns column `i` into `xi`: a float, days, or trimmed text. The next adds one `CASE` for each
//! term, nested for a lattice. The outermost applies the link. Nothing is joined, so each row gives one row.

use oneproj::Link;
use oneproj_table::Type;

use super::spellings;
use crate::error::{Result, ensure};
use crate::model::Model;
use crate::report::additive::Additive;
use crate::report::points::Points;
use crate::report::text::{exact, printable};
use crate::wire::{Axis, Scale, Term};

/// Databases limit the depth of an expression, so a long sum is bracketed in runs of so many.
const RUN: usize = 50;
/// DuckDB turns a longer `IN` list into a join, and takes minutes to plan hundreds of those.
const LISTED: usize = 5;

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
    let additive = Additive::new(model, "prediction to write as SQL")?;
    ensure!(!table.is_empty(), "the name of the table is empty");
    let column = |name: &str| format!("t.{}", identifier(name));
    let input = |axis: &Axis| {
        let value = value(axis, &column(&model.columns().name(axis.column)), model.missing_marks());
        format!("{value} AS {}", alias(axis))
    };
    let mut inputs: Vec<String> = additive.axes().map(input).collect();
    let (mut parts, mut carried, mut outputs) = (vec![float(additive.intercept)], Vec::new(), Vec::new());
    for (name, number) in keep.iter().zip(1..) {
        inputs.push(format!("{} AS k{number}", column(name)));
        carried.push(format!("k{number}"));
        outputs.push(format!("k{number} AS {}", identifier(name)));
    }
    parts.extend(additive.terms.iter().map(|term| part(&additive, term)));
    if let Some(name) = &model.roles().offset {
        inputs.push(format!("{} AS fixed", value_of_number(&column(name), Type::Number, &[])));
        parts.push("fixed".into());
    }
    if let Some(name) = &model.roles().exposure {
        inputs.push(format!("{} AS exposure", value_of_number(&column(name), Type::Number, &[])));
        carried.push("exposure".into());
    }
    carried.push(format!("{} AS score", sum(&parts)));

    let mean = match additive.loss.link() {
        Link::Identity | Link::Sign => "score",
        Link::Log if model.roles().exposure.is_some() => "exposure * EXP(score)",
        Link::Log => "EXP(score)",
        Link::Logit => "1e0 / (1e0 + EXP(-score))",
    };
    match model.classes() {
        Some(classes) => {
            let [negative, positive] = match classes.as_numbers() {
                Some(numbers) => numbers.map(exact),
                None => [text(&classes.negative), text(&classes.positive)],
            };
            outputs.push(format!(
                "CASE WHEN score > 0 THEN {positive} WHEN score <= 0 THEN {negative} END AS prediction"
            ));
            outputs.extend((additive.loss.link() == Link::Logit).then(|| format!("{mean} AS probability")));
        }
        None => outputs.push(format!("{mean} AS prediction")),
    }
    if let Some(points) = points.map(|points| points.check(model)).transpose()? {
        outputs.push(format!(
            "{} + {} * score AS points",
            float(points.of_score(0.0)),
            float(points.of_effect(1.0))
        ));
    }
    inputs.extend(inputs.is_empty().then(|| "1 AS one".into()));
    let query = format!(
        "SELECT\n  {}\nFROM (\n  SELECT\n    {}\n  FROM (\n    SELECT\n      {}\n    FROM {} AS t\n  ) AS inputs\n) AS scores\n",
        outputs.join(",\n  "),
        carried.join(",\n    "),
        inputs.join(",\n      "),
        identifier(table)
    );
    ensure!(!query.contains('\0'), "a name or a level holds the character NUL, which SQL cannot; rename it");
    Ok(query)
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
