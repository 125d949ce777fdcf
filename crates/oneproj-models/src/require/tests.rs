use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const INF: f64 = f64::INFINITY;

type Row = (Vec<(usize, f64)>, f64, f64);

fn columns() -> Columns {
    Columns::Named(["a", "b", "c", "floor area", "x<=y", "größe", "2020_sales"].map(String::from).into())
}

fn rows(text: &str) -> Vec<Row> {
    parse(text, &columns()).unwrap().into_iter().map(|row| (row.terms, row.lower, row.upper)).collect()
}

#[test]
fn both_sides_are_gathered_into_one_row() {
    assert_eq!(rows("a + 2*b <= 1"), [(vec![(0, 1.0), (1, 2.0)], -INF, 1.0)]);
    assert_eq!(rows("a+1>=b*3-2e-1"), [(vec![(0, 1.0), (1, -3.0)], -1.2, INF)]);
    assert_eq!(rows("-(a - c)/4 == .5"), [(vec![(0, -0.25), (2, 0.25)], 0.5, 0.5)]);
    assert_eq!(rows("2*(a + a) = b"), [(vec![(0, 4.0), (1, -1.0)], 0.0, 0.0)]);
    assert_eq!(rows("−1 ≤ A"), [(vec![(0, 1.0)], -1.0, INF)]);
    assert_eq!(rows("a - a <= -1"), [(vec![], -INF, -1.0)]);
}

#[test]
fn a_range_is_one_row_and_any_other_chain_one_for_each_link() {
    assert_eq!(rows("0 <= a - b <= 1"), [(vec![(0, 1.0), (1, -1.0)], 0.0, 1.0)]);
    assert_eq!(rows("3 >= a + 1 >= 0"), [(vec![(0, 1.0)], -1.0, 2.0)]);
    assert_eq!(rows("1 <= a <= 0"), [(vec![(0, 1.0)], 1.0, INF), (vec![(0, 1.0)], -INF, 0.0)]);
    let chain = parse(" 0 <= a <= b<=c ", &columns()).unwrap();
    assert_eq!(chain.iter().map(|row| &row.text).collect::<Vec<_>>(), ["0 <= a", "a <= b", "b<=c"]);
    assert_eq!(chain[2].terms, [(1, 1.0), (2, -1.0)]);
}

#[test]
fn any_name_can_be_quoted() {
    let expected = [(vec![(3, 1.0), (4, -1.0), (5, 1.0), (6, 1.0)], 0.0, INF)];
    assert_eq!(rows("`floor area` - \"x<=y\" + größe + '2020_sales' >= 0"), expected);
}

#[test]
fn a_level_follows_its_category_in_brackets() {
    let names = ["town[New York]", "town[a]b]", "age band[(0, 10]]", "town[St John's]"];
    let columns = Columns::Named(names.map(String::from).into());
    let text = "town[ new york ] + 2*town['a]b'] + 3*`age band`[(0, 10]] <= -town[St John's]";
    assert_eq!(parse(text, &columns).unwrap()[0].terms, [(0, 1.0), (1, 2.0), (2, 3.0), (3, 1.0)]);
    assert_eq!(names.map(spelt), ["town[New York]", "`town[a]b]`", "`age band[(0, 10]]`", "town[St John's]"]);
    for (text, cause) in [
        ("town >= 0", "they are \"town[New York]\""),
        ("town[New Yrok] >= 0", "did you mean \"town[New York]\"?"),
        ("town[Rome >= 0", "never closed"),
    ] {
        let message = parse(text, &columns).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_mistake_is_named() {
    let deep = "(".repeat(100_000);
    for (text, cause) in [
        ("", "expected a name or a number at the end"),
        ("a + b", "expected <=, >= or = at the end"),
        ("a b <= 1", "expected an operator before \"b <= 1\""),
        ("a < 1", "write <="),
        ("a * b <= 1", "not linear"),
        ("1 / a <= 1", "not linear"),
        ("a / 0 <= 1", "divides by zero"),
        ("(a <= 1", "expected \")\""),
        ("1 <= 2", "compares two numbers"),
        ("a <= 1e999", "too large"),
        ("a <= 0,5", "decimal points"),
        ("2a <= 1", "write a product as 2*a"),
        ("`a <= 1", "never closed"),
        ("`floor aera` <= 1", "did you mean \"floor area\"?"),
        ("floor area <= 1", "quote a name such as `floor area`"),
        ("2020_sales <= 1", "quote a name such as `2020_sales`"),
        ("intercept >= 0", "never constrained"),
        (&deep, "nests more than"),
    ] {
        let message = parse(text, &columns()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_spelt_name_and_a_printed_number_read_back(name in "\\PC{1,8}", scale in prop::num::f64::NORMAL) {
        let text = format!("{scale:e} * {} <= 1", spelt(&name));
        let rows = parse(&text, &Columns::Named(vec![name])).unwrap();
        prop_assert_eq!(&rows[0].terms, &[(0, scale)]);
    }

    #[test]
    fn any_text_gives_finite_rows_or_an_error_that_quotes_it(text in "([abé12e.+*/()` ≤−-]|\\[|\\]|<=|>=|=){0,12}") {
        match parse(&text, &columns()) {
            Ok(rows) => prop_assert!(rows.iter().all(|row| row.lower <= row.upper && !row.text.is_empty())),
            Err(error) => prop_assert!(error.to_string().contains(&text)),
        }
    }
}
