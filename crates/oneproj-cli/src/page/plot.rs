//! Just enough SVG for the page: a frame with two scales, and marks on it.

use super::escaped;
use crate::text::rounded;

const SIZE: [f64; 2] = [340.0, 240.0];
const RIGHT: f64 = SIZE[0] - 14.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = SIZE[1] - 22.0;
/// The width of a letter, and the most letters of a label.
const LETTER: f64 = 6.2;
const LONGEST: usize = 20;

/// The range that an axis shows, and its labelled ticks.
pub struct Ruler {
    pub range: [f64; 2],
    pub ticks: Vec<(f64, String)>,
}

impl Ruler {
    /// Covers `values` with a margin, and has ticks at round numbers.
    pub fn over(values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let ends = finite.map(|value| [value; 2]).reduce(|[a, b], [value, _]| [a.min(value), b.max(value)]);
        let [least, most] = ends.unwrap_or_default();
        let margin = if most > least { 0.04 * (most - least) } else { 0.1 * most.abs().max(1.0) };
        let range = [least - margin, most + margin];
        let rough = (range[1] - range[0]) / 6.0;
        let power = 10f64.powf(rough.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= rough).unwrap_or(10.0);
        let ticks = (0..8).map(|at| ((range[0] / step).ceil() + f64::from(at)) * step);
        Self {
            range,
            ticks: ticks.filter(|&tick| tick <= range[1]).map(|tick| (tick, rounded(tick, 12))).collect(),
        }
    }

    /// One unit for each label, centred on its position.
    pub fn of_labels(labels: Vec<String>) -> Self {
        Self { range: [-0.5, labels.len() as f64 - 0.5], ticks: (0..).map(f64::from).zip(labels).collect() }
    }

    pub fn downwards(self) -> Self {
        Self { range: [self.range[1], self.range[0]], ..self }
    }
}

pub struct Plot {
    ranges: [[f64; 2]; 2],
    left: f64,
    svg: String,
}

impl Plot {
    /// Labels that would collide are left out.
    pub fn new(across: Ruler, up: Ruler) -> Self {
        let letters = |label: &str| label.chars().count().min(LONGEST) as f64;
        let left = 10.0 + LETTER * up.ticks.iter().map(|tick| letters(&tick.1)).fold(3.0, f64::max);
        let mut plot = Self { ranges: [across.range, up.range], left, svg: String::new() };
        let mut last = f64::NEG_INFINITY;
        for (value, label) in &up.ticks {
            let y = plot.place([0.0, *value])[1];
            if (y - last).abs() >= 10.0 {
                plot.svg += &format!("<path class=\"grid\" d=\"M{left:.1} {y:.1}H{RIGHT}\"/>");
                plot.text([left - 6.0, y + 3.5], "end", label);
                last = y;
            }
        }
        let mut free = 0.0;
        for (value, label) in &across.ticks {
            let (x, half) = (plot.place([*value, 0.0])[0], LETTER * letters(label) / 2.0);
            if x - half >= free && x + half <= SIZE[0] + 4.0 {
                plot.svg += &format!("<path class=\"grid\" d=\"M{x:.1} {TOP}V{}\"/>", BOTTOM + 4.0);
                plot.text([x, BOTTOM + 16.0], "middle", label);
                free = x + half + 5.0;
            }
        }
        plot
    }

    fn place(&self, point: [f64; 2]) -> [f64; 2] {
        let [x, y] =
            [0, 1].map(|at| (point[at] - self.ranges[at][0]) / (self.ranges[at][1] - self.ranges[at][0]));
        [self.left + x * (RIGHT - self.left), BOTTOM - y * (BOTTOM - TOP)]
    }

    fn text(&mut self, [x, y]: [f64; 2], anchor: &str, label: &str) {
        let mut shown: String = label.chars().take(LONGEST).collect();
        shown.extend((shown.len() < label.len()).then_some('…'));
        self.svg +=
            &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>", escaped(&shown));
    }

    pub fn label(&mut self, point: [f64; 2], label: &str) {
        let [x, y] = self.place(point);
        let (shift, anchor) = if x > SIZE[0] / 2.0 { (-6.0, "end") } else { (6.0, "start") };
        self.text([x + shift, y + 3.5], anchor, label);
    }

    pub fn line(&mut self, class: &str, points: impl IntoIterator<Item = [f64; 2]>) {
        let points: String = points
            .into_iter()
            .map(|point| self.place(point))
            .map(|[x, y]| format!("{x:.1},{y:.1} "))
            .collect();
        self.svg += &format!("<polyline class=\"{class}\" points=\"{points}\"/>");
    }

    /// `hint` shows under the pointer.
    pub fn dot(&mut self, point: [f64; 2], radius: f64, hint: &str) {
        let ([x, y], hint) = (self.place(point), escaped(hint));
        self.svg += &format!(
            "<circle class=\"dot\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\"><title>{hint}</title></circle>"
        );
    }

    /// `paint` is the attribute that colours it.
    pub fn block(&mut self, paint: &str, corners: [[f64; 2]; 2], hint: &str) {
        let [[x0, y0], [x1, y1]] = corners.map(|corner| self.place(corner));
        let (x, y, width, height) = (x0.min(x1), y0.min(y1), (x1 - x0).abs(), (y1 - y0).abs());
        self.svg += &format!(
            "<rect {paint} x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\"><title>{}</title></rect>",
            escaped(hint)
        );
    }

    pub fn finish(self) -> String {
        format!("<svg viewBox=\"0 0 {} {}\" role=\"img\">{}</svg>", SIZE[0], SIZE[1], self.svg)
    }
}
