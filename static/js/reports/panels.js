// A report's inputs and panels, for its page and its editor.
import { api } from "../api.js";
import { button, byId, el, icon, notice, svg } from "../dom.js";
import { inPlainWords, isNumber, numberOf, percentage, quantity, textOf } from "../format.js";
import { blocksOf, isShown, renderBlock } from "../markdown.js";
import { accessNotes, accessView, isAccess, stepGraph } from "../results/access.js";
import { barChart, pieChart, timeChart } from "../results/charts.js";
import { findingsView } from "../results/findings.js";
import { graphIn, nodeGraph } from "../results/graph.js";
import { recordList, resultTable } from "../results/table.js";

// Asking the server to run this report's queries, a few at a time, so that a large report does not swamp the graph.

const AT_ONCE = 4;
const waiting = [];
let running = 0;

/** Resolves to the rows, or to null if `isWanted()` was false by the time that its turn came. */
export async function runQuery(path, body, isWanted = () => true) {
  if (running < AT_ONCE) running++;
  else await new Promise((resolve) => waiting.push(resolve));
  try {
    if (!isWanted()) return null;
    // How long a query may take is the server's to say.
    return await api("POST", path, body, { signal: null });
  } catch (error) {
    throw error.status === 0 ? new Error("No answer came. Either Seizu is out of reach, or the query takes too long.") : error;
  } finally {
    if (waiting.length) waiting.shift()();
    else running--;
  }
}

/** A report's inputs. Their values live in the address, so that a link shows what its sender saw. */
export class Input {
  #spec;
  #choices;
  #box;
  #list;
  #hint = el("p.hint", { hidden: "" });
  #options = Promise.resolve([]);

  /** `choices()` resolves to the rows of an autocomplete input's query. */
  constructor(spec, index, choices, onChange) {
    this.#spec = spec;
    this.#choices = choices;
    this.id = spec.input_id;
    this.label = spec.label || spec.input_id;
    const id = `input-${index}`;
    this.#list = el("datalist", { id: `${id}-options` });
    this.#box = el("input", { id, list: this.#list.id, maxlength: 1000, autocomplete: "off", dir: "auto" });
    if (spec.type === "text") this.#box.removeAttribute("list");
    else Object.assign(this.#box, { type: "search", placeholder: spec.default?.value === "" ? "All" : "Type or choose" });
    this.#box.addEventListener("change", () => this.#keep() && onChange(this));
    this.element = el("div.field", el("label", { for: id, dir: "auto" }, this.label), this.#box, this.#list, this.#hint);
    this.element.style.setProperty("--w", spec.size ?? 3);
    this.showAddress();
  }

  get #default() {
    return textOf(this.#spec.default?.value);
  }

  get #text() {
    return new URLSearchParams(location.search).get(this.id) ?? this.#default;
  }

  showAddress() {
    this.#box.value = this.#text;
  }

  /** Put the box's text in the address. Returns whether that changed it. */
  #keep() {
    const text = this.#box.value.trim();
    if (text === this.#text) return false;
    const address = new URL(location);
    if (text === this.#default) address.searchParams.delete(this.id);
    else address.searchParams.set(this.id, text);
    history.pushState(null, "", address);
    return true;
  }

  /** The value, with the type that the graph or the default has for it; undefined while there is none. */
  async value() {
    const [text, usual] = [this.#text, this.#spec.default?.value];
    if (text === this.#default) return usual;
    if (!text) return this.#spec.type === "text" && typeof usual === "string" ? "" : undefined;
    const option = await this.#option();
    if (option) return option.value;
    if (typeof usual === "boolean" && ["true", "false"].includes(text)) return text === "true";
    return isNumber(usual) && Number.isFinite(Number(text)) ? Number(text) : text;
  }

  /** The choice whose value was typed; failing that, the only one whose label was, or whose value was in another case. */
  async #option() {
    const [text, options] = [this.#text, await this.#options];
    const exact = options.find(({ value }) => textOf(value) === text);
    const alike = options.filter(({ value, label }) => [value, label].some((name) => textOf(name).toLowerCase() === text.toLowerCase()));
    return exact ?? (new Set(alike.map(({ value }) => textOf(value))).size === 1 ? alike[0] : undefined);
  }

  /** What a panel must say when it is drawn from text that is none of the choices. */
  async warning() {
    const text = this.#text;
    if (this.#spec.type !== "autocomplete" || text === this.#default || (await this.#option())) return "";
    return `${this.label}: no such value as “${text}” is among the choices. Choose one from the list.`;
  }

  loadOptions() {
    if (this.#spec.type === "autocomplete") this.#options = this.#fetchOptions();
  }

  async #fetchOptions() {
    try {
      const { rows, truncated } = await this.#choices();
      this.#list.replaceChildren(...rows.map(({ value, label }) => el("option", { value: textOf(value) }, textOf(label))));
      this.#say(truncated ? `Only the first ${rows.length.toLocaleString()} choices are offered. You can type any other.` : "");
      return rows;
    } catch (error) {
      this.#say(`The choices could not be loaded. ${error.message}`);
      return [];
    }
  }

  #say(text) {
    Object.assign(this.#hint, { textContent: text, hidden: !text });
  }
}

/** A misspelt label counts nothing, so a result with warnings is never called good. */
const verdict = (isMet, warnings, text) => !(isMet && warnings.length) && el(`span.badge.${isMet ? "success" : "error"}`, text);

function countFigure({ rows: [{ total }], warnings, not_checked: notChecked = [] }, { threshold }) {
  if (total == null) return el("p.muted", "No value.");
  const isMet = numberOf(total) <= threshold;
  const judged = threshold != null && verdict(isMet, [...warnings, ...notChecked], `${isMet ? "Within" : "Over"} the limit of ${quantity(threshold)}`);
  return el("div.figure", el("strong", quantity(total)), judged);
}

function progressFigure({ rows: [{ numerator, denominator }], warnings }, { threshold }) {
  const [part, whole] = [numberOf(numerator), numberOf(denominator)];
  const counts = `${quantity(numerator)} of ${quantity(denominator)}`;
  if (numerator == null || !whole) return el("p.muted", `Nothing to measure: ${counts}.`);
  const isMet = 100 * part >= threshold * whole;
  const tone = threshold == null || (isMet && warnings.length) ? "tone-0" : isMet ? "tone-good" : "tone-critical";
  const bar = (name, share) => svg("rect", { class: name, width: `${Math.min(Math.max(share, 0), 100)}%`, height: "100%", rx: 4 });
  return el(
    "div.figure",
    el("strong", percentage(part, whole)),
    el("span.muted", counts),
    svg("svg", { class: `meter ${tone}`, "aria-hidden": true }, bar("track", 100), bar("done", (100 * part) / whole)),
    threshold != null && verdict(isMet, warnings, `${isMet ? "Meets" : "Below"} the target of ${quantity(threshold)}%`),
  );
}

function graphFigure({ rows }, { access, findings, graph_settings: settings = {} }) {
  if (access || findings) return stepGraph(rows);
  const found = graphIn(rows);
  if (!found.nodes.length) return notice("warning", "The rows hold no nodes. A graph needs paths, nodes, or a map of nodes and links.");
  return nodeGraph(found, { labelBy: settings.node_label, colourBy: settings.node_color_by });
}

/** For each type: its title when it has no caption, its size on the grid when it has none, and its drawing. */
export const TYPES = {
  markdown: { title: "", w: 12, h: 1 },
  count: { title: "Count", w: 4, h: 4, draw: countFigure },
  progress: { title: "Progress", w: 4, h: 4, draw: progressFigure },
  bar: { title: "Bar chart", w: 6, h: 6, draw: ({ rows }, panel) => barChart(rows, panel.bar_settings?.legend) },
  pie: { title: "Pie chart", w: 6, h: 6, draw: ({ rows }, panel) => pieChart(rows, panel.pie_settings?.legend) },
  time: { title: "Time chart", w: 6, h: 6, draw: (result, panel) => timeChart(result, panel.title) },
  table: { title: "Table", w: 12, h: 3, draw: (result, panel) => (panel.findings && result.not_checked ? findingsView : resultTable)(result, panel.title) },
  "vertical-table": { title: "Records", w: 6, h: 6, draw: (result, panel) => recordList(result, panel.title, panel.table_id) },
  graph: { title: "Graph", w: 6, h: 6, draw: graphFigure },
};

export const COLUMNS = 12;

/** An element that shows one query's result. Only the latest `load` may draw. */
class Result {
  element = el("div.panel-body");
  #loads = 0;

  constructor(run, inputs, type, panel) {
    Object.assign(this, { run, inputs, type, panel });
  }

  async load() {
    const load = ++this.#loads;
    const isLatest = () => load === this.#loads;
    this.#show("loading", el("p.muted.loading", icon("spinner"), "Loading…"));
    const shown = await this.#outcome(isLatest).catch((error) => ["error", this.#failure(error)]);
    if (isLatest()) this.#show(...shown);
  }

  async #outcome(isLatest) {
    const values = await Promise.all(this.inputs.map((input) => input.value()));
    const missing = this.inputs.filter((_, index) => values[index] === undefined).map((input) => input.label);
    if (missing.length) return ["waiting", el("p.muted", `Fill in ${missing.join(" and ")} to see this.`)];
    const inputs = Object.fromEntries(this.inputs.map((input, index) => [input.id, values[index]]));
    const result = await this.run({ inputs }, isLatest);
    if (!result) return [];
    result.warnings = result.warnings.map(inPlainWords);
    result.not_checked &&= result.not_checked.map(inPlainWords);
    result.warnings.unshift(...(await Promise.all(this.inputs.map((input) => input.warning()))).filter(Boolean));
    const state = result.truncated ? "cut" : result.rows.length ? "drawn" : "empty";
    if (isAccess(result) && (this.type === "table" || state === "empty")) return [state, accessView(result, this.panel.title)];
    const warnings = result.warnings.map((warning) => notice("warning", warning));
    const notes = result.not_checked && accessNotes(result, state === "empty" || result.total === 0);
    if (state === "empty") return [state, ...warnings, el("p.muted", notes ? "Nothing was found in what could be checked." : "No rows."), notes];
    return [state, ...warnings, result.rows.length > 0 && TYPES[this.type].draw(result, this.panel), notes];
  }

  #failure(error) {
    const retry = error.code === "version_conflict" ? button("Reload", () => location.reload()) : button("Try again", () => this.load());
    return el("div", notice("error", error.message), retry);
  }

  #show(state, ...children) {
    this.element.dataset.state = state;
    this.element.setAttribute("aria-busy", state === "loading");
    this.element.replaceChildren(...children.filter(Boolean));
  }
}

function showInDialog(title, content) {
  byId("panel-heading").textContent = title;
  byId("panel-content").replaceChildren(content);
  byId("panel-dialog").showModal();
}

const markdown = (text) => el("div.markdown", ...blocksOf(text).filter(isShown).map(renderBlock));

/** `y` only orders the panels, so that two never cover each other. */
export function placeOnGrid({ style }, spec) {
  const usual = TYPES[spec.type];
  const width = spec.w ?? Math.min(usual.w, COLUMNS - (spec.x ?? 0));
  style.setProperty("--x", spec.x == null ? "auto" : spec.x + 1);
  style.setProperty("--w", width);
  style.setProperty("--h", spec.h ?? usual.h);
  style.removeProperty("--frame-height");
  if (spec.auto_height) style.setProperty("--frame-height", "none");
  else if (spec.h) style.setProperty("--frame-height", `${Math.max(spec.h * 2.5 - 7, 9)}rem`);
}

/** Returns `{element, result}`; a Markdown panel has no result. `run(asked, isWanted)` fetches its rows, as `runQuery` does. */
export function createPanel(spec, run, inputsById) {
  const title = spec.caption || TYPES[spec.type].title;
  const resultOf = (query, type, more) =>
    new Result((asked, isWanted) => run({ ...asked, ...more }, isWanted), query.inputs.map((id) => inputsById.get(id)), type, { ...spec, title });
  const control = (label, onclick) => el("button.button.quiet", { type: "button", "aria-label": `${label}: ${title}`, onclick }, label);
  const showDetails = () => {
    const details = resultOf(spec.details, "table", { details: true });
    showInDialog(title || "Details", details.element);
    details.load();
  };
  const result = spec.query && resultOf(spec.query, spec.type);
  const header = el(
    "header",
    title && el("h3", { dir: "auto" }, title),
    spec.details && control("Details", showDetails),
    spec.query && control("Query", () => showInDialog(title, el("pre", { tabindex: 0 }, spec.query.cypher))),
  );
  const element = el("article.panel", { "data-type": spec.type }, header.hasChildNodes() && header, result?.element ?? markdown(spec.markdown));
  placeOnGrid(element, spec);
  return { element, result };
}

const LAST = Number.MAX_SAFE_INTEGER;

/** A row's panels as `[index, panel]`, in the order in which they are drawn. */
export function inReadingOrder(panels) {
  return [...panels.entries()].sort(([, one], [, other]) => (one.y ?? LAST) - (other.y ?? LAST) || (one.y == null ? 0 : (one.x ?? 0) - (other.x ?? 0)));
}
