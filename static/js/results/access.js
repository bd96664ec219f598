// An answer of the access model: graded rows with their steps, the near misses, and what was not checked.
import { button, el, notice } from "../dom.js";
import { counted, inZone, isMap, textOf } from "../format.js";
import { GRADES } from "../graph/kinds.js";
import { stepGraph } from "../graph/paths.js";
import { fieldList, pager } from "./table.js";

export { stepGraph };

const ROWS_A_PAGE = 25;
const IN_THE_HEADING = ["name", "kind", "account", "account_name", "entry", "change", "cuts", "grade", "steps"];

const isListOfMaps = (value) => Array.isArray(value) && value.every(isMap);

/** The fields that `accessView` shows. */
export const ACCESS_FIELDS = ["columns", "rows", "ruled_out", "not_checked", "as_of", "truncated", "total", "warnings"];

export function isAccess(value) {
  if (!isMap(value) || !Array.isArray(value.not_checked) || !Array.isArray(value.warnings ?? [])) return false;
  return isListOfMaps(value.ruled_out) && isListOfMaps(value.rows) && value.rows.every((row) => isListOfMaps(row.steps ?? []));
}

/** Such as "3 likely, 1 possible", so that a guess is never counted with what is known. */
export function gradeCounts(rows) {
  const counts = [...GRADES.keys()].map((grade) => [rows.filter((row) => row.grade === grade).length, grade]);
  return counts.filter(([count]) => count).map(([count, grade]) => `${count.toLocaleString()} ${grade}`).join(", ");
}

/** The element has `pointAt(index, text)`, as a table has. */
export function accessView(result, name) {
  const warnings = (result.warnings ?? []).map((warning) => notice("warning", textOf(warning)));
  const found = result.rows.length > 0 && listOrGraph(result, name);
  const nothing = !found && !result.truncated && el("p.muted", "Nothing was found in what could be checked.");
  return Object.assign(el("div.result.access", ...warnings, found, nothing, accessNotes(result)), { pointAt: found.pointAt });
}

/** What stands under any drawing of an answer. With no rows, the blind spots are the answer, so they are open. */
export function accessNotes({ rows, ruled_out: ruledOut, not_checked: notChecked, as_of: asOf }, isOpen = !rows.length) {
  const section = (title, items, open) => items.length > 0 && el("details", open ? { open: "" } : {}, el("summary", `${title} (${items.length.toLocaleString()})`), el("ul", ...items));
  const nearMiss = ({ id, name, because }) => el("li", el("strong.quotable", { title: textOf(id) }, textOf(name || id)), ": ", el("span.quotable", textOf(because)));
  return el(
    "div.access-notes",
    section("Not checked", notChecked.map((sentence) => el("li", el("span.quotable", textOf(sentence)))), isOpen),
    isListOfMaps(ruledOut) && section("Ruled out", ruledOut.map(nearMiss), false),
    asOf && el("p.hint", `From the graph as it was on ${inZone(asOf)}.`),
  );
}

function listOrGraph(result, name) {
  const list = rowList(result, name);
  if (!result.rows.some((row) => row.steps?.length)) return list;
  let drawing;
  const frame = el("div");
  const views = { List: () => list, Graph: () => (drawing ??= stepGraph(result.rows)) };
  const switches = Object.keys(views).map((label) => button(label, () => show(label)));
  function show(label) {
    for (const each of switches) each.setAttribute("aria-pressed", each.textContent === label);
    frame.replaceChildren(views[label]());
  }
  show("List");
  const element = el("div", el("div.switches", { role: "group", "aria-label": "Show as" }, ...switches), frame);
  return Object.assign(element, { pointAt: (...place) => (show("List"), list.pointAt(...place)) });
}

function rowList(result, name) {
  const list = el("ul.access-rows");
  const frame = el("div.table-scroll", { tabindex: 0, role: "group", "aria-label": name }, list);
  const pages = pager(asTable(result), name, ROWS_A_PAGE, (page, first) => {
    list.replaceChildren(...result.rows.slice(first, first + page.length).map((row) => rowItem(row, result.rows.length === 1)));
    frame.scrollTop = 0;
  });
  function pointAt(index) {
    pages.turnTo(index - (index % ROWS_A_PAGE));
    const item = list.children[index % ROWS_A_PAGE];
    item.classList.add("is-cited");
    item.firstElementChild.open = true;
    return item;
  }
  const cut = result.total > result.rows.length && el("p.hint", `These are the first of ${counted(result.total, "row")}.`);
  return Object.assign(el("div.result-table", frame, pages.footer, cut), { pointAt });
}

function rowItem(row, isOpen) {
  const grade = GRADES.get(row.grade);
  const about = [textOf(row.kind).replaceAll("_", " "), textOf(row.account_name || row.account), row.entry && `from ${row.entry.name}`, row.mfa === false && "no MFA"].filter(Boolean).join(" · ");
  const heading = el(
    "summary",
    el("strong", { dir: "auto" }, textOf(row.name || row.id)),
    el("span.muted", about),
    row.grade && el(`span.badge.${grade?.tone ?? "neutral"}`, { title: grade?.meaning ?? "" }, textOf(row.grade)),
    row.change && el("span.access-change", `${textOf(row.change)} ${row.only_with ? `With ${counted(row.only_with.length, "other change")}, it` : "It"} cuts ${counted(row.cuts ?? 0, "path")}.`),
  );
  const others = Object.keys(row).filter((field) => !IN_THE_HEADING.includes(field) && row[field] != null);
  const isWords = (value) => Array.isArray(value) && value.every((item) => typeof item === "string");
  const fields = Object.fromEntries(others.map((field) => [field, isWords(row[field]) ? row[field].join("\n") || "none" : row[field]]));
  const doubt = grade && row.grade !== "likely" && el("p.hint", grade.meaning);
  return el("li", el("details", isOpen ? { open: "" } : {}, heading, row.steps?.length && stepList(row.steps), doubt, fieldList(fields)));
}

export function stepList(steps) {
  const item = ({ from, to, how, because }) =>
    el("li", el("div", el("bdi", textOf(from)), el("span.muted", ` → ${textOf(how).replaceAll("_", " ")} → `), el("bdi", textOf(to))), el("div.muted", textOf(because)));
  return el("ol.access-steps", ...steps.map(item));
}

/** The rows as a file holds them: steps as lines of text, and the blind spots among the warnings. */
function asTable({ rows, truncated, warnings = [], not_checked: notChecked }) {
  const line = ({ from, to, how, because }) => `${from} → ${how} → ${to}: ${because}`;
  return {
    columns: [...new Set(rows.flatMap(Object.keys))],
    rows: rows.map((row) => (row.steps ? { ...row, steps: row.steps.map(line).join("\n") } : row)),
    truncated,
    warnings: [...warnings, ...notChecked.map((sentence) => `Not checked: ${textOf(sentence)}`)],
  };
}
