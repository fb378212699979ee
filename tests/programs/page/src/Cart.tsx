import { type MouseEvent, useState } from "react";
import { discounted, type Item, total } from "./prices";

export function Cart({ owner }: { owner: string }) {
  const [items, setItems] = useState<Item[]>([{ name: "tea", price: 4 }]);
  const sum = total(items); // mark: render
  const title = `${owner} owes ${sum}`; // mark: title

  function add(event: MouseEvent) {
    const item: Item = { name: "jam", price: 6 }; // mark: clicked
    setItems([...items, item]); // mark: set
    console.log("added", item.name, event.type); // mark: logged
  }

  function pay() {
    const code = "spring";
    console.log("paid", discounted(sum, code)); // mark: pay
  }

  async function save() {
    const response = await fetch("/api/cart", { method: "POST" });
    throw new Error(`not saved: ${response.status}`); // mark: rejects
  }

  function tax() {
    const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
    worker.onmessage = (message) => console.log("tax", message.data);
    worker.postMessage(sum);
  }

  return (
    <main>
      <h1>{title}</h1>
      <button id="add" onClick={add}>Add</button>
      <button id="pay" onClick={pay}>Pay</button>
      <button id="save" onClick={save}>Save</button>
      <button id="tax" onClick={tax}>Tax</button>
    </main>
  );
}
