//! Any number of labels as class numbers, which training and held-out rows share.

use std::collections::HashMap;

use oneproj::metric::Labels;

use crate::data::{Response, Targets};
use crate::error::{Result, ensure};

#[derive(Default)]
pub(super) struct Codes(HashMap<String, u32>);

impl Codes {
    /// A label that has not been seen gets a number of its own.
    pub fn encode(&mut self, response: &Response, rows: usize) -> Result<Labels> {
        check(response, rows)?;
        let Response { targets, weights, .. } = response;
        let classes = match targets {
            Targets::Numbers(numbers) => {
                numbers.iter().map(|number| self.code(&number.to_string())).collect()
            }
            Targets::Text { levels, codes } => {
                let levels: Vec<_> = levels.iter().map(|level| self.code(level)).collect();
                codes.iter().map(|&code| levels[code as usize]).collect()
            }
        };
        Ok(Labels::new(classes, weights.as_ref().map(|weights| &*weights.values))?)
    }

    fn code(&mut self, label: &str) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(canonical(label)).or_insert(next)
    }
}

/// Fails unless `response` has one label for each of the `rows`, and nothing that a metric cannot use.
pub(super) fn check(Response { targets, offsets, .. }: &Response, rows: usize) -> Result<()> {
    ensure!(offsets.offset.is_none() && offsets.exposure.is_none(), "a metric takes no offset or exposure");
    targets.check(rows, None)?;
    targets.check_labels()
}

/// `1`, `+1` and `1.0` are one label, and so are `0` and `-0`.
pub(super) fn canonical(label: &str) -> String {
    let number = label.parse::<f64>().ok().filter(|number| number.abs() < 1e15);
    number.map_or_else(|| label.to_owned(), |number| (number + 0.0).to_string())
}
