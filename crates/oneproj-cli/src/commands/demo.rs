//! `oneproj demo`: what constraints do for a model that has too little data.
//!
//! The model has one weight for each cell of a grid of schooling by working hours, and is fitted twice:
//! freely, and under the constraint that no step along either axis lowers the score.

use std::io::{self, Write};
use std::process::ExitCode;

use oneproj::{Loss, Matrix, Settings};
use oneproj_models::linear::{Features, LinearModel, LinearOptions, LinearProblem};
use oneproj_models::{Columns, Constraints, Fit, Quality, Response, Targets};

use crate::failure::{Result, bail};
use crate::output;
use crate::text::{rounded, write_pairs};

/// Lines of `age,education_num,hours_per_week,income` under that header. `data/README.md` has the credit.
const TRAINING: &str = include_str!("../../data/census-train.csv");
const TEST: &str = include_str!("../../data/census-test.csv");

/// Each band's name, and the least value in it.
const SCHOOLING: [(&str, u32); 6] = [
    ("no_diploma", 0),
    ("high_school", 9),
    ("some_college", 10),
    ("bachelor", 13),
    ("master", 14),
    ("doctor", 15),
];
const HOURS: [(&str, u32); 6] = [("0h", 0), ("30h", 30), ("40h", 40), ("45h", 45), ("55h", 55), ("65h", 65)];
const CELLS: usize = SCHOOLING.len() * HOURS.len();

/// Keeps the free fit finite in the cells where everyone is of one class.
const L2: f64 = 1e-4;

pub fn run() -> Result<ExitCode> {
    let steps = steps();
    let rising = steps.iter().fold(Constraints::default(), |constraints, &(from, to)| {
        constraints.require(format!("{} <= {}", name(from), name(to)))
    });
    let (free, rising) = (fit(Constraints::default())?, fit(rising)?);
    output::print(|out| tell(out, &free, &rising, &steps))?;
    super::metric::demo::run()?;
    Ok(ExitCode::SUCCESS)
}

fn name(cell: usize) -> String {
    format!("{}_{}", SCHOOLING[cell / HOURS.len()].0, HOURS[cell % HOURS.len()].0)
}

/// The pairs of cells that are one band of schooling or of hours apart.
fn steps() -> Vec<(usize, usize)> {
    let more_schooling = (HOURS.len()..CELLS).map(|cell| (cell - HOURS.len(), cell));
    let more_hours = (0..CELLS).filter(|cell| cell % HOURS.len() > 0).map(|cell| (cell - 1, cell));
    more_schooling.chain(more_hours).collect()
}

/// For each person, a 1 in the column of their cell, and whether they earn over $50,000.
fn people(table: &str) -> Result<(Matrix<'static>, Response<'static>)> {
    let band = |bands: &[(&str, u32)], value: u32| bands.partition_point(|band| band.1 <= value) - 1;
    let (mut entries, mut targets) = (Vec::new(), Vec::new());
    for (row, line) in table.lines().skip(1).enumerate() {
        let cells: Vec<&str> = line.split(',').collect();
        let cell = band(&SCHOOLING, cells[1].parse()?) * HOURS.len() + band(&HOURS, cells[2].parse()?);
        entries.push((row, cell, 1.0));
        targets.push(f64::from(cells[3] == ">50K"));
    }
    Ok((
        Matrix::from_triplets(targets.len(), CELLS, entries)?,
        Response::new(Targets::Numbers(targets.into())),
    ))
}

fn fit(constraints: Constraints<'static>) -> Result<(LinearModel, Quality)> {
    let ((values, response), (test_values, test_response)) = (people(TRAINING)?, people(TEST)?);
    let features = Features::new(values, Columns::Named((0..CELLS).map(name).collect()))?;
    let mut options = LinearOptions::default();
    (options.loss, options.l2) = (Loss::Logistic, L2);
    let problem = LinearProblem::new(features, response, options)?.subject_to(constraints)?;
    match problem.held_out(test_values, test_response)?.fit(&Settings::default(), &mut ())? {
        Fit { model: Some(model), held_out: Some(quality), .. } => Ok((model, quality)),
        Fit { report, .. } => bail!("the demo's fit ended with {}", report.status),
    }
}

fn tell(
    out: &mut dyn Write,
    (free, free_quality): &(LinearModel, Quality),
    (rising, rising_quality): &(LinearModel, Quality),
    steps: &[(usize, usize)],
) -> io::Result<()> {
    let people = TRAINING.lines().count() - 1;
    writeln!(
        out,
        "Who earns over $50,000? A logistic model of {people} people in the 1994 US census (the Adult data"
    )?;
    writeln!(
        out,
        "set of Becker and Kohavi) gives the chance in percent, by schooling and by weekly hours.\n"
    )?;
    writeln!(
        out,
        "Left free, it learns the noise. A * marks a cell where more of either lowers the chance.\n"
    )?;
    write_grid(out, free, steps)?;
    writeln!(out, "\nWith {} constraints that forbid this:\n", steps.len())?;
    write_grid(out, rising, steps)?;

    let (report, binding) = (rising.report(), rising.binding());
    writeln!(out, "\n{} of the constraints bind. These have the largest multipliers:\n", binding.len())?;
    let strongest = binding.iter().take(3).map(|binding| (&binding.text, rounded(binding.multiplier, 2)));
    write_pairs(out, "  ", &strongest.collect::<Vec<_>>())?;
    writeln!(out, "\nOn {} people that neither fit saw:\n", rising_quality.rows)?;
    let score = |quality: &Quality| format!("log-loss {:.4}", quality.loss);
    write_pairs(out, "  ", &[("free", score(free_quality)), ("constrained", score(rising_quality))])?;
    writeln!(out, "\nThe report of the constrained fit:\n")?;
    write_pairs(out, "  ", &crate::fitting::report::lines(report))?;
    writeln!(out, "\nOn your own table:\n")?;
    writeln!(out, "  oneproj linear data.csv --target y --require \"0 <= a <= b\" -o model.safetensors")
}

fn write_grid(out: &mut dyn Write, model: &LinearModel, steps: &[(usize, usize)]) -> io::Result<()> {
    // Far below what the grid shows, and far above the rounding of a constraint that binds.
    const NOTICEABLE: f64 = 1e-9;
    let weights = model.weights();
    let header: String = HOURS.iter().map(|band| format!("{:>6}+", band.0)).collect();
    writeln!(out, "  {:12}{header}", "")?;
    for (row, (schooling, _)) in SCHOOLING.iter().enumerate() {
        let mut line = format!("  {schooling:12}");
        for cell in row * HOURS.len()..(row + 1) * HOURS.len() {
            let falls =
                steps.iter().any(|&(from, to)| to == cell && weights[to] < weights[from] - NOTICEABLE);
            let chance = Loss::Logistic.mean(weights[cell] + model.intercept());
            line += &format!("{:6.0}{}", 100.0 * chance, if falls { '*' } else { ' ' });
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
