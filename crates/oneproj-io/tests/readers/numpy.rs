//! `.npy` and `.npz`.

use std::io::{Cursor, Write};

use crate::*;

fn npy(element: &str, is_fortran: bool, shape: &str, body: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': {element}, 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x02\0", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), body].concat()
}

fn list(values: &[f64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    oneproj_io::write_npy(&mut bytes, &[values.len()], values).unwrap();
    bytes
}

fn npz(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_element_type_reads_in_either_byte_order() {
    for (element, little, expected) in [
        ("f2", &[0x00, 0xBE][..], -1.5),
        ("f4", &0.25_f32.to_le_bytes(), 0.25),
        ("f8", &0.1_f64.to_le_bytes(), 0.1),
        ("i1", &[0xFE], -2.0),
        ("i2", &(-300_i16).to_le_bytes(), -300.0),
        ("i4", &(-70_000_i32).to_le_bytes(), -7e4),
        ("i8", &(-5_000_000_000_i64).to_le_bytes(), -5e9),
        ("u1", &[0xFE], 254.0),
        ("u2", &60_000_u16.to_le_bytes(), 6e4),
        ("u4", &4_000_000_000_u32.to_le_bytes(), 4e9),
        ("u8", &10_000_000_000_000_000_000_u64.to_le_bytes(), 1e19),
        ("b1", &[1], 1.0),
    ] {
        let big: Vec<_> = little.iter().rev().copied().collect();
        assert_eq!(vector(npy(&format!("'<{element}'"), false, "1,", little)), Ok(vec![expected]));
        assert_eq!(vector(npy(&format!("'>{element}'"), false, "1,", &big)), Ok(vec![expected]));
    }
}

#[test]
fn shape_and_order_place_the_elements() {
    let read = |is_fortran, shape| {
        rows(&matrix(npy("'|u1'", is_fortran, shape, &[1, 2, 3, 4, 5, 6])).unwrap().matrix)
    };
    assert_eq!(read(false, "2, 3"), [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(read(true, "2L, 3L"), [[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]);
    assert_eq!(read(false, "6,"), [[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]]);
    assert_eq!(rows(&arrays(gzip(list(&[1.0, 2.0]))).features), [[1.0], [2.0]]);
}

#[test]
fn archives_from_numpy_and_scipy_hold_the_same_matrix() {
    let expected = [[1.5, 0.0, -2.0], [0.0, 0.0, 4.0]];
    for name in ["lone.npz", "csr.npz", "csc.npz", "coo.npz", "dia.npz", "bsr.npz"] {
        assert_eq!(rows(&matrix(fixture(name)).unwrap().matrix), expected, "{name}");
        let read = arrays(gzip(fixture(name)));
        assert_eq!((rows(&read.features), read.labels), (expected.map(Vec::from).into(), None), "{name}");
    }
    let read = arrays(fixture("labelled.npz"));
    assert_eq!(rows(&read.features), expected);
    assert_eq!(cells(&read.labels.unwrap()), ["'café'", "'tea'"]);
    assert!(read.origin.locate(1).ends_with("file, row 1 (counted from 0)"));
}

#[test]
fn compressed_rows_may_be_unsorted_but_not_out_of_bounds() {
    let csr = |indptr: &[f64], indices: &[f64]| {
        let format = npy("'|S3'", false, "", b"csr");
        let (shape, data) = (list(&[1.0, 2.0]), list(&[1.0, 2.0, 4.0]));
        matrix(npz(&[
            ("format", format),
            ("shape", shape),
            ("data", data),
            ("indptr", list(indptr)),
            ("indices", list(indices)),
        ]))
    };
    assert_eq!(rows(&csr(&[0.0, 3.0], &[1.0, 0.0, 1.0]).unwrap().matrix), [[2.0, 5.0]]);
    assert_fails(csr(&[0.0, 3.0], &[0.0, 1.0, 2.0]), "entry (0, 2) lies outside the 1 x 2 matrix");
    assert_fails(csr(&[0.0, 3.0], &[0.0, 1.0]), "the indices and the values differ in number");
    assert_fails(csr(&[0.0, 9.0], &[0.0, 1.0, 1.0]), "indptr does not match");
    assert_fails(csr(&[0.0, 3.0], &[0.0, -1.0, 1.0]), "holds -1, which is no index");
}

#[test]
fn unusable_arrays_are_refused() {
    let huge = npy("'<f8'", false, "1000000, 1000000", &[0; 8]);
    for (bytes, expected) in [
        (huge.clone(), "which is more than the file holds"),
        (npz(&[("X", huge.clone())]), "which is more than the file holds"),
        (gzip(&huge), "claims more than the file holds"),
        (npy("'<f8'", false, "4294967296, 4294967296", &[]), "more than the file holds"),
        (b"\x93NUMPY\x02\0\xFF\xFF\xFF\xFF{".to_vec(), "claims more than the file holds"),
        (npy("'<f8'", false, "99999999999, 0", &[]), "the matrix has no columns"),
        (npy("'<f8'", false, "0, 3", &[]), "there are no rows"),
        (npy("'|u1'", false, "1, 1, 1", &[1]), "reshape it to two dimensions"),
        (npy("'<c8'", false, "1,", &[0; 8]), "elements of type \"c8\" cannot be used"),
        (npy("[('a', '<f8')]", false, "1,", &[0; 8]), "structured array"),
        ([list(&[1.0]), list(&[2.0])].concat(), "more data follows the array"),
        (list(&[1.0, f64::NAN]), "file, row 1 (counted from 0): column 0 is NaN"),
        (fixture("objects.npz"), "file, array \"y\": this is an object array, which is never unpickled"),
        (npz(&[("a", list(&[1.0])), ("b", list(&[1.0]))]), "(\"a\", \"b\"); name the features X"),
        (npz(&[("X", list(&[1.0])), ("y", list(&[1.0, 2.0]))]), "1 rows of features but 2 labels"),
        (
            npz(&[("X", list(&[1.0])), ("y", list(&[f64::NAN]))]),
            "array \"y\", row 0 (counted from 0): the value is missing",
        ),
        (npz(&[("xl/workbook", Vec::new())]), "save it as .xlsx or CSV"),
    ] {
        assert_fails(data(bytes), expected);
    }
    assert_fails(vector(list(&[f64::INFINITY, f64::NAN])), "row 1 (counted from 0): the value is NaN");
}

#[test]
fn a_flipped_bit_fails_the_checksum() {
    let mut bytes = fixture("lone.npz");
    let at = bytes.windows(8).position(|window| window == 1.5_f64.to_le_bytes()).unwrap();
    bytes[at] ^= 1;
    assert_fails(matrix(bytes), "the file is damaged");
}
