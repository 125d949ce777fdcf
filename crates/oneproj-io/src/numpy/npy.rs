//! One NumPy array: a magic string, a Python dictionary that describes it, and its elements.

use std::io::Read;

use half::f16;
use oneproj_table::number::integer;
use oneproj_table::{Coder, Column};

use crate::array::{Array, Entries, interleave};
use crate::error::{Error, Result, bail, quote};
use crate::origin::Origin;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// Bytes converted at a time: few enough to stay in the cache.
const BLOCK: usize = 1 << 17;

/// An array whose header has been read.
pub(crate) struct Npy<R> {
    place: String,
    reader: R,
    header: Header,
    /// The number of elements, and how many of them the input is known to have room for.
    count: usize,
    certain: usize,
}

struct Header {
    /// NumPy's letter for the kind of element, and an element's size in bytes.
    element: (u8, usize),
    is_big_endian: bool,
    is_column_major: bool,
    shape: Vec<usize>,
}

impl<R: Read> Npy<R> {
    /// `length` is the size that the input claims, and `on_disk` a size that it surely has.
    pub fn open(place: &str, mut reader: R, length: Option<u64>, on_disk: u64) -> Result<Self> {
        let mut take = |bytes: usize| {
            let mut taken = Vec::new();
            read_block(place, &mut reader, bytes, &mut taken).map(|()| taken)
        };
        let width = match take(MAGIC.len() + 2)?.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => bail!(place, "this is no known version of .npy; save it again with numpy.save"),
        };
        let size = take(width)?.iter().rev().fold(0, |size, &byte| size << 8 | usize::from(byte));
        let header =
            Header::parse(&String::from_utf8_lossy(&take(size)?)).map_err(|cause| Error::at(place, cause))?;
        let count = header.shape.iter().fold(1_usize, |count, &side| count.saturating_mul(side));
        let held =
            length.unwrap_or(isize::MAX as u64).saturating_sub((MAGIC.len() + 2 + width + size) as u64);
        if count.saturating_mul(header.element.1) as u64 > held {
            bail!(
                place,
                "the header claims a shape of {:?}, which is more than the file holds; copy or save it again",
                header.shape
            );
        }
        let certain = (count as u64).min(on_disk / header.element.1 as u64) as usize;
        Ok(Self { place: place.into(), reader, header, count, certain })
    }

    /// The array in two dimensions. One of fewer becomes a column.
    pub fn array(self) -> Result<Array> {
        let (rows, cols) = match self.header.shape[..] {
            [] => (1, 1),
            [rows] => (rows, 1),
            [rows, cols] => (rows, cols),
            ref shape => bail!(self.place, "the array has shape {shape:?}; reshape it to two dimensions"),
        };
        let is_column_major = self.header.is_column_major;
        let mut values = self.numbers()?;
        if is_column_major && rows > 1 && cols > 1 {
            values = interleave(rows, &values.chunks(rows).collect::<Vec<_>>());
        }
        Ok(Array { rows, cols, entries: Entries::Dense(values) })
    }

    /// [`Self::array`], but with one dimension read as a row.
    pub fn matrix(mut self) -> Result<Array> {
        if self.header.shape.len() == 1 {
            self.header.shape.insert(0, 1);
        }
        self.array()
    }

    /// A stack of matrices: its three sides, and its elements with the last side running fastest.
    pub fn stack(self) -> Result<([usize; 3], Vec<f64>)> {
        let [count, rows, cols] = self.header.shape[..] else {
            return Err(Error::damaged(&self.place, "the blocks do not have three dimensions"));
        };
        let is_column_major = self.header.is_column_major;
        let mut values = self.numbers()?;
        if is_column_major {
            let place = |at: usize| at / (rows * cols) + count * (at / cols % rows + rows * (at % cols));
            values = (0..values.len()).map(|at| values[place(at)]).collect();
        }
        Ok(([count, rows, cols], values))
    }

    /// One label an element: finite numbers, or text.
    pub fn labels(self) -> Result<Column> {
        if self.header.shape.iter().filter(|&&side| side != 1).count() > 1 {
            bail!(self.place, "the labels have shape {:?}; save one label a row", self.header.shape);
        }
        let origin = Origin::new(&self.place);
        let column = if matches!(self.header.element.0, b'S' | b'U') {
            let (mut coder, mut codes) = (Coder::default(), Vec::new());
            self.texts(|text| codes.push((!text.is_empty()).then(|| coder.code(text))))?;
            coder.into_column(codes)
        } else {
            Column::Numbers(self.numbers()?)
        };
        match column.first_gap() {
            Some((row, cause)) => bail!(origin.locate(row), "{cause}"),
            None => Ok(column),
        }
    }

    /// The elements in the order of the file.
    pub fn numbers(mut self) -> Result<Vec<f64>> {
        match self.header.element {
            (b'f', 2) => self.convert(|bytes| f16::from_le_bytes(bytes).to_f64()),
            (b'f', 4) => self.convert(|bytes| f32::from_le_bytes(bytes).into()),
            (b'f', 8) => self.convert(f64::from_le_bytes),
            (b'i', 1) => self.convert(|bytes| i8::from_le_bytes(bytes).into()),
            (b'i', 2) => self.convert(|bytes| i16::from_le_bytes(bytes).into()),
            (b'i', 4) => self.convert(|bytes| i32::from_le_bytes(bytes).into()),
            (b'i', 8) => self.convert(|bytes| i64::from_le_bytes(bytes) as f64),
            (b'u', 1) => self.convert(|[byte]| byte.into()),
            (b'u', 2) => self.convert(|bytes| u16::from_le_bytes(bytes).into()),
            (b'u', 4) => self.convert(|bytes| u32::from_le_bytes(bytes).into()),
            (b'u', 8) => self.convert(|bytes| u64::from_le_bytes(bytes) as f64),
            (b'b', 1) => self.convert(|[byte]| u8::from(byte != 0).into()),
            (b'S' | b'U', _) => {
                bail!(self.place, "the array holds text, not numbers; save it with .astype(float)")
            }
            (kind, size) => {
                let element = quote(format!("{}{size}", kind as char));
                bail!(
                    self.place,
                    "elements of type {element} cannot be used; save the array with .astype(float)"
                )
            }
        }
    }

    /// Visits the elements of an array of strings.
    pub fn texts(mut self, mut visit: impl FnMut(&str)) -> Result<()> {
        let Header { element: (kind, size), is_big_endian, .. } = self.header;
        let unit = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let letter = |&bytes: &[u8; 4]| char::from_u32(unit(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.blocks(|block| {
            for bytes in block.chunks(size) {
                let text = if kind == b'U' {
                    bytes.as_chunks().0.iter().map(letter).collect()
                } else {
                    String::from_utf8_lossy(bytes)
                };
                visit(text.trim_end_matches('\0').trim());
            }
        })
    }

    fn convert<const N: usize>(&mut self, from_little: impl Fn([u8; N]) -> f64) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        if values.try_reserve_exact(self.certain).is_err() {
            bail!(&self.place, "the array needs {} MB, which is more memory than there is", self.count >> 17);
        }
        let is_big_endian = self.header.is_big_endian;
        self.blocks(|block| {
            let elements = block.as_chunks_mut::<N>().0;
            if is_big_endian {
                elements.iter_mut().for_each(|bytes| bytes.reverse());
            }
            values.extend(elements.iter().map(|&bytes| from_little(bytes)));
        })?;
        values.shrink_to_fit();
        Ok(values)
    }

    /// Visits the data in blocks of whole elements.
    fn blocks(&mut self, mut visit: impl FnMut(&mut [u8])) -> Result<()> {
        let size = self.header.element.1;
        let (mut left, mut block) = (self.count, Vec::with_capacity(BLOCK));
        while left > 0 {
            let elements = left.min(BLOCK.div_ceil(size));
            read_block(&self.place, &mut self.reader, elements * size, &mut block)?;
            visit(&mut block);
            left -= elements;
        }
        // Gzip and zip compare their checksums only when they are read past the end.
        match self.reader.read(&mut [0]).map_err(|error| Error::unreadable(&self.place, error))? {
            0 => Ok(()),
            _ => bail!(&self.place, "more data follows the array; save one array a file, or use numpy.savez"),
        }
    }
}

/// Reads exactly `bytes`, allocating only for those that arrive.
fn read_block(place: &str, reader: impl Read, bytes: usize, block: &mut Vec<u8>) -> Result<()> {
    block.clear();
    if reader.take(bytes as u64).read_to_end(block).map_err(|error| Error::unreadable(place, error))? < bytes
    {
        bail!(place, "the header claims more than the file holds; copy or save it again");
    }
    Ok(())
}

impl Header {
    /// Picks the three values out of `{'descr': '<f8', 'fortran_order': False, 'shape': (3, 2), }`.
    /// No Python is evaluated, so nothing in the header can nest or overflow.
    fn parse(text: &str) -> Result<Self, &'static str> {
        const DAMAGED: &str = "the array's header is damaged; save it again with numpy.save";
        let text = text.replace('"', "'").replace(char::is_whitespace, "");
        let value = |key: &str| text.split_once(&format!("'{key}':")).map(|parts| parts.1).ok_or(DAMAGED);
        let between = |key, open, close| {
            value(key)?
                .strip_prefix(open)
                .and_then(|rest| rest.split_once(close))
                .map(|parts| parts.0)
                .ok_or(DAMAGED)
        };
        if value("descr")?.starts_with('[') {
            return Err("this is a structured array; save a plain one, or the table as CSV");
        }
        let description = between("descr", '\'', '\'')?;
        let element = match description.trim_start_matches(['<', '>', '|', '=']).as_bytes() {
            [b'O', ..] => {
                return Err(
                    "this is an object array, which is never unpickled; save it with .astype(float) or .astype(str)",
                );
            }
            [b'M' | b'm', ..] => return Err("the array holds dates or times; convert them to numbers"),
            [b'U', letters @ ..] => (b'U', integer(letters).unwrap_or(0).saturating_mul(4)),
            [kind, size @ ..] => (*kind, integer(size).unwrap_or(0)),
            [] => return Err(DAMAGED),
        };
        let order = value("fortran_order")?;
        if element.1 == 0 || !(order.starts_with("True") || order.starts_with("False")) {
            return Err(DAMAGED);
        }
        // Python 2 wrote its integers as 3L.
        let sides = between("shape", '(', ')')?
            .split_terminator(',')
            .map(|side| integer(side.trim_end_matches('L').as_bytes()));
        let shape = sides.collect::<Option<_>>().ok_or(DAMAGED)?;
        Ok(Self {
            element,
            is_big_endian: description.starts_with('>'),
            is_column_major: order.starts_with("True"),
            shape,
        })
    }
}
