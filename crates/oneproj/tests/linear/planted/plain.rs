//! Planted problems on normal columns, which may be correlated and in units decades apart.

use oneproj::Context;

use super::{Entries, Family, Planted, Recipe, Rows, constraints, dot, scattered};

impl Planted {
    pub(super) fn plain(mut recipe: Recipe, random: &mut Context) -> Self {
        let Recipe { rows, cols, .. } = recipe;
        let unit = move |random: &mut Context| recipe.unit(random);
        let total = rows + cols;

        let Rows { scores, targets, slopes, mut weights, stretch, level } =
            Rows::draw(&recipe, total, cols / 2, random);
        let total_weight: f64 = weights.iter().sum();

        let mut features: Vec<Entries> = (0..rows)
            .map(|_| {
                let shift = recipe.correlation * (1.0 + random.normal());
                match recipe.entries {
                    Some(count) => scattered(count, cols, shift, random),
                    None => (0..cols).map(|col| (col, shift + random.normal())).collect(),
                }
            })
            .collect();
        let length = recipe.entries.unwrap_or(cols) as f64;
        let spread = stretch / (length.sqrt() * (1.0 + recipe.correlation));
        let mut point: Vec<f64> = (0..cols).map(|_| 0.5 * spread * random.normal()).collect();
        point.iter_mut().filter(|_| recipe.has_l1 && random.index(2) == 0).for_each(|value| *value = 0.0);
        // Multipliers pull on a column about as hard as the data do, so the extra rows stay moderate.
        let crowd = if matches!(recipe.family, Family::Dense) { 5.0 } else { 1.0 };
        let force = slopes[0].abs() * (length / (cols * total) as f64).sqrt() / (3.0 * crowd);
        let mut constraints = constraints(
            &recipe,
            &point.iter().map(|value| value / stretch).collect::<Vec<_>>(),
            force,
            random,
        );

        // A penalty ties the columns to one unit.
        let shared = unit(random);
        let units: Vec<f64> =
            (0..cols).map(|_| if recipe.l2 > 0.0 || recipe.has_l1 { shared } else { unit(random) }).collect();
        // A stronger penalty would take extra rows so large that the loss at zero overflows.
        recipe.l2 = recipe.l2.min(5.0 / total as f64);
        recipe.l2 *= shared * shared * slopes[0].abs() / stretch;
        point.iter_mut().zip(&units).for_each(|(value, unit)| *value /= unit);
        features.iter_mut().flatten().for_each(|(col, value)| *value *= units[*col]);
        for row in &mut constraints {
            let factor = unit(random);
            row.entries.iter_mut().for_each(|(col, value)| *value *= factor * units[*col]);
            (row.lower, row.upper, row.multiplier) =
                (row.lower * factor * stretch, row.upper * factor * stretch, row.multiplier / factor);
        }

        let l1 = if recipe.has_l1 { force * shared } else { 0.0 };
        let mut sign = |value: f64| if value == 0.0 { 1.8 * random.uniform() - 0.9 } else { value.signum() };
        let mut residual: Vec<f64> =
            point.iter().map(|&value| recipe.l2 * value + l1 * sign(value)).collect();
        let of_data = features
            .iter()
            .enumerate()
            .map(|(row, entries)| (entries, weights[row] * slopes[row] / total_weight));
        for (entries, factor) in of_data.chain(constraints.iter().map(|row| (&row.entries, row.multiplier))) {
            entries.iter().for_each(|&(col, value)| residual[col] += factor * value);
        }
        features.extend((0..cols).map(|col| {
            vec![(col, -residual[col] * total_weight / (weights[rows + col] * slopes[rows + col]))]
        }));

        let intercept = if recipe.has_intercept { level.ln() + stretch * random.normal() } else { 0.0 };
        let offsets = features
            .iter()
            .zip(&scores)
            .map(|(entries, score)| score - dot(entries, &point) - intercept)
            .collect();
        let factor = unit(random);
        weights.iter_mut().for_each(|weight| *weight *= factor);
        let Recipe { loss, l2, has_intercept, .. } = recipe;
        let planted = Self {
            loss,
            cols,
            l1,
            l2,
            has_intercept,
            features,
            targets,
            weights,
            offsets,
            constraints,
            optimum: 0.0,
        };
        Self { optimum: planted.value(&point, intercept), ..planted }
    }
}
