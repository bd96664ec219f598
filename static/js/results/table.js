// Rows as a table that sorts, turns pages and downloads as CSV.
import { button, el } from "../dom.js";
import { counted, isNumber, numberOf, textOf, valueAt } from "../format.js";
import { explorable } from "./links.js";

const ROWS_A_PAGE = 100;
const RECORDS_A_PAGE = 20;

const valueCell = (tag, value, column) => (value == null ? el(`${tag}.muted`, "null") : el(tag, el("div", { dir: "auto" }, explorable(value, column) ?? textOf(value))));

/** `result` is `{columns, rows, truncated}`. `name` labels the table and names its file. */
export function resultTable(result, name = "Rows") {
  const rows = [...result.rows];
  const numeric = result.columns.map((column) => rows.every((row) => isNumber(valueAt(row, column) ?? 0)));
  const aligned = (cell, index) => (cell.classList.toggle("number", numeric[index]), cell);
  const line = (row) => el("tr", ...result.columns.map((column, index) => aligned(valueCell("td", valueAt(row, column), column), index)));
  const headings = result.columns.map((column, index) =>
    aligned(el("th", { scope: "col" }, el("button", { type: "button", onclick: () => sortBy(index) }, column)), index),
  );
  const body = el("tbody");
  const frame = el("div.table-scroll", { tabindex: 0, role: "group", "aria-label": name }, el("table", el("thead", el("tr", ...headings)), body));
  const pages = pager({ ...result, rows }, name, ROWS_A_PAGE, (page) => {
    body.replaceChildren(...page.map(line));
    frame.scrollTop = 0;
  });

  function sortBy(index) {
    const direction = headings[index].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[index].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const at = (row) => valueAt(row, result.columns[index]);
    const nullsLast = (row) => (at(row) == null ? 1 : 0);
    rows.sort((one, other) => nullsLast(one) - nullsLast(other) || direction * compare(at(one), at(other)));
    pages.turnTo(0);
  }

  /** Show and mark the row that had this index before any sorting, and its cells that hold `text`. */
  function pointAt(index, text) {
    const place = rows.indexOf(result.rows[index]);
    pages.turnTo(place - (place % ROWS_A_PAGE));
    const row = body.children[place % ROWS_A_PAGE];
    const cells = [...row.cells].filter((cell) => cell.textContent.toLowerCase().includes(text.toLowerCase()));
    const cell = cells.find((each) => each.textContent.length === text.length) ?? cells[0];
    row.classList.add("is-cited");
    cell?.classList.add("is-cited");
    return cell ?? row.cells[0];
  }

  return Object.assign(el("div.result-table", frame, pages.footer), { pointAt });
}

/** Each row as a list of its fields, headed by the column `idColumn` if there is one. */
export function recordList(result, name, idColumn) {
  const isHeaded = result.columns.includes(idColumn) && result.columns.length > 1;
  const columns = result.columns.filter((column) => !isHeaded || column !== idColumn);
  const record = (row) =>
    el("div.record", isHeaded && el("strong", { dir: "auto" }, textOf(valueAt(row, idColumn))), fieldList(row, columns));
  const frame = el("div.table-scroll", { tabindex: 0, role: "group", "aria-label": name });
  const pages = pager(result, name, RECORDS_A_PAGE, (page) => {
    frame.replaceChildren(...page.map(record));
    frame.scrollTop = 0;
  });
  return el("div.result-table", frame, pages.footer);
}

export function fieldList(row, names = Object.keys(row)) {
  return el("dl.fields", ...names.flatMap((name) => [el("dt", name), valueCell("dd", valueAt(row, name), name)]));
}

/** `show(rows, first)` draws a page. The footer turns pages and downloads them all. */
export function pager(result, name, size, show) {
  const total = result.rows.length;
  let first = 0;
  const place = el("span.muted", { "aria-live": "polite" });
  const [back, next] = [button("Previous", () => turnTo(first - size)), button("Next", () => turnTo(first + size))];
  const download = button("Download CSV", () => downloadCsv(result, result.truncated ? `${name} (incomplete)` : name));
  for (const control of [back, next, download]) control.classList.add("quiet");

  function turnTo(row) {
    first = row;
    const last = Math.min(first + size, total);
    const range = total > size ? `${(first + 1).toLocaleString()}–${last.toLocaleString()} of ` : "";
    place.textContent = `${range}${counted(total, "row")}${result.truncated ? " (incomplete)" : ""}`;
    [back.disabled, next.disabled] = [first === 0, last === total];
    show(result.rows.slice(first, last), first);
  }

  turnTo(0);
  return { turnTo, footer: el("div.result-footer", place, ...(total > size ? [back, next] : []), download) };
}

const collator = new Intl.Collator(undefined, { numeric: true });

function compare(one, other) {
  if (isNumber(one) && isNumber(other)) return numberOf(one) - numberOf(other);
  if (isNumber(one) !== isNumber(other)) return isNumber(one) ? -1 : 1;
  return collator.compare(textOf(one), textOf(other));
}

// What a spreadsheet would take for the start of a formula, in the full-width forms too.
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;

function csvCell(value) {
  const text = textOf(value);
  if (value == null || isNumber(value)) return text;
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** What the rows leave out is said in the headings of empty last columns, which outlast sorting and add no row. */
function downloadCsv({ columns, rows, truncated, warnings = [] }, name) {
  const remarks = warnings.map((warning) => `WARNING: ${textOf(warning)}`);
  if (truncated) remarks.unshift(`INCOMPLETE: there are more than these ${counted(rows.length, "row")}.`);
  const blanks = remarks.map(() => null);
  const lines = [[...columns, ...remarks], ...rows.map((row) => [...columns.map((column) => valueAt(row, column)), ...blanks])];
  // Without the byte order mark, Excel does not read the file as UTF-8.
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.map(csvCell).join(",")}\r\n`)], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  el("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
