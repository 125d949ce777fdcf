//! Any text as a `--require` of a linear model, and as a shape, a slope or a `--require` of a shape model.

#![no_main]

use oneproj::{Loss, Matrix};
use oneproj_fuzz::Heap;
use oneproj_models::linear::{Features, LinearOptions, LinearProblem};
use oneproj_models::shape::{Frame, ShapeOptions, ShapeProblem};
use oneproj_models::{Columns, Constraints, Error, Response, Targets};

#[global_allocator]
static HEAP: Heap = Heap::of_megabytes(8);

const NAMES: [&str; 6] = ["a", "b", "B", "floor area", "x<=`y`[m]", "größe"];
const VALUES: [f64; 12] = [0.0, 1.0, 5.0, -1.0, 2.0, 1e300, 1.0, 1.0, 2.0, 1e-300, 3.0, -4.0];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, Ok(text))) = input.split_first().map(|(first, rest)| (first, str::from_utf8(rest)))
    else {
        return;
    };
    let columns = match choice & 8 {
        0 => Columns::Named(NAMES.map(String::from).into()),
        _ => Columns::Numbered { first: Some(1), count: NAMES.len() },
    };
    let values = Matrix::dense(2, NAMES.len(), &VALUES[..]).unwrap();
    let response = Response::new(Targets::Numbers(vec![0.0, 1.0].into()));

    let mut shapes = ShapeOptions::default();
    shapes.loss = Loss::Poisson;
    shapes.categorical.push(if choice & 8 == 0 { "B" } else { "x3" }.into());
    let rules = match choice % 8 {
        0 => &mut shapes.increasing,
        1 => &mut shapes.convex,
        2 => &mut shapes.slopes,
        3 | 4 => &mut shapes.require,
        _ => {
            let problem = LinearProblem::new(
                Features::new(values, columns).unwrap(),
                response,
                LinearOptions::default(),
            );
            // Any other error would be about rows that the parser should not have made.
            match problem.unwrap().subject_to(Constraints::default().require(text)) {
                Ok(_) => {}
                Err(Error::Requirement { text: quoted, cause }) => {
                    assert!(quoted == text && !cause.is_empty())
                }
                Err(other) => panic!("{other}"),
            }
            return;
        }
    };
    rules.extend(text.lines().map(String::from));
    if let Err(error) = ShapeProblem::new(Frame::from_matrix(columns, &values).unwrap(), response, shapes) {
        assert!(
            matches!(&error, Error::Invalid(cause) | Error::Requirement { cause, .. } if !cause.is_empty()),
            "{error}"
        );
    }
});
