// Bar and pie charts of rows of `{id, value}`, charts over time, and the colours and legends that graphs share.
import { el, svg } from "../dom.js";
import { numberOf, percentage, quantity, textOf } from "../format.js";
import { resultTable } from "./table.js";

const MAX_BARS = 50;
const MAX_SLICES = 8;

const nameOf = (row) => textOf(row.id) || "(none)";
const sum = (rows) => rows.reduce((total, row) => total + numberOf(row.value), 0);

/** The bars lie flat, so that long names stay readable at any width. `placement` is the legend's: row, column or none. */
export function barChart(rows, placement) {
  const shown = rows.slice(0, MAX_BARS);
  const values = shown.map((row) => numberOf(row.value));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const share = (value) => `${(100 * value) / (high - low || 1)}%`;
  const tones = placement ? tonesOf(shown.map(nameOf)) : shown.map(() => "tone-0");
  const bars = shown.map((row, index) => {
    const bar = svg("rect", { x: share(Math.min(values[index], 0) - low), width: share(Math.abs(values[index])), height: "100%", rx: 3 });
    const name = el("span.clip", { dir: "auto", title: nameOf(row) }, nameOf(row));
    return el(`li.${tones[index]}`, name, svg("svg", { "aria-hidden": true }, bar), el("span.number", quantity(row.value)));
  });
  return el(
    `div.chart.legend-${placement ?? "row"}`,
    el("ul.bars", ...bars),
    placement && legend(shown.map((row, index) => ({ name: nameOf(row), tone: tones[index] }))),
    rows.length > MAX_BARS && el("p.hint", `Only the first ${MAX_BARS} of ${rows.length.toLocaleString()} bars are drawn.`),
  );
}

export function pieChart(rows, placement = "column") {
  const total = sum(rows);
  const slices = slicesOf(rows);
  let start = 0;
  const arcs = slices.map(({ name, value, tone }) => {
    const length = total && (100 * numberOf(value)) / total;
    const dashes = { pathLength: 100, "stroke-dasharray": `${length} ${100 - length}`, "stroke-dashoffset": -start };
    start += length;
    return svg("circle", { class: tone, r: 38, transform: "rotate(-90)", ...dashes }, svg("title", {}, `${name}: ${quantity(value)}`));
  });
  const label = { role: "img", "aria-label": `Pie chart, ${quantity(total)} in all` };
  const pie = svg("svg", { class: "pie", viewBox: "-50 -50 100 100", ...label }, ...arcs, svg("text", {}, quantity(total)));
  const note = (value) => (total && value != null ? `${quantity(value)} (${percentage(numberOf(value), total)})` : quantity(value));
  return el(`div.chart.legend-${placement}`, pie, legend(slices.map((slice) => ({ ...slice, note: note(slice.value) }))));
}

/** Past the number of colours, the smallest become one slice. */
function slicesOf(rows) {
  const isMany = rows.length > MAX_SLICES;
  const ordered = isMany ? [...rows].sort((one, other) => numberOf(other.value) - numberOf(one.value)) : [...rows];
  const rest = isMany ? ordered.splice(MAX_SLICES - 1) : [];
  const tones = tonesOf(ordered.map(nameOf));
  const slices = ordered.map((row, index) => ({ name: nameOf(row), value: row.value, tone: tones[index] }));
  return isMany ? [...slices, { name: `${rest.length.toLocaleString()} others`, value: sum(rest), tone: "tone-other" }] : slices;
}

const MAX_DOTS = 400;

/** A round number at or past `value`, whose half is round too. */
function roundedOut(value) {
  if (!value) return 0;
  const unit = 10 ** Math.floor(Math.log10(Math.abs(value)));
  return Math.sign(value) * unit * [2, 4, 6, 8, 10].find((step) => step * unit >= Math.abs(value));
}

/** A line for each column beside `time`. Days are drawn as they are written, and times in the reader's zone. */
export function timeChart(result, name) {
  const { columns, rows } = result;
  const all = columns.filter((column) => column !== "time");
  const series = all.slice(0, TONES);
  const tones = tonesOf(series);
  const isDaily = rows.every(({ time }) => time.length === 10);
  const when = new Intl.DateTimeFormat(undefined, isDaily ? { dateStyle: "medium", timeZone: "UTC" } : { dateStyle: "medium", timeStyle: "short" }).format;
  const times = rows.map(({ time }) => Date.parse(time));
  const [first, last] = [times[0], times.at(-1)];
  const values = rows.flatMap((row) => series.map((column) => numberOf(row[column])));
  const [low, top] = [Math.min, Math.max].map((pick) => roundedOut(values.reduce((one, other) => pick(one, other), 0)));
  const high = top || (low ? 0 : 2);
  const x = (index) => (last === first ? 50 : (100 * (times[index] - first)) / (last - first));
  const y = (value) => (100 * (high - numberOf(value))) / (high - low);
  // A missing value breaks the line, and is never drawn as 0.
  const line = (column) => rows.map((row, at) => (row[column] == null ? "" : `${rows[at - 1]?.[column] == null ? "M" : "L"}${x(at)} ${y(row[column])}h0`)).join("");
  const dot = (column, tone) => (row, at) =>
    row[column] != null && svg("circle", { class: tone, cx: `${x(at)}%`, cy: `${y(row[column])}%`, r: 4 }, svg("title", {}, `${when(times[at])}, ${column}: ${quantity(row[column])}`));
  const lines = series.map((column, index) => svg("path", { class: tones[index], d: line(column) }));
  const plot = svg(
    "svg",
    { class: rows.length > 15 ? "plot is-dense" : "plot", role: "img", "aria-label": `${name}, from ${when(first)} to ${when(last)}. The figures follow.` },
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, svg("path", { class: "grid", d: "M0 0h100M0 50h100M0 100h100" }), ...lines),
    ...(rows.length > MAX_DOTS ? [] : series.flatMap((column, index) => rows.map(dot(column, tones[index])))),
  );
  const ends = [...new Set([first, last])].map((time) => el("span", when(time)));
  return el(
    "div.time-chart",
    el("div.axes", el("div.y-axis", ...[high, (high + low) / 2, low].map((value) => el("span", quantity(value)))), plot, el("div.x-axis", ...ends)),
    legend(series.map((column, index) => ({ name: column, tone: tones[index], note: quantity(rows.at(-1)[column]) }))),
    all.length > TONES && el("p.hint", `Only the first ${TONES} of ${all.length} lines are drawn.`),
    el("div.access-notes", el("details", el("summary", "Figures"), resultTable(result, name))),
  );
}

const TONES = 8;
const SEVERITIES = ["critical", "high", "medium", "low"];

/** A class that sets `--tone` for each name. Severities keep their usual colours, whatever their order. */
export function tonesOf(names) {
  const severities = names.map((name) => name.toLowerCase().replace("moderate", "medium"));
  if (severities.filter((name) => SEVERITIES.includes(name)).length >= Math.max(names.length - 1, 1)) {
    return severities.map((name) => `tone-${SEVERITIES.includes(name) ? name : "other"}`);
  }
  return names.map((_, index) => `tone-${index % TONES}`);
}

/** `entries` are `{name, tone, note?}`. */
export function legend(entries) {
  const item = ({ name, tone, note }) => el(`li.${tone}`, el("span", { dir: "auto" }, name), note && el("span.muted", note));
  return el("ul.legend", ...entries.map(item));
}

export function shortened(text, length) {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length / 2).join("")}…${characters.slice(1 - length / 2).join("")}` : text;
}
