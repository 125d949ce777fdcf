//! CSV, TSV and their kin, as people save them.
//!
//! [`Layout::sniff`] looks at a bounded prefix. The rows are then parsed in one pass.

mod layout;
mod record;
mod sample;

use layout::Layout;
use record::{Delimiter, Record};

use crate::chunks::Sink;
use crate::error::{Error, Result, bail, quote};
use crate::lines::Lines;
use crate::number::Mark;
use crate::origin::Origin;
use crate::read::Data;
use crate::table::{ColumnBuilder, Header, Table};

/// What the caller expects, which decides some doubtful first rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Table,
    Matrix,
    Vector,
}

pub(crate) fn read(
    file: &str,
    mut lines: Lines,
    purpose: Purpose,
    asked: Option<Mark>,
    sink: &Sink,
) -> Result<Table> {
    let unreadable = |error| Error::unreadable(file, error);
    let mut record = Record::default();
    let Some(layout) = Layout::sniff(file, lines.prefix().map_err(unreadable)?, purpose, asked)? else {
        // A quote that is never closed also leaves nothing to see, and is the better explanation.
        if record.read(file, &mut lines, Delimiter::None)? {
            bail!(
                file,
                "there are no rows near the top, only titles or comments; delete what is above the table"
            );
        }
        return Err(Error::no_rows(file, ""));
    };
    let Layout { delimiter, first_line, width, .. } = layout;
    for _ in 1..first_line {
        lines.next().map_err(unreadable)?;
    }
    if layout.header.is_some() {
        record.read(file, &mut lines, delimiter)?;
    }

    let mut builders: Vec<_> = (0..width).map(|_| ColumnBuilder::default()).collect();
    let (mut origin, mut header) = (Origin::new(file), Header::new(layout.header.clone()));
    let points_are_decimal = matches!(delimiter, Delimiter::Byte(b',') | Delimiter::Spaces);
    let mut finish = |builders: &mut [_], origin: &mut Origin, rows| {
        header.table(origin.take(rows), rows, ColumnBuilder::finish_all(builders, asked, points_are_decimal))
    };
    let (mut earlier, mut rows, mut first_total, most) = (0, 0, None, sink.rows(width));
    while record.read(file, &mut lines, delimiter)? {
        if record.cells().len() != width
            && !fits(&record, &layout).map_err(|cause| Error::at_line(file, record.line, cause))?
        {
            continue;
        }
        if rows == most {
            sink.send(Data::Table(finish(&mut builders, &mut origin, rows)?))?;
            (earlier, rows) = (earlier + rows, 0);
        }
        builders.iter_mut().zip(record.cells()).for_each(|(builder, cell)| builder.push(cell));
        if first_total.is_none() {
            first_total = total_label(&record).map(|label| (earlier + rows, quote(label)));
        }
        origin.note(rows, record.line);
        rows += 1;
    }
    if rows == 0 {
        return Err(Error::no_rows(file, format_args!(" below the header on line {first_line}")));
    }
    if let Some((row, label)) = first_total.filter(|total| total.0 + 1 == earlier + rows && total.0 > 1) {
        bail!(
            origin.locate(row - earlier),
            "the last row starts with {label}, so it seems to sum up the others; delete it, or rename it if it is data"
        );
    }
    finish(&mut builders, &mut origin, rows)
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

fn total_label(record: &Record) -> Option<&[u8]> {
    let label = record.cells().find(|cell| !cell.is_empty())?;
    let word = label.strip_suffix(b":").unwrap_or(label);
    ["total", "totals", "grand total", "sum"]
        .iter()
        .any(|total| word.eq_ignore_ascii_case(total.as_bytes()))
        .then_some(label)
}
