// The signals behind one cell of the heat map, with truth and detections drawn.

function ribbon(name, [count, edges], noun, colour) {
  const spans = unpackSpans(edges);
  const joined = spans.length < count ? ", the closest joined" : "";
  return { name, ribbon: spans, colour, remark: `${count} ${noun[count === 1 ? 0 : 1]}${joined}` };
}

function sceneOf(found, failed) {
  const signal = data.signals[found.signal];
  const truth = ribbon("Truth", signal.truth, ["anomaly", "anomalies"], "ink");
  const detected = ribbon("Detected", found.events, ["event", "events"], "odd");
  const lanes = signal.lanes.map(([name, curve]) => ({ name, curve, odd: detected.ribbon }));
  if (failed) detected.remark = "the job failed";
  if (found.scores) lanes.push(scoreLane(found));
  return {
    axis: signal.axis,
    spans: truth.ribbon,
    shade: "truth",
    lanes: [truth, detected, ...lanes],
  };
}

/** Gives the function that shows a cell. */
function signalsPanel() {
  const { names, keys, rows } = data.jobs;
  const [panel, body] = [find("#signals"), find("#signals tbody")];
  const timeline = new Timeline(find(".timeline", panel));
  const seeded = new Set(rows.map((row) => row[3])).size > 1;
  const nameOf = ([, , signal, seed]) => `${names[signal]}${seeded ? `, seed ${seed}` : ""}`;

  function choose(row) {
    markCurrent(body, row);
    const [job, found] = [rows[row?.dataset.job], data.found[row?.dataset.job]];
    find("h3", panel).textContent = job ? nameOf(job) : "";
    find("#undrawn").hidden = !!found;
    find(".timeline", panel).hidden = !found;
    if (found) timeline.show(sceneOf(found, job[4]));
  }

  body.onclick = ({ target }) => {
    choose(target.closest("tr"));
    find("h3", panel).parentElement.scrollIntoView({ block: "nearest" });
  };

  return (detector, dataset) => {
    const { detectors, datasets } = data.grid;
    find("h2", panel).textContent = `Signals: ${detectors[detector][0]} on ${datasets[dataset][0]}`;
    find("[aria-sort]", panel)?.removeAttribute("aria-sort");
    body.replaceChildren();
    rows.forEach((job, place) => {
      if (job[0] !== detector || job[1] !== dataset) return;
      const row = add(body, "tr", {}, { "data-job": place });
      const heading = add(row, "th", { className: "text", scope: "row" });
      add(heading, "button", { textContent: nameOf(job) });
      if (job[4]) add(heading, "span", { className: "tag failed", textContent: "failed" });
      keys.forEach((key, i) => add(row, "td", { textContent: written(key, job[5 + i]) }));
    });
    const withAnomalies = (row) => data.signals[data.found[row.dataset.job]?.signal]?.truth[0];
    choose([...body.rows].find(withAnomalies) ?? body.rows[0]);
  };
}
