//! Splits lines into cells.
//!
//! This is RFC 4180 with three things that general CSV readers lack: a record knows its true line
//! after blank lines and CRLF, a quote may follow stray spaces, and a quote that is never closed is
//! an error, not a cell that swallows the rows below it.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::lines::Lines;

pub(super) const LONGEST_CELL: usize = 1 << 24;

/// What separates cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
    /// The file has one column.
    None,
}

impl Delimiter {
    /// The byte that ends a cell of an ordinary row.
    #[inline]
    pub fn byte(self) -> u8 {
        match self {
            Self::Byte(byte) => byte,
            Self::Spaces => b' ',
            Self::None => 0,
        }
    }

    /// The text up to the next delimiter, and the text after it.
    #[inline]
    fn split(self, text: &[u8]) -> (&[u8], Option<&[u8]>) {
        let at = match self {
            Self::Byte(delimiter) => memchr::memchr(delimiter, text),
            Self::Spaces => memchr::memchr2(b' ', b'\t', text.trim_ascii_end()),
            Self::None => None,
        };
        at.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
    }

    #[inline]
    fn skip_padding(self, mut text: &[u8]) -> &[u8] {
        while let [byte @ (b' ' | b'\t'), rest @ ..] = text
            && self != Self::Byte(*byte)
        {
            text = rest;
        }
        text
    }
}

/// The cells of one row, unquoted. Its buffers serve row after row.
#[derive(Default)]
pub(super) struct Record {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
    /// The line that it starts on.
    pub line: usize,
    pub opens_with_quote: bool,
}

impl Record {
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.spans.iter().map(|span| self.bytes[span.clone()].trim_ascii())
    }

    /// A lone "" is not blank: it is how a file of one column writes a missing value.
    pub fn is_blank(&self, delimiter: Delimiter) -> bool {
        self.cells().all(<[u8]>::is_empty) && !(self.opens_with_quote && delimiter == Delimiter::None)
    }

    /// Reads the next row that is not blank, and says whether there was one.
    pub fn read(&mut self, file: &str, lines: &mut Lines, delimiter: Delimiter) -> Result<bool> {
        while self.read_any(file, lines, delimiter)? {
            if !self.is_blank(delimiter) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads the next row, and says whether there was one.
    pub fn read_any(&mut self, file: &str, lines: &mut Lines, delimiter: Delimiter) -> Result<bool> {
        let unreadable = |error| Error::unreadable(file, error);
        let Some((mut number, mut rest)) = lines.next().map_err(unreadable)? else { return Ok(false) };
        self.bytes.clear();
        self.spans.clear();
        self.line = number;
        self.opens_with_quote = delimiter.skip_padding(rest).starts_with(b"\"");
        loop {
            let (start, opened) = (self.bytes.len(), number);
            let unclosed = || {
                Error::at_line(
                    file,
                    opened,
                    "a quote opens a cell and is not closed; close it, or double it inside a quoted cell",
                )
            };
            rest = delimiter.skip_padding(rest);
            let is_quoted = rest.starts_with(b"\"");
            if is_quoted {
                rest = &rest[1..];
                rest = loop {
                    if let Some(after) = self.push_quoted(rest) {
                        break after;
                    }
                    if self.bytes.len() - start > LONGEST_CELL {
                        return Err(unclosed());
                    }
                    self.bytes.push(b'\n');
                    (number, rest) = lines.next().map_err(unreadable)?.ok_or_else(unclosed)?;
                };
            }
            let (bare, after) = delimiter.split(rest);
            if is_quoted && !bare.trim_ascii().is_empty() {
                if number > opened {
                    return Err(unclosed());
                }
                // The quotes were part of the text, as in: "Best" buy.
                self.bytes.insert(start, b'"');
                self.bytes.push(b'"');
            }
            self.bytes.extend_from_slice(bare);
            if self.bytes.len() - start > LONGEST_CELL {
                return Err(Error::at_line(file, opened, "a cell is longer than 16 MB; check the delimiter"));
            }
            self.spans.push(start..self.bytes.len());
            let Some(after) = after else { return Ok(true) };
            rest = after;
        }
    }

    /// Takes quoted text up to its closing quote, and returns what follows if the line has one.
    fn push_quoted<'a>(&mut self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        while let Some(at) = memchr::memchr(b'"', text) {
            self.bytes.extend_from_slice(&text[..at]);
            let Some(rest) = text[at + 1..].strip_prefix(b"\"") else { return Some(&text[at + 1..]) };
            self.bytes.push(b'"');
            text = rest;
        }
        self.bytes.extend_from_slice(text);
        None
    }
}
