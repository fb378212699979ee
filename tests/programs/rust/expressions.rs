use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone)]
enum State { Idle, Busy }
#[derive(Clone)]
struct Address { city: String, zip: u32 }
#[derive(Clone)]
struct User { name: String, home: Address, scores: Vec<i32>, state: State, age: u32 }

fn visit(name: &str, round: usize) -> usize {
    round + name.len() // mark: visit
}

fn main() {
    let (word, same, blank, essay) = (String::from("apple"), String::from("apple"), String::new(), "x".repeat(300));
    let view: &str = &word;
    let (numbers, none, many) = (vec![11, 22, 33], Vec::<i32>::new(), vec![7; 40]);
    let slice = &numbers[1..];
    let queue = VecDeque::from([1.5, 2.5]);
    let ages = HashMap::from([(String::from("ada"), 36), (String::from("grace"), 85)]);
    let seen = HashSet::from([3, 5]);
    let home = Address { city: "London".into(), zip: 1815 };
    let ada = User { name: "ada".into(), home, scores: vec![1, 2], state: State::Busy, age: 36 };
    let users = vec![ada.clone()];
    let (owned, shared, lent) = (Box::new(ada.clone()), Arc::new(ada.clone()), &ada);
    let cell = Rc::new(RefCell::new(vec![9]));
    let (some, nothing, label) = (Some(5), None::<i32>, Some(String::from("hi")));
    let failed: Result<i32, String> = Err("no".into());
    let (i, pair, ratio) = (1usize, (4, "four"), 0.1f32);
    let mut total = 0; // mark: ready
    for (round, name) in ["a", "b", "a"].iter().enumerate() {
        total += visit(name, round + 1);
    }
}
