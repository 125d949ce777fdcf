//! Numbers and lists as people read them.

use std::io::{self, Write};

/// Formatting pads to at most 65,535, and one long name should not push every line off the screen.
const WIDEST: usize = 40;

/// The shortest text that reads back as exactly `value`.
pub fn exact(value: f64) -> String {
    if value == 0.0 || (1e-5..1e16).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

/// `value` to so many significant `digits`.
pub fn rounded(value: f64, digits: usize) -> String {
    exact(format!("{:.*e}", digits - 1, value + 0.0).parse().unwrap_or(value))
}

/// A total, to five digits or to the unit.
pub fn amount(value: f64) -> String {
    rounded(value, (value.abs().log10() as usize).clamp(4, 15) + 1)
}

/// `1 row`, `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The name of an output's column for `figure`, which may be that of one `score` or class among several.
pub fn heading(figure: &str, score: Option<&str>) -> String {
    score.map_or(figure.into(), |score| format!("{figure}_{score}"))
}

/// Two aligned columns. Names come from files, so control characters are shown, not sent to the terminal.
pub fn write_pairs(out: &mut dyn Write, indent: &str, pairs: &[(impl AsRef<str>, String)]) -> io::Result<()> {
    let width = pairs.iter().map(|pair| pair.0.as_ref().chars().count()).max().unwrap_or(0).min(WIDEST);
    pairs.iter().try_for_each(|(left, right)| {
        writeln!(out, "{indent}{:width$}  {}", printable(left.as_ref()), printable(right))
    })
}

/// Aligned columns, of which the first so many are `labels` and the others numbers.
pub fn write_table(out: &mut dyn Write, labels: usize, rows: &[Vec<String>]) -> io::Result<()> {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count().min(WIDEST)).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(&widths).enumerate().map(|(at, (cell, &width))| match at < labels {
            true => format!("  {cell:width$}"),
            false => format!("  {cell:>width$}"),
        });
        writeln!(out, "{}", cells.collect::<String>().trim_end())
    })
}

/// With its control characters escaped.
pub fn printable(text: &str) -> String {
    let shown =
        |letter: char| if letter.is_control() { letter.escape_debug().to_string() } else { letter.into() };
    text.chars().map(shown).collect()
}

/// Splits at the commas that no backslash precedes. An argument cannot hold a NUL, so that stands in for the others.
pub fn split_list(text: &str) -> Vec<String> {
    text.replace("\\,", "\0").split(',').map(|item| item.replace('\0', ",")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_read_back() {
        for value in [0.0, 0.1 + 0.2, -1e300, 5e-324, 123_456_789.125, f64::INFINITY] {
            assert_eq!(exact(value).parse::<f64>(), Ok(value));
            assert!(exact(value).len() <= 24);
        }
        assert_eq!([2.0 / 3.0, -0.0, 1.234_56e-9].map(|value| rounded(value, 3)), ["0.667", "0", "1.23e-9"]);
    }
}
