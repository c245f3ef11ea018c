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

if (data.grid) showDatasets(signalsPanel());
if (find("#types")) showTypes();
if (find("#runtime")) showChart(find("#runtime .plot"), runtimeFigure);
if (data.history) showChart(find("#history .plot"), historyFigure);
