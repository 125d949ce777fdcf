//! Measures the error of each method against its steps, and draws the plot in the manual.
//!
//! ```text
//! cargo run --example rates -- docs/benchmarks/rates.svg
//! ```
//!
//! It fails if a slope misses what the method's theorem leads one to expect. With `--quick` after the file,
//! the runs are too short for that, and only the plot is drawn.

mod planted;

use std::error::Error;

use oneproj::Method;
use planted::{Planted, Shape, mean_error, slope};
use plotters::coord::Shift;
use plotters::prelude::*;

const SHAPES: [(Shape, &str); 4] = [
    (Shape::HalfSpace, "Half-space"),
    (Shape::Chain(4), "Monotone chain of 4"),
    (Shape::Cone, "5 x 5 PSD cone"),
    (Shape::Chain(20), "Monotone chain of 20"),
];
/// Each method, the slope that it must reach, and its colour (Okabe and Ito's, for colour-blind readers).
const METHODS: [(Method, f64, RGBColor); 4] = [
    (Method::PrimalDual, -0.45, RGBColor(0, 114, 178)),
    (Method::Smoothed, -0.75, RGBColor(213, 94, 0)),
    (Method::Epoch, -0.9, RGBColor(0, 158, 115)),
    (Method::Block, f64::INFINITY, BLACK),
];
/// Under this `rho`, a million steps are too few for the rates to show.
const BLUNT: f64 = 0.1;
/// The slopes are fitted from this many steps on.
const SETTLED: f64 = 1e4;

/// The mean error at every half decade from 100 steps to `most`. Long runs get fewer seeds.
fn measure(problem: &Planted, method: Method, most: u64) -> oneproj::Result<Vec<(f64, f64)>> {
    let lengths = (4..).map(|half_decades| 10f64.powf(f64::from(half_decades) / 2.0).round() as u64);
    lengths
        .take_while(|&steps| steps <= most)
        .map(|steps| Ok((steps as f64, mean_error(problem, method, steps, (most / steps).clamp(3, 16))?)))
        .collect()
}

/// Draws one problem, and returns whether its slopes are steep enough.
fn panel(
    area: &DrawingArea<SVGBackend, Shift>,
    shape: Shape,
    name: &str,
    most: u64,
) -> Result<bool, Box<dyn Error>> {
    let problem = Planted::new(shape);
    let title = format!("{name}, rho = {:.3}", problem.sharpness);
    let mut chart = ChartBuilder::on(area)
        .caption(&title, ("sans-serif", 20))
        .margin(16)
        .x_label_area_size(42)
        .y_label_area_size(58)
        .build_cartesian_2d((1e2..1e6).log_scale(), (1e-8..1.0).log_scale())?;
    let power = |value: &f64| format!("{value:.0e}");
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(225, 225, 225))
        .label_style(("sans-serif", 15))
        .x_desc("steps T")
        .y_desc("mean of f - f*")
        .x_label_formatter(&power)
        .y_label_formatter(&power)
        .draw()?;

    let mut is_steep = true;
    // On a cone this small, `block` projects at every step, so it would be no fair comparison.
    for (method, needed, colour) in
        METHODS.into_iter().filter(|entry| (entry.0, shape) != (Method::Block, Shape::Cone))
    {
        let curve = measure(&problem, method, most)?;
        let slope = slope(&curve[curve.partition_point(|point| point.0 < SETTLED)..]);
        is_steep &= slope <= needed || problem.sharpness < BLUNT;
        println!("{title:34} {method:12} slope {slope:.2}, last error {:.1e}", curve[curve.len() - 1].1);
        let style = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(curve, style))?
            .label(format!("{method}, slope {slope:.2}"))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerLeft)
        .label_font(("sans-serif", 15))
        .draw()?;
    Ok(is_steep)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("name the SVG file to write")?;
    let is_quick = std::env::args().any(|word| word == "--quick");
    let (mut svg, mut is_steep) = (String::new(), true);
    {
        let page = SVGBackend::with_string(&mut svg, (960, 760)).into_drawing_area();
        page.fill(&WHITE)?;
        for (area, (shape, name)) in page.split_evenly((2, 2)).iter().zip(SHAPES) {
            is_steep &= panel(area, shape, name, if is_quick { 40_000 } else { 1_000_000 })?;
        }
        page.present()?;
    }
    std::fs::write(path, svg)?;
    if is_steep || is_quick { Ok(()) } else { Err("a method converged more slowly than it should".into()) }
}
