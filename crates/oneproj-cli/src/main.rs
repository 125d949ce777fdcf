//! The `oneproj` program.

use std::env;
use std::process::ExitCode;

use oneproj_models::memory::Guarded;

#[global_allocator]
static ALLOCATOR: Guarded = Guarded(oneproj_cli::on_failed_allocation);

fn main() -> ExitCode {
    oneproj_cli::run(env::args_os().collect())
}
