//! Parquet's flat columns. Strings are typed by the rules for a CSV's cells.

use std::panic::{AssertUnwindSafe, catch_unwind};

use half::f16;
use parquet::basic::{Compression, ConvertedType, LogicalType, Type};
use parquet::column::page::Page;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use crate::chunks::Sink;
use crate::error::{Error, Result, bail};
use crate::lines::clean;
use crate::number::{Mark, plain};
use crate::origin::Origin;
use crate::read::Data;
use crate::source::Whole;
use crate::table::{Column, ColumnBuilder, Flaw, Header, Slot, Table};

/// Values decoded at a time, so that memory follows what is there and not what the footer claims.
const BATCH: usize = 1 << 13;

pub(crate) fn read(file: &str, whole: Whole, asked: Option<Mark>, sink: &Sink) -> Result<Table> {
    let damaged = |error| Error::damaged(file, error);
    // The library's decoders index by what pages say, and panic on some that are corrupt.
    let attempt = catch_unwind(AssertUnwindSafe(|| match whole {
        Whole::File(handle) => table(file, &SerializedFileReader::new(handle).map_err(damaged)?, asked, sink),
        Whole::Memory(bytes) => {
            table(file, &SerializedFileReader::new(bytes::Bytes::from(bytes)).map_err(damaged)?, asked, sink)
        }
    }));
    attempt.unwrap_or_else(|_| Err(Error::damaged(file, "a page cannot be decoded")))
}

fn table(file: &str, reader: &dyn FileReader, asked: Option<Mark>, sink: &Sink) -> Result<Table> {
    let metadata = reader.metadata();
    let mut chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    if chunks.any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO)) {
        bail!(file, "Brotli and LZO compression cannot be read; save the table with snappy or zstd");
    }
    let rows = usize::try_from(metadata.file_metadata().num_rows()).unwrap_or(0);
    if rows == 0 {
        return Err(Error::no_rows(file, ""));
    }
    let schema = metadata.file_metadata().schema_descr();
    let (mut names, mut leaves) = (Vec::new(), Vec::new());
    // A nested field has several leaves, of which the first stands for all.
    let is_first =
        |&leaf: &usize| leaf == 0 || schema.get_column_root_idx(leaf - 1) != schema.get_column_root_idx(leaf);
    for leaf in (0..schema.num_columns()).filter(is_first) {
        // pandas stores an unnamed index last, where a CSV has it first.
        let name = &*clean(schema.get_column_root(leaf).name().as_bytes());
        let (at, name) = if name.starts_with("__index_level_") { (0, "") } else { (names.len(), name) };
        names.insert(at, name.into());
        let meaning = Meaning::of(&schema.column(leaf));
        leaves.insert(
            at,
            Leaf { leaf, meaning, groups: 0, chunk: None, cells: ColumnBuilder::default(), held: 0 },
        );
    }
    let (mut header, mut origin, mut done) = (Header::new(Some(names)), Origin::new(file), 0);
    loop {
        let count = sink.rows(leaves.len()).min(rows - done);
        done += count;
        let slots = leaves.iter_mut().map(|leaf| leaf.read(reader, done, rows, asked));
        let slots = slots.collect::<Result<_, _>>().map_err(|error| Error::damaged(file, error))?;
        let table = header.table(origin.take(count), count, slots)?;
        if done == rows {
            return Ok(table);
        }
        sink.send(Data::Table(table))?;
    }
}

/// What a column's stored values stand for.
#[derive(Clone, Copy)]
enum Meaning {
    Plain,
    Unsigned,
    Half,
    /// An integer over this power of ten.
    Decimal(i32),
    Text,
}

impl Meaning {
    fn of(column: &ColumnDescriptor) -> Result<Self, &'static str> {
        use ConvertedType::*;
        const DATES: &str = "the column holds dates or times; convert it to numbers or leave it out";
        if column.path().parts().len() > 1 || column.max_rep_level() > 0 {
            return Err("the column holds lists or records; flatten it or leave it out");
        }
        Ok(match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Time(_) | LogicalType::Timestamp(_)), ..)
            | (_, DATE | TIME_MILLIS | TIME_MICROS | TIMESTAMP_MILLIS | TIMESTAMP_MICROS | INTERVAL, _)
            | (.., Type::INT96) => return Err(DATES),
            (Some(LogicalType::Float16), ..) => Self::Half,
            (_, DECIMAL, _) => Self::Decimal(column.type_scale()),
            (_, UINT_8 | UINT_16 | UINT_32 | UINT_64, _) => Self::Unsigned,
            (.., Type::BYTE_ARRAY) => Self::Text,
            (.., Type::FIXED_LEN_BYTE_ARRAY) => return Err("the column holds raw bytes; leave it out"),
            _ => Self::Plain,
        })
    }

    fn of_integer(self, signed: i64, unsigned: u64) -> f64 {
        match self {
            Self::Unsigned => unsigned as f64,
            Self::Decimal(scale) => decimal(signed.into(), scale),
            _ => signed as f64,
        }
    }

    fn of_bytes(self, bytes: &[u8]) -> f64 {
        match (self, bytes) {
            (Self::Half, &[low, high]) => f16::from_le_bytes([low, high]).to_f64(),
            // Big-endian two's complement.
            (Self::Decimal(scale), [first, rest @ ..]) => {
                let digits = |sum: i128, &byte| sum.checked_mul(256).map(|sum| sum + i128::from(byte));
                rest.iter()
                    .try_fold(first.cast_signed().into(), digits)
                    .map_or(f64::INFINITY, |all| decimal(all, scale))
            }
            _ => f64::NAN,
        }
    }
}

/// Goes by way of text to round once, as the same number in a CSV would.
fn decimal(digits: i128, scale: i32) -> f64 {
    plain(format!("{digits}e{}", -i64::from(scale)).as_bytes()).unwrap_or(f64::NAN)
}

/// A column, and how far it has been read.
struct Leaf {
    leaf: usize,
    meaning: Result<Meaning, &'static str>,
    /// The row groups that have been opened, and the last of them until it is spent.
    groups: usize,
    chunk: Option<ColumnReader>,
    cells: ColumnBuilder,
    held: usize,
}

impl Leaf {
    /// The next rows, up to row `end` of the `rows` that the footer claims.
    fn read(
        &mut self,
        reader: &dyn FileReader,
        end: usize,
        rows: usize,
        asked: Option<Mark>,
    ) -> Result<Slot, ParquetError> {
        let meaning = match self.meaning {
            Ok(meaning) => meaning,
            Err(cause) => return Ok(Slot::Unusable(Flaw { row: 0, cause: cause.into() })),
        };
        // The last chunk reads on, to notice rows that the footer leaves out.
        let (mut numbers, goal) = (Vec::new(), if end == rows { usize::MAX } else { end });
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
            let count =
                decode(&mut chunk, BATCH.min(goal - self.held), meaning, &mut numbers, &mut self.cells)?;
            self.held += count;
            self.chunk = (count > 0).then_some(chunk);
        }
        if self.held != end {
            let cause = format!("the footer claims {rows} rows, but a column has {}", self.held);
            return Err(ParquetError::General(cause));
        }
        numbers.shrink_to_fit();
        Ok(match meaning {
            Meaning::Text => {
                ColumnBuilder::finish_all(std::slice::from_mut(&mut self.cells), asked, true).remove(0)
            }
            _ => Slot::Sound(Column::Numbers(numbers)),
        })
    }
}

/// Adds at most `most` rows to `numbers`, or to `cells` if they are text, and returns their number.
fn decode(
    chunk: &mut ColumnReader,
    most: usize,
    meaning: Meaning,
    numbers: &mut Vec<f64>,
    cells: &mut ColumnBuilder,
) -> Result<usize, ParquetError> {
    let mut push = |value: Option<f64>| numbers.push(value.unwrap_or(f64::NAN));
    match chunk {
        ColumnReader::BoolColumnReader(chunk) => {
            visit(chunk, most, |it| push(it.map(|&it| u8::from(it).into())))
        }
        ColumnReader::Int32ColumnReader(chunk) => visit(chunk, most, |it| {
            push(it.map(|&it| meaning.of_integer(it.into(), it.cast_unsigned().into())))
        }),
        ColumnReader::Int64ColumnReader(chunk) => {
            visit(chunk, most, |it| push(it.map(|&it| meaning.of_integer(it, it.cast_unsigned()))))
        }
        ColumnReader::FloatColumnReader(chunk) => visit(chunk, most, |it| push(it.map(|&it| it.into()))),
        ColumnReader::DoubleColumnReader(chunk) => visit(chunk, most, |it| push(it.copied())),
        ColumnReader::ByteArrayColumnReader(chunk) if matches!(meaning, Meaning::Text) => {
            visit(chunk, most, |it| cells.push(it.map_or(b"", |it| it.data().trim_ascii())))
        }
        ColumnReader::ByteArrayColumnReader(chunk) => {
            visit(chunk, most, |it| push(it.map(|it| meaning.of_bytes(it.data()))))
        }
        ColumnReader::FixedLenByteArrayColumnReader(chunk) => {
            visit(chunk, most, |it| push(it.map(|it| meaning.of_bytes(it.data()))))
        }
        ColumnReader::Int96ColumnReader(chunk) => visit(chunk, most, |_| push(None)),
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

/// Passes on the values of at most `most` rows, or `None` for a null, and returns the number of rows.
fn visit<T: DataType>(
    chunk: &mut ColumnReaderImpl<T>,
    most: usize,
    mut take: impl FnMut(Option<&T::T>),
) -> Result<usize, ParquetError> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, ..) = chunk.read_records(most, Some(&mut levels), None, &mut values)?;
    // A column that allows no nulls has no levels.
    levels.resize(rows, 1);
    let mut present = values.iter();
    levels.iter().for_each(|&level| take(if level > 0 { present.next() } else { None }));
    Ok(rows)
}
