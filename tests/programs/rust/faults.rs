use std::sync::Mutex;

struct Shelf {
    items: Vec<i32>,
    size: usize,
}

impl Shelf {
    fn last(&self) -> i32 {
        let bonus = 7;
        self.items[self.size] + bonus // mark: nil
    }
}

fn search(mut low: i32, high: i32) -> u64 {
    let mut tries = 0;
    while low < high {
        low = (low + high) / 2;
        tries += 1;
    }
    tries
}

fn main() {
    let shelf = Shelf { items: vec![1, 2], size: 2 };
    let accounts = Mutex::new(0);
    match std::env::args().nth(1).unwrap().as_str() {
        "nil" => drop(shelf.last()),
        "caught" => drop(std::panic::catch_unwind(|| shelf.last())),
        "thread" => drop(std::thread::spawn(move || shelf.last()).join().unwrap()),
        "spin" => drop(search(3, 4)),
        "input" => drop(std::io::stdin().read_line(&mut String::new())),
        _ => {
            let first = accounts.lock().unwrap();
            let again = accounts.lock().unwrap();
            drop((first, again));
        }
    }
}
