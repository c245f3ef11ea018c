// The benchmark report: its links and exports, and the parts that this run has.

for (const section of findAll("main > section")) {
  add(find("nav"), "a", { href: `#${section.id}`, textContent: find("h2", section).textContent });
}

for (const button of findAll("[data-export]")) {
  const { export: name, format, suffix } = button.dataset;
  button.onclick = () => {
    const href = URL.createObjectURL(new Blob([data.exports[name][format]]));
    Object.assign(document.createElement("a"), { href, download: `${name}.${suffix}` }).click();
  };
}

find("#methods").addEventListener("input", () => {
  for (const row of findAll("tr[data-method]")) row.hidden = !isWanted(row.dataset.method);
});

// Browsers take a focused element to be in view even when a sticky heading or column covers it.
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches(":focus-visible")) return;
  const box = target.parentElement.closest(".scroll");
  if (box) {
    const stuck = target.closest("tr")?.querySelector(".text:is(th)");
    const covers = stuck && !stuck.contains(target) && getComputedStyle(stuck).position === "sticky";
    box.style.scrollPaddingLeft = `${covers ? stuck.offsetWidth : 0}px`;
    box.style.scrollPaddingTop = `${target.closest("tbody") ? find("thead", box).offsetHeight : 0}px`;
  }
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
});

if (data.grid) showDatasets(signalsPanel());
if (find("#types")) showTypes();
if (find("#runtime")) showChart(find("#runtime .plot"), runtimeFigure);
if (data.history) showChart(find("#history .plot"), historyFigure);
