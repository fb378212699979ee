let count = 0;

async function tick() {
  count += 1;
  const gate = await fetch("/gate");
  if (gate.status === 200) {
    await fetch("/through"); // mark: gate
  }
  setTimeout(tick, 50);
}

tick();
