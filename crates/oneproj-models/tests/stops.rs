//! Interrupts fits on a stream in each of their passes.

use std::ops::ControlFlow;

use oneproj::{Loss, Matrix, Progress, Settings, Status};
use oneproj_models::linear::{Features, LinearOptions};
use oneproj_models::shape::{Frame, ShapeOptions, Values};
use oneproj_models::stream::{Chunk, Chunks, Stream, Take, Task};
use oneproj_models::{Columns, Constraints, Model, Offsets, Response, Result, Targets};

const ROWS: usize = 300;

struct Held(Vec<Chunk<'static>>);

impl Chunks for Held {
    fn read(&mut self, take: &mut Take) -> Result<()> {
        for chunk in &self.0 {
            if take(chunk)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn is_repeatable(&self) -> bool {
        true
    }
}

fn columns() -> Columns {
    Columns::Named(vec!["a".into(), "b".into()])
}

fn frame(values: &[f64]) -> Frame<'static> {
    let column = |at| Values::Numbers(values.iter().copied().skip(at).step_by(2).collect());
    Frame::new(columns(), vec![column(0), column(1)]).unwrap()
}

/// Rows whose target rises with `a` and falls with `b`.
fn chunk(seed: usize, loss: Loss, is_shape: bool) -> Chunk<'static> {
    let draw = |row: usize, root: f64| ((seed * ROWS + row) as f64 * root.sqrt()).fract();
    let values: Vec<f64> = (0..ROWS).flat_map(|row| [draw(row, 2.0), draw(row, 3.0)]).collect();
    let targets = (0..ROWS).map(|row| {
        let y = 1.0 + 2.0 * draw(row, 2.0) - draw(row, 3.0) + 2.0 * draw(row, 5.0);
        if loss.is_classification() { f64::from(y > 2.5) } else { y }
    });
    let response = Response::new(Targets::Numbers(targets.collect()));
    match is_shape {
        true => Chunk::of_frame(frame(&values), response),
        false => {
            Chunk::new(Features::new(Matrix::dense(ROWS, 2, values).unwrap(), columns()).unwrap(), response)
        }
    }
}

/// How much the score rises along `a`, and along `b`.
fn rises(model: &Model) -> [f64; 2] {
    match model {
        Model::Linear(model) => [model.weights()[0], model.weights()[1]],
        Model::Shape(model) => {
            let scores = model.scores(&frame(&[0.0, 0.0, 1.0, 0.0, 0.0, 1.0]), &Offsets::default()).unwrap();
            [scores[1] - scores[0], scores[2] - scores[0]]
        }
        _ => unreachable!(),
    }
}

#[test]
fn a_fit_that_is_stopped_in_any_pass_is_feasible_and_has_learned() {
    for loss in [Loss::Squared, Loss::Logistic, Loss::Poisson, Loss::Quantile { level: 0.5 }] {
        for is_shape in [false, true] {
            let task = if is_shape {
                let mut options = ShapeOptions::default();
                (options.loss, options.increasing) = (loss, vec!["b".into()]);
                Task::shape(options)
            } else {
                let mut options = LinearOptions::default();
                options.loss = loss;
                Task::linear(options, Constraints::default().require("b >= 0"))
            };
            let mut chunks = Held((0..3).map(|seed| chunk(seed, loss, is_shape)).collect());
            for passes in 0..12 {
                let mut observer = |progress: &Progress| match progress.passes >= f64::from(passes) {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                };
                let settings = Settings::default();
                let fit =
                    task.fit(Stream::of_chunks(&mut chunks, &settings, &mut observer).unwrap()).unwrap();
                let ([a, b], report) = (rises(&fit.model.unwrap()), fit.report);
                assert!(matches!(report.status, Status::Interrupted | Status::Converged), "{report:?}");
                assert!(a > 0.1 && b >= 0.0, "{loss:?}, {is_shape}, {passes} passes: {a}, {b}, {report:?}");
            }
        }
    }
}
