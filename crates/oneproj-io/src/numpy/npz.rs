//! An archive of NumPy arrays: `X` and `y`, a lone array, or what `scipy.sparse.save_npz` writes.

use std::io::{Read, SeekFrom};

use oneproj_table::Column;
use zip::ZipArchive;

use super::Npy;
use crate::array::{Array, Entries};
use crate::error::{Error, Result, bail, quote};
use crate::source::Seekable;

/// Rows, columns and values.
type Triplets = Vec<(usize, usize, f64)>;

pub(crate) struct Npz<'a> {
    file: &'a str,
    archive: ZipArchive<Box<dyn Seekable>>,
    on_disk: u64,
    /// Each array's name and its index in the archive.
    members: Vec<(String, usize)>,
}

impl<'a> Npz<'a> {
    pub fn open(file: &'a str, mut reader: Box<dyn Seekable>) -> Result<Self> {
        let on_disk = reader.seek(SeekFrom::End(0)).map_err(|error| Error::unreadable(file, error))?;
        let mut archive = ZipArchive::new(reader).map_err(|error| Error::damaged(file, error))?;
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index).map_err(|error| Error::damaged(file, error))?;
            let name = String::from_utf8_lossy(member.name_raw());
            if name.starts_with("xl/") || name == "content.xml" {
                bail!(file, "this kind of workbook cannot be read; save it as .xlsx or CSV");
            }
            members.extend(name.strip_suffix(".npy").map(|name| (name.to_owned(), index)));
        }
        if members.is_empty() {
            bail!(file, "this zip archive holds no NumPy array; unpack it and name the file inside");
        }
        Ok(Self { file, archive, on_disk, members })
    }

    /// The features, and the labels if there are any.
    pub fn data(&mut self) -> Result<(Array, Option<Column>)> {
        let features = if self.is_sparse() {
            self.sparse()?
        } else {
            let name = if self.find("X").is_some() {
                "X".into()
            } else {
                self.only("name the features X and the labels y")?
            };
            self.member(&name)?.array()?
        };
        let has_labels = self.members.len() > 1 && self.find("y").is_some();
        let labels = has_labels.then(|| self.member("y")?.labels()).transpose()?;
        if let Some(count) = labels.as_ref().map(Column::rows).filter(|&count| count != features.rows) {
            bail!(
                self.file,
                "there are {} rows of features but {count} labels; save one label a row",
                features.rows
            );
        }
        Ok((features, labels))
    }

    /// The archive's one matrix.
    pub fn matrix(&mut self) -> Result<Array> {
        if self.is_sparse() {
            return self.sparse();
        }
        let name = self.only("save the one that is meant in a file of its own")?;
        self.member(&name)?.matrix()
    }

    fn find(&self, name: &str) -> Option<usize> {
        let exact = self.members.iter().find(|member| member.0 == name);
        exact
            .or_else(|| self.members.iter().find(|member| member.0.eq_ignore_ascii_case(name)))
            .map(|member| member.1)
    }

    fn only(&self, way_out: &str) -> Result<String> {
        if let [(name, _)] = &self.members[..] {
            return Ok(name.clone());
        }
        let names: Vec<_> = self.members.iter().take(12).map(|member| quote(&member.0)).collect();
        bail!(self.file, "there are {} arrays ({}); {way_out}", self.members.len(), names.join(", "))
    }

    fn member(&mut self, name: &str) -> Result<Npy<impl Read + use<'_>>> {
        let Some(index) = self.find(name) else {
            bail!(
                self.file,
                "the array {} is missing; save the matrix with scipy.sparse.save_npz",
                quote(name)
            )
        };
        let member = self.archive.by_index(index).map_err(|error| Error::damaged(self.file, error))?;
        let length = member.size();
        Npy::open(&format!("{}, array {}", self.file, quote(name)), member, Some(length), self.on_disk)
    }

    fn is_sparse(&self) -> bool {
        self.find("X").is_none() && ["format", "shape", "data"].iter().all(|name| self.find(name).is_some())
    }

    fn sparse(&mut self) -> Result<Array> {
        let file = self.file;
        let mut format = String::new();
        self.member("format")?.texts(|text| format = text.into())?;
        let (rows, cols, is_flat) = match self.indices("shape")?[..] {
            [cols] => (1, cols, true),
            [rows, cols] => (rows, cols, false),
            _ => bail!(file, "the sparse array does not have two dimensions; reshape it"),
        };
        match format.as_str() {
            "dia" => return self.diagonals(rows, cols).and_then(|entries| self.within(rows, cols, entries)),
            "bsr" => return self.blocks(rows).and_then(|entries| self.within(rows, cols, entries)),
            _ => {}
        }
        let values = self.member("data")?.numbers()?;
        let (in_rows, in_cols) = match format.as_str() {
            "coo" if is_flat && self.find("coords").is_some() => {
                (vec![0; values.len()], self.indices("coords")?)
            }
            "coo" if self.find("coords").is_some() => {
                let mut both = self.indices("coords")?;
                let in_cols = both.split_off(both.len() / 2);
                (both, in_cols)
            }
            "coo" => (self.indices("row")?, self.indices("col")?),
            "csc" => (self.indices("indices")?, expand(&self.starts(cols, values.len())?)),
            "csr" => {
                let (starts, indices) = (self.starts(rows, values.len())?, self.indices("indices")?);
                let is_canonical = indices.len() == values.len()
                    && indices.iter().all(|&col| col < cols.min(u32::MAX as usize))
                    && starts.windows(2).all(|span| indices[span[0]..span[1]].is_sorted_by(|a, b| a < b));
                if is_canonical {
                    let indices = indices.iter().map(|&col| col as u32).collect();
                    return Ok(Array {
                        rows,
                        cols,
                        entries: Entries::Compressed { starts, indices, values },
                    });
                }
                (expand(&starts), indices)
            }
            _ => bail!(file, "the sparse format {} cannot be read; convert it with .tocsr()", quote(format)),
        };
        if in_rows.len() != values.len() || in_cols.len() != values.len() {
            return Err(Error::damaged(file, "the indices and the values differ in number"));
        }
        let entries: Vec<_> = in_rows
            .into_iter()
            .zip(in_cols)
            .zip(values)
            .map(|((row, col), value)| (row, col, value))
            .collect();
        self.within(rows, cols, entries)
    }

    /// Each row of the data is a diagonal, whose entries are in their own columns. Those beyond the matrix are padding.
    fn diagonals(&mut self, rows: usize, cols: usize) -> Result<Triplets> {
        let offsets = self.member("offsets")?.numbers()?;
        let (count, length, values) = match self.member("data")?.matrix()? {
            Array { rows, cols, entries: Entries::Dense(values) } => (rows, cols, values),
            _ => unreachable!("an array of NumPy is dense"),
        };
        if count != offsets.len() || offsets.iter().any(|offset| offset.fract() != 0.0) {
            return Err(Error::damaged(self.file, "the offsets do not match the diagonals"));
        }
        let entry = |(at, value): (usize, f64)| {
            let (col, offset) = (at % length, offsets[at / length] as i128);
            let row = usize::try_from((col as i128).saturating_sub(offset)).ok()?;
            (row < rows && col < cols).then_some((row, col, value))
        };
        Ok(values.into_iter().enumerate().filter_map(entry).collect())
    }

    /// Compressed rows of dense blocks.
    fn blocks(&mut self, rows: usize) -> Result<Triplets> {
        let ([count, height, width], values) = self.member("data")?.stack()?;
        if height == 0 || width == 0 {
            return Err(Error::damaged(self.file, "the blocks are empty"));
        }
        let (in_rows, in_cols) = (expand(&self.starts(rows / height, count)?), self.indices("indices")?);
        if in_cols.len() != count {
            return Err(Error::damaged(self.file, "the indices and the blocks differ in number"));
        }
        let entry = |(at, value): (usize, f64)| {
            let block = at / (height * width);
            let col = in_cols[block].saturating_mul(width).saturating_add(at % width);
            (in_rows[block] * height + at / width % height, col, value)
        };
        Ok(values.into_iter().enumerate().map(entry).collect())
    }

    fn within(&self, rows: usize, cols: usize, entries: Triplets) -> Result<Array> {
        if let Some((row, col, _)) = entries.iter().find(|entry| entry.0 >= rows || entry.1 >= cols) {
            return Err(Error::damaged(
                self.file,
                format_args!("entry ({row}, {col}) lies outside the {rows} x {cols} matrix"),
            ));
        }
        Ok(Array { rows, cols, entries: Entries::Triplets(entries) })
    }

    fn indices(&mut self, name: &str) -> Result<Vec<usize>> {
        let values = self.member(name)?.numbers()?;
        if let Some(value) = values.iter().find(|&&value| value as usize as f64 != value) {
            return Err(Error::damaged(
                self.file,
                format_args!("the array {name} holds {value}, which is no index"),
            ));
        }
        Ok(values.into_iter().map(|value| value as usize).collect())
    }

    /// Where each of `lanes` rows or columns starts among the entries.
    fn starts(&mut self, lanes: usize, entries: usize) -> Result<Vec<usize>> {
        let starts = self.indices("indptr")?;
        if starts.first() != Some(&0)
            || starts.len() - 1 != lanes
            || starts[lanes] != entries
            || !starts.is_sorted()
        {
            return Err(Error::damaged(
                self.file,
                "indptr does not match the shape and the number of entries",
            ));
        }
        Ok(starts)
    }
}

/// The row or column of each entry, from where each row or column starts.
fn expand(starts: &[usize]) -> Vec<usize> {
    starts
        .windows(2)
        .enumerate()
        .flat_map(|(lane, span)| std::iter::repeat_n(lane, span[1] - span[0]))
        .collect()
}
