//! The fast way through ordinary rows: each is one line, of the right width, with no quote inside a cell.
//!
//! The ends of cells are found 64 bytes at a time. A batch of rows is then parsed column by column, so that each loop
//! meets cells of one kind. Any other row is left to [`Record`](super::record).

use std::ops::Range;
use std::thread;

use oneproj_table::Cells;

use super::record::{Delimiter, LONGEST_CELL};

/// The bytes of a thread's part of a block: enough to repay starting it, and few enough to stay near the cache.
pub(super) const PART: usize = 1 << 20;
/// Beyond these, threads wait for the one that reads the file and joins the parts.
pub(super) const MOST_THREADS: usize = 8;

/// The cells of a batch, whose text stays in the first cache.
const BATCH: usize = 1 << 11;

/// How far a block has been read.
#[derive(Clone, Copy, Default)]
pub(super) struct Taken {
    pub bytes: usize,
    pub rows: usize,
}

/// Adds the ordinary rows that `block` starts with, up to `most`.
pub(super) fn read(block: &[u8], delimiter: Delimiter, columns: &mut [Cells], most: usize) -> Taken {
    let (mut ends, mut taken) = (Ends::new(block, delimiter.byte()), Taken::default());
    let (width, mut spans, mut is_plain) = (columns.len(), Vec::new(), true);
    while is_plain && taken.rows < most {
        // A file whose rows are all odd should not pay for a whole batch each time.
        let rows = BATCH.div_ceil(width).min(most - taken.rows).min(1 + 4 * taken.rows);
        spans.resize(rows * width, 0..0);
        let mut found = 0;
        for cells in spans.chunks_exact_mut(width) {
            let Some(next) = row(&mut ends, taken.bytes, delimiter, cells) else { break };
            (taken.bytes, found) = (next, found + 1);
        }
        for (at, column) in columns.iter_mut().enumerate() {
            column.extend(block, spans[..found * width].chunks_exact(width).map(|cells| cells[at].clone()));
        }
        (taken.rows, is_plain) = (taken.rows + found, found == rows);
    }
    taken
}

/// [`read`], with one more thread for each of the `spares`.
///
/// A part may start within a quoted cell. But then the one before it does not reach its end, and it is dropped.
pub(super) fn read_in_parts(
    block: &[u8],
    delimiter: Delimiter,
    columns: &mut [Cells],
    spares: &mut [Vec<Cells>],
) -> Taken {
    let count = spares.len() + 1;
    let border = |part: usize| {
        let middle = block.len() * part / count;
        memchr::memrchr(b'\n', &block[..middle]).map_or(0, |end| end + 1)
    };
    let borders: Vec<usize> = (0..count).map(border).chain([block.len()]).collect();
    let read_part = |part: usize, columns: &mut [Cells]| {
        read(&block[borders[part]..borders[part + 1]], delimiter, columns, usize::MAX)
    };
    let (mut taken, later) = thread::scope(|scope| {
        let start = |(part, spare): (usize, _)| {
            thread::Builder::new().spawn_scoped(scope, move || read_part(part, Vec::as_mut_slice(spare)))
        };
        let threads: Vec<_> = (1..).zip(spares.iter_mut()).map(start).collect();
        let first = read_part(0, columns);
        let join = |thread: thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        // A thread that did not start has read nothing.
        (
            first,
            threads.into_iter().map(|thread| thread.map(join).unwrap_or_default()).collect::<Vec<Taken>>(),
        )
    });
    for ((part, spare), &border) in later.iter().zip(spares).zip(&borders[1..]) {
        if taken.bytes == border {
            columns.iter_mut().zip(spare).for_each(|(column, later)| column.append(later));
            taken = Taken { bytes: taken.bytes + part.bytes, rows: taken.rows + part.rows };
        } else {
            spare.iter_mut().for_each(|column| *column = column.sequel());
        }
    }
    taken
}

/// Finds the `cells` of an ordinary row at `start`, and returns where the next row starts.
#[inline(always)]
fn row(ends: &mut Ends, mut start: usize, delimiter: Delimiter, cells: &mut [Range<usize>]) -> Option<usize> {
    let (block, byte, first) = (ends.block, ends.delimiter, start);
    let (mut end, mut last_end) = (start, byte);
    for cell in &mut *cells {
        end = ends.next().filter(|_| last_end == byte)?;
        *cell = start..end;
        // Quotes, padding and line ends come before the signs and digits.
        if block[start] <= b'"' || block[end.max(1) - 1] <= b' ' || delimiter == Delimiter::Spaces {
            (*cell, end) = trimmed(ends, start..end, delimiter)?;
        }
        (start, last_end) = (end + 1, block[end]);
    }
    // Further cells must be empty.
    while block[end] == byte {
        end = ends.next().filter(|&next| next == end + 1)?;
    }
    if block[end..].starts_with(b"\r\n") {
        end = ends.next()?;
    }
    (end - first <= LONGEST_CELL && !cells.iter().all(Range::is_empty)).then_some(end + 1)
}

/// What is within the quotes and the padding of a cell, and its end, which a quoted delimiter is not.
#[inline]
fn trimmed(ends: &mut Ends, mut cell: Range<usize>, delimiter: Delimiter) -> Option<(Range<usize>, usize)> {
    let (block, mut end) = (ends.block, cell.end);
    if block[cell.start] == b'"' {
        let inner = cell.start + 1;
        let close = inner + block[inner..].iter().position(|byte| matches!(byte, b'"' | b'\n' | b'\r'))?;
        while end <= close {
            end = ends.next()?;
        }
        cell = (block[close] == b'"' && end == close + 1).then_some(inner..close)?;
    } else if delimiter == Delimiter::Spaces && (cell.is_empty() || block[cell.clone()].contains(&b'\t')) {
        // Between spaces, an empty cell is padding and a tab is a delimiter.
        return None;
    }
    let text = block[cell.clone()].trim_ascii_start();
    let start = cell.end - text.len();
    (!text.starts_with(b"\"")).then_some((start..start + text.trim_ascii_end().len(), end))
}

/// The places of the delimiters and line ends of a block.
struct Ends<'a> {
    block: &'a [u8],
    delimiter: u8,
    /// A bit for each that is yet to come among the 64 bytes from `base`.
    bits: u64,
    base: usize,
}

impl<'a> Ends<'a> {
    fn new(block: &'a [u8], delimiter: u8) -> Self {
        Self { block, delimiter, bits: Self::bits(block, delimiter), base: 0 }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.base += 64;
            self.bits = Self::bits(self.block.get(self.base..)?, self.delimiter);
        }
        let at = self.base + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(at)
    }

    /// Of the first 64 bytes. The comparisons vectorise, and a product gathers eight of their results.
    fn bits(text: &[u8], delimiter: u8) -> u64 {
        let mut padded = [b'a'; 64];
        let bytes = text.first_chunk().unwrap_or_else(|| {
            padded[..text.len()].copy_from_slice(text);
            &padded
        });
        let mut flags = [0; 64];
        for (flag, &byte) in flags.iter_mut().zip(bytes) {
            *flag = u8::from((byte == delimiter) | (byte == b'\n') | (byte == b'\r'));
        }
        let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
    }
}
