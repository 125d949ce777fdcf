//! Numbers that are codes, such as -9999 for "unknown". On a curve with a shape, one would hold all others to its effect.

use crate::wire::Tally;

/// The share of the rows that the codes at one end must fill together: if one is written in nines, and if not. A rarer
/// value may be an outlier, at which the user's shapes must hold.
const MANY: [f64; 2] = [0.01, 0.04];
/// The rows that each must have.
const FEWEST_ROWS: usize = 5;
/// The most codes at one end.
const MOST: usize = 3;
/// How far off they lie, in spans of all other values: if one is written in nines, and if not.
const FAR: [f64; 2] = [2.0, 10.0];
/// With fewer other values, a far one may be the next of a series, as 100 is after 0, 1 and 10, or 99 after 9, 19 and 29.
/// It must then be both in nines and at the greater distance.
const FEWEST_OTHERS: usize = 10;
/// A value this near to one in nines is of its family, as 97 and 98 are.
const FAMILY: f64 = 9.0;

/// The values at the ends of a column of so many `rows` that are too far off and too common to be measurements.
pub fn detect(values: &Tally, rows: usize) -> Vec<f64> {
    let runs = values.runs_and_extremes();
    let split = |(low, high): (usize, usize)| {
        let others = runs.get(low..runs.len().checked_sub(high)?).filter(|others| others.len() > 1)?;
        let sides = [&runs[..low], &runs[runs.len() - high..]];
        let codes = || sides.concat().into_iter().map(|run| run.0).collect();
        sides.iter().all(|side| side.is_empty() || are_codes(side, others, rows)).then(codes)
    };
    let counts = (0..=MOST).flat_map(|low| (0..=MOST).map(move |high| (low, high)));
    counts.filter_map(split).max_by_key(Vec::len).unwrap_or_default()
}

fn are_codes(side: &[(f64, usize)], others: &[(f64, usize)], rows: usize) -> bool {
    let (least, most) = (others[0].0, others[others.len() - 1].0);
    let nines = || side.iter().map(|run| run.0).filter(|&number| is_nines(number));
    let is_far = |number: f64| {
        let spans = (least - number).max(number - most) / (most - least);
        let is_alone_negative = number < 0.0 && least >= 0.0 && nines().next().is_some();
        is_alone_negative
            || match (nines().any(|nines| (nines - number).abs() <= FAMILY), others.len() >= FEWEST_OTHERS) {
                (true, true) => spans > FAR[0],
                (true, false) | (false, true) => spans > FAR[1],
                (false, false) => false,
            }
    };
    // A column of many zeros beside a narrow range is an ordinary amount.
    side.iter().all(|&(number, count)| number != 0.0 && count >= FEWEST_ROWS && is_far(number))
        && side.iter().map(|run| run.1).sum::<usize>() as f64
            >= MANY[usize::from(nines().next().is_none())] * rows as f64
}

fn is_nines(number: f64) -> bool {
    number.abs() >= 99.0 && number.abs().to_string().bytes().all(|digit| digit == b'9')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In 20,000 rows from `least` to `most`, of which each of `codes` takes so many.
    fn found([least, most]: [f64; 2], codes: &[(f64, usize)]) -> Vec<f64> {
        let others = (0..20_000).map(|row| least + (most - least) * f64::from(row) / 19_999.0);
        let codes = codes.iter().flat_map(|&(code, rows)| std::iter::repeat_n(code, rows));
        detect(&Tally::of(others.chain(codes)), 20_000)
    }

    #[test]
    fn far_and_common_values_are_codes() {
        assert_eq!(found([18.0, 90.0], &[(-9999.0, 900)]), [-9999.0]);
        assert_eq!(found([0.0, 2e5], &[(-999.0, 900)]), [-999.0]);
        assert_eq!(found([0.0, 27.0], &[(-9999.0, 300), (-9998.0, 9), (1e6, 900)]), [-9999.0, -9998.0, 1e6]);
    }

    #[test]
    fn the_top_of_a_price_list_is_no_code_but_that_of_a_survey_is() {
        let among = |values: &[f64]| detect(&Tally::of(values.repeat(100).into_iter()), 100 * values.len());
        assert!(among(&[9.0, 19.0, 29.0, 99.0]).is_empty());
        assert!(among(&[9.0, 19.0, 29.0, 99.0, 199.0, 499.0]).is_empty());
        assert!(among(&[1.0, 2.0, 3.0, 499.0, 999.0]).is_empty());
        assert_eq!(among(&[1.0, 2.0, 3.0, 4.0, 5.0, 98.0, 99.0]), [98.0, 99.0]);
    }

    #[test]
    fn outliers_caps_and_zeros_are_not() {
        assert!(found([18.0, 90.0], &[(-9999.0, 20)]).is_empty());
        assert!(found([-3.0, 3.0], &[(1e9, 300)]).is_empty());
        assert!(found([0.0, 41_310.0], &[(99_999.0, 900)]).is_empty());
        assert!(found([1000.0, 1010.0], &[(0.0, 9000)]).is_empty());
        assert!(found([-5000.0, 5000.0], &[(-9999.0, 900)]).is_empty());
    }
}
