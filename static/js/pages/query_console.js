// The query console: a query with its parameters, its warnings, its result, and the user's own history.
import { api, fetchText, holds, newKey } from "../api.js";
import { quoted } from "../console/completion.js";
import { Editor } from "../console/editor.js";
import { button, byId, el, icon, iconButton, notice } from "../dom.js";
import { field, parametersIn, parseExactly, select, textBox, typeOfValue, valueAs, VALUE_TYPES } from "../fields.js";
import { briefly, counted, inFull, inPlainWords, isMap, textOf, valueAt } from "../format.js";
import { graphIn, nodeGraph } from "../results/graph.js";
import { asMessage, hasOnlyMaps, saveControls } from "../results/query.js";
import { resultTable } from "../results/table.js";
import { copyButton, openDialog } from "../widgets.js";

const PAUSE_MS = 700;
const RAW_ROWS = 200;
const STORAGE_KEY = `query-console:${document.body.dataset.user}`;

const editor = new Editor(byId("editor"), { onRun: run, onChange: edited });
/** What is typed for each parameter, as `{type, text}`. It is kept while the query goes without that parameter. */
const typed = new Map();
let checkTimer, running, shownFor;

// The query and its parameters

function showParameters() {
  const fieldsOf = (name) => {
    if (!typed.has(name)) typed.set(name, { type: "text", text: "" });
    const entry = typed.get(name);
    const set = (key) => (value) => ((entry[key] = value), changed());
    const type = Object.assign(select(VALUE_TYPES, entry.type, set("type")), { ariaLabel: `Type of $${name}` });
    return el("div.parameter", { "data-name": name }, field(`$${name}`, textBox(entry.text, set("text"), { spellcheck: false })), el("div.field", type));
  };
  const [names, box] = [parametersIn(editor.text), byId("parameters")];
  if (String(names) !== String([...box.children].map(({ dataset }) => dataset.name))) box.replaceChildren(...names.map(fieldsOf));
}

/** Returns `{query, params}`, or throws for a parameter that is not of its type. */
function asked() {
  const valueOf = (name) => {
    const { type, text } = typed.get(name);
    const value = valueAs(type, text);
    if (value === undefined) throw new Error(`$${name} must be ${type === "number" ? "a number" : 'JSON, such as ["a", "b"] or true'}.`);
    return [name, value];
  };
  return { query: editor.text.trimEnd(), params: Object.fromEntries(parametersIn(editor.text).map(valueOf)) };
}

function load({ query, params }) {
  for (const [name, value] of Object.entries(params)) typed.set(name, { type: typeOfValue(value), text: value === null ? "null" : textOf(value) });
  byId("parameters").replaceChildren();
  editor.text = query;
  editor.focus();
}

const onThePage = () => JSON.stringify([editor.text, [...typed]]);

function edited() {
  showParameters();
  changed();
}

function changed() {
  byId("outdated").hidden = !shownFor || shownFor === onThePage();
  clearTimeout(checkTimer);
  checkTimer = setTimeout(check, PAUSE_MS);
  sessionStorage.setItem(STORAGE_KEY, onThePage());
}

// Warnings

/** An error is not yet red, since it is usually a query that is still being typed. */
function showProblems(errors, warnings) {
  const messages = [...errors.map((text) => ["info", inPlainWords(text)]), ...warnings.map((text) => ["warning", inPlainWords(text)])];
  const mends = editor.mark(messages);
  byId("problems").replaceChildren(...messages.map(([tone, text], index) => notice(tone, text, ...mends[index].map(({ name, apply }) => button(`Use ${name}`, apply)))));
}

async function check() {
  const before = onThePage();
  if (!editor.text.trim() || !holds("query:validate")) return showProblems([], []);
  let found;
  try {
    found = await api("POST", "/query/validate", asked());
  } catch (error) {
    found = { errors: [], warnings: [error.status === undefined ? error.message : `The query could not be checked. ${error.message}`] };
  }
  if (before === onThePage() && before !== shownFor) showProblems(found.errors, found.warnings);
}

// Running

async function run() {
  if (!editor.text.trim()) return editor.focus();
  clearTimeout(checkTimer);
  running?.abort();
  const [mine, before, started] = [(running = new AbortController()), onThePage(), performance.now()];
  const show = (...content) => byId("outcome").replaceChildren(...content);
  [shownFor, byId("outdated").hidden, byId("labels").open] = [null, true, false];
  show(el("p.muted.running", { role: "status" }, icon("spinner"), "Running…"));
  let result, failure;
  try {
    const sent = asked();
    remember(sent);
    // How long a query may take is the server's to say.
    result = await api("POST", "/query", sent, { signal: mine.signal });
    if (mine === running) show(resultView(sent, result, performance.now() - started));
  } catch (error) {
    failure = inPlainWords(error.message);
    if (mine === running) show(el("div", { role: "alert" }, notice("error", failure)));
  }
  if (mine !== running) return;
  shownFor = before;
  if (before !== onThePage()) return changed();
  // The warnings now stand above the result, so they are not said twice.
  const messages = failure ? [["error", failure]] : result.warnings.map((text) => ["warning", inPlainWords(text)]);
  const mends = editor.mark(messages);
  byId("problems").replaceChildren();
  byId("outcome").querySelectorAll(".notice").forEach((line, index) => line.append(...(mends[index] ?? []).map(({ name, apply }) => button(`Use ${name}`, apply))));
}

const isNode = (value) => isMap(value) && Array.isArray(value.labels) && isMap(value.properties);
const rankOf = (property) => (property.startsWith("_") ? 3 : property === "name" ? 0 : property === "id" ? 1 : 2);

const isPath = (value) => isMap(value) && Array.isArray(value.nodes) && value.nodes.every(isNode) && value.relationships?.length === value.nodes.length - 1 && value.relationships.every(isMap);

function pathText({ nodes, relationships }) {
  const hop = ({ type, start }, from) => (start === from.id ? `-[:${type}]->` : `<-[:${type}]-`);
  const named = ({ labels, properties }) => `(${textOf(properties.name ?? properties.id ?? labels[0])})`;
  return nodes.map((node, index) => named(node) + (relationships[index] ? hop(relationships[index], node) : "")).join("");
}

/** A column of nodes becomes one for their labels and one for each property, and a path becomes a line of names. */
function readable(result) {
  const readers = result.columns.flatMap((column) => {
    const [at, values] = [(row) => valueAt(row, column), result.rows.map((row) => valueAt(row, column)).filter((value) => value !== null)];
    if (!values.length || !values.every(isNode)) return [[column, (row) => (isPath(at(row)) ? pathText(at(row)) : at(row))]];
    const properties = [...new Set(values.flatMap((node) => Object.keys(node.properties)))].sort((one, other) => rankOf(one) - rankOf(other) || one.localeCompare(other));
    const spread = [...properties.map((name) => [`${column}.${name}`, (row) => at(row) && valueAt(at(row).properties, name)]), [`labels(${column})`, (row) => at(row)?.labels.join(", ")]];
    return spread.filter(([name]) => !result.columns.includes(name));
  });
  return { ...result, columns: readers.map(([name]) => name), rows: result.rows.map((row) => Object.fromEntries(readers.map(([name, read]) => [name, read(row)]))) };
}

function rawView(result) {
  const json = (value) => JSON.stringify(value, null, 2);
  const isLong = result.rows.length > RAW_ROWS;
  return el(
    "div",
    el("div.code-block", el("pre.raw", { tabindex: 0 }, json({ ...result, rows: result.rows.slice(0, RAW_ROWS) })), copyButton("Copy the whole result", () => json(result))),
    isLong && el("p.hint", `These are the first ${RAW_ROWS} of ${counted(result.rows.length, "row")}. The button copies them all.`),
  );
}

function resultView(sent, result, milliseconds) {
  const graph = graphIn(result.rows);
  const views = {
    Table: () => (result.rows.length ? resultTable(readable(result), "Query result") : el("p.muted.no-rows", "No rows.")),
    Graph: () => (graph.nodes.length ? nodeGraph(graph) : el("p.muted.no-rows", "To see a graph, return paths, or nodes and relationships.")),
    Raw: () => rawView(result),
  };
  const [frame, drawn] = [el("div"), {}];
  const switches = Object.keys(views).map((label) => button(label, () => show(label)));
  function show(label) {
    for (const each of switches) each.ariaPressed = each.textContent === label;
    frame.replaceChildren((drawn[label] ??= views[label]()));
  }
  show(graph.links.length && result.rows.every(hasOnlyMaps) ? "Graph" : "Table");
  const took = `${counted(result.rows.length, "row")}${result.truncated ? " (incomplete)" : ""} in ${(milliseconds / 1000).toLocaleString(undefined, { maximumSignificantDigits: 2 })} s`;
  const ask = byId("ask-dialog") && el("button.button.quiet", { type: "button", onclick: () => offerToAsk(sent) }, icon("spark"), "Ask about this");
  const tools = el("div.actions.result-tools", el("div.switches", { role: "group", "aria-label": "Show as" }, ...switches), el("span.muted", { role: "status" }, took), ...saveControls(sent, result), ask);
  return el("div", ...result.warnings.map((text) => notice("warning", inPlainWords(text))), tools, frame, result.coverage && el("p.hint", inPlainWords(result.coverage)));
}

/** The chat runs the query itself, so that its rows are evidence there, and never the user's own words. */
function offerToAsk(sent) {
  const keys = [newKey(), newKey()];
  let threadId;
  openDialog(byId("ask-dialog"), async () => {
    const question = byId("question").value.trim();
    threadId ??= (await api("POST", "/chat/sessions", { title: [...question.replace(/\s+/g, " ")].slice(0, 100).join("") })).thread_id;
    const { turn_id: turnId } = await api("POST", `/chat/threads/${threadId}/turns`, { idempotency_key: keys[0], message: asMessage(sent) });
    await fetchText(`/api/v1/chat/turns/${turnId}/stream`, { signal: null });
    await api("POST", `/chat/threads/${threadId}/turns`, { idempotency_key: keys[1], message: question });
    location.assign(`${byId("ask-dialog").dataset.chat}/${threadId}`);
  });
}

// History

const sayOfHistory = (text) => Object.assign(byId("history-note"), { textContent: text, hidden: !text });

async function showHistory(change) {
  try {
    await change;
    const { queries } = await api("GET", "/query-history", undefined, { parse: parseExactly });
    const item = (past) => {
      const [line, at] = [past.query.replace(/\s+/g, " ").slice(0, 300), new Date(past.ran_at)];
      const open = (event) => (event.preventDefault(), setTimeout(load, 0, past));
      const values = Object.entries(past.params).map(([name, value]) => `${name}: ${textOf(value)}`.slice(0, 100));
      const about = el("span.muted.clip", [briefly(at), ...values].join(" · "));
      const forget = () => showHistory(api("DELETE", `/query-history/${past.query_id}`)).then(() => editor.focus());
      return el("li", el("a.nav-link", { href: "#editor", title: inFull(at), onclick: open }, el("code", line), about), iconButton(`Forget ${line.slice(0, 60)}`, "close", forget));
    };
    byId("history").replaceChildren(...queries.map(item));
    byId("clear-history").hidden = !queries.length;
    sayOfHistory(queries.length ? "" : "The queries that you run are listed here, for you alone.");
  } catch (error) {
    sayOfHistory(`The history is not up to date. ${error.message}`);
  }
}

const remember = (sent) => showHistory(api("POST", "/query-history", sent));

// The page

async function loadNames() {
  try {
    editor.names = await api("GET", "/graph/names");
  } catch (error) {
    return byId("label-list").replaceChildren(notice("warning", `The graph's names did not load, so only keywords are completed. ${error.message}`));
  }
  const start = (name) => () => (load({ query: `MATCH (n:${quoted(name)})\nRETURN n\nLIMIT 25`, params: {} }), run());
  const main = editor.names.labels.filter(({ name }) => editor.names.main_labels.includes(name));
  byId("label-list").replaceChildren(...main.map(({ name, count }) => el("button.button", { type: "button", onclick: start(name) }, el("span.clip", name), el("span.muted", count.toLocaleString()))));
}

/** A link fills in the query, and never runs it. */
function restore() {
  const link = new URLSearchParams(location.search);
  if (link.has("query")) {
    const params = valueAs("json", link.get("params") ?? "{}");
    history.replaceState(null, "", location.pathname);
    return load({ query: link.get("query"), params: isMap(params) ? params : {} });
  }
  const [query, entries] = JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? ["", []];
  for (const [name, entry] of entries) typed.set(name, entry);
  load({ query, params: {} });
}

byId("run").addEventListener("click", run);
byId("parameters").addEventListener("keydown", ({ key, isComposing, target }) => key === "Enter" && !isComposing && target.matches("input") && run());
byId("clear-history").addEventListener("click", () => openDialog(byId("clear-dialog"), () => showHistory(api("DELETE", "/query-history"))));
restore();
loadNames();
showHistory();
