import { api, onSubmit, say } from "./api.js";

const main = document.querySelector("main");
const copyOf = (id) => document.getElementById(id).content.cloneNode(true);

function rowOf(item) {
  const row = copyOf("row").firstElementChild;
  row.id = `item-${item.id}`;
  Object.assign(row.querySelector("a"), { textContent: item.name, href: `#/items/${item.id}` });
  row.cells[1].textContent = item.count;
  row.querySelector("button").onclick = async () => {
    if (!confirm(`Delete ${item.name}?`)) return say("Nothing was deleted");
    await api("DELETE", `items/${item.id}`);
    await showList();
    say("Deleted one item");
  };
  return row;
}

async function showList() {
  const items = await api("GET", "items"), view = copyOf("list"), file = view.querySelector("[type=file]");
  view.querySelector("tbody").append(...items.map(rowOf));
  onSubmit(view.querySelector("form"), async (fields) => {
    const { id } = await api("POST", "items", fields);
    location.hash = `#/items/${id}`;
  });
  view.querySelector("#import").onclick = () => file.click();
  file.onchange = async () => {
    const { ids } = await api("POST", "import", file.files[0]);
    await showList();
    say(`Imported ${ids.length} items`);
  };
  view.querySelector("#export").onclick = async () => {
    const href = URL.createObjectURL(await api("GET", "export"));
    Object.assign(document.createElement("a"), { href, download: "stores.csv" }).click();
  };
  main.replaceChildren(view);
}

async function showItem(id) {
  const item = await api("GET", `items/${id}`), view = copyOf("item");
  view.querySelector("h1").textContent = item.name;
  view.querySelector("p").textContent = `Stock number ${id}: ${item.count} on board`;
  view.querySelector("iframe").src = `note.html?${id}`;
  main.replaceChildren(view);
}

function route() {
  const id = location.hash.match(/^#\/items\/(\d+)$/)?.[1];
  say("");
  (id ? showItem(id) : showList()).catch((error) => say(error.message));
}
addEventListener("hashchange", route);
route();
