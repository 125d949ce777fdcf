//! Matrix Market text: a banner, a line of sizes, and one entry a line.

use oneproj_table::number::{integer, plain};

use crate::array::{Array, Entries, interleave};
use crate::error::{Error, Result, bail, quote};
use crate::lines::Lines;

pub(crate) fn recognises(prefix: &[u8], extension: &str) -> bool {
    // Entries that have lost their banner would pass for a dense matrix of three columns.
    if extension == "mtx" && !prefix.trim_ascii().is_empty() && memchr::memchr2(b',', b';', prefix).is_none()
    {
        return true;
    }
    let text = prefix.trim_ascii_start();
    let banner = text.strip_prefix(b"%%").or(text.strip_prefix(b"%"));
    banner.and_then(|text| text.get(..12)).is_some_and(|word| word.eq_ignore_ascii_case(b"MatrixMarket"))
}

pub(crate) fn read(file: &str, mut lines: Lines, allow_infinite: bool) -> Result<Array> {
    let (mut banner, mut body) = (None, None::<Body>);
    while let Some((number, line)) = lines.next().map_err(|error| Error::unreadable(file, error))? {
        let step = match (line.trim_ascii(), banner, &mut body) {
            ([], ..) | ([b'%', ..], Some(_), _) => Ok(()),
            (line, None, _) => Banner::parse(line).map(|parsed| banner = Some(parsed)),
            (line, Some(banner), None) => Body::new(banner, line).map(|sized| body = Some(sized)),
            (line, _, Some(body)) => body.push(line, allow_infinite),
        };
        step.map_err(|cause| Error::at_line(file, number, cause))?;
    }
    let Some(body) = body else {
        bail!(file, "the file ends before its line of sizes; copy or save it again")
    };
    let (held, claimed) = (body.values.len(), body.claimed);
    if held < claimed {
        bail!(file, "the header claims {claimed} entries, but the file holds {held}; copy or save it again");
    }
    body.finish(file)
}

#[derive(Clone, Copy)]
struct Banner {
    is_coordinate: bool,
    is_pattern: bool,
    /// `A[j][i] / A[i][j]`, where one triangle stands for both.
    mirror: Option<f64>,
}

impl Banner {
    fn parse(line: &[u8]) -> Result<Self, String> {
        let banner = String::from_utf8_lossy(line).to_lowercase();
        let wrong = |what: &str| {
            format!("{what}; the banner should be like \"%%MatrixMarket matrix coordinate real general\"")
        };
        let ["%%matrixmarket" | "%matrixmarket", "matrix", layout, field, symmetry] =
            banner.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(wrong("this does not describe a matrix"));
        };
        let is_coordinate = match layout {
            "coordinate" => true,
            "array" => false,
            _ => return Err(wrong(&format!("the layout {} is unknown", quote(layout)))),
        };
        let is_pattern = match field {
            "real" | "double" | "integer" | "unsigned-integer" => false,
            "pattern" if is_coordinate => true,
            _ => return Err(wrong(&format!("{} entries cannot be used", quote(field)))),
        };
        let mirror = match symmetry {
            "general" => None,
            "symmetric" | "hermitian" => Some(1.0),
            "skew-symmetric" => Some(-1.0),
            _ => return Err(wrong(&format!("the symmetry {} is unknown", quote(symmetry)))),
        };
        Ok(Self { is_coordinate, is_pattern, mirror })
    }
}

/// The entries so far. They grow as they are read, never on the header's word.
struct Body {
    banner: Banner,
    rows: usize,
    cols: usize,
    claimed: usize,
    /// The `(row, column)` of each value. An array has none.
    places: Vec<(usize, usize)>,
    values: Vec<f64>,
}

impl Body {
    fn new(banner: Banner, line: &[u8]) -> Result<Self, String> {
        let sizes: Option<Vec<_>> = words(line).map(integer).collect();
        let (rows, cols, claimed) = match (sizes.as_deref(), banner.is_coordinate) {
            (Some(&[rows, cols, entries]), true) => (rows, cols, entries),
            (Some(&[rows, cols]), false) => {
                let side = match banner.mirror {
                    None => cols,
                    Some(1.0) => cols.saturating_add(1),
                    Some(_) => cols.saturating_sub(1),
                };
                (rows, cols, rows.saturating_mul(side) / if banner.mirror.is_some() { 2 } else { 1 })
            }
            (_, true) => {
                return Err(format!("{} should give the numbers of rows, columns and entries", quote(line)));
            }
            (_, false) => return Err(format!("{} should give the numbers of rows and columns", quote(line))),
        };
        if banner.mirror.is_some() && rows != cols {
            return Err(format!(
                "a {rows} x {cols} matrix cannot be symmetric; call it general in the banner"
            ));
        }
        Ok(Self { banner, rows, cols, claimed, places: Vec::new(), values: Vec::new() })
    }

    fn push(&mut self, line: &[u8], allow_infinite: bool) -> Result<(), String> {
        let Self { banner, rows, cols, claimed, .. } = *self;
        if self.values.len() == claimed {
            return Err(format!(
                "there are more than the {claimed} entries that the header claims; correct its count"
            ));
        }
        let wrong = || {
            let form = match banner {
                Banner { is_pattern: true, .. } => "a row and a column",
                Banner { is_coordinate: true, .. } => "a row, a column and a number",
                _ => "one number",
            };
            format!("{} is not {form}; correct it", quote(line))
        };
        let mut words = words(line);
        if banner.is_coordinate {
            let mut index = || words.next().and_then(integer).ok_or_else(wrong);
            let (row, col) = (index()?, index()?);
            if !(1..=rows).contains(&row) || !(1..=cols).contains(&col) {
                return Err(format!(
                    "entry ({row}, {col}) lies outside the {rows} x {cols} matrix; indices count from 1"
                ));
            }
            self.places.push((row - 1, col - 1));
        }
        let value = if banner.is_pattern { Some(1.0) } else { words.next().and_then(plain) };
        let value = value.filter(|_| words.next().is_none()).ok_or_else(wrong)?;
        if value.is_infinite() && !allow_infinite {
            return Err(format!("the entry is {value}; a matrix needs finite numbers"));
        }
        if banner.mirror == Some(-1.0)
            && value != 0.0
            && self.places.last().is_some_and(|(row, col)| row == col)
        {
            return Err("a skew-symmetric matrix has a zero diagonal; call it general in the banner".into());
        }
        self.values.push(value);
        Ok(())
    }

    fn finish(self, file: &str) -> Result<Array> {
        let Self { banner, rows, cols, places, values, .. } = self;
        let entries = match (banner.is_coordinate, banner.mirror) {
            (true, mirror) => {
                let mut entries: Vec<_> =
                    places.iter().zip(values).map(|(at, value)| (at.0, at.1, value)).collect();
                if let Some(mirror) = mirror {
                    check_one_triangle(file, places)?;
                    let off_diagonal = entries.iter().filter(|entry| entry.0 != entry.1);
                    let images: Vec<_> =
                        off_diagonal.map(|&(row, col, value)| (col, row, mirror * value)).collect();
                    entries.extend(images);
                }
                Entries::Triplets(entries)
            }
            (false, None) => {
                Entries::Dense(interleave(rows, &values.chunks(rows.max(1)).collect::<Vec<_>>()))
            }
            (false, Some(mirror)) => {
                let skip = usize::from(mirror < 0.0);
                let lower = (0..cols).flat_map(|col| (col + skip..rows).map(move |row| (row, col)));
                let mut dense = vec![0.0; rows * cols];
                for ((row, col), value) in lower.zip(values) {
                    dense[col * cols + row] = mirror * value;
                    dense[row * cols + col] = value;
                }
                Entries::Dense(dense)
            }
        };
        Ok(Array { rows, cols, entries })
    }
}

/// An entry that is given together with its mirror image would be counted twice.
fn check_one_triangle(file: &str, places: Vec<(usize, usize)>) -> Result<()> {
    let (mut upper, lower): (Vec<_>, Vec<_>) = places.into_iter().partition(|(row, col)| row < col);
    upper.sort_unstable();
    if let Some((row, col)) = lower.into_iter().find(|&(row, col)| upper.binary_search(&(col, row)).is_ok()) {
        let (row, col) = (row + 1, col + 1);
        bail!(
            file,
            "both ({row}, {col}) and ({col}, {row}) are given; keep one triangle, or call the matrix general in the banner"
        );
    }
    Ok(())
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}
