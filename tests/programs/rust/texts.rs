struct Row { name: String, note: Option<String> }

fn edit(row: &Row) -> usize {
    let mut long = vec![0; 300];
    let mut text = "x".repeat(400);
    bump(&mut long); // mark: bump
    text.push('y'); // mark: push
    let size = row.name.len(); // mark: size
    size + long.len() + text.len()
}

fn bump(items: &mut Vec<i32>) {
    items[250] += 1;
}

fn main() {
    let got = String::from("a\nb");
    let crlf = "7\r\n";
    let gaps = "a  b\t\"c\" \\n";
    let odd = String::from("é\0日 0x007 std::Foo");
    let list = vec!["a\nb", "c  d"];
    let row = Row { name: got.clone(), note: Some("x\ty".into()) };
    edit(&row);
    let lent = &got;
    assert!(got == crlf && gaps == *lent && gaps == odd && list.is_empty() && row.note.is_none()); // mark: texts
}
