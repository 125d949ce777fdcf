//! A model file that opens can be shown, applied, validated and saved again.

#![no_main]

use std::ffi::OsString;
use std::fs;
use std::sync::LazyLock;

use clap::Parser;
use oneproj_cli::Arguments;
use oneproj_fuzz::{Heap, file, mutation, scratch};
use oneproj_models::{Error, Model};

#[global_allocator]
static HEAP: Heap = Heap::of_megabytes(32);

/// The columns of all the seeds: within, beyond and missing from what those were fitted to.
const TABLE: &[u8] = b"a,b,x,kind,e,day,new,y
0,1,-9,van,1,2024-03-01,true,1
1,0,2.5,boat,2,1999-01-01,false,0
3,-2,0.5,,1,2031-07-09,true,2
-1,7,99,car,3,2024-06-30,false,1
";
const GAPS: &[u8] = b"a,b,x,kind,e,day,new\n0,1,NA,,1,,\n";
const LIBSVM: &[u8] = b"1 1:2.5\n0 2:-1\n";

/// A word in braces is a scratch file.
const LINES: [&str; 10] = [
    "show {model} --html {page} --csv {csv}",
    "show {model} --sql {sql} --xlsx {xlsx}",
    "show {model} --points 600,50,20",
    "validate {model} {table} --html {page}",
    "apply {model} {table} -o {out.csv} --explain --reasons 2",
    "apply {model} {table} -o {out.csv} --interval 0.9",
    "apply {model} {table} -o {out.csv}",
    "apply {model} {table} -o {out.npy}",
    "apply {model} {gaps} -o {out.npy}",
    "apply {model} {libsvm} -o {out.npy}",
];

static COMMANDS: LazyLock<[Arguments; LINES.len()]> = LazyLock::new(|| {
    for (name, bytes) in [("table", TABLE), ("gaps", GAPS), ("libsvm", LIBSVM)] {
        file(name, bytes);
    }
    let word = |word: &str| match word.strip_prefix('{') {
        Some(name) => scratch(name.trim_end_matches('}')).into(),
        None => OsString::from(word),
    };
    LINES.map(|line| Arguments::parse_from(["oneproj"].into_iter().chain(line.split(' ')).map(word)))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::load(&file("model", bytes)).inspect_err(|error| {
        assert!(matches!(error, Error::Format { cause, .. } if !cause.is_empty()));
    }) else {
        return;
    };
    Model::from_bytes(&model.to_bytes().unwrap()).unwrap();

    let (page, array) = (file("page", b""), file("out.npy", b""));
    for command in COMMANDS.iter() {
        assert!(command.run().err().is_none_or(|failure| !failure.0.is_empty()));
        assert!(!fs::read_to_string(&page).unwrap().contains("<script"));
        // The header is text of a multiple of eight bytes, none of which read as NaN.
        let bytes = fs::read(&array).unwrap();
        assert!(!bytes.as_chunks().0.iter().any(|&number| f64::from_le_bytes(number).is_nan()));
    }
});

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    match mutation::of_model(&buffer[..size], seed).filter(|bytes| bytes.len() <= most) {
        Some(bytes) => {
            buffer[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, most),
    }
});
