//! `.npy` output and CSV cells.

use oneproj_io::{csv_text, write_npy};

#[test]
fn npy_has_an_aligned_header_and_checks_the_shape() {
    let mut bytes = Vec::new();
    write_npy(&mut bytes, &[1], &[1.0]).unwrap();
    let header = format!("{:117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (1, ), }");
    assert_eq!(bytes, [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &1_f64.to_le_bytes()].concat());
    crate::assert_fails(write_npy(Vec::new(), &[2, 2], &[1.0]), "1 values do not fill the shape [2, 2]");
}

#[test]
fn a_cell_is_never_a_formula() {
    for (text, expected) in [
        ("van", "van"),
        ("-1", "-1"),
        ("+1", "+1"),
        ("-2.5e-3", "-2.5e-3"),
        ("<=50K", "<=50K"),
        ("=1+1", "'=1+1"),
        ("-1+A1", "'-1+A1"),
        ("-inf", "'-inf"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" =A1", "' =A1"),
        ("\tA1", "\"'\tA1\""),
        ("a;=A1", "\"a;=A1\""),
        ("=\"a\",b", "\"'=\"\"a\"\",b\""),
        ("", "\"\""),
    ] {
        assert_eq!(csv_text(text), expected);
    }
}
