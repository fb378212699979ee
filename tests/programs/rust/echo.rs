fn answer(number: i32) {
    let doubled = number * 2; // mark: answer
    println!("{}", doubled);
}

fn main() {
    println!("{} {}", std::env::args().nth(1).unwrap_or_default(), std::env::var("WORD").unwrap_or_default());
    for line in std::io::stdin().lines() {
        answer(line.unwrap().parse().unwrap());
    }
}
