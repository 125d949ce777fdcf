//! Parquet's flat columns, from one file or from the parts in a folder.

mod leaf;
mod meaning;
mod writer;

use std::fs::File;
use std::path::Path;

use leaf::Leaf;
use meaning::Meaning;
use oneproj_table::{Cells, Declared, Type, clean, quote};
use parquet::basic::Compression;
use parquet::file::reader::{FileReader, SerializedFileReader};
use percent_encoding::percent_decode_str;
use writer::Notes;

use crate::chunks::Sink;
use crate::error::{Error, Result, bail, without_panics};
use crate::folder::parts;
use crate::options::ReadOptions;
use crate::origin::Origin;
use crate::source::Whole;
use crate::table::{Builder, Heading, Table};

/// What Hive names the folder of the rows that have no value.
const NO_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A file, and where each of its columns comes from. Those of pandas' index come first.
struct Part {
    file: String,
    reader: Box<dyn FileReader>,
    notes: Notes,
    columns: Vec<(String, Filling)>,
    keys: usize,
}

enum Filling {
    Stored(Box<Leaf>),
    /// The value in the name of a folder, as in `year=2024`.
    Constant(String),
    Refused(&'static str),
}

pub(crate) fn read(file: &str, whole: Whole, options: &ReadOptions, sink: &Sink) -> Result<Table> {
    read_parts(file, &mut std::iter::once_with(|| Part::open(file, whole)), options, sink)
}

pub(crate) fn read_folder(name: &str, folder: &Path, options: &ReadOptions, sink: &Sink) -> Result<Table> {
    let open = |path: std::path::PathBuf| {
        let file = path.display().to_string();
        let handle = File::open(&path).map_err(|error| Error::unreadable(&file, error))?;
        if !crate::source::is_parquet(&handle).map_err(|error| Error::unreadable(&file, error))? {
            bail!(
                name,
                "this is a folder, and {} in it is no Parquet file; name a file, or move that one away",
                quote(file)
            );
        }
        let mut part = Part::open(&file, Whole::File(handle))?;
        for folder in path.strip_prefix(folder).ok().and_then(Path::parent).into_iter().flatten() {
            part.add_partition(&folder.to_string_lossy());
        }
        Ok(part)
    };
    read_parts(name, &mut parts(folder)?.into_iter().map(open), options, sink)
}

fn read_parts(
    file: &str,
    parts: &mut dyn Iterator<Item = Result<Part>>,
    options: &ReadOptions,
    sink: &Sink,
) -> Result<Table> {
    without_panics(file, || {
        let mut begun = None;
        for part in parts.filter(|part| !part.as_ref().is_ok_and(|part| part.rows() == 0)) {
            let mut part = part?;
            let (names, table) = begun.get_or_insert_with(|| {
                let heading = Heading { names: part.names(), has_header: true, keys: part.keys, margin: 0 };
                (part.names(), Builder::new(Origin::new(file), heading, options.dialect(true), options, sink))
            });
            part.line_up(names)?;
            part.add_to(table)?;
        }
        begun.map_or(Ok(None), |begun| begun.1.finish())?.ok_or_else(|| Error::no_rows(file, ""))
    })
}

impl Part {
    fn open(file: &str, whole: Whole) -> Result<Self> {
        let damaged = |error| Error::damaged(file, error);
        let reader: Box<dyn FileReader> = match whole {
            Whole::File(handle) => Box::new(SerializedFileReader::new(handle).map_err(damaged)?),
            Whole::Memory(bytes) => {
                Box::new(SerializedFileReader::new(bytes::Bytes::from(bytes)).map_err(damaged)?)
            }
        };
        let mut chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
        if chunks.any(|chunk| chunk.compression() == Compression::LZO) {
            bail!(file, "LZO compression cannot be read; save the table with snappy or zstd");
        }
        let about = reader.metadata().file_metadata();
        let (schema, notes) =
            (about.schema_descr(), Notes::of(about).ok_or_else(|| Error::damaged(file, "its Arrow schema"))?);
        let (mut columns, mut keys) = (Vec::new(), 0);
        // A nested field has several leaves, of which the first stands for all.
        let is_first = |&leaf: &usize| {
            leaf == 0 || schema.get_column_root_idx(leaf - 1) != schema.get_column_root_idx(leaf)
        };
        for leaf in (0..schema.num_columns()).filter(is_first) {
            let name = schema.get_column_root(leaf).name();
            let filling = match Meaning::of(&schema.column(leaf), notes.ticks_per_day(name)) {
                Ok(meaning) => {
                    Filling::Stored(Box::new(Leaf::new(leaf, meaning, notes.is_categorical(name))))
                }
                Err(cause) => Filling::Refused(cause),
            };
            // pandas stores its index last, where a CSV has it first.
            let is_unnamed = name.starts_with("__index_level_") || name == "__null_dask_index__";
            let is_key = is_unnamed || notes.is_index(name);
            let name = if is_unnamed { String::new() } else { clean(name.as_bytes()).into() };
            columns.insert(if is_key { keys } else { columns.len() }, (name, filling));
            keys += usize::from(is_key);
        }
        Ok(Self { file: file.into(), reader, notes, columns, keys })
    }

    fn rows(&self) -> usize {
        usize::try_from(self.reader.metadata().file_metadata().num_rows()).unwrap_or(0)
    }

    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.0.clone()).collect()
    }

    fn add_partition(&mut self, folder: &str) {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().trim().to_owned();
        let Some((name, value)) = folder.split_once('=') else { return };
        let (name, value) =
            (decoded(name), if value == NO_PARTITION { String::new() } else { decoded(value) });
        if self.columns.iter().all(|column| column.0 != name) {
            self.columns.push((name, Filling::Constant(value)));
        }
    }

    /// Puts the columns in the order of the first part's `names`. pandas leaves out an index that is a range.
    fn line_up(&mut self, names: &[String]) -> Result<()> {
        let differ = |name: &str| {
            Error::at(
                &self.file,
                format_args!("only some parts have the column {}; give all the same columns", quote(name)),
            )
        };
        let mut rest = std::collections::VecDeque::from(std::mem::take(&mut self.columns));
        for name in names {
            match rest.iter().position(|column| column.0 == *name) {
                Some(at) => self.columns.extend(rest.remove(at)),
                None if name.is_empty() => {
                    self.columns.push((String::new(), Filling::Constant(String::new())))
                }
                None => return Err(differ(name)),
            }
        }
        rest.iter().find(|column| !column.0.is_empty()).map_or(Ok(()), |column| Err(differ(&column.0)))
    }

    fn add_to(mut self, table: &mut Builder) -> Result<()> {
        for (((name, filling), cells), refusal) in
            self.columns.iter().zip(&mut table.columns).zip(&mut table.refusals)
        {
            let kind = match filling {
                Filling::Stored(leaf) => leaf.kind(cells),
                Filling::Constant(_) => self.notes.is_text(name).then_some(Type::Text),
                Filling::Refused(cause) => {
                    *refusal = Some(cause);
                    None
                }
            };
            if cells.stored.zip(kind).is_some_and(|(one, other)| one != other) {
                *refusal = Some("the parts give the column different types; save it alike in all");
            }
            cells.stored = cells.stored.or(kind);
            if self.notes.is_categorical(name) {
                cells.declared.get_or_insert(Declared::As(Type::Text));
            }
        }
        let (rows, mut done) = (self.rows(), 0);
        while done < rows {
            let count = table.make_room()?.min(rows - done);
            done += count;
            // Stored columns come first, since they find out if the footer claims rows that are not there.
            let mut has_values = false;
            for ((_, filling), cells) in self.columns.iter_mut().zip(&mut table.columns) {
                if let Filling::Stored(leaf) = filling {
                    leaf.read(&*self.reader, done, rows, cells)
                        .map_err(|error| Error::damaged(&self.file, error))?;
                    has_values = true;
                }
            }
            if !has_values {
                bail!(&self.file, "no column holds plain values; flatten its lists or records");
            }
            for ((_, filling), cells) in self.columns.iter().zip(&mut table.columns) {
                match filling {
                    Filling::Constant(value) => repeat(cells, value, count),
                    Filling::Refused(_) => repeat(cells, "", count),
                    Filling::Stored(_) => {}
                }
            }
            table.count(count, None);
        }
        Ok(())
    }
}

fn repeat(cells: &mut Cells, value: &str, count: usize) {
    (0..count).for_each(|_| cells.push(value.as_bytes()));
}
