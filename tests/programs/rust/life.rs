fn fact(n: i32) -> i32 {
    if n < 2 {
        return 1;
    }
    n * fact(n - 1)
}

fn sum(count: i32) -> i32 {
    let mut total = 0;
    for i in 0..count {
        total += i % 3; // mark: long
    }
    total
}

fn half(n: i32) -> Option<i32> {
    let part = n / 2;
    Some(part)
}

fn main() {
    fact(4);
    sum(300000);
    half(6);
}
