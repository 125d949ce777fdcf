//! Planted problems with far fewer rows than columns, whose weights may not fall from one column to the next.
//!
//! There are no extra rows. The multiplier of each link is minus the running sum of the gradient. Wherever that would
//! turn negative, an entry in the first row brings it back to zero, and the weights step up.

use oneproj::Context;

use super::{Constraint, Entries, Planted, Recipe, Rows, scattered};

impl Planted {
    pub fn wide_chain(recipe: Recipe, random: &mut Context) -> Self {
        let Recipe { rows: count, cols, .. } = recipe;
        let rows = Rows::draw(&recipe, count, count / 4, random);
        let mut features: Vec<Entries> =
            (0..count).map(|_| scattered(recipe.entries.unwrap(), cols, 0.0, random)).collect();
        let mut gradient = vec![0.0; cols];
        for (row, entries) in features.iter().enumerate() {
            entries.iter().for_each(|&(col, entry)| gradient[col] += rows.pull(row) * entry);
        }

        let total_weight: f64 = rows.weights.iter().sum();
        let (mut point, mut constraints) = (Vec::new(), Vec::new());
        let (mut weight, mut multiplier) = (-0.25, 0.0);
        for (col, slope) in gradient.into_iter().enumerate() {
            point.push(weight);
            multiplier -= slope;
            if multiplier < 0.0 || col == cols - 1 {
                features[0].push((col, multiplier / rows.pull(0)));
                (weight, multiplier) = (weight + 0.03 * random.uniform(), 0.0);
            }
            let link = Constraint::at_most(vec![(col, 1.0), (col + 1, -1.0)], 0.0);
            constraints.push(Constraint { multiplier: multiplier / total_weight, ..link });
        }
        constraints.pop();
        rows.plant(&Recipe { l2: 0.0, ..recipe }, features, constraints, &point, 0.0)
    }
}
