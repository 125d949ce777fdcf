//! `oneproj demo`: what shapes do for a model that has too little data.
//!
//! One additive model is fitted twice: freely, and so that neither schooling nor hours can lower the score.

use std::io::{self, Write};
use std::process::ExitCode;

use oneproj::{Loss, Settings};
use oneproj_models::report::run;
use oneproj_models::report::shape::describe_shape;
use oneproj_models::shape::{Frame, ShapeModel, ShapeOptions, ShapeProblem, Values};
use oneproj_models::{Columns, Fit, Offsets, Response, Targets};

use crate::failure::{Result, bail};
use crate::output;
use crate::text::write_pairs;

/// Lines of `age,education_num,hours_per_week,income` under that header. `data/README.md` has the credit.
const TRAINING: &str = include_str!("../../data/census-train.csv");
const TEST: &str = include_str!("../../data/census-test.csv");
const COLUMNS: [&str; 3] = ["age", "education_num", "hours_per_week"];

/// The people whose chances are shown: one age, by `education_num` and by hours.
const AGE: f64 = 45.0;
const SCHOOLING: [(&str, f64); 5] =
    [("9th grade", 5.0), ("high school", 9.0), ("some college", 10.0), ("bachelor", 13.0), ("doctor", 16.0)];
const HOURS: [f64; 8] = [20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0];

/// Far less than a fit would choose, so that only the shapes keep the noise out.
const SMOOTHNESS: f64 = 1e-5;

pub fn run() -> Result<ExitCode> {
    let (free, rising) = (fit(&[])?, fit(&COLUMNS[1..])?);
    let grids = [grid(&free)?, grid(&rising)?];
    output::print(|out| tell(out, &free, &rising, &grids))?;
    super::metric::demo::run()?;
    Ok(ExitCode::SUCCESS)
}

fn frame(people: &[[f64; 3]]) -> Result<Frame<'static>> {
    let column = |at: usize| Values::Numbers(people.iter().map(|person| person[at]).collect());
    Ok(Frame::new(
        Columns::Named(COLUMNS.map(String::from).into()),
        (0..COLUMNS.len()).map(column).collect(),
    )?)
}

/// Each person's columns, and whether they earn over $50,000.
fn people(table: &str) -> Result<(Frame<'static>, Response<'static>)> {
    let (mut people, mut targets) = (Vec::new(), Vec::new());
    for line in table.lines().skip(1) {
        let cells: Vec<&str> = line.split(',').collect();
        people.push([cells[0].parse()?, cells[1].parse()?, cells[2].parse()?]);
        targets.push(f64::from(cells[3] == ">50K"));
    }
    Ok((frame(&people)?, Response::new(Targets::Numbers(targets.into()))))
}

fn fit(increasing: &[&str]) -> Result<ShapeModel> {
    let ((frame, response), (test_frame, test_response)) = (people(TRAINING)?, people(TEST)?);
    let mut options = ShapeOptions::default();
    options.loss = Loss::Logistic;
    options.smoothness.push((None, SMOOTHNESS));
    options.increasing = increasing.iter().map(|&name| name.into()).collect();
    let problem = ShapeProblem::new(frame, response, options)?.held_out(test_frame, test_response)?;
    match problem.fit(&Settings::default(), &mut ())? {
        Fit { model: Some(model), .. } => Ok(model),
        Fit { report, .. } => bail!("the demo's fit ended with {}", report.status),
    }
}

fn grid(model: &ShapeModel) -> Result<String> {
    let header: String = HOURS.iter().map(|hours| format!("{hours:6}h")).collect();
    let mut text = format!("  {:12}{header}\n", "");
    for (name, schooling) in SCHOOLING {
        let scores =
            model.scores(&frame(&HOURS.map(|hours| [AGE, schooling, hours]))?, &Offsets::default())?;
        let cell = |at: usize| {
            let mark = if at > 0 && scores[at] < scores[at - 1] { '*' } else { ' ' };
            format!("{:6.0}{mark}", 100.0 * Loss::Logistic.mean(scores[at]))
        };
        text += &format!("  {name:12}{}\n", (0..HOURS.len()).map(cell).collect::<String>().trim_end());
    }
    Ok(text)
}

fn tell(
    out: &mut dyn Write,
    free: &ShapeModel,
    rising: &ShapeModel,
    [before, after]: &[String; 2],
) -> io::Result<()> {
    let (people, shapes) = (rising.summary().rows, &rising.summary().shapes);
    writeln!(
        out,
        "Who earns over $50,000? A model of {people} people in the 1994 US census (the Adult data set of Becker\n\
         and Kohavi) has one curve each for age, schooling and weekly hours, here with hardly any smoothing.\n\
         These are the chances at {AGE}, in percent. A * marks where more hours lower the chance.\n\n{before}\n\
         With constraints that forbid this at every possible input, for schooling too:\n\n{after}"
    )?;
    write_pairs(
        out,
        "  ",
        &shapes.iter().map(|shape| (&shape.text, describe_shape(shape, rising))).collect::<Vec<_>>(),
    )?;
    writeln!(out, "\nOn people that neither fit saw:\n")?;
    let scores = [("free", free), ("constrained", rising)].into_iter().filter_map(|(name, model)| {
        Some((name, format!("log-loss {:.4}", model.history().held_out.as_ref()?.loss)))
    });
    write_pairs(out, "  ", &scores.collect::<Vec<_>>())?;
    writeln!(out, "\nThe report of the constrained fit:\n")?;
    write_pairs(out, "  ", &run::lines(rising.report(), None))?;
    writeln!(
        out,
        "\nOn your own table:\n\n  oneproj shape data.csv --target y --increasing a,b -o model.safetensors\n  \
         oneproj show model.safetensors --html model.html"
    )
}
