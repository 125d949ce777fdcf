//! Opens a path, unwraps gzip, and tells the format from the first bytes.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;

use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use crate::error::{Error, Result, bail};
use crate::lines::Lines;
use crate::options::ReadOptions;
use crate::{libsvm, market, numpy};

/// Formats that people will try and that are not read: their first bytes, name and way out.
const FOREIGN: [(&[u8], &str, &str); 9] = [
    (b"\xD0\xCF\x11\xE0", "an .xls workbook, or one with a password", "save it as a plain .xlsx or CSV"),
    (b"\x28\xB5\x2F\xFD", "compressed with zstd", "unpack it, or use gzip"),
    (b"\xFD7zXZ", "compressed with xz", "unpack it, or use gzip"),
    (b"BZh91AY", "compressed with bzip2", "unpack it, or use gzip"),
    (b"\x1F\x8B", "gzipped twice", "unpack it once"),
    (b"\x89HDF", "an HDF5 file", "save the arrays with numpy.savez"),
    (b"ARROW1\0", "an Arrow file", "save the table as Parquet or CSV"),
    (b"\x80\x04", "a Python pickle", "save the data as CSV, Parquet or .npz"),
    (b"\x80\x05", "a Python pickle", "save the data as CSV, Parquet or .npz"),
];

/// An open input, at its start.
pub(crate) enum Source {
    Delimited(Lines<'static>),
    Libsvm(Lines<'static>),
    Market(Lines<'static>),
    /// With its length in bytes, where that is known before it is read.
    Npy(Box<dyn Read>, Option<u64>),
    Npz(Box<dyn Seekable>),
    Workbook(Box<dyn Seekable>),
    Parquet(Whole),
    Folder,
}

pub(crate) trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

/// An input whose index is at its end. One that cannot seek is held in memory.
pub(crate) enum Whole {
    File(File),
    Memory(Vec<u8>),
}

/// The name that messages give a path, and what is there.
pub(crate) fn open(path: &Path, options: &ReadOptions) -> Result<(String, Source)> {
    options.validate()?;
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
    if !is_stdin && path.is_dir() {
        return Ok((name, Source::Folder));
    }
    let stream = if is_stdin { Stream::new(io::stdin()) } else { Stream::of_file(path) };
    let stream = stream.and_then(Stream::unzipped).map_err(|error| Error::unreadable(&name, error))?;
    if let Some((_, what, way_out)) = FOREIGN.iter().find(|foreign| stream.head.starts_with(foreign.0)) {
        bail!(name, "this is {what}, which cannot be read; {way_out}");
    }
    let extension = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or("").to_lowercase();
    match stream
        .recognise(&extension, options.known_encoding())
        .map_err(|error| Error::unreadable(&name, error))?
    {
        Some(source) => Ok((name, source)),
        None => {
            bail!(
                name,
                "NUL bytes show that this is no text in UTF-8, and it is no other known format; if it is UTF-16, pass --encoding utf-16le"
            )
        }
    }
}

/// Whether a file that is open at its start is Parquet.
#[cfg(feature = "parquet")]
pub(crate) fn is_parquet(file: &File) -> io::Result<bool> {
    Ok(opens_as_parquet(&Stream::new(file.try_clone()?)?.head))
}

/// A page or the footer follows the magic. A header cell such as PAR1 has text there.
fn opens_as_parquet(head: &[u8]) -> bool {
    matches!(head, [b'P', b'A', b'R', b'1', 0..=8 | 14..=31, ..])
}

/// A zip archive is a workbook, or else NumPy's.
fn unzip(whole: Whole) -> Source {
    let mut reader: Box<dyn Seekable> = match whole {
        Whole::File(handle) => Box::new(BufReader::with_capacity(1 << 16, handle)),
        Whole::Memory(bytes) => Box::new(Cursor::new(bytes)),
    };
    let has_sheets =
        ZipArchive::new(&mut reader).is_ok_and(|zip| zip.index_for_name("xl/workbook.xml").is_some());
    if has_sheets && reader.rewind().is_ok() { Source::Workbook(reader) } else { Source::Npz(reader) }
}

/// A reader whose first bytes have been taken off for a look.
struct Stream {
    head: Vec<u8>,
    rest: Box<dyn Read>,
    /// The regular file that holds exactly these bytes, if there is one.
    file: Option<File>,
}

impl Stream {
    fn new(mut reader: impl Read + 'static) -> io::Result<Self> {
        let mut head = Vec::new();
        reader.by_ref().take(8).read_to_end(&mut head)?;
        Ok(Self { head, rest: Box::new(reader), file: None })
    }

    fn of_file(path: &Path) -> io::Result<Self> {
        let handle = File::open(path)?;
        let file = handle.metadata()?.is_file().then(|| handle.try_clone()).transpose()?;
        Ok(Self { file, ..Self::new(handle)? })
    }

    fn unzipped(self) -> io::Result<Self> {
        if self.head.starts_with(b"\x1F\x8B") {
            Self::new(MultiGzDecoder::new(self.reader()))
        } else {
            Ok(self)
        }
    }

    fn reader(self) -> impl Read {
        Cursor::new(self.head).chain(self.rest)
    }

    fn whole(self) -> io::Result<Whole> {
        if let Some(mut file) = self.file {
            file.rewind()?;
            return Ok(Whole::File(file));
        }
        let mut bytes = Vec::new();
        self.reader().read_to_end(&mut bytes)?;
        Ok(Whole::Memory(bytes))
    }

    /// The extension decides only between formats that the content leaves open.
    fn recognise(self, extension: &str, encoding: Option<&'static Encoding>) -> io::Result<Option<Source>> {
        if self.head.starts_with(numpy::MAGIC) {
            let length = self.file.as_ref().map(File::metadata).transpose()?.map(|about| about.len());
            return Ok(Some(Source::Npy(Box::new(self.reader()), length)));
        }
        if matches!(self.head[..], [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]) {
            return Ok(Some(unzip(self.whole()?)));
        }
        if opens_as_parquet(&self.head) {
            return Ok(Some(Source::Parquet(self.whole()?)));
        }
        let head = self.head.clone();
        let mut lines = Lines::decoding(self.reader(), &head, encoding);
        let prefix = lines.prefix()?;
        Ok(if prefix.contains(&0) {
            None
        } else if market::recognises(prefix, extension) {
            Some(Source::Market(lines))
        } else if libsvm::recognises(prefix, extension) {
            Some(Source::Libsvm(lines))
        } else {
            Some(Source::Delimited(lines))
        })
    }
}
