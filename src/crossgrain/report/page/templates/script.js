// The page is whole without this. It filters the look-up, names the heatmap's cells, and opens things.
const all = (selector) => [...document.querySelectorAll(selector)];
const find = document.getElementById("find");
const filter = () => {
  for (const entry of all(".lookup > details")) {
    const name = entry.querySelector("b").textContent.toLowerCase();
    entry.hidden = !name.includes(find.value.trim().toLowerCase());
  }
};
if (find) {
  find.hidden = false;
  find.addEventListener("input", filter);
}
addEventListener("click", (event) => {
  const link = event.target.closest("a.name");
  if (!link) return;
  find.value = "";
  filter();
  document.querySelector(link.getAttribute("href")).parentElement.open = true;
});
addEventListener("beforeprint", () => all("details.more, details.diagnostics").forEach((d) => (d.open = true)));

for (const map of all(".heatmap")) {
  const names = JSON.parse(map.dataset.names);
  const percents = atob(map.dataset.percents);
  const output = map.querySelector("output");
  output.hidden = false;
  for (const view of map.querySelectorAll("svg")) {
    const order = view.dataset.order.split(",").map(Number);
    const at = (share) => order[Math.max(0, Math.min(order.length - 1, Math.floor(share * order.length)))];
    const name = (event) => {
      const box = view.getBoundingClientRect();
      const row = at((event.clientY - box.top) / box.height);
      const column = at((event.clientX - box.left) / box.width);
      const strength = (percents.charCodeAt(row * names.length + column) - 100) / 100;
      const how = strength ? Math.abs(strength).toFixed(2) + (strength < 0 ? ", opposite" : "") : "no link found";
      output.textContent = row === column ? names[row] : `${names[row]} and ${names[column]}: ${how}`;
    };
    view.addEventListener("pointermove", name);
    view.addEventListener("pointerdown", name);
  }
}
