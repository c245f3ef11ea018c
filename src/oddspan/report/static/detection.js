// The detection report: choosing an event, and the channels that go with it.

const spans = unpackSpans(data.spans);
const eventsByNumber = new Map(data.events.map((event) => [`${event.number}`, event]));
const timeline = new Timeline(find(".timeline"), (number) => choose(eventsByNumber.get(number)));
const picker = find("#channel");
const rowOf = (event) => find(`#event-${event.number}`);
const eventOf = (row) => eventsByNumber.get(row?.id.replace("event-", ""));

let chosen;
let added = [];

function channelLane(column) {
  const blames = (event) => event.lanes.some(([named, blamed]) => named === column && blamed);
  const odd = data.events.filter(blames).map((event) => event.span);
  const [, , low, high, written] = chosen?.lanes.find(([named]) => named === column) ?? [];
  return {
    name: data.names[column],
    curve: data.curves[column],
    odd: odd.sort((a, b) => a[0] - b[0]),
    ...(written && { band: [low, high], remark: `normal: ${written}` }),
  };
}

function show(view) {
  const named = chosen?.lanes.map(([column]) => column) ?? [];
  const columns = new Set([...(named.length ? named : data.leading), ...added]);
  const pins = [...new Set([chosen ?? [], data.events].flat())].map((event) => ({
    label: `${event.number}`,
    x: (event.span[0] + event.span[1]) / 2,
    chosen: event === chosen,
  }));
  picker.hidden = columns.size === picker.length - 1;
  const lanes = [...[...columns].map(channelLane), scoreLane(data)];
  timeline.show(
    { axis: data.axis, thinned: data.thinned, spans, shade: "shade", pins, lanes },
    view,
  );
}

function choose(event) {
  chosen = event;
  added = [];
  const row = event && rowOf(event);
  markCurrent(document, row);
  find("#subject").textContent = row
    ? `Event ${event.number}: ${row.cells[1].textContent}`
    : "Whole series";
  find("#sentence").textContent = row?.cells[4].textContent.trim() ?? "";
  find("#sentence").hidden = !find("#sentence").textContent;
  show(event?.view);
}

/** Moves through the events in the table's order. */
function step(forward) {
  const body = find("#events tbody");
  const row = chosen && rowOf(chosen);
  const next = forward
    ? (row?.nextElementSibling ?? body.firstElementChild)
    : (row?.previousElementSibling ?? body.lastElementChild);
  choose(eventOf(next));
  find("#list .scroll").scrollTop = next.offsetTop - 80;
}

for (const [column, name] of Object.entries(data.names)) picker.add(new Option(name, column));
picker.onchange = () => {
  added.push(+picker.value);
  picker.value = "";
  show(timeline.view);
};
find("#whole").onclick = () => choose();

if (data.events.length) {
  find("#previous").onclick = () => step(false);
  find("#next").onclick = () => step(true);
  find("#events tbody").onclick = ({ target }) => {
    choose(eventOf(target.closest("tr")));
    if (find("#view").getBoundingClientRect().top < 0) find("#view").scrollIntoView();
  };
}

choose(eventsByNumber.get(location.hash.slice(1)));
