//! The values of one column, through its row groups.

use oneproj_table::{Cells, Declared, Type};
use parquet::column::page::Page;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader};

use super::meaning::Meaning;

/// Values decoded at a time, so that memory follows what is there and not what the footer claims.
const BATCH: usize = 1 << 13;

/// A column, and how far it has been read.
pub(super) struct Leaf {
    leaf: usize,
    meaning: Meaning,
    is_categorical: bool,
    /// The row groups that have been opened, and the last of them until it is spent.
    groups: usize,
    chunk: Option<ColumnReader>,
    held: usize,
}

impl Leaf {
    pub fn new(leaf: usize, meaning: Meaning, is_categorical: bool) -> Self {
        Self { leaf, meaning, is_categorical, groups: 0, chunk: None, held: 0 }
    }

    /// The type of what it adds to `cells`. Categories are spelt, unless a model needs their values.
    pub fn kind(&self, cells: &Cells) -> Option<Type> {
        let is_spelt = match cells.declared {
            Some(Declared::Verbatim) => true,
            Some(Declared::As(kind)) if kind != Type::Text => false,
            _ => self.is_categorical,
        };
        self.meaning.kind().map(|kind| if is_spelt { Type::Text } else { kind })
    }

    /// Adds the next rows, up to row `end` of the `rows` that the footer claims.
    pub fn read(
        &mut self,
        reader: &dyn FileReader,
        end: usize,
        rows: usize,
        cells: &mut Cells,
    ) -> Result<(), ParquetError> {
        // The last chunk reads on, to notice rows that the footer leaves out.
        let goal = if end == rows { usize::MAX } else { end };
        while self.held < goal {
            let mut chunk = match self.chunk.take() {
                Some(chunk) => chunk,
                None if self.groups == reader.num_row_groups() => break,
                None => {
                    let group = reader.get_row_group(self.groups)?;
                    self.groups += 1;
                    check_chunk(&*group, self.leaf)?;
                    group.get_column_reader(self.leaf)?
                }
            };
            let count = self.decode(&mut chunk, BATCH.min(goal - self.held), cells)?;
            self.held += count;
            self.chunk = (count > 0).then_some(chunk);
        }
        match self.held == end {
            true => Ok(()),
            false => Err(ParquetError::General(format!(
                "the footer claims {rows} rows, but a column has {}",
                self.held
            ))),
        }
    }

    /// Adds at most `most` rows, and returns their number.
    fn decode(
        &self,
        chunk: &mut ColumnReader,
        most: usize,
        cells: &mut Cells,
    ) -> Result<usize, ParquetError> {
        let (meaning, is_spelt) = (self.meaning, self.kind(cells) == Some(Type::Text));
        let push = |cells: &mut Cells, value: f64| match is_spelt && !value.is_nan() {
            true => cells.push(meaning.kind().unwrap_or_default().spell(value).as_bytes()),
            false => cells.push_number(value),
        };
        match chunk {
            ColumnReader::BoolColumnReader(chunk) => {
                visit(chunk, most, cells, |cells, &it| push(cells, it.into()))
            }
            ColumnReader::Int32ColumnReader(chunk) => visit(chunk, most, cells, |cells, &it| {
                push(cells, meaning.of_integer(it.into(), it.cast_unsigned().into()))
            }),
            // A float would lose the last digits of a long code.
            ColumnReader::Int64ColumnReader(chunk) if is_spelt && meaning == Meaning::Plain => {
                visit(chunk, most, cells, |cells, it| cells.push(it.to_string().as_bytes()))
            }
            ColumnReader::Int64ColumnReader(chunk) => visit(chunk, most, cells, |cells, &it| {
                push(cells, meaning.of_integer(it, it.cast_unsigned()))
            }),
            ColumnReader::Int96ColumnReader(chunk) => {
                visit(chunk, most, cells, |cells, it| push(cells, meaning.of_integer(it.to_micros(), 0)))
            }
            ColumnReader::FloatColumnReader(chunk) => {
                visit(chunk, most, cells, |cells, &it| push(cells, it.into()))
            }
            ColumnReader::DoubleColumnReader(chunk) => {
                visit(chunk, most, cells, |cells, &it| push(cells, it))
            }
            ColumnReader::ByteArrayColumnReader(chunk) if meaning == Meaning::Text => {
                visit(chunk, most, cells, |cells, it| cells.push(it.data().trim_ascii()))
            }
            ColumnReader::ByteArrayColumnReader(chunk) => {
                visit(chunk, most, cells, |cells, it| push(cells, meaning.of_bytes(it.data())))
            }
            ColumnReader::FixedLenByteArrayColumnReader(chunk) => {
                visit(chunk, most, cells, |cells, it| push(cells, meaning.of_bytes(it.data())))
            }
        }
    }
}

/// Checks two claims that the library takes on trust: it would panic on the first, and allocate for the second.
fn check_chunk(group: &dyn RowGroupReader, leaf: usize) -> Result<(), ParquetError> {
    let chunk = group.metadata().column(leaf);
    if chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) < 0 || chunk.compressed_size() < 0 {
        return Err(ParquetError::General("a column lies outside the file".into()));
    }
    match group.get_column_page_reader(leaf)?.get_next_page()? {
        // A value takes at least a bit.
        Some(Page::DictionaryPage { buf, num_values, .. }) if num_values as usize / 8 > buf.len() => Err(
            ParquetError::General(format!("a dictionary claims {num_values} values in {} bytes", buf.len())),
        ),
        _ => Ok(()),
    }
}

/// Adds at most `most` rows to `cells`, with `add` unless they are null, and returns their number.
fn visit<T: DataType>(
    chunk: &mut ColumnReaderImpl<T>,
    most: usize,
    cells: &mut Cells,
    add: impl Fn(&mut Cells, &T::T),
) -> Result<usize, ParquetError> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, ..) = chunk.read_records(most, Some(&mut levels), None, &mut values)?;
    // A column that allows no nulls has no levels.
    levels.resize(rows, 1);
    let mut present = values.iter();
    for level in levels {
        match (level > 0).then(|| present.next()).flatten() {
            Some(value) => add(cells, value),
            None => cells.push_number(f64::NAN),
        }
    }
    Ok(rows)
}
