//! The `oneproj` command line.

fn main() {}
