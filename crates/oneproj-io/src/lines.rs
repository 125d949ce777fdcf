//! Text as numbered lines, whatever its encoding and line ends.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, Encoding, WINDOWS_1252};
use unicode_normalization::UnicodeNormalization;

/// Bytes asked for at a time: few enough to stay in the cache.
const BLOCK: usize = 1 << 16;
/// A prefix grows past one block until it has this many lines, or [`LONGEST_PREFIX`] bytes.
const PREFIX_LINES: usize = 32;
const LONGEST_PREFIX: usize = 1 << 23;

/// Lines that end in LF, CRLF or CR, read through a buffer of about a block or the longest line.
pub(crate) struct Lines<'a> {
    reader: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts.
    start: usize,
    ended: bool,
    number: usize,
}

impl<'a> Lines<'a> {
    pub fn new(reader: impl Read + 'a) -> Self {
        Self { reader: Box::new(reader), buffer: Vec::new(), start: 0, ended: false, number: 0 }
    }

    /// The next line without its end, after its number (counted from 1).
    #[inline]
    pub fn next(&mut self) -> io::Result<Option<(usize, &[u8])>> {
        let (length, skip) = loop {
            let rest = &self.buffer[self.start..];
            match memchr::memchr2(b'\n', b'\r', rest) {
                // The byte after a CR must be in hand, since it may be its LF.
                Some(at) if at + 1 < rest.len() || self.ended => {
                    break (at, if rest[at..].starts_with(b"\r\n") { 2 } else { 1 });
                }
                None if self.ended && rest.is_empty() => return Ok(None),
                None if self.ended => break (rest.len(), 0),
                _ => self.fill()?,
            }
        };
        let line = &self.buffer[self.start..][..length];
        self.start += length + skip;
        self.number += 1;
        Ok(Some((self.number, line)))
    }

    /// The first unread lines, which stay unread. This is all that sniffing may look at.
    pub fn prefix(&mut self) -> io::Result<&[u8]> {
        let ends = |text: &[u8]| memchr::memchr2_iter(b'\n', b'\r', text).take(PREFIX_LINES).count();
        while !self.ended
            && self.buffer.len() < LONGEST_PREFIX
            && ends(&self.buffer[self.start..]) < PREFIX_LINES
        {
            self.fill()?;
        }
        let rest = &self.buffer[self.start..];
        let last_end = memchr::memrchr2(b'\n', b'\r', rest).filter(|_| !self.ended);
        Ok(&rest[..last_end.unwrap_or(rest.len())])
    }

    /// At least doubles what is unread, so that a long line costs time in proportion to its length.
    fn fill(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.start);
        self.start = 0;
        let wanted = BLOCK.max(self.buffer.len());
        self.buffer.try_reserve(wanted)?;
        self.ended = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        Ok(())
    }
}

/// UTF-8 if the bytes are that, else Windows-1252. Deciding cell by cell needs no look ahead.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::Borrowed)
}

/// A cell as text, without the spaces, visible or not, that come with pasting. Accents are composed,
/// since `é` is typed as one character or as two.
pub(crate) fn clean(cell: &[u8]) -> Cow<'_, str> {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{200B}' | '\u{FEFF}');
    match decode(cell) {
        Cow::Borrowed(text) if text.is_ascii() => text.trim().into(),
        text => text.trim_matches(is_padding).nfc().collect(),
    }
}

/// Reads text in another encoding as UTF-8.
pub(crate) struct Transcoder<R> {
    reader: BufReader<R>,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    decoded: Cursor<String>,
}

impl<R: Read> Transcoder<R> {
    pub fn new(reader: R, encoding: &'static Encoding) -> Self {
        let decoder = Some(encoding.new_decoder_with_bom_removal());
        Self { reader: BufReader::new(reader), decoder, decoded: Cursor::default() }
    }
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let input = self.reader.fill_buf()?;
            let is_last = input.is_empty();
            let mut text = String::with_capacity(BLOCK);
            let (_, used, _) = decoder.decode_to_string(input, &mut text, is_last);
            self.reader.consume(used);
            self.decoded = Cursor::new(text);
            if is_last {
                self.decoder = None;
            }
        }
        self.decoded.read(out)
    }
}
