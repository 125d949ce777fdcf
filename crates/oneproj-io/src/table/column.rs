//! A column's values.

use foldhash::HashMap;

/// One value for each row.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Numbers. NaN is a missing one.
    Numbers(Vec<f64>),
    /// Categories.
    Text {
        /// The distinct texts, in order of first appearance.
        levels: Vec<String>,
        /// Each row's index into `levels`, or `None` where it is missing.
        codes: Vec<Option<u32>>,
    },
}

impl Column {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text { codes, .. } => codes.len(),
        }
    }

    /// The first row that is missing or infinite, and what to tell the user about it.
    pub(crate) fn first_gap(&self) -> Option<(usize, &'static str)> {
        const MISSING: &str = "the value is missing; fill it in or remove the row";
        const INFINITE: &str = "the value is infinite; correct it or remove the row";
        match self {
            Self::Numbers(values) => {
                let row = values.iter().position(|value| !value.is_finite())?;
                Some((row, if values[row].is_nan() { MISSING } else { INFINITE }))
            }
            Self::Text { codes, .. } => Some((codes.iter().position(Option::is_none)?, MISSING)),
        }
    }
}

/// Builds [`Column::Text`], keeping each distinct text once.
#[derive(Default)]
pub(crate) struct Levels {
    /// Keyed by UTF-8, so that a cell can be looked up before it is decoded.
    code_of: HashMap<Box<[u8]>, u32>,
    pub codes: Vec<Option<u32>>,
}

impl Levels {
    /// Adds a row if its cell is, byte for byte, a level that has been seen.
    #[inline]
    pub fn push_known(&mut self, cell: &[u8]) -> bool {
        self.code_of.get(cell).map(|&code| self.codes.push(Some(code))).is_some()
    }

    pub fn push(&mut self, text: Option<&str>) {
        let code = text.map(|text| match self.code_of.get(text.as_bytes()) {
            Some(&code) => code,
            None => {
                let code = self.code_of.len() as u32;
                self.code_of.insert(text.as_bytes().into(), code);
                code
            }
        });
        self.codes.push(code);
    }

    pub fn into_column(self) -> Column {
        let mut levels = vec![String::new(); self.code_of.len()];
        for (text, code) in self.code_of {
            levels[code as usize] = String::from_utf8_lossy(&text).into();
        }
        Column::Text { levels, codes: self.codes }
    }
}
