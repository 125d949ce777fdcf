//! Tables of triplets and of labelled pairs, whose cells are row indices.

use std::path::{Path, PathBuf};

use clap::Args;
use oneproj_io::{Data, Table};
use oneproj_models::metric::Tuples;

use super::{Input, ReadFlags, Reader};
use crate::failure::{Result, bail};
use crate::text::exact;

const TRIPLET: [&str; 3] = ["anchor", "positive", "negative"];
const PAIR: [&str; 3] = ["first", "second", "similar"];

#[derive(Args)]
pub struct TupleFlags {
    /// Learn from a table of anchor,positive,negative: row indices from 0, and an optional weight
    #[arg(long, value_name = "FILE", conflicts_with = "pairs")]
    triplets: Option<PathBuf>,
    /// Learn from a table of first,second,similar: row indices from 0, +1 or -1, and an optional weight
    #[arg(long, value_name = "FILE")]
    pairs: Option<PathBuf>,
}

impl TupleFlags {
    pub fn path(&self) -> Option<&Path> {
        self.triplets.as_deref().or(self.pairs.as_deref())
    }

    /// The tuples, which index so many `rows`.
    pub fn read(&self, reading: &ReadFlags, rows: usize) -> Result<Option<Tuples>> {
        let Some(path) = self.path() else { return Ok(None) };
        let names = if self.triplets.is_some() { TRIPLET } else { PAIR };
        let input = Reader(reading.options()).read(path)?;
        let Data::Table(table) = &input.0 else {
            bail!(
                "{}: tuples come in a table, such as CSV, with the columns {}",
                path.display(),
                names.join(",")
            )
        };
        let (columns, weights) = columns(table, names)?;
        let index = |row, at: usize| index(table, row, names[at], columns[at][row]);
        let tuples = if self.triplets.is_some() {
            let triplet = |row| Ok([index(row, 0)?, index(row, 1)?, index(row, 2)?]);
            Tuples::triplets(rows, &(0..table.rows()).map(triplet).collect::<Result<Vec<_>>>()?, weights)
        } else {
            let pair = |row| Ok(([index(row, 0)?, index(row, 1)?], is_similar(table, row, columns[2][row])?));
            Tuples::pairs(rows, &(0..table.rows()).map(pair).collect::<Result<Vec<_>>>()?, weights)
        };
        tuples.map(Some).map_err(|error| input.blame(error.into()))
    }
}

impl Input {
    pub fn rows(&self) -> usize {
        match &self.0 {
            Data::Table(table) => table.rows(),
            Data::Arrays(arrays) => arrays.features.rows(),
        }
    }
}

type Cells<'a> = &'a [f64];

/// The three named columns and the weights. A table without a header has them in that order.
fn columns<'a>(table: &'a Table, names: [&str; 3]) -> Result<([Cells<'a>; 3], Option<Cells<'a>>)> {
    let found = table.names();
    let is_bare = matches!(found.len(), 3 | 4)
        && found.iter().zip(1..).all(|(name, at)| *name == format!("column{at}"));
    let place = |at: usize| if is_bare { Ok(at) } else { table.find(names[at]) };
    let places = [place(0)?, place(1)?, place(2)?];
    // A fourth column that goes unused is more likely a misspelt weight than a note.
    let resembles_weight = |name: &String| name.to_lowercase().starts_with("weight");
    let weight = match is_bare {
        true => (found.len() == 4).then_some(3),
        false => found.iter().any(resembles_weight).then(|| table.find("weight")).transpose()?,
    };
    let [first, second, third] = places.map(|place| table.numbers(place));
    Ok(([first?, second?, third?], weight.map(|place| table.numbers(place)).transpose()?))
}

fn index(table: &Table, row: usize, name: &str, value: f64) -> Result<usize> {
    if value < 0.0 || value.fract() != 0.0 {
        bail!(
            "{}: {name} is {}, but a row index is a whole number from 0",
            table.origin().locate(row),
            exact(value)
        );
    }
    Ok(value as usize)
}

fn is_similar(table: &Table, row: usize, value: f64) -> Result<bool> {
    if value.abs() != 1.0 {
        bail!("{}: similar is {}; it must be +1 or -1", table.origin().locate(row), exact(value));
    }
    Ok(value > 0.0)
}
