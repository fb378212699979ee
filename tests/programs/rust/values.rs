use std::collections::HashMap;

#[derive(Debug)]
enum Shape {
    Circle { radius: u32 },
    Empty,
}

fn main() {
    let numbers = vec![11, 22, 33];
    let name = String::from("ada");
    let some = Some(55);
    let none: Option<i32> = None;
    let word = Some(String::from("hi"));
    let ages = HashMap::from([(String::from("grace"), 85)]);
    let shapes = [Shape::Circle { radius: 4 }, Shape::Empty];
    let huge = vec![7u32; 1_000_000];
    println!("{numbers:?} {name} {some:?} {none:?} {word:?} {ages:?} {shapes:?} {}", huge.len()); // mark: values
}
