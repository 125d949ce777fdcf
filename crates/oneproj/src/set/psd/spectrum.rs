//! What a set of symmetric matrices asks of their eigenvalues, and the nearest eigenvalues that obey.

/// `floor <= value <= ceiling` for each value, and `least_sum <= sum <= most_sum`.
#[derive(Clone, Copy)]
pub struct Spectrum {
    pub floor: f64,
    pub ceiling: f64,
    pub least_sum: f64,
    pub most_sum: f64,
}

impl Spectrum {
    /// No value is negative.
    pub const CONE: Self =
        Self { floor: 0.0, ceiling: f64::INFINITY, least_sum: f64::NEG_INFINITY, most_sum: f64::INFINITY };

    /// Whether no `count` values obey. Limits that meet but for rounding leave one choice.
    pub fn is_empty(&self, count: usize) -> bool {
        let slack = 1.0 + 4.0 * f64::EPSILON;
        self.floor > self.ceiling
            || count as f64 * self.floor > self.most_sum * slack
            || count as f64 * self.ceiling * slack < self.least_sum
    }

    /// What to add to `sum` to bring it within its limits.
    pub fn shortfall(&self, sum: f64) -> f64 {
        if sum.is_finite() { sum.clamp(self.least_sum, self.most_sum) - sum } else { 0.0 }
    }

    pub fn clip(&self, value: f64) -> f64 {
        value.clamp(self.floor, self.ceiling)
    }

    /// Replaces `values` with the nearest that obey: all are shifted alike, then clipped.
    pub fn project(&self, values: &mut [f64]) {
        // Beside huge values the first shift is coarse. The second is found at the scale of the limits.
        let sum: f64 = values.iter().map(|&value| self.clip(value)).sum();
        let goal = sum.clamp(self.least_sum, self.most_sum);
        let rounds = if self.shortfall(sum) == 0.0 { 0 } else { 2 };
        for _ in 0..rounds {
            let shift = Self { least_sum: goal, most_sum: goal, ..*self }.shift(values);
            values.iter_mut().for_each(|value| *value += shift);
        }
        values.iter_mut().for_each(|value| *value = self.clip(*value));
    }

    /// The least shift after which the clipped values have an allowed sum.
    ///
    /// That sum is piecewise linear in the shift, with a knot wherever a value meets a limit.
    pub fn shift(&self, values: &[f64]) -> f64 {
        let sum_after = |shift: f64| values.iter().map(|value| self.clip(value + shift)).sum::<f64>();
        let sum = sum_after(0.0);
        if self.shortfall(sum) == 0.0 {
            return 0.0;
        }
        let goal = sum.clamp(self.least_sum, self.most_sum);
        let spans = || values.iter().map(|value| self.floor - value..self.ceiling - value);
        let mut knots: Vec<_> =
            spans().flat_map(|span| [span.start, span.end]).filter(|knot| knot.is_finite()).collect();
        knots.sort_by(f64::total_cmp);
        let knot = knots[knots.partition_point(|&knot| sum_after(knot) <= goal).saturating_sub(1)];
        match spans().filter(|span| span.contains(&knot)).count() {
            0 => knot,
            moving => knot + (goal - sum_after(knot)) / moving as f64,
        }
    }
}
