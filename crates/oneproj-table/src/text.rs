//! Text as it is compared, and as a message shows it.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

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
