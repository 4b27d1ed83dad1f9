// Each function makes one kind of access. The tests call them and watch one location.
use std::sync::atomic::{AtomicI32, Ordering};

#[repr(C)]
pub struct Job {
    stop: AtomicI32,
    plain: i32,
    spare: [i64; 2],
}

#[no_mangle]
pub extern "C" fn method_load(job: &Job) -> i32 {
    job.stop.load(Ordering::Acquire) + 1
}

#[no_mangle]
pub extern "C" fn method_store(job: &Job) {
    job.stop.store(1, Ordering::Release);
}

#[no_mangle]
pub extern "C" fn member_write(job: &mut Job) {
    job.plain = 3;
}
