// Scoped threads fill borrowed parts of a vector, which main reads once the scope has ended.
// expect: clean
fn main() {
    let mut squares = vec![0usize; 64];
    for round in 0..10 {
        std::thread::scope(|scope| {
            for part in squares.chunks_mut(16) {
                scope.spawn(move || part.iter_mut().for_each(|square| *square += round * round));
            }
        });
    }
    println!("{}", squares.iter().sum::<usize>());
}
