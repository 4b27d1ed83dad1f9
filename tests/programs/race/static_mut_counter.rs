// Two Rust threads add to a static mut through unsafe code before they meet at a barrier, so the
// additions are unordered.
// expect: race
use std::hint::black_box;
use std::sync::Barrier;
use std::thread;

static mut TOTAL: u64 = 0;
static RECORDED: Barrier = Barrier::new(2);

#[inline(never)]
fn record(amount: u64) {
    unsafe { TOTAL += amount }; // RACE
    RECORDED.wait();
}

fn main() {
    let a = thread::spawn(|| record(black_box(3)));
    let b = thread::spawn(|| record(black_box(4)));
    a.join().unwrap();
    b.join().unwrap();
    black_box(unsafe { TOTAL });
}
