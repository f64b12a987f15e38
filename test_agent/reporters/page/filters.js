// Pressed buttons of one sort add cases, and different sorts narrow them.
const buttons = [...document.querySelectorAll("button[data-filter]")];
const search = document.querySelector("input[type=search]");
const cases = [...document.querySelectorAll(".case")];

function apply() {
  const wanted = {};
  for (const button of buttons.filter((each) => each.getAttribute("aria-pressed") === "true")) {
    (wanted[button.dataset.filter] ??= []).push(button.value);
  }
  const text = search.value.trim().toLowerCase();
  for (const entry of cases) {
    const fits = Object.entries(wanted).every(([sort, values]) => values.includes(entry.dataset[sort]));
    entry.hidden = !fits || !entry.dataset.text.toLowerCase().includes(text);
  }
  document.getElementById("none").hidden = cases.some((entry) => !entry.hidden);
}

for (const button of buttons) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    apply();
  });
}
search.addEventListener("input", apply);

// A cell of the grid leads to its result, which may be closed, or hidden by a filter.
for (const link of document.querySelectorAll(".variants a")) {
  link.addEventListener("click", () => Object.assign(document.querySelector(link.hash), { open: true, hidden: false }));
}
