//! Predictions.

use crate::support::{Folder, assert_close, csv, doubles, npy, sample};

fn column(output: &str, index: usize) -> Vec<&str> {
    output.lines().skip(1).map(|line| line.split(',').nth(index).unwrap()).collect()
}

fn numbers(output: &str, index: usize) -> Vec<f64> {
    column(output, index).iter().map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn columns_match_by_name_and_every_output_holds_the_same_bits() {
    let rows = sample(50);
    let folder = Folder::with(csv("a,b,c,y", &rows));
    let model = folder.fit("data.csv --target y");
    let printed = folder.succeed("apply model data.csv");
    assert!(printed.starts_with("prediction\n"));
    let [wa, wb, wc] = model.weights[..] else { panic!("three weights") };
    let expected: Vec<f64> =
        rows.iter().map(|[a, b, c, _]| wa * a + wb * b + wc * c + model.intercept).collect();
    assert_close(&numbers(&printed, 0), &expected, 1e-14);

    let shuffled: String = rows.iter().map(|[a, b, c, _]| format!("{c},text,{a},{b}\n")).collect();
    folder.write("new.csv", format!("C,note,a,b\n{shuffled}"));
    assert_eq!(folder.succeed("apply model new.csv -o out.csv"), "");
    assert_eq!(folder.text("out.csv"), printed);

    folder.write(
        "new.npy",
        npy("(50, 3)", &rows.iter().flat_map(|row| &row[..3]).copied().collect::<Vec<_>>()),
    );
    folder.succeed("apply model new.npy -o out.npy");
    let bytes = folder.read("out.npy");
    let (header, values) = bytes.split_at(bytes.len() - 8 * 50);
    assert!(String::from_utf8_lossy(header).replace(' ', "").contains("(50,)"));
    assert_eq!(doubles(values), numbers(&printed, 0));
}

#[test]
fn a_classifier_gives_the_original_labels_and_the_probability_of_the_last() {
    for (first, last) in [("<=50K", ">50K"), ("9", "10"), ("-1", "1")] {
        let group = |x, common, rare| format!("{x},{common}\n").repeat(3) + &format!("{x},{rare}\n");
        let folder = Folder::with(format!("x,y\n{}{}", group(1, last, first), group(-1, first, last)));
        folder.write("new.csv", "x\n1\n-1\n");
        folder.fit("data.csv --target y --loss logistic");
        let printed = folder.succeed("apply model new.csv");
        assert!(printed.starts_with("prediction,probability\n"));
        assert_eq!(column(&printed, 0), [last, first]);
        assert_close(&numbers(&printed, 1), &[0.75, 0.25], 1e-3);

        folder.succeed("apply model new.csv -o out.npy");
        let bytes = folder.read("out.npy");
        let (labels, chances) =
            ([last.parse().unwrap_or(1.0), first.parse().unwrap_or(0.0)], numbers(&printed, 1));
        assert_eq!(doubles(&bytes[bytes.len() - 32..]), [labels[0], chances[0], labels[1], chances[1]]);

        folder.succeed("linear data.csv --target y --loss hinge -o model");
        assert_eq!(folder.succeed("apply model new.csv"), format!("prediction\n{last}\n{first}\n"));
    }
}

#[test]
fn labels_and_names_are_never_live_formulas() {
    let folder = Folder::with("=A1,y\n1,\"a,b\"\n-1,=1+1\n");
    folder.fit("data.csv --target y --loss logistic --l2 1");
    let printed = folder.succeed("apply model data.csv");
    assert!(printed.contains("\n\"a,b\",") && printed.contains("'=1+1"), "{printed}");
    folder.succeed("show model --csv weights.csv");
    assert!(folder.text("weights.csv").contains("'=A1"));
}

#[test]
fn offset_and_exposure_are_needed_and_used_but_weights_are_not() {
    let folder = Folder::with("x,y,o,e,w\n0,4,0,2,1\n1,3,0,0.5,2\n");
    folder.fit("data.csv --target y --loss poisson --offset o --exposure e --weight w");
    folder.write("new.csv", format!("e,x,o\n10,0,0\n1,1,{}\n", 2.0_f64.ln()));
    assert_close(&numbers(&folder.succeed("apply model new.csv"), 0), &[20.0, 12.0], 1e-3);

    folder.write("new.csv", "x,o\n0,0\n");
    folder.refuse("apply model new.csv", &["new.csv", "\"e\""]);
    folder.write("new.csv", "x,o,e\n0,0,1\n0,0,-1\n");
    folder.refuse("apply model new.csv", &["new.csv", "line 3", "exposure"]);
    folder.write("new.npy", npy("(1, 1)", &[0.0]));
    folder.refuse("apply model new.npy", &["new.npy", "offset"]);
}

#[test]
fn a_libsvm_model_remembers_its_first_index_and_its_width() {
    let folder = Folder::with("");
    folder.write("data.svm", "3 0:1\n1 1:1\n-2 2:1\n");
    folder.fit("data.svm --no-intercept");
    folder.write("new.svm", "0 1:1\n0\n0 1:2\n");
    assert_close(&numbers(&folder.succeed("apply model new.svm"), 0), &[1.0, 0.0, 2.0], 1e-4);
    folder.write("new.csv", "x2,x0,x1\n1,0,0\n");
    assert_close(&numbers(&folder.succeed("apply model new.csv"), 0), &[-2.0], 1e-4);
    folder.write("new.svm", "0 1:1\n0 3:1\n");
    folder.refuse("apply model new.svm", &["new.svm", "line 2", "--width"]);
}

#[test]
fn data_that_does_not_fit_the_model_is_refused() {
    let folder = Folder::with(csv("a,b,c,y", sample(10)));
    folder.fit("data.csv --target y");
    folder.write("out.csv", "precious");
    folder.write("short.csv", "a,c\n1,2\n");
    folder.write("gap.csv", "a,b,c\n1,2,3\n1,,3\n");
    folder.write("short.npy", npy("(1, 2)", &[1.0, 2.0]));
    folder.refuse("apply model short.csv -o out.csv", &["short.csv", "\"b\""]);
    folder.refuse("apply model gap.csv -o out.csv", &["gap.csv", "line 3", "missing"]);
    folder.refuse("apply model short.npy -o out.csv", &["short.npy", "2 features", "has 3"]);
    folder.refuse("apply model data.csv -o out.xlsx", &["out.xlsx", ".csv or .npy"]);
}
