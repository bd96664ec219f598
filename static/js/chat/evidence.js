// What the checks found in an answer: marks in its text, a summary under it, and the way from a name to its row.
import { el, icon, notice } from "../dom.js";
import { counted } from "../format.js";
import { explorerIcon } from "../results/links.js";
import { escapeRegExp } from "./tool.js";

const MOST_NAMED = 12;
const MOST_UNFOLDED = 4;
const SOURCES = { result: "in a result", question: "from your question", none: "not in the evidence" };
const CAVEAT = "This shows where a name came from, not that what is said of it is true.";

const FAILED = {
  unsupported_number: "not in the results",
  omitted_rows: "the list differs",
  cut_result: "from a cut result",
  ungrounded_negative: "not shown by the results",
};

/** The longest first, and never a part of something longer, such as a version that begins like an address. */
function patternFor(texts) {
  const any = texts.toSorted((one, other) => other.length - one.length).map(escapeRegExp).join("|");
  return new RegExp(`(?<![A-Za-z0-9]|\\d\\.)(${any})(?![A-Za-z0-9]|\\.\\d)`);
}

function sourceLink(entry, conversation, text) {
  const onclick = (event) => {
    event.preventDefault();
    reveal(entry, conversation);
  };
  return el("a", { href: `#${entry.tool_call_id}`, title: `Show ${placeOf(entry)} that holds this`, onclick }, text);
}

const placeOf = ({ row }) => (row === null ? "the result" : "the row");

function mark(entry, conversation, isInLink) {
  const element = entry.source === "result" && !isInLink ? sourceLink(entry, conversation, entry.text) : el("span", entry.text);
  element.classList.add("cited");
  Object.assign(element.dataset, { source: entry.source, note: SOURCES[entry.source] });
  return element;
}

/** Wraps what `wrap` gives an element for, where it stands. The text stays as it was, so a copy is not changed. */
function markAll(root, pattern, wrap) {
  const [walker, nodes] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), []];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes.filter((each) => pattern.test(each.data) && !each.parentElement.closest(".cited"))) {
    const pieces = node.data.split(pattern);
    const wrapped = pieces.map((piece, index) => (index % 2 && wrap(piece, node, pieces[index - 1], pieces[index + 1])) || piece);
    node.replaceWith(...wrapped.filter(Boolean));
  }
}

export function markEvidence(root, evidence, conversation) {
  const byText = new Map(evidence.map((entry) => [entry.text, entry]));
  const unexplored = new Set(byText.keys());
  markAll(root, patternFor([...byText.keys()]), (text, node, before, after) => {
    const entry = byText.get(text);
    if (entry.kind === "name" && (/\w[-_/]$/.test(before) || /^[-_/@]\w/.test(after))) return null;
    // An account may be called "data". Amid other words, that is just the word.
    if (entry.source === "result" && /^\p{L}+$/u.test(text) && (/\p{L}/u.test(before) || /^ \p{L}/u.test(after))) return null;
    const marked = mark(entry, conversation, Boolean(node.parentElement.closest("a")));
    const isFirst = marked.href && !node.parentElement.closest("pre") && unexplored.delete(text);
    return isFirst ? el("span", marked, explorerIcon(text)) : marked;
  });
}

/** A claim that markup cuts in two, and a row that was left out, are named only under the answer. */
export function markChecks(root, checks) {
  const byText = new Map(checks.filter(({ kind, text }) => text && kind in FAILED).map((check) => [check.text, check]));
  if (!byText.size) return;
  markAll(root, patternFor([...byText.keys()]), (text, node, before, after) => {
    if (node.parentElement.closest("code") || /\w[-:/]$|\d,$/.test(before) || /^(?:[-:/]\w|,\d)/.test(after)) return null;
    const { kind, message } = byText.get(text);
    return el("span.cited", { "data-source": "none", "data-note": FAILED[kind], title: message }, text);
  });
}

function groundsInWords({ tool, covered, as_of: asOf, warnings }) {
  const age = asOf && `The data is from ${new Date(asOf).toLocaleString()}.`;
  return [`Grounds: ${tool} found nothing.`, covered || age, ...warnings].filter(Boolean).join(" ");
}

function blindSpots(caveats, open) {
  const items = caveats.map(({ message }) => el("li", message.replace(/^Not checked: /, "")));
  const headline = el("strong", `${counted(caveats.length, "thing")} not checked`);
  return el("details.blind-spots", { open }, el("summary", icon("chevron"), headline), el("ul", ...items));
}

export function checksSummary({ checks, caveats, grounds }) {
  const unchecked = caveats.filter(({ kind }) => kind === "not_checked");
  const failed = checks.filter(({ kind, text }) => kind in FAILED);
  return [
    ...failed.map(({ message }) => notice("warning", `Failed check: ${message}`)),
    ...caveats.filter((each) => !unchecked.includes(each)).map(({ message }) => notice("warning", message)),
    ...grounds.map((ground) => notice("info", groundsInWords(ground))),
    unchecked.length > 0 && blindSpots(unchecked, grounds.length > 0 || unchecked.length <= MOST_UNFOLDED),
  ];
}

/** Once a later turn shows a cut text whole, it answers for the identifiers in it, of which the last may have been half. */
export function withoutEvidenceOf(cutText, evidence, otherTexts) {
  const isIn = (text, entry) => patternFor([entry.text]).test(text.replaceAll("\\", ""));
  return evidence.filter((entry) => !isIn(cutText, entry) || otherTexts.some((text) => isIn(text, entry)));
}

export function evidenceSummary(evidence, conversation) {
  const missing = evidence.filter(({ source }) => source === "none").map(({ text }) => text);
  const found = evidence.filter(({ source }) => source === "result").length;
  const more = missing.length > MOST_NAMED ? ` and ${missing.length - MOST_NAMED} more` : "";
  const item = (entry) => el("li", el("code", entry.text), " ", whereFrom(entry, conversation));
  const list = el("ul");
  const ontoggle = () => list.firstChild || list.append(...evidence.map(item));
  const headline = el("span", el("strong", `${found} of ${counted(evidence.length, "name")} found in results. `), CAVEAT);
  return [
    missing.length && notice("warning", `Not in the evidence: ${missing.slice(0, MOST_NAMED).join(", ")}${more}. Check before you act.`),
    el("details", { ontoggle }, el("summary", icon("chevron"), headline), list),
  ];
}

function whereFrom(entry, conversation) {
  if (entry.source !== "result") return el("span", { "data-source": entry.source }, SOURCES[entry.source]);
  return sourceLink(entry, conversation, entry.row === null ? SOURCES.result : `in row ${entry.row + 1} of a result`);
}

const MOST_FRAMES = 60;
const nextFrame = () => new Promise(requestAnimationFrame);

async function reveal(entry, conversation) {
  const answer = await loadAnswer(entry.turn_id, conversation);
  let row;
  for (const selector of wayTo(entry.tool_call_id, answer)) {
    if (!(row = await whenShown(selector))) break;
    // By a click, as a reader would, which also stops the page from following the stream.
    if (!row.firstElementChild.open) row.querySelector("summary").click();
  }
  if (row) row.dispatchEvent(new CustomEvent("reveal", { detail: entry }));
  else conversation.update({ alert: { tone: "error", text: `The result that holds ${entry.text} could not be shown. Try again.` } });
}

async function loadAnswer(turnId, conversation) {
  let tried = null;
  while (!conversation.history.answerTo(turnId) && ![null, tried].includes(conversation.history.olderCursor)) {
    tried = conversation.history.olderCursor;
    await conversation.loadOlder();
  }
  return conversation.history.answerTo(turnId);
}

/** The rows to open, outermost first: a plan's step, a delegation, and the call. */
function wayTo(callId, answer) {
  const call = answer?.parts.find((part) => part.toolCallId === callId);
  if (!call) return [];
  const step = call.step_id === undefined ? [] : [`[data-turn-id="${answer.turnId}"] .step[data-step="${CSS.escape(call.step_id)}"]`];
  return [...(call.parent_call_id ? wayTo(call.parent_call_id, answer) : step), `.step[data-call-id="${CSS.escape(callId)}"]`];
}

/** A row is built only once the one around it has opened. */
async function whenShown(selector) {
  for (let frame = 0; frame < MOST_FRAMES && !document.querySelector(selector); frame++) await nextFrame();
  return document.querySelector(selector);
}
