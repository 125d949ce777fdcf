//! One sheet of an Excel workbook. Its titles and header are found as those of a CSV are, and its text is read alike.

use std::collections::{BTreeMap, BTreeSet};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use oneproj_table::time::days;
use oneproj_table::{Kind, Type, quote};

use crate::chunks::Sink;
use crate::delimited::Layout;
use crate::error::{Error, Result, bail, without_panics};
use crate::options::ReadOptions;
use crate::origin::Origin;
use crate::source::Seekable;
use crate::table::{Builder, Purpose, Table};

/// The rows in which the header is looked for.
const TOP_ROWS: usize = 200;
/// The rows and columns that Excel allows.
const LARGEST: (u32, u32) = (1 << 20, 1 << 14);
/// The days from the start of a workbook's calendar to 1970: the usual one, and that of old Macs.
const EPOCHS: [i128; 2] = [25_569, 24_107];
const MILLIS_PER_DAY: i64 = 86_400_000;

type Book = Xlsx<Box<dyn Seekable>>;

#[derive(Clone)]
enum Value {
    Number(f64),
    Text(Box<str>),
}

/// The cells that hold anything, by their row and column counted from 0.
#[derive(Default)]
struct Sheet {
    rows: BTreeMap<u32, Vec<(u32, Value)>>,
    /// The row after the last, which may be one that a program wrote as empty cells.
    end: u32,
}

pub(crate) fn read(
    file: &str,
    reader: Box<dyn Seekable>,
    purpose: Purpose,
    options: &ReadOptions,
    sink: &Sink,
) -> Result<Table> {
    let mut sheet = without_panics(file, || {
        let mut book = Xlsx::new(reader).map_err(|error| Error::damaged(file, error))?;
        let name = choose(file, &mut book, options.sheet.as_deref())?;
        Sheet::read(file, &mut book, &name)
    })?;
    let above = options.header.unwrap_or(0).saturating_sub(1).min(LARGEST.0 as usize);
    sheet.rows = sheet.rows.split_off(&(above as u32));
    let width = sheet.close_up();
    let Some(layout) = Layout::of_sheet(file, sheet.top(above, width).as_bytes(), above, purpose, options)?
    else {
        return Err(Error::no_rows(file, ""));
    };
    let first = (layout.first_line - usize::from(layout.header.is_none())) as u32;
    let rows = sheet.rows.split_off(&first);

    let mut heading = layout.heading();
    heading.names.resize(width, String::new());
    let origin = Origin::of_sheet(file);
    let mut table =
        Builder::new(origin, heading, options.dialect(false), options, sink).typed_by_hand(purpose);
    table.columns.iter_mut().for_each(|column| (column.stored, column.has_days) = (Some(Type::Number), true));
    for (col, _) in rows.values().flatten().filter(|cell| matches!(cell.1, Value::Text(_))) {
        table.columns[*col as usize].stored = None;
    }
    for row in first..sheet.end {
        let Some(cells) = rows.get(&row) else {
            table.push_empty(row as usize + 1);
            continue;
        };
        table.make_room()?;
        for (column, value) in table.columns.iter_mut().zip(spread(cells, width)) {
            match value {
                Some(Value::Number(number)) => column.push_number(*number),
                Some(Value::Text(text)) => column.push(text.as_bytes()),
                None => column.push_number(f64::NAN),
            }
        }
        table.count(1, Some(row as usize + 1));
    }
    let place = format_args!(" below the header in row {}", layout.first_line);
    table.finish()?.ok_or_else(|| Error::no_rows(file, place))
}

/// The sheet that is `asked` for, or else the visible one that is most like a table.
fn choose(file: &str, book: &mut Book, asked: Option<&str>) -> Result<String> {
    let sheets = book.sheets_metadata().to_vec();
    let list = |names: Vec<&String>| names.into_iter().take(12).map(quote).collect::<Vec<_>>().join(", ");
    if let Some(asked) = asked {
        let by_name =
            sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == asked.trim().to_lowercase());
        let by_number = || sheets.get(asked.parse::<usize>().ok()?.checked_sub(1)?);
        let Some(sheet) = by_name.or_else(by_number) else {
            let names = list(sheets.iter().map(|sheet| &sheet.name).collect());
            bail!(file, "there is no sheet {}; the sheets are {names}", quote(asked))
        };
        return Ok(sheet.name.clone());
    }
    let shown =
        sheets.iter().filter(|it| it.typ == SheetType::WorkSheet && it.visible == SheetVisible::Visible);
    let mut ranks = Vec::new();
    for sheet in shown {
        ranks.push((rank(book, &sheet.name).map_err(|error| Error::damaged(file, error))?, &sheet.name));
    }
    let best = ranks.iter().map(|it| it.0).max().filter(|&rank| rank > Rank::Empty);
    match ranks.iter().filter(|it| Some(it.0) == best).map(|it| it.1).collect::<Vec<_>>()[..] {
        [] => Err(Error::no_rows(file, "")),
        [name] => Ok(name.clone()),
        ref names => {
            bail!(
                file,
                "several sheets hold rows ({}); name one in --sheet, or save it alone",
                list(names.to_vec())
            )
        }
    }
}

/// How like a table the top of a sheet is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Empty,
    /// Lines of text, one below the other.
    Notes,
    Table,
}

fn rank(book: &mut Book, name: &str) -> Result<Rank, XlsxError> {
    let (mut cells, mut rows) = (book.worksheet_cells_reader(name)?, BTreeSet::new());
    while rows.len() < TOP_ROWS
        && let Some(cell) = cells.next_cell()?
    {
        let is_word = |text: &str| Kind::of(text.as_bytes()) == Kind::Word;
        match Value::of(cell.get_value(), 0) {
            None => {}
            Some(Value::Text(text)) if is_word(&text) && rows.insert(cell.get_position().0) => {}
            Some(_) => return Ok(Rank::Table),
        }
    }
    Ok(match rows.len() {
        0 => Rank::Empty,
        TOP_ROWS => Rank::Table,
        _ => Rank::Notes,
    })
}

impl Sheet {
    fn read(file: &str, book: &mut Book, name: &str) -> Result<Self> {
        let damaged = |error| Error::damaged(file, error);
        let (mut sheet, mut unfilled, epoch) =
            (Self::default(), Vec::new(), EPOCHS[usize::from(book.has_1904_epoch())]);
        let mut cells = book.worksheet_cells_reader(name).map_err(damaged)?;
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let (row, col) = cell.get_position();
            if row >= LARGEST.0 || col >= LARGEST.1 {
                return Err(Error::damaged(file, "a cell lies outside the sheet"));
            }
            let value = Value::of(cell.get_value(), epoch);
            // An empty cell with a style is only a border or a colour.
            if value.is_some() || style == 0 && *cell.get_value() == DataRef::Empty {
                sheet.end = sheet.end.max(row + 1);
            }
            unfilled.extend((*cell.get_value() == DataRef::Empty).then_some((row, col)));
            value.into_iter().for_each(|value| sheet.rows.entry(row).or_default().push((col, value)));
        }
        drop(cells);
        unfilled.sort_unstable();
        if let Some(row) = uncomputed(book, name, &unfilled).map_err(damaged)? {
            let cause =
                "a formula has never been computed; open the workbook in a spreadsheet program, and save it";
            bail!(format_args!("{file}, row {}", row + 1), "{cause}");
        }
        for merged in book.merge_cells_by_sheet_name(name).map_err(damaged)? {
            sheet.fill_down(merged.start, merged.end.0);
        }
        Ok(sheet)
    }

    /// A cell that is merged with those below it, down to the row `last`, stands for each of them.
    fn fill_down(&mut self, (row, col): (u32, u32), last: u32) {
        let top = self.rows.get(&row).and_then(|cells| cells.iter().find(|cell| cell.0 == col)).cloned();
        if let Some(top) = top.filter(|_| last > row) {
            self.rows.range_mut(row + 1..=last).for_each(|(_, cells)| cells.push(top.clone()));
        }
    }

    /// Numbers the columns that hold anything from 0, and returns how many there are.
    fn close_up(&mut self) -> usize {
        let used = Vec::from_iter(self.rows.values().flatten().map(|cell| cell.0).collect::<BTreeSet<_>>());
        for cells in self.rows.values_mut() {
            cells.iter_mut().for_each(|cell| cell.0 = used.partition_point(|&col| col < cell.0) as u32);
            cells.sort_by_key(|cell| cell.0);
            cells.dedup_by_key(|cell| cell.0);
        }
        used.len()
    }

    /// The first rows below so many `above`, as CSV with one line for each.
    fn top(&self, above: usize, width: usize) -> String {
        let spell = |value: Option<&Value>| match value {
            None => String::new(),
            Some(Value::Number(number)) => number.to_string(),
            Some(Value::Text(text)) => {
                format!("\"{}\"", text.replace('"', "\"\"").replace(['\n', '\r'], " "))
            }
        };
        let (mut text, mut line) = (String::new(), above);
        for (&row, cells) in self.rows.iter().take(TOP_ROWS) {
            text += &"\n".repeat(row as usize - std::mem::replace(&mut line, row as usize));
            text += &spread(cells, width).map(spell).collect::<Vec<_>>().join(",");
        }
        text
    }
}

/// The row of the first formula among the cells that are `unfilled`.
fn uncomputed(book: &mut Book, name: &str, unfilled: &[(u32, u32)]) -> Result<Option<u32>, XlsxError> {
    let mut cells = book.worksheet_cells_reader(name)?;
    while !unfilled.is_empty()
        && let Some(cell) = cells.next_formula()?
    {
        if !cell.get_value().is_empty() && unfilled.binary_search(&cell.get_position()).is_ok() {
            return Ok(Some(cell.get_position().0));
        }
    }
    Ok(None)
}

/// One value for each column.
fn spread(cells: &[(u32, Value)], width: usize) -> impl Iterator<Item = Option<&Value>> {
    let mut cells = cells.iter().peekable();
    (0..width as u32).map(move |col| cells.next_if(|cell| cell.0 == col).map(|cell| &cell.1))
}

impl Value {
    /// All but numbers are spelt as a CSV would have them.
    fn of(cell: &DataRef, epoch: i128) -> Option<Self> {
        let text = match cell {
            DataRef::Empty => return None,
            DataRef::Int(number) => return Some(Self::Number(*number as f64)),
            DataRef::Float(number) => return Some(Self::Number(*number)),
            DataRef::SharedString(text) => *text,
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
            DataRef::Bool(truth) => &Type::Boolean.spell(f64::from(*truth)),
            DataRef::DateTime(moment) => &spell_moment(moment, epoch),
            DataRef::Error(error) => &error.to_string(),
        };
        (!text.trim().is_empty()).then(|| Self::Text(text.trim().into()))
    }
}

/// A workbook counts days, to about a millisecond. A date of less than a day is a time.
fn spell_moment(moment: &ExcelDateTime, epoch: i128) -> String {
    let serial = moment.as_f64();
    let millis = i128::from((serial * MILLIS_PER_DAY as f64).round() as i64);
    if moment.is_duration() || (0.0..1.0).contains(&serial) {
        return Type::Time.spell(days(millis, MILLIS_PER_DAY));
    }
    // The usual calendar has a 29 February 1900.
    let epoch = epoch - i128::from(epoch == EPOCHS[0] && (1.0..60.0).contains(&serial));
    Type::Date.spell(days(millis - epoch * i128::from(MILLIS_PER_DAY), MILLIS_PER_DAY))
}
