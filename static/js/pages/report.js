// A report's page. Its readers run its stored queries by their place in it.
import { parseJson } from "../api.js";
import { byId, el } from "../dom.js";
import { createPanel, inReadingOrder, Input, runQuery } from "../reports/panels.js";

const { id, version } = byId("report").dataset;
const run = (route, body, isWanted) => runQuery(`/reports/${id}/${route}`, { ...body, version: Number(version) }, isWanted);

const drawing = parseJson(byId("drawing").textContent);
const results = [];
const inputs = drawing.inputs.map((spec, index) => new Input(spec, index, () => run("options", { input_id: spec.input_id }), loadPanelsOf));
const inputsById = new Map(inputs.map((input) => [input.id, input]));

function loadPanelsOf(input) {
  for (const result of results) if (result.inputs.includes(input)) result.load();
}

function refresh() {
  for (const input of inputs) input.loadOptions();
  for (const result of results) result.load();
}

function drawRow({ name, panels }, row) {
  const runner = (panel) => (asked, isWanted) => run("run_panel", { row, panel, ...asked }, isWanted);
  const created = inReadingOrder(panels).map(([panel, spec]) => createPanel(spec, runner(panel), inputsById));
  results.push(...created.map(({ result }) => result).filter(Boolean));
  const heading = name ? el("h2", { dir: "auto" }, name) : el("h2.visually-hidden", `Row ${row + 1}`);
  return el("section.report-row", heading, el("div.panels", ...created.map(({ element }) => element)));
}

if (inputs.length) byId("report").append(el("div.report-inputs", ...inputs.map((input) => input.element)));
byId("report").append(...drawing.rows.map(drawRow));
byId("refresh").addEventListener("click", refresh);
addEventListener("popstate", () => {
  for (const input of inputs) input.showAddress();
  for (const result of results) if (result.inputs.length) result.load();
});
refresh();
