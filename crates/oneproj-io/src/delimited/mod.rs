//! CSV, TSV and their kin, as people save them.
//!
//! [`Layout::sniff`] looks at a bounded prefix. The rows are then parsed in one pass, in which runs of
//! [ordinary rows](plain) alternate with single [records](record) of any form.

mod layout;
mod plain;
mod record;
mod sample;

pub(crate) use layout::Layout;
use oneproj_table::Cells;
use record::{Delimiter, Record};

use crate::chunks::Sink;
use crate::error::{Error, Result, bail};
use crate::lines::{BLOCK, Lines};
use crate::options::ReadOptions;
use crate::origin::Origin;
use crate::table::{Builder, Purpose, Table};

pub(crate) fn read(
    file: &str,
    mut lines: Lines,
    purpose: Purpose,
    options: &ReadOptions,
    sink: &Sink,
) -> Result<Table> {
    let unreadable = |error| Error::unreadable(file, error);
    let (mut record, layout) = (Record::default(), find_layout(file, &mut lines, purpose, options)?);
    let delimiter = layout.delimiter;
    let dialect = options.dialect(matches!(delimiter, Delimiter::Byte(b',') | Delimiter::Spaces));
    let mut table =
        Builder::new(Origin::new(file), layout.heading(), dialect, options, sink).typed_by_hand(purpose);

    // Chunks are read beside the work on them, which has the other threads.
    let helpers = if sink.is_open() { 0 } else { options.threads.clamp(1, plain::MOST_THREADS) - 1 };
    let mut spares: Vec<Vec<_>> =
        (0..helpers).map(|_| table.columns.iter().map(Cells::sequel).collect()).collect();
    // Whether the last block held only ordinary rows. If not, the rest of it is still in hand.
    let mut was_plain = false;
    loop {
        let (line, room) = (lines.number() + 1, table.room());
        let wanted = if helpers > 0 { (helpers + 1) * plain::PART } else { 2 * BLOCK };
        let block = lines.block(if was_plain { wanted } else { 0 }).map_err(unreadable)?;
        let taken = match was_plain && helpers > 0 && room > 0 && block.len() > plain::PART {
            true => plain::read_in_parts(block, delimiter, &mut table.columns, &mut spares),
            false => plain::read(block, delimiter, &mut table.columns, room),
        };
        was_plain = taken.bytes == block.len();
        lines.skip(taken.bytes, taken.rows);
        table.count(taken.rows, Some(line));

        if !record.read_any(file, &mut lines, delimiter)? {
            return table.finish()?.ok_or_else(|| {
                Error::no_rows(file, format_args!(" below the header on line {}", layout.first_line))
            });
        }
        if record.is_blank(delimiter) {
            if record.cells().len() >= layout.width {
                table.push_empty(record.line);
            }
        } else if record.cells().len() == layout.width
            || fits(&record, &layout).map_err(|cause| Error::at_line(file, record.line, cause))?
        {
            table.make_room()?;
            table.columns.iter_mut().zip(record.cells()).for_each(|(column, cell)| column.push(cell));
            table.count(1, Some(record.line));
        }
    }
}

/// Leaves `lines` at the first row of data.
fn find_layout(file: &str, lines: &mut Lines, purpose: Purpose, options: &ReadOptions) -> Result<Layout> {
    let unreadable = |error| Error::unreadable(file, error);
    let skip_to = |lines: &mut Lines, line| {
        while lines.number() + 1 < line && lines.next().map_err(unreadable)?.is_some() {}
        Result::<()>::Ok(())
    };
    skip_to(lines, options.header.unwrap_or(0))?;
    let (above, mut record) = (lines.number(), Record::default());
    let Some(layout) = Layout::sniff(file, lines.prefix().map_err(unreadable)?, above, purpose, options)?
    else {
        // A quote that is never closed also leaves nothing to see, and is the better explanation.
        if record.read(file, lines, Delimiter::None)? {
            bail!(
                file,
                "there are no rows near the top, only titles or comments; name the header's line in --header"
            );
        }
        return Err(Error::no_rows(file, if above > 0 { " from the line that --header names" } else { "" }));
    };
    skip_to(lines, layout.first_line)?;
    if layout.header.is_some() {
        record.read(file, lines, layout.delimiter)?;
    }
    Ok(layout)
}

/// Whether a record of another width is a row (its extra cells are empty) or a comment.
fn fits(record: &Record, layout: &Layout) -> Result<bool, String> {
    let (cells, Layout { width, first_line, .. }) = (record.cells().len(), layout);
    if cells > *width && record.cells().skip(*width).all(<[u8]>::is_empty) {
        return Ok(true);
    }
    if record.cells().next().is_some_and(|cell| cell.starts_with(b"# ")) {
        return Ok(false);
    }
    let way_out = if cells > *width {
        "put quotes around cells that contain the delimiter"
    } else {
        "complete the row, or delete it if it is a note"
    };
    let plural = if cells == 1 { "" } else { "s" };
    Err(format!("the row has {cells} cell{plural}, but line {first_line} has {width}; {way_out}"))
}
