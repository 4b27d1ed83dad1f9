// Workers share a queue and report through a channel, all by futexes and atomics.
use std::sync::{mpsc, Arc, Mutex};
use std::thread;

fn main() {
    let jobs = Arc::new(Mutex::new((1..=200u64).collect::<Vec<_>>()));
    let (sender, receiver) = mpsc::sync_channel(2);
    let workers: Vec<_> = (0..3)
        .map(|_| {
            let (jobs, sender) = (jobs.clone(), sender.clone());
            thread::spawn(move || loop {
                let job = jobs.lock().unwrap().pop();
                match job {
                    Some(job) => sender.send(job * job).unwrap(),
                    None => break,
                }
            })
        })
        .collect();
    drop(sender);
    println!("{}", receiver.iter().sum::<u64>());
    workers.into_iter().for_each(|worker| worker.join().unwrap());
}
