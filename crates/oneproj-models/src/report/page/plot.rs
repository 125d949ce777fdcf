//! Just enough SVG for the page: a frame with two scales, and marks on it.

use super::html::escaped;
use super::ruler::Ruler;

const SIZE: [f64; 2] = [340.0, 240.0];
const RIGHT: f64 = SIZE[0] - 14.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = SIZE[1] - 34.0;
/// About how much wider than high the frame is, beside ticks of a few digits.
pub const ASPECT: f64 = 1.42;
/// The room that the title of the upright axis takes.
const TITLE: f64 = 14.0;
/// The width of a letter, and the most letters of a label.
const LETTER: f64 = 6.2;
const LONGEST: usize = 20;

pub struct Plot {
    ranges: [[f64; 2]; 2],
    left: f64,
    svg: String,
}

impl Plot {
    /// Labels that would collide are left out.
    pub fn new(across: Ruler, up: Ruler) -> Self {
        let letters = |label: &str| label.chars().count().min(LONGEST) as f64;
        let margin = if up.title.is_empty() { 10.0 } else { 10.0 + TITLE };
        let left = margin + LETTER * up.ticks.iter().map(|tick| letters(&tick.1)).fold(3.0, f64::max);
        let mut plot = Self { ranges: [across.range, up.range], left, svg: String::new() };
        plot.svg += &title([left.midpoint(RIGHT), SIZE[1] - 4.0], 0, &across.title);
        plot.svg += &title([10.0, TOP.midpoint(BOTTOM)], -90, &up.title);
        let mut last = f64::NEG_INFINITY;
        for (value, label) in &up.ticks {
            let y = plot.place([0.0, *value])[1];
            if (y - last).abs() >= 9.5 {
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
        let shown = shortened(label, LONGEST);
        self.svg += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{shown}</text>");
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
    pub fn dot(&mut self, class: &str, point: [f64; 2], radius: f64, hint: &str) {
        let ([x, y], hint) = (self.place(point), escaped(hint));
        self.svg += &format!(
            "<circle class=\"dot {class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\"><title>{hint}</title></circle>"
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

    pub fn finish(self, name: &str) -> String {
        let ([width, height], name) = (SIZE, escaped(name));
        format!("<svg viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"{name}\">{}</svg>", self.svg)
    }
}

fn shortened(text: &str, letters: usize) -> String {
    let mut shown: String = text.chars().take(letters).collect();
    shown.extend((shown.len() < text.len()).then_some('…'));
    escaped(&shown)
}

fn title([x, y]: [f64; 2], degrees: i32, text: &str) -> String {
    let shown = shortened(text, 3 * LONGEST / 2);
    format!(
        "<text transform=\"translate({x:.1} {y:.1}) rotate({degrees})\" text-anchor=\"middle\">{shown}</text>"
    )
}
