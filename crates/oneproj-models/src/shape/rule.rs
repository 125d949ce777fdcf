//! Shapes, from the words that name them.

use oneproj_table::time::date;

use crate::error::{Error, Result, ensure};
use crate::wire::{Columns, ShapeOptions};

const EVERYWHERE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
const NOT_NEGATIVE: [f64; 2] = [0.0, f64::INFINITY];
const NOT_POSITIVE: [f64; 2] = [f64::NEG_INFINITY, 0.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The sign of the slope.
    Direction,
    /// Limits on the slope.
    Slope,
    /// The sign of the change of slope.
    Bend,
}

/// Limits on a derivative of the score along one column.
#[derive(Clone, Debug)]
pub struct Rule {
    pub column: usize,
    pub kind: Kind,
    pub limits: [f64; 2],
    pub range: [f64; 2],
    /// The rule in words.
    pub text: String,
}

impl Rule {
    pub fn all(options: &ShapeOptions, columns: &Columns) -> Result<Vec<Self>> {
        let mut rules = Vec::new();
        for (subjects, word, kind, limits) in [
            (&options.increasing, "increasing", Kind::Direction, NOT_NEGATIVE),
            (&options.decreasing, "decreasing", Kind::Direction, NOT_POSITIVE),
            (&options.convex, "convex", Kind::Bend, NOT_NEGATIVE),
            (&options.concave, "concave", Kind::Bend, NOT_POSITIVE),
        ] {
            for text in subjects {
                let (column, range, subject) = subject(text, columns)?;
                rules.push(Self { column, kind, limits, range, text: format!("{subject} {word}") });
            }
        }
        for text in &options.slopes {
            rules.push(Self::slope(text, columns)?);
        }
        Ok(rules)
    }

    pub fn has_range(&self) -> bool {
        self.range != EVERYWHERE
    }

    /// A column between one or two comparisons with numbers.
    fn slope(text: &str, columns: &Columns) -> Result<Self> {
        let (mut limits, mut rest) = (EVERYWHERE, text.trim());
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
        let mut limit = |sign: &str, value: f64, is_on_left: bool| {
            let (lower, upper) = if is_on_left { ('<', '>') } else { ('>', '<') };
            if !sign.contains(upper) {
                limits[0] = limits[0].max(value);
            }
            if !sign.contains(lower) {
                limits[1] = limits[1].min(value);
            }
        };
        const SIGNS: [&str; 6] = ["<=", ">=", "==", "<", ">", "="];
        let on_right = SIGNS.iter().find_map(|sign| {
            rest.rsplit_once(sign).and_then(|(before, after)| Some((sign, number(after)?, before)))
        });
        if let Some((sign, value, before)) = on_right {
            limit(sign, value, false);
            rest = before;
        }
        let on_left = SIGNS.iter().find_map(|sign| {
            rest.split_once(sign).and_then(|(before, after)| Some((sign, number(before)?, after)))
        });
        if let Some((sign, value, after)) = on_left {
            limit(sign, value, true);
            rest = after;
        }
        ensure!(
            limits != EVERYWHERE,
            "the slope \"{text}\" has no limit; write it like \"x >= 0.5\" or \"0 <= x[1:2] <= 3\""
        );
        let (column, range, subject) = subject(rest, columns)?;
        let text = match limits {
            [least, f64::INFINITY] => format!("{subject} slope >= {least}"),
            [f64::NEG_INFINITY, most] => format!("{subject} slope <= {most}"),
            [least, most] => format!("{subject} slope from {least} to {most}"),
        };
        Ok(Self { column, kind: Kind::Slope, limits, range, text })
    }
}

/// The column and the range of `x` or `x[from:to]`, and the same words as the table spells the name.
fn subject(text: &str, columns: &Columns) -> Result<(usize, [f64; 2], String)> {
    let text = text.trim();
    let parts = text.strip_suffix(']').and_then(|text| text.rsplit_once('['));
    let (name, range) = match (columns.find(text), parts) {
        (Ok(column), _) => return Ok((column, EVERYWHERE, columns.name(column).into_owned())),
        (Err(unknown), None) => return Err(unknown),
        (Err(_), Some(parts)) => parts,
    };
    let column = columns.find(name.trim())?;
    let end = |text: &str, open| match text.trim() {
        "" => Some(open),
        text => text.parse().ok().or_else(|| date(text)),
    };
    let ends = range
        .split_once(':')
        .and_then(|(from, to)| Some([end(from, EVERYWHERE[0])?, end(to, EVERYWHERE[1])?]));
    let ends = ends.filter(|[from, to]| from < to).ok_or_else(|| {
        Error::Invalid(format!(
            "the range of \"{text}\" must be two rising numbers or dates, as in x[0:5], x[:5] or x[2024-01-31:]"
        ))
    })?;
    Ok((column, ends, format!("{}[{range}]", columns.name(column))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slope_reads_from_either_side() {
        let columns = Columns::Named(vec!["a".into(), "b<c [m]".into()]);
        let read = |text| Rule::slope(text, &columns).map(|rule| (rule.column, rule.limits, rule.range));
        assert_eq!(read("a >= 0.5").unwrap(), (0, [0.5, f64::INFINITY], EVERYWHERE));
        assert_eq!(read("0.5>A").unwrap(), (0, [f64::NEG_INFINITY, 0.5], EVERYWHERE));
        assert_eq!(read("-1 <= a[-2:] <= 3").unwrap(), (0, [-1.0, 3.0], [-2.0, f64::INFINITY]));
        assert_eq!(read("b<c [m] = 2").unwrap(), (1, [2.0, 2.0], EVERYWHERE));
        for wrong in ["a", "a >= b", "a[2:1] >= 0", "a[1] >= 0", "a >= nan", "a => 1", "a != 1"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }
}
