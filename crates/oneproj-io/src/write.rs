//! What writers of results need.

use std::borrow::Cow;
use std::io::{self, Write};

use oneproj_table::number::plain;

use crate::numpy::MAGIC;

/// Writes `values`, row after row, as a `.npy` array of `f64`.
pub fn write_npy(mut out: impl Write, shape: &[usize], values: &[f64]) -> io::Result<()> {
    /// NumPy starts the data at a multiple of this.
    const ALIGNMENT: usize = 64;
    let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidInput, cause);
    if shape.iter().try_fold(1_usize, |count, &side| count.checked_mul(side)) != Some(values.len()) {
        return Err(invalid(format!("{} values do not fill the shape {shape:?}", values.len())));
    }
    let sides: String = shape.iter().map(|side| format!("{side}, ")).collect();
    let header = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({sides}), }}");
    let before = MAGIC.len() + 4;
    let padded = (before + header.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let size =
        u16::try_from(padded).map_err(|_| invalid(format!("{} dimensions are too many", shape.len())))?;
    out.write_all(&[MAGIC, &[1, 0], &size.to_le_bytes()].concat())?;
    out.write_all(format!("{header:<0$}\n", padded - 1).as_bytes())?;
    for block in values.chunks(1 << 13) {
        out.write_all(block.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().as_flattened())?;
    }
    Ok(())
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
