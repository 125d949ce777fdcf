//! Text as it is compared, as a message shows it, and as a CSV file holds it.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::number::plain;

/// A cell without the spaces, visible or not, that come with pasting. Accents are composed, since `é` is typed as
/// one character or as two.
pub fn clean(cell: &[u8]) -> Cow<'_, str> {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{200B}' | '\u{FEFF}');
    match String::from_utf8_lossy(cell) {
        Cow::Borrowed(text) if text.is_ascii() => text.trim().into(),
        text => text.trim_matches(is_padding).nfc().collect(),
    }
}

/// Text from a file as a message shows it: in quotes, short, and with no live control characters.
pub fn quote(text: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 60;
    let text = String::from_utf8_lossy(text.as_ref());
    let mut shown: String = text.chars().take(LONGEST).collect();
    if shown.len() < text.len() {
        shown.push_str("...");
    }
    format!("{shown:?}")
}

/// A name or a label as one CSV cell, quoted where that is needed.
///
/// Text that a spreadsheet would run as a formula gets a leading `'`. A number such as `-1` or `+1`
/// is no formula, and stays as it is.
pub fn csv_text(text: &str) -> Cow<'_, str> {
    let is_number = plain(text.as_bytes()).is_some_and(f64::is_finite);
    let is_formula =
        !is_number && (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']));
    let text = if is_formula { Cow::Owned(format!("'{text}")) } else { Cow::Borrowed(text) };
    // Semicolons and tabs split cells in many locales, which could start a formula in mid-text.
    if text.is_empty() || text.contains([',', ';', '\t', '"', '\n', '\r']) || text.trim() != text {
        return Cow::Owned(format!("\"{}\"", text.replace('"', "\"\"")));
    }
    text
}
