//! What writers of results need.

use std::io::{self, Write};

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
