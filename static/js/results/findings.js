// The team's findings in a report: a list of them, a list of their fixes, or one in full.
import { holds } from "../api.js";
import { el } from "../dom.js";
import { counted } from "../format.js";
import { stepList } from "./access.js";
import { pager } from "./table.js";

const ROWS_A_PAGE = 25;

const capitalized = (word) => word[0].toUpperCase() + word.slice(1);
const severityBadge = (severity) => el(`span.badge.severity-of.tone-${severity}`, capitalized(severity));
const day = (stamp) => new Date(stamp).toLocaleDateString(undefined, { dateStyle: "medium" });

/** A report's readers may be unable to open the findings' own pages. */
const linked = (href, text) => (holds("findings:read") ? el("a", { href, dir: "auto" }, text) : el("strong", { dir: "auto" }, text));

function findingLines({ finding_id: id, severity, title, status, account, owner, first_seen_at: firstSeen }) {
  const about = [capitalized(status), account, `first seen ${day(firstSeen)}`, owner && `owned by ${owner}`];
  return [severityBadge(severity), el("div", linked(`/app/findings/${id}`, title), el("div.muted", about.filter(Boolean).join(" · ")))];
}

function fixLines({ fix, fix_id: id, closes, severity, worst }) {
  const closed = linked(`/app/findings?${new URLSearchParams({ fix_id: id })}`, `Closes ${counted(closes, "finding")}`);
  return [severityBadge(severity), el("div", el("div.lines", { dir: "auto" }, fix), el("div.muted", closed, closes > 1 ? ", the worst: " : ": ", el("bdi", worst)))];
}

function inFull(row) {
  const part = (title, content) => content && el("div", el("h4", title), content);
  return el(
    "div.one-finding",
    el("div.finding-line", ...findingLines(row)),
    row.summary && !row.steps.some(({ because }) => because === row.summary) && el("p", { dir: "auto" }, row.summary),
    row.grade && row.grade !== "likely" && el("p.hint", `Its grade is ${row.grade}.`),
    part("Fix", row.fix && el("p.lines", { dir: "auto" }, row.fix)),
    part(`Why it is ${row.severity}`, row.why.length && el("ul", ...row.why.map((sentence) => el("li", { dir: "auto" }, sentence)))),
    part("Path", row.steps.length && stepList(row.steps)),
  );
}

export function findingsView(result, name) {
  if (result.columns.includes("why")) return inFull(result.rows[0]);
  const lines = result.columns.includes("closes") ? fixLines : findingLines;
  const list = el("ul.access-rows");
  const frame = el("div.table-scroll", { tabindex: 0, role: "group", "aria-label": name }, list);
  const warnings = [...result.warnings, ...result.not_checked.map((sentence) => `Not checked: ${sentence}`)];
  const pages = pager({ ...result, warnings }, name, ROWS_A_PAGE, (page) => {
    list.replaceChildren(...page.map((row) => el("li.finding-line", ...lines(row))));
    frame.scrollTop = 0;
  });
  return el("div.result-table", frame, pages.footer);
}
