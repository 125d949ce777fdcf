//! The scale of one axis of a plot.

use oneproj_table::Type;

use crate::report::text::rounded;

/// The range that an axis shows, its labelled ticks, and its title.
pub struct Ruler {
    pub range: [f64; 2],
    pub ticks: Vec<(f64, String)>,
    pub title: String,
}

impl Ruler {
    /// Has ticks at round numbers.
    pub fn between(range: [f64; 2]) -> Self {
        let rough = (range[1] - range[0]) / 6.0;
        let power = 10f64.powf(rough.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= rough).unwrap_or(10.0);
        let ticks = (0..8).map(|at| ((range[0] / step).ceil() + f64::from(at)) * step);
        let ticks = ticks.filter(|&tick| tick <= range[1]).map(|tick| (tick, rounded(tick, 12)));
        Self { range, ticks: ticks.collect(), title: String::new() }
    }

    /// Covers `values` with a margin.
    pub fn over(values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let ends = finite.map(|value| [value; 2]).reduce(|[a, b], [value, _]| [a.min(value), b.max(value)]);
        let [least, most] = ends.unwrap_or_default();
        let margin = if most > least { 0.04 * (most - least) } else { 0.1 * most.abs().max(1.0) };
        Self::between([least - margin, most + margin])
    }

    /// Covers `counts` from zero, with whole ticks.
    pub fn of_counts(counts: impl Iterator<Item = f64>) -> Self {
        let mut ruler = Self::over(counts.chain([0.0]));
        ruler.ticks.retain(|tick| tick.0.fract() == 0.0);
        ruler
    }

    /// Covers dates or times. Their labels are long, so there are few, at whole days, hours, minutes or seconds.
    pub fn of_days(days: impl IntoIterator<Item = f64>, kind: Type) -> Self {
        let range = Self::over(days).range;
        let rough = (range[1] - range[0]) / 3.0;
        let per_day =
            [1.0, 24.0, 1440.0].into_iter().find(|per_day| rough * per_day >= 1.0).unwrap_or(86_400.0);
        let step = (rough * per_day).ceil();
        let ticks = (0..4).map(|at| ((range[0] * per_day / step).ceil() + f64::from(at)) * step / per_day);
        let ticks = ticks.filter(|&tick| tick <= range[1]).map(|tick| (tick, kind.spell(tick)));
        Self { range, ticks: ticks.collect(), title: String::new() }
    }

    /// Covers natural `logarithms`, and labels its ticks with the numbers that those stand for.
    pub fn of_logarithms(logarithms: impl IntoIterator<Item = f64>) -> Self {
        let range = Self::over(logarithms).range;
        let [least, most] = range.map(|end| (end / std::f64::consts::LN_10).clamp(-300.0, 300.0));
        let numbers: Vec<f64> = if most - least < 0.9 {
            Self::between(range.map(f64::exp)).ticks.iter().map(|tick| tick.0).collect()
        } else {
            let leads: &[f64] = if most - least < 3.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let powers = (least.floor() as i32..=most as i32).step_by(1 + (most - least) as usize / 8);
            powers.flat_map(|power| leads.iter().map(move |lead| lead * 10f64.powi(power))).collect()
        };
        let label = |number: f64| match most - least > 3.0 && (least < -4.0 || most > 6.0) {
            true => format!("{number:.0e}"),
            false => rounded(number, 12),
        };
        let ticks = numbers.into_iter().map(|number| (number.ln(), label(number)));
        let ticks = ticks.filter(|tick| (range[0]..=range[1]).contains(&tick.0));
        Self { range, ticks: ticks.collect(), title: String::new() }
    }

    /// One unit for each label, centred on its position.
    pub fn of_labels(labels: Vec<String>) -> Self {
        let range = [-0.5, labels.len() as f64 - 0.5];
        Self { range, ticks: (0..).map(f64::from).zip(labels).collect(), title: String::new() }
    }

    pub fn downwards(self) -> Self {
        Self { range: [self.range[1], self.range[0]], ..self }
    }

    pub fn titled(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Adds an empty stretch of this `share` of the range at its low end, and returns the stretch.
    pub fn open_gutter(&mut self, share: f64) -> [f64; 2] {
        let [least, most] = self.range;
        self.range[0] -= share * (most - least);
        [self.range[0], least]
    }
}
