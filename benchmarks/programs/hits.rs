use std::time::Instant;

fn main() {
    let hits: i64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let (mut total, mut began) = (0.0, Instant::now());
    for i in -1..hits {
        let half = i as f64 / 2.0;
        total += half; // mark: hit
        if i < 0 {
            began = Instant::now(); // The first hit sets the trace up.
        }
    }
    println!("ns {} {}", began.elapsed().as_nanos() / hits as u128, total);
}
