//! Matrices whose rows and columns have names, in and out.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use oneproj::Matrix;
use oneproj_io::{NamedMatrix, csv_text, read_matrix, write_npy};

use crate::failure::{Result, bail};
use crate::input::ReadFlags;
use crate::output::Format;
use crate::text::exact;

/// The names of the variables of a square matrix, whose rows and columns must be in one order.
pub fn variables<'a>(path: &Path, input: &'a NamedMatrix) -> Result<Option<&'a Vec<String>>> {
    let NamedMatrix { matrix, row_names, column_names, .. } = input;
    let (rows, cols) = (matrix.rows(), matrix.cols());
    if rows != cols {
        bail!("{}: the matrix must be square, but it has {rows} rows and {cols} columns", path.display());
    }
    if let (Some(rows), Some(columns)) = (row_names, column_names) {
        // Names that differ are allowed, since R respells those of the columns. Names that have moved are not.
        let known: HashSet<_> = columns.iter().collect();
        let mut pairs = rows.iter().zip(columns).enumerate();
        if let Some((at, (row, column))) =
            pairs.find(|(_, (row, column))| row != column && known.contains(row))
        {
            bail!(
                "{}: row {at} is {row:?}, but column {at} is {column:?}; put the rows in the columns' order",
                path.display(),
                at = at + 1
            );
        }
    }
    Ok(column_names.as_ref().or(row_names.as_ref()))
}

/// Reads numbers about the variables with these `names`. If its file has names too, they must agree.
pub fn read_beside(path: &Path, names: Option<&Vec<String>>, reading: &ReadFlags) -> Result<Matrix<'static>> {
    let input = read_matrix(path, &reading.options())?;
    let own = match (input.matrix.rows(), input.matrix.cols()) {
        (_, 1) => input.row_names.as_ref(),
        (1, _) => input.column_names.as_ref(),
        _ => variables(path, &input)?,
    };
    if let (Some(own), Some(names)) = (own, names) {
        // The index that R or pandas writes only counts the rows.
        let counts_from = |first: usize| own.iter().zip(first..).all(|(name, at)| name.parse() == Ok(at));
        let differing = own.iter().zip(names).find(|(own, name)| own.to_lowercase() != name.to_lowercase());
        if let Some((own, name)) = differing.filter(|_| !counts_from(0) && !counts_from(1)) {
            bail!(
                "{}: it has {own:?} where the matrix has {name:?}; use the same names in the same order, or none",
                path.display()
            );
        }
    }
    Ok(input.matrix)
}

/// Writes `values` in the shape of `input`, and in a CSV file with its names.
pub fn write(out: &mut dyn Write, format: Format, input: &NamedMatrix, values: &[f64]) -> io::Result<()> {
    let NamedMatrix { matrix, row_names, column_names, corner, .. } = input;
    if format == Format::Npy {
        return write_npy(out, &[matrix.rows(), matrix.cols()], values);
    }
    if let Some(names) = column_names {
        let corner = row_names.as_ref().map(|_| if corner.is_empty() { "".into() } else { csv_text(corner) });
        let cells: Vec<_> = corner.into_iter().chain(names.iter().map(|name| csv_text(name))).collect();
        writeln!(out, "{}", cells.join(","))?;
    }
    for (at, row) in values.chunks_exact(matrix.cols()).enumerate() {
        let name = row_names.as_ref().map(|names| csv_text(&names[at]).into_owned());
        let cells: Vec<_> = name.into_iter().chain(row.iter().map(|&value| exact(value))).collect();
        writeln!(out, "{}", cells.join(","))?;
    }
    Ok(())
}
