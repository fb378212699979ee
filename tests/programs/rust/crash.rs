fn pick(items: &[i32], index: usize) -> i32 {
    items[index] // mark: crash
}

fn main() {
    pick(&[], 7);
}
