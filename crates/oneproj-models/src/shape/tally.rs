//! The values of a column, in bounded memory and whatever the order of the rows.
//!
//! Of many distinct numbers, those with the least hashes are kept, each with its exact count, and so are a few
//! at each end. That is a uniform sample of the distinct values which depends on nothing but their set. So rows in
//! memory, in files and on workers all get the same knots.

use std::collections::HashSet;

use crate::data::{Frame, Values};
use crate::error::{Error, Result, ensure};
use crate::wire::{Columns, ShapeOptions, Tally, mix};

/// The distinct numbers that are kept. They place a knot to about a tenth of the way to the next.
const MOST_NUMBERS: usize = 1 << 13;
/// The numbers at each end that are counted, which is where codes are.
const EXTREMES: usize = 6;
/// More categories than this are identifiers, whose number grows with the rows.
const MOST_LEVELS: usize = 1 << 18;

/// One to one, so no two numbers tie.
fn hash(number: f64) -> u64 {
    mix(number.to_bits())
}

/// In the order of the numbers, but quicker to sort by.
fn rank(number: f64) -> u64 {
    let bits = number.to_bits();
    if number.is_sign_negative() { !bits } else { bits | 1 << 63 }
}

/// A hash table of the places of some counted numbers, each plus one.
struct Index(Vec<u32>);

impl Index {
    /// With room for more, of which so many may be `coming`.
    fn of(runs: &[(f64, usize)], coming: Option<usize>) -> Self {
        let room = 2 * runs.len() + coming.unwrap_or(usize::MAX).min(2 * MOST_NUMBERS);
        let mut index = Self(vec![0; (4 * room).next_power_of_two().max(4)]);
        (1..).zip(runs).for_each(|(place, run)| *index.slot(run.0, runs) = place);
        index
    }

    fn is_full(&self, runs: &[(f64, usize)]) -> bool {
        4 * runs.len() > self.0.len()
    }

    #[inline]
    fn slot(&mut self, number: f64, runs: &[(f64, usize)]) -> &mut u32 {
        let (mask, mut at) = (self.0.len() - 1, hash(number) as usize);
        while self.0[at & mask].checked_sub(1).is_some_and(|place| runs[place as usize].0 != number) {
            at = at.wrapping_add(1);
        }
        &mut self.0[at & mask]
    }

    #[inline]
    fn count(&mut self, number: f64, runs: &mut Vec<(f64, usize)>) {
        let slot = self.slot(number, runs);
        if *slot == 0 {
            runs.push((number, 0));
            *slot = runs.len() as u32;
        }
        runs[*slot as usize - 1].1 += 1;
    }
}

impl Tally {
    pub fn of(numbers: impl Iterator<Item = f64>) -> Self {
        let mut tally = Self::default();
        tally.add_numbers(numbers);
        tally
    }

    pub fn of_zeros(rows: usize) -> Self {
        let mut tally = Self::of((rows > 0).then_some(0.0).into_iter());
        tally.numbers.iter_mut().chain(&mut tally.extremes).for_each(|run| run.1 = rows);
        tally
    }

    /// The kept numbers in rising order, each with its count.
    pub fn runs(&self) -> Vec<(f64, usize)> {
        let mut runs = self.numbers.clone();
        runs.extend(self.ends.into_iter().flatten().map(|end| (end, 1)));
        runs.sort_unstable_by_key(|run| rank(run.0));
        runs.dedup_by(|later, first| {
            first.1 = if later.0 == first.0 { first.1.max(later.1) } else { first.1 };
            later.0 == first.0
        });
        runs
    }

    /// The kept numbers in rising order, with exact counts at the ends too.
    pub fn runs_and_extremes(&self) -> Vec<(f64, usize)> {
        let mut runs = [self.runs(), self.extremes.clone()].concat();
        runs.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        runs.dedup_by_key(|run| run.0);
        runs
    }

    /// Whether a row holds `number`, or may do so unrecorded.
    pub fn may_hold(&self, number: f64) -> bool {
        let is_inside = self.ends.is_some_and(|[least, most]| (least..=most).contains(&number));
        let is_kept = self.numbers.iter().any(|run| run.0 == number);
        is_kept || (is_inside && hash(number) > self.limit())
    }

    /// The tally of the rows that hold none of these `codes`.
    pub fn without(&self, codes: &[f64]) -> Self {
        if codes.is_empty() {
            return Self { numbers: self.numbers.clone(), ends: self.ends, ..Self::default() };
        }
        let is_other = |run: &(f64, usize)| !codes.contains(&run.0);
        let others = self.runs_and_extremes().into_iter().filter(is_other).map(|run| run.0);
        let ends = others.clone().next().zip(others.clone().next_back()).map(Into::into);
        Self { numbers: self.numbers.iter().copied().filter(is_other).collect(), ends, ..Self::default() }
    }

    /// Adds the rows of `frame` that have any weight to the tally of each column.
    pub fn add_frame(
        each: &mut [Self],
        frame: &Frame,
        weights: Option<&[f64]>,
        options: &ShapeOptions,
    ) -> Result<()> {
        let rows = || (0..frame.rows).filter(|&row| weights.is_none_or(|weights| weights[row] > 0.0));
        for (column, (tally, values)) in each.iter_mut().zip(&frame.values).enumerate() {
            let name = frame.columns.name(column);
            tally.has_codes = options.declares_categories(&name);
            match values {
                Values::Numbers(numbers) => tally.add_numbers(rows().map(|row| numbers[row])),
                Values::Text { levels, codes } => {
                    let mut is_used = vec![false; levels.len()];
                    rows().for_each(|row| match codes[row] {
                        Some(code) => is_used[code as usize] = true,
                        None => tally.has_missing = true,
                    });
                    tally
                        .levels
                        .extend(levels.iter().zip(is_used).filter(|pair| pair.1).map(|pair| pair.0.clone()));
                }
            }
            tally.check(&name)?;
        }
        Ok(())
    }

    pub fn merge_each(each: &mut Vec<Self>, later: Vec<Self>, columns: &Columns) -> Result<()> {
        each.resize(later.len(), Self::default());
        for (column, (tally, later)) in each.iter_mut().zip(later).enumerate() {
            tally.has_codes |= later.has_codes;
            tally.has_missing |= later.has_missing;
            tally.levels.extend(later.levels);
            later.ends.into_iter().flatten().for_each(|end| tally.reach(end));
            later.extremes.into_iter().for_each(|run| tally.count_if_extreme(run));
            tally.numbers.extend(later.numbers);
            tally.tidy();
            tally.check(&columns.name(column))?;
        }
        Ok(())
    }

    /// A frame in which each column holds each of its kept values, once or more.
    pub fn frame(each: &[Self], columns: &Columns) -> Result<Frame<'static>> {
        let rows = each.iter().map(|tally| tally.numbers.len() + tally.levels.len() + 3).max().unwrap_or(0);
        let values = |tally: &Self| {
            let numbers = tally.runs().into_iter().map(|run| run.0);
            if tally.levels.is_empty() {
                let all: Vec<f64> = numbers.chain(tally.has_missing.then_some(f64::NAN)).collect();
                return Values::Numbers(all.into_iter().cycle().take(rows).collect());
            }
            // A chunk that held only codes gave them as numbers, and another may have spelt them otherwise.
            let spelt: HashSet<u64> =
                tally.levels.iter().filter_map(|text| text.parse().ok().map(f64::to_bits)).collect();
            let unspelt =
                numbers.filter(|number| !spelt.contains(&number.to_bits())).map(|number| number.to_string());
            let levels: Vec<String> = tally.levels.iter().cloned().chain(unspelt).collect();
            let codes = (0..levels.len() as u32).map(Some).chain(tally.has_missing.then_some(None));
            Values::Text { codes: codes.cycle().take(rows).collect(), levels: levels.into() }
        };
        Frame::new(columns.clone(), each.iter().map(values).collect())
    }

    fn add_numbers(&mut self, numbers: impl Iterator<Item = f64>) {
        let (mut limit, mut index) = (self.limit(), Index::of(&self.numbers, numbers.size_hint().1));
        for number in numbers.map(|number| number + 0.0) {
            if number.is_nan() {
                self.has_missing = true;
                continue;
            }
            self.count_if_extreme((number, 1));
            if hash(number) <= limit {
                index.count(number, &mut self.numbers);
                if index.is_full(&self.numbers) {
                    self.tidy();
                    (limit, index) = (self.limit(), Index::of(&self.numbers, None));
                }
            }
        }
        let ends = [self.extremes.first(), self.extremes.last()].map(|run| run.map(|run| run.0));
        ends.into_iter().flatten().for_each(|end| self.reach(end));
        self.tidy();
    }

    fn reach(&mut self, number: f64) {
        let [least, most] = self.ends.get_or_insert([number; 2]);
        (*least, *most) = (least.min(number), most.max(number));
    }

    #[inline]
    fn count_if_extreme(&mut self, (number, rows): (f64, usize)) {
        let runs = &mut self.extremes;
        if runs.len() == 2 * EXTREMES && runs[EXTREMES - 1].0 < number && number < runs[EXTREMES].0 {
            return;
        }
        match runs.iter().filter(|run| run.0 < number).count() {
            at if runs.get(at).is_some_and(|run| run.0 == number) => runs[at].1 += rows,
            at => runs.insert(at, (number, rows)),
        }
        if runs.len() > 2 * EXTREMES {
            runs.remove(EXTREMES);
        }
    }

    /// The greatest hash that can still be kept.
    fn limit(&self) -> u64 {
        self.numbers.get(MOST_NUMBERS - 1).filter(|_| !self.has_codes).map_or(u64::MAX, |last| hash(last.0))
    }

    fn tidy(&mut self) {
        self.numbers.sort_by_cached_key(|run| hash(run.0));
        self.numbers.dedup_by(|later, first| {
            let is_same = later.0 == first.0;
            first.1 += if is_same { later.1 } else { 0 };
            is_same
        });
        self.numbers.truncate(if self.has_codes { usize::MAX } else { MOST_NUMBERS });
    }

    fn check(&self, name: &str) -> Result<()> {
        ensure!(
            self.levels.len() + self.numbers.len() <= MOST_LEVELS,
            "\"{name}\" has over {MOST_LEVELS} categories; if it is an identifier or a date, leave it out or make it a number"
        );
        match self.levels.first().zip(self.numbers.first()).filter(|_| !self.has_codes) {
            Some((text, (number, _))) => Err(Error::Invalid(format!(
                "\"{name}\" holds numbers such as {number} in some chunks, and text such as \"{text}\" in others; correct \
                 it, or list it among the categorical columns"
            ))),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_order_nor_chunks_change_what_is_kept() {
        let numbers: Vec<f64> = (0..50_000).map(|row| f64::from(row % 30_000).sqrt()).collect();
        let (mut merged, columns) = (Vec::new(), Columns::Named(vec!["x".into()]));
        for part in numbers.rchunks(7000) {
            Tally::merge_each(&mut merged, vec![Tally::of(part.iter().copied())], &columns).unwrap();
        }
        let runs = Tally::of(numbers.into_iter()).runs();
        assert_eq!(merged[0].runs(), runs);
        assert!(
            runs.len() <= MOST_NUMBERS + 2 && runs[0].0 == 0.0 && runs[runs.len() - 1].0 == 29_999f64.sqrt()
        );
        assert!(
            runs[1..].iter().all(|&(number, count)| count == 1 + usize::from(number * number < 19_999.5))
        );
    }
}
