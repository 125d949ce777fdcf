//! From the cells that any format brings to tables: one for a whole file, or one for each chunk.

use foldhash::HashMap;
use oneproj_table::{Cells, Declared, Dialect, Flaw, Type, Typed, finish};

use super::totals::Totals;
use super::{Purpose, Table, fold};
use crate::chunks::Sink;
use crate::error::{Result, bail};
use crate::options::{EmptyRows, ReadOptions};
use crate::origin::Origin;
use crate::read::Data;

/// What a file says of its columns above its rows.
#[derive(Default)]
pub(crate) struct Heading {
    /// An unnamed column has an empty one.
    pub names: Vec<String>,
    pub has_header: bool,
    /// How many of the first columns are known to name the rows.
    pub keys: usize,
    /// How many of the first columns are empty near the top.
    pub margin: usize,
}

/// A reader [makes room](Self::make_room), adds cells to all the `columns`, and [counts](Self::count) the rows.
pub(crate) struct Builder<'a> {
    pub columns: Vec<Cells>,
    /// Why a column cannot be read, if so. It gets no cells.
    pub refusals: Vec<Option<&'static str>>,
    heading: Heading,
    dialect: Dialect,
    sink: &'a Sink,
    origin: Origin,
    /// Of this chunk.
    rows: usize,
    empty_rows: EmptyRows,
    /// The lines of the empty rows that no other row has followed yet, and the empty rows that have been added.
    waiting: Vec<usize>,
    added: Vec<usize>,
    totals: Option<Totals>,
    /// Whether each column was empty in the first chunk.
    blank: Option<Vec<bool>>,
}

impl<'a> Builder<'a> {
    pub fn new(
        origin: Origin,
        heading: Heading,
        dialect: Dialect,
        options: &ReadOptions,
        sink: &'a Sink,
    ) -> Self {
        let mut columns: Vec<Cells> = heading.names.iter().map(|_| Cells::default()).collect();
        columns
            .iter_mut()
            .zip(heading.declared(options))
            .for_each(|(column, declared)| column.declared = declared);
        Self {
            refusals: vec![None; columns.len()],
            columns,
            heading,
            dialect,
            sink,
            origin,
            rows: 0,
            empty_rows: options.empty_rows,
            waiting: Vec::new(),
            added: Vec::new(),
            totals: None,
            blank: None,
        }
    }

    /// For text and workbooks, which may end in a row of totals, and whose row names are spellings.
    pub fn typed_by_hand(mut self, purpose: Purpose) -> Self {
        self.totals = Some(Totals::new(self.columns.len(), purpose));
        self.columns[..self.heading.keys]
            .iter_mut()
            .for_each(|key| key.declared = Some(Declared::As(Type::Text)));
        self
    }

    /// The rows that can be added as things stand.
    pub fn room(&self) -> usize {
        if self.waiting.is_empty() { self.sink.rows(self.columns.len()) - self.rows } else { 0 }
    }

    /// The rows that can be added, which is at least one. That one must come.
    pub fn make_room(&mut self) -> Result<usize> {
        self.add_waiting()?;
        self.send_if_full()?;
        Ok(self.room())
    }

    /// Takes note of `rows` that have been added, from consecutive lines if the file has any.
    pub fn count(&mut self, rows: usize, first_line: Option<usize>) {
        if let Some(line) = first_line.filter(|_| rows > 0) {
            self.origin.note(self.rows, line);
        }
        self.rows += rows;
    }

    /// Takes note of a row whose cells are all empty.
    pub fn push_empty(&mut self, line: usize) {
        if self.empty_rows != EmptyRows::Skipped {
            self.waiting.push(line);
        }
    }

    /// The last chunk, unless there were no rows.
    pub fn finish(mut self) -> Result<Option<Table>> {
        if self.empty_rows == EmptyRows::Kept {
            self.add_waiting()?;
        }
        (self.rows > 0).then(|| self.take(true)).transpose()
    }

    fn add_waiting(&mut self) -> Result<()> {
        for line in std::mem::take(&mut self.waiting) {
            self.send_if_full()?;
            self.columns.iter_mut().for_each(|column| column.push_number(f64::NAN));
            self.added.push(self.rows);
            self.count(1, Some(line));
        }
        Ok(())
    }

    fn send_if_full(&mut self) -> Result<()> {
        if self.room() > 0 { Ok(()) } else { self.sink.send(Data::Table(self.take(false)?)) }
    }

    fn take(&mut self, is_last: bool) -> Result<Table> {
        let (rows, empty_rows) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.added));
        let origin = self.origin.take(rows);
        // Empty rows at the end would hide the totals.
        let last =
            rows - 1 - empty_rows.iter().rev().zip((1..rows).rev()).take_while(|(a, b)| *a == b).count();
        let last = is_last.then_some(last);
        self.totals.iter_mut().for_each(|totals| totals.meet_cells(&self.columns, last));
        let mut columns = finish(&mut self.columns, &self.dialect);
        if let Some(cause) = self.totals.as_mut().and_then(|totals| totals.meet_values(&columns, last)) {
            bail!(origin.locate(last.unwrap_or_default()), "{cause}");
        }
        for (column, cause) in columns.iter_mut().zip(&self.refusals).filter_map(|(a, b)| Some((a, (*b)?))) {
            column.values = Err(Flaw { row: 0, cause: cause.into() });
        }
        let has_header = self.heading.has_header;
        let hides_margins = !has_header && !is_last && self.blank.is_none() && columns.len() > 1;
        if hides_margins && columns.iter().all(|column| column.filled_row().is_none()) {
            bail!(
                origin.locate(0),
                "the first chunk has no value to show which columns hold data; add a header, or read larger chunks"
            );
        }
        let (names, index) = (Vec::new(), None);
        let table =
            Table { rows, names, columns: Vec::new(), keys: 0, index, has_header, empty_rows, origin };
        self.name(table, columns)
    }

    /// Drops unnamed columns that are empty, sets an index aside, and names the other unnamed ones.
    fn name(&mut self, mut table: Table, columns: Vec<Typed>) -> Result<Table> {
        let Heading { ref names, has_header, keys, .. } = self.heading;
        let has_room_for_index = has_header && columns.len() > 1;
        let is_blank = |column: &Typed| column.filled_row().is_none();
        let blank = self.blank.get_or_insert_with(|| columns.iter().map(is_blank).collect());
        // Without a header, an empty column between others is data that is missing, and no margin.
        let inner = blank.iter().position(|blank| !blank).unwrap_or(0)
            ..blank.iter().rposition(|blank| !blank).unwrap_or(columns.len());
        for (at, (name, column)) in names.iter().zip(columns).enumerate() {
            let may_be_index = has_room_for_index && (table.columns.is_empty() || at < keys);
            if name.is_empty() && blank[at] && (has_header || !inner.contains(&at)) {
                if let Some(row) = column.filled_row().filter(|_| !may_be_index) {
                    bail!(
                        format_args!("{}, column {}", table.origin.locate(row), at + 1),
                        "the column has a value here, but was left out for having no name and none in the first chunk; \
                         name it in a header, or read larger chunks"
                    );
                }
                continue;
            }
            // "Unnamed: 0" is what becomes of an index that pandas has read and written again.
            if may_be_index && matches!(name.as_str(), "" | "Unnamed: 0") {
                table.index = Some(column);
                continue;
            }
            table.keys += usize::from(at < keys);
            table.names.push(if name.is_empty() { unnamed(table.columns.len()) } else { name.clone() });
            table.columns.push(column);
        }
        Ok(table)
    }
}

impl Heading {
    /// What `options` declare of each column, whose name is matched as [`Table::find`] does.
    fn declared(&self, options: &ReadOptions) -> Vec<Option<Declared>> {
        if options.declared.is_empty() {
            return Vec::new();
        }
        let is_left_out = |name: &&String| self.has_header && name.is_empty();
        let left_out = self.margin.max(self.names.iter().take_while(is_left_out).count());
        let name = |(at, name): (usize, &String)| match at.checked_sub(left_out) {
            Some(place) if name.is_empty() => unnamed(place),
            _ => name.clone(),
        };
        let names: Vec<String> = self.names.iter().enumerate().map(name).collect();
        let present: foldhash::HashSet<&String> = names.iter().collect();
        let (exact, others): (HashMap<_, _>, HashMap<_, _>) = options
            .declared
            .iter()
            .map(|(name, declared)| (name, *declared))
            .partition(|it| present.contains(it.0));
        let folded: HashMap<_, _> =
            others.into_iter().map(|(name, declared)| (fold(name), declared)).collect();
        names.iter().map(|name| exact.get(name).or_else(|| folded.get(&fold(name))).copied()).collect()
    }
}

fn unnamed(place: usize) -> String {
    format!("column{}", place + 1)
}
