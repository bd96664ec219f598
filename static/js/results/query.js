// A query with its result. It can be copied, edited and run again beside the original, or saved as a report's panel.
import { api, holds, newKey, pagesOf, parseJson } from "../api.js";
import { button, el, icon, notice } from "../dom.js";
import { parseExactly } from "../fields.js";
import { isMap, isNumber, textOf, valueAt } from "../format.js";
import { highlighted } from "../highlight.js";
import { copyButton, openDialog } from "../widgets.js";
import { accessNotes } from "./access.js";
import { graphIn, nodeGraph } from "./graph.js";
import { resultTable } from "./table.js";

/** `result` is `{columns, rows, truncated, warnings, coverage?}`. The element has the table's `pointAt`. */
export function resultView(result, name) {
  const warnings = (result.warnings ?? []).map((warning) => notice("warning", textOf(warning)));
  const coverage = Array.isArray(result.not_checked) ? accessNotes(result) : result.coverage && el("p.hint", textOf(result.coverage));
  if (!result.rows.length) return el("div.result", ...warnings, el("div.muted", "No rows."), coverage);
  const table = resultTable(result, name);
  const graph = graphIn(result.rows);
  if (!graph.nodes.length) return Object.assign(el("div.result", ...warnings, table, coverage), { pointAt: table.pointAt });

  let drawing;
  const frame = el("div");
  const views = { Table: () => table, Graph: () => (drawing ??= nodeGraph(graph)) };
  const switches = Object.keys(views).map((label) => button(label, () => show(label)));
  function show(label) {
    for (const each of switches) each.setAttribute("aria-pressed", each.textContent === label);
    frame.replaceChildren(views[label]());
  }
  const isDrawn = graph.links.length > 0 && result.rows.every(hasOnlyMaps);
  show(isDrawn ? "Graph" : "Table");
  function pointAt(row, text) {
    show(isDrawn ? "Graph" : "Table");
    return (isDrawn && drawing.pointAt(text)) || (show("Table"), table.pointAt(row, text));
  }
  const element = el("div.result", ...warnings, el("div.switches", { role: "group", "aria-label": "Show as" }, ...switches), frame);
  return Object.assign(element, { pointAt });
}

/** A drawing would hide any plain value. */
export const hasOnlyMaps = (row) => Object.values(row).flat().every((value) => value === null || isMap(value));

const paramsText = (params) => (Object.keys(params ?? {}).length ? JSON.stringify(params) : "");

function quiet(label, symbol, onclick) {
  return el("button.button.quiet", { type: "button", onclick }, icon(symbol), label);
}

/** Such a query runs only in a turn of its own chat. */
export const usesAttachment = ({ params }) => Object.values(params ?? {}).some((value) => isMap(value) && "attachment" in value && "column" in value);

/** The message that makes a turn of this query. */
export const asMessage = ({ query, params }) => [`/cypher ${query}`, paramsText(params) && `:params ${paramsText(params)}`].filter(Boolean).join("\n");

/**
 * `asked` is `{query, params}`. `result` is left out if there is none. `addToChat(asked)` is for those who can.
 * `isForModel` says that the result had a model's limits, which running it again here does not.
 */
export function queryView(asked, result, addToChat, isForModel) {
  const below = el("div");
  const edit = () => {
    if (!below.querySelector("form")) below.append(editor(asked, addToChat));
    below.querySelector("textarea").focus();
  };
  const runWhole = () => {
    edit();
    below.querySelector("form").requestSubmit();
  };
  const whole = isForModel && result?.truncated && quiet("Get all rows", "play", runWhole);
  return el(
    "div.query",
    el("div.code-block", el("pre.cypher", { tabindex: 0 }, ...highlighted(asked.query)), copyButton("Copy the query", () => asked.query)),
    paramsText(asked.params) && el("pre", { tabindex: 0 }, `:params ${paramsText(asked.params)}`),
    holds("query:execute") && !usesAttachment(asked) && el("div.actions", quiet("Edit and run", "pencil", edit), whole, ...saveControls(asked, result)),
    below,
  );
}

export function saveControls(asked, result) {
  if (!result || !holds("reports:write")) return [];
  const saved = el("span.muted", { role: "status" });
  const say = ({ name, url }) => saved.replaceChildren("Saved to ", el("a", { href: url, target: "_blank" }, name));
  return [quiet("Save as a panel", "chart", () => offerToSave(asked, result, say)), saved];
}

function editor({ query, params }, addToChat) {
  const box = (label, value, rows) => Object.assign(el("textarea", { "aria-label": label, rows, spellcheck: false, autocapitalize: "off" }), { value });
  const [queryBox, paramsBox] = [box("Cypher", query, Math.min(query.split("\n").length + 3, 14)), box("Parameters, as JSON", paramsText(params), 1)];
  const showParams = () => (paramsBox.hidden = !paramsBox.value && !queryBox.value.includes("$"));
  paramsBox.placeholder = 'Parameters, such as {"name": "prod"}';
  showParams();
  const outcome = el("div");
  let latest;

  async function run(event) {
    event.preventDefault();
    const mine = (latest = {});
    outcome.replaceChildren(el("p.working", { role: "status" }, el("span.pulse"), "Running…"));
    const shown = await outcomeOf(queryBox.value.toWellFormed(), paramsBox.value, addToChat);
    if (mine === latest) outcome.replaceChildren(...shown);
  }
  function close() {
    form.closest(".query").querySelector(".actions button").focus();
    form.remove();
  }
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing && run(event);
  const form = el(
    "form.query-editor",
    { onsubmit: run, onkeydown, oninput: showParams },
    el("div.field", queryBox, paramsBox),
    el("div.actions", el("button.button.primary", { title: "Ctrl+Enter" }, icon("play"), "Run"), button("Close", close)),
    outcome,
  );
  return form;
}

async function outcomeOf(query, params, addToChat) {
  try {
    const asked = { query, params: readParams(params) };
    // How long a query may take is the server's to say.
    const result = await api("POST", "/query", asked, { signal: null });
    const actions = el("div.actions", addToChat && quiet("Add to the chat", "up", () => addToChat(asked)), ...saveControls(asked, result));
    return [el("p.hint", { role: "status" }, "From the graph as it is now. This result is not part of the chat."), resultView(result, "Edited query result"), actions];
  } catch (error) {
    return [el("div", { role: "alert" }, notice("error", error.message))];
  }
}

function readParams(text) {
  try {
    const params = parseJson(text.trim() || "{}");
    if (isMap(params)) return params;
  } catch {
    // It is reported below, as a list or a number is.
  }
  throw new Error('The parameters must be one JSON object, such as {"name": "prod"}.');
}

/** The kinds of panel that this result fits, the best first. */
function typesFor({ columns, rows }) {
  const columnsThat = (test) => columns.filter((column) => rows.length && rows.every((row) => test(valueAt(row, column)))).length;
  const [numbers, texts] = [columnsThat(isNumber), columnsThat((value) => typeof value === "string")];
  const isChart = columns.length === 2 && numbers === 1 && texts === 1;
  const isSeries = numbers > 0 && numbers === columns.length - 1 && rows.every((row) => /^\d{4}-\d\d(?:$|-\d\d)/.test(valueAt(row, columns[0])));
  return [
    graphIn(rows).links.length && ["graph", "Graph"],
    rows.length === 1 && columns.length === 1 && numbers && ["count", "Number"],
    ["table", "Table"],
    isSeries && ["time", "Time chart"],
    isChart && ["bar", "Bar chart"],
    isChart && ["pie", "Pie chart"],
  ].filter(Boolean);
}

const option = ([value, text]) => el("option", { value }, text);

function field(label, control) {
  control.id = `panel-${control.name}`;
  return el("div.field", el("label", { for: control.id }, label), control);
}

async function listReports(select, alert) {
  const nameOf = ({ name, published, space_id }) => (published || space_id ? `${name} (shared)` : name);
  try {
    for await (const { reports } of pagesOf("/reports")) select.append(...reports.map((report) => option([report.report_id, nameOf(report)])));
  } catch (error) {
    Object.assign(alert, { hidden: false, textContent: `The reports did not load. ${error.message}` });
  }
}

/** Whether the report ends with this panel already, as it does when only the answer to the last try was lost. */
function sentAgain({ rows = [] }, panel) {
  const last = rows.at(-1)?.panels?.at(-1) ?? {};
  const paramsOf = ({ params = [] }) => JSON.stringify(params.map(({ name, value }) => [name, value]));
  return last.type === panel.type && last.caption === panel.caption.trim() && last.cypher === panel.cypher.trim() && paramsOf(last) === paramsOf(panel);
}

async function save({ report: id, caption, type }, { query, params }, key) {
  const panel = { type, caption, cypher: query, params: Object.entries(params ?? {}).map(([name, value]) => ({ name, value })) };
  if (!id) return api("POST", "/reports", { name: caption, config: { rows: [{ panels: [panel] }] }, idempotency_key: key });
  const report = await api("GET", `/reports/${id}`, undefined, { parse: parseExactly });
  const { config, version } = report;
  if (sentAgain(config, panel)) return report;
  const rows = [...(config.rows ?? []), { panels: [panel] }];
  return api("PATCH", `/reports/${id}`, { config: { ...config, rows }, expected_version: version, comment: `Add the panel “${caption}”` });
}

/** `asked` is `{query, params}`. `onSaved` gets the report. */
function offerToSave(asked, result, onSaved) {
  const reports = el("select", { name: "report" }, option(["", "A new private report"]));
  const alert = el("p.notice.error", { role: "alert" });
  const form = el(
    "form",
    el("h2", { id: "panel-heading" }, "Save as a report panel"),
    el("p.muted", "The panel runs this query each time that the report opens, for whoever can see the report."),
    field("Title", el("input", { name: "caption", required: "", maxlength: 100, autocomplete: "off", dir: "auto" })),
    field("Show as", el("select", { name: "type" }, ...typesFor(result).map(option))),
    field("Report", reports),
    alert,
    el("div.actions.end", el("button.button", { type: "button", "data-cancel": "" }, "Cancel"), el("button.button.primary", "Save")),
  );
  const dialog = el("dialog", { "aria-labelledby": "panel-heading", onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  const key = newKey();
  openDialog(dialog, async () => onSaved(await save(Object.fromEntries(new FormData(form)), asked, key)));
  listReports(reports, alert);
}
