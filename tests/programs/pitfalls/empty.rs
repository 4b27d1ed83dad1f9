// Only Rust's start-up and shut-down code runs.
// expect: clean
fn main() {}
