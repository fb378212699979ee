function add(a, b) {
  const sum = a + b;
  return sum; // mark: sum
}
console.log("loaded in", navigator.userAgent);
document.getElementById("add").onclick = () => {
  console.log("clicked", add(3, 4));
};
