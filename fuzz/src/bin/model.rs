//! A model file that opens can be shown, applied and saved again.

#![no_main]

/// The command line is no library, so its modules are compiled into this target.
#[allow(dead_code)]
#[path = "../../../crates/oneproj-cli/src"]
mod cli {
    pub mod commands;
    pub mod failure;
    pub mod fitting;
    pub mod input;
    pub mod output;
}

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::{Args, Command};
use cli::commands::{apply, show};
use cli::{failure, fitting, input, output};
use oneproj_fuzz::{Heap, file, mutation, scratch};
use oneproj_models::report::text;
use oneproj_models::{Error, Model};

#[global_allocator]
static HEAP: Heap = Heap::of_megabytes(32);

/// The columns of all the seeds: within, beyond and missing from what those were fitted to.
const TABLE: &[u8] = b"a,b,x,kind,e\n0,1,-9,van,1\n1,0,2.5,boat,2\n3,-2,NA,,1\n-1,7,99,car,3\n";
const LIBSVM: &[u8] = b"1 1:2.5\n0 2:-1\n";

static SHOW: LazyLock<show::Arguments> = LazyLock::new(|| {
    let outputs = [("--html", "page"), ("--csv", "csv"), ("--sql", "sql"), ("--xlsx", "xlsx")];
    let outputs = outputs.into_iter().flat_map(|(flag, name)| [flag.into(), scratch(name)]);
    arguments([scratch("model")].into_iter().chain(outputs))
});
static APPLY: LazyLock<[apply::Arguments; 3]> = LazyLock::new(|| {
    let (table, libsvm) = (file("table", TABLE), file("libsvm", LIBSVM));
    [(&table, "out.csv"), (&table, "out.npy"), (&libsvm, "out.npy")]
        .map(|(data, out)| arguments([scratch("model"), data.clone(), "-o".into(), scratch(out)]))
});

fn arguments<A: Args>(words: impl IntoIterator<Item = PathBuf>) -> A {
    let command = A::augment_args(Command::new("oneproj").no_binary_name(true));
    A::from_arg_matches(&command.get_matches_from(words)).unwrap()
}

fn succeeds(outcome: failure::Result<ExitCode>) -> bool {
    outcome.inspect_err(|failure| assert!(!failure.0.is_empty())).is_ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::load(&file("model", bytes)).inspect_err(|error| {
        assert!(matches!(error, Error::Format { cause, .. } if !cause.is_empty()));
    }) else {
        return;
    };
    Model::from_bytes(&model.to_bytes().unwrap()).unwrap();

    if succeeds(show::run(&SHOW)) {
        assert!(!fs::read_to_string(scratch("page")).unwrap().contains("<script"));
    }
    let array = file("out.npy", b"");
    for arguments in APPLY.iter() {
        if succeeds(apply::run(arguments)) {
            // The header is text of a multiple of eight bytes, none of which read as NaN.
            let bytes = fs::read(&array).unwrap();
            assert!(!bytes.as_chunks().0.iter().any(|&number| f64::from_le_bytes(number).is_nan()));
        }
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
