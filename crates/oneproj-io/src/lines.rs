//! Text as numbered lines of UTF-8, whatever its line ends.

use std::io::{self, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::BadLine;

/// Bytes asked for at a time: few enough to stay in the cache.
pub(crate) const BLOCK: usize = 1 << 16;
/// A prefix grows past one block until it has this many lines, or [`LONGEST_PREFIX`] bytes.
const PREFIX_LINES: usize = 32;
const LONGEST_PREFIX: usize = 1 << 23;
const LONGEST_LINE: usize = 1 << 28;

/// Lines that end in LF, CRLF or CR, read through a buffer of about a block or the longest line.
pub(crate) struct Lines<'a> {
    reader: Box<dyn Read + 'a>,
    /// Whether a decoder comes first, which puts U+FFFD in place of what it cannot read.
    is_decoded: bool,
    buffer: Vec<u8>,
    /// The unread part of `buffer` is `start..end`, and is known to be text up to `checked`.
    start: usize,
    checked: usize,
    end: usize,
    ended: bool,
    number: usize,
}

impl<'a> Lines<'a> {
    /// Of UTF-8.
    pub fn new(reader: impl Read + 'a) -> Self {
        let (reader, buffer) = (Box::new(reader), Vec::new());
        Self { reader, is_decoded: false, buffer, start: 0, checked: 0, end: 0, ended: false, number: 0 }
    }

    /// Of text that begins with `head`, in the encoding of its byte-order mark, or the one `asked`, or UTF-8.
    pub fn decoding(reader: impl Read + 'a, head: &[u8], asked: Option<&'static Encoding>) -> Self {
        let encoding =
            Encoding::for_bom(head).map(|bom| bom.0).or(asked).filter(|&it| it != encoding_rs::UTF_8);
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(reader);
        Self { is_decoded: encoding.is_some(), ..Self::new(text) }
    }

    /// The lines that have been read.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The next line without its end, after its number (counted from 1).
    #[inline]
    pub fn next(&mut self) -> io::Result<Option<(usize, &[u8])>> {
        let (length, skip) = loop {
            let rest = self.unread();
            match memchr::memchr2(b'\n', b'\r', rest) {
                // The byte after a CR must be in hand, since it may be its LF.
                Some(at) if at + 1 < rest.len() || self.ended => {
                    break (at, if rest[at..].starts_with(b"\r\n") { 2 } else { 1 });
                }
                None if self.ended && rest.is_empty() => return Ok(None),
                None if self.ended => break (rest.len(), 0),
                None if rest.len() >= LONGEST_LINE => {
                    return Err(
                        self.fault(0, "the line is longer than 256 MB; check that this is the right file")
                    );
                }
                _ => self.grow()?,
            }
        };
        let start = self.start;
        self.skip(length + skip, 1);
        Ok(Some((self.number, &self.buffer[start..start + length])))
    }

    /// The first unread lines, which stay unread. This is all that sniffing may look at.
    pub fn prefix(&mut self) -> io::Result<&[u8]> {
        let ends = |text: &[u8]| memchr::memchr2_iter(b'\n', b'\r', text).take(PREFIX_LINES).count();
        while !self.ended && self.unread().len() < LONGEST_PREFIX && ends(self.unread()) < PREFIX_LINES {
            self.grow()?;
        }
        let rest = self.unread();
        let last_end = memchr::memrchr2(b'\n', b'\r', rest).filter(|_| !self.ended);
        Ok(&rest[..last_end.unwrap_or(rest.len())])
    }

    /// Whole lines with their ends, which stay unread: those in hand once there are `bytes`, or the text has ended.
    pub fn block(&mut self, bytes: usize) -> io::Result<&[u8]> {
        if !self.ended && self.unread().len() < bytes {
            self.fill(bytes - self.unread().len())?;
        }
        let rest = self.unread();
        let rest = rest.strip_suffix(b"\r").unwrap_or(rest);
        Ok(&rest[..memchr::memrchr2(b'\n', b'\r', rest).map_or(0, |last| last + 1)])
    }

    /// Takes so many `bytes` of a [block](Self::block) as read, which are so many `lines`.
    #[inline]
    pub fn skip(&mut self, bytes: usize, lines: usize) {
        self.start += bytes;
        self.number += lines;
    }

    #[inline]
    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// At least doubles what is unread, so that a long line costs time in proportion to its length.
    fn grow(&mut self) -> io::Result<()> {
        let held = self.unread().len();
        self.fill(held.min(LONGEST_LINE.saturating_sub(held)).max(BLOCK))
    }

    fn fill(&mut self, bytes: usize) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.checked, self.end) = (0, self.checked - self.start, self.end - self.start);
        let goal = self.end + bytes;
        self.buffer.resize(goal.max(self.buffer.len()), 0);
        while self.end < goal && !self.ended {
            match self.reader.read(&mut self.buffer[self.end..goal]) {
                Ok(count) => (self.end, self.ended) = (self.end + count, count == 0),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.check()
    }

    /// Fails unless what is new in the buffer is text. Its last letter may be cut short by the buffer's end.
    fn check(&mut self) -> io::Result<()> {
        let new = &self.buffer[self.checked..self.end];
        let valid = Encoding::utf8_valid_up_to(new);
        if self.is_decoded
            && let Some(at) = memchr::memmem::find(new, "\u{FFFD}".as_bytes())
        {
            let cause = "the text is not in the encoding that --encoding or its byte-order mark names; name the right \
                         one, or save the file as UTF-8";
            return Err(self.fault(self.checked + at, cause));
        }
        if str::from_utf8(&new[valid..]).is_err_and(|error| self.ended || error.error_len().is_some()) {
            let cause = "the text is not UTF-8; name its encoding, as in --encoding windows-1252, or save it as UTF-8";
            return Err(self.fault(self.checked + valid, cause));
        }
        self.checked += valid;
        Ok(())
    }

    /// An error in the line that holds this byte of the unread text.
    fn fault(&self, at: usize, cause: &'static str) -> io::Error {
        let text = self.unread();
        let ends =
            memchr::memchr2_iter(b'\n', b'\r', &text[..at]).filter(|&end| !text[end..].starts_with(b"\r\n"));
        io::Error::other(BadLine { line: self.number + 1 + ends.count(), cause })
    }
}
