use std::collections::HashMap;

fn main() {
    let numbers = vec![11, 22, 33];
    let name = String::from("ada");
    let some = Some(55);
    let none: Option<i32> = None;
    let ages = HashMap::from([(String::from("grace"), 85)]);
    println!("{numbers:?} {name} {some:?} {none:?} {ages:?}"); // mark: values
}
