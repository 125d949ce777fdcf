//! A correlation matrix that is given in part: as one triangle, or without the pairs that were never observed.
//!
//! NaN stands for a missing entry.

/// Fills each missing entry from its mirror image, and the diagonal's with ones. NaN is left where both are missing.
///
/// Zeros count as missing if they fill a whole triangle and the other has more. That earns the warning.
pub(super) fn mirror(values: &mut [f64], side: usize) -> Option<String> {
    let has_correlation = |at: usize| values[at].abs() > 0.0;
    let is_blank = |own: usize| {
        pairs(side).all(|pair| !has_correlation(pair[own]))
            && pairs(side).any(|pair| values[pair[own]] == 0.0 && has_correlation(pair[1 - own]))
    };
    let blank = (0..2).find(|&triangle| is_blank(triangle));
    for pair in pairs(side) {
        blank.into_iter().for_each(|blank| values[pair[blank]] = f64::NAN);
        // The maximum of a number and NaN is the number.
        let either = values[pair[0]].max(values[pair[1]]);
        pair.into_iter().for_each(|at| values[at] = if values[at].is_nan() { either } else { values[at] });
    }
    values.iter_mut().step_by(side + 1).filter(|entry| entry.is_nan()).for_each(|entry| *entry = 1.0);
    blank.map(|blank| {
        let [zero, filled] = [blank, 1 - blank].map(|triangle| ["upper", "lower"][triangle]);
        format!("the {zero} triangle is all zeros, so the {filled} one was mirrored")
    })
}

/// Gives each missing entry the value and the weight zero, which frees it. Returns how many pairs that was.
///
/// If there are any, `weights` becomes one an entry.
pub(super) fn free(values: &mut [f64], weights: &mut Option<Vec<f64>>, side: usize) -> usize {
    let count = values.iter().filter(|entry| entry.is_nan()).count() / 2;
    if count > 0 {
        let weight = |at: usize| match &*weights {
            _ if values[at].is_nan() => 0.0,
            None => 1.0,
            // Two negative weights must stay wrong.
            Some(weights) if weights.len() == side => {
                let [row, col] = [at / side, at % side].map(|variable| weights[variable]);
                (row * col).copysign(row.min(col))
            }
            Some(weights) => weights[at],
        };
        *weights = Some((0..values.len()).map(weight).collect());
        values.iter_mut().filter(|entry| entry.is_nan()).for_each(|entry| *entry = 0.0);
    }
    count
}

/// The place of each entry above the diagonal, and that of its mirror image.
fn pairs(side: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..side).flat_map(move |row| (row + 1..side).map(move |col| [row * side + col, col * side + row]))
}
