//! Reads a table once, for `benchmarks/run reading`: `read FILE THREADS`.
//!
//! Prints the seconds that took, and the sum of all its numbers.

use std::error::Error;
use std::time::Instant;

use oneproj_io::{Column, Data, ReadOptions, read_data};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, file, threads] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a file and a number of threads".into());
    };
    let mut options = ReadOptions::default();
    options.threads = threads.parse()?;
    let clock = Instant::now();
    let Data::Table(table) = read_data(file.as_ref(), &options)? else { return Err("not a table".into()) };
    let (seconds, mut sum) = (clock.elapsed().as_secs_f64(), 0.0);
    for index in 0..table.names().len() {
        if let Column::Numbers(numbers) = table.column(index)? {
            sum += numbers.iter().filter(|number| !number.is_nan()).sum::<f64>();
        }
    }
    println!("{seconds} {sum}");
    Ok(())
}
