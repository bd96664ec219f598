// What may come next in a query, from the graph's own names. It reads the text around the cursor, and parses nothing.
import { KEYWORDS } from "../highlight.js";

const MOST_OFFERED = 60;
const WRITING = ["CREATE", "DELETE", "DETACH", "FOREACH", "MERGE", "REMOVE", "SET", "USE"];
const FUNCTIONS = "avg coalesce collect count date datetime duration keys labels length max min nodes properties relationships shortestPath size split sum toInteger toLower toString type".split(" ");
const NAME = "(?:\\w+|`[^`]+`)";
const NAMES = `((?:\\s*[:|&]+\\s*${NAME})*)`;
const TEXT_OR_COMMENT = /(`[^`]*`)|\/\/.*|\/\*[^]*?(?:\*\/|$)|'(?:[^'\\]|\\[^])*'?|"(?:[^"\\]|\\[^])*"?/g;

export const quoted = (name) => (/^[A-Za-z_]\w*$/.test(name) ? name : `\`${name.replaceAll("\\", "\\u005C").replaceAll("`", "``")}\``);
const namesIn = (text = "") => Array.from(text.matchAll(new RegExp(NAME, "g")), ([name]) => name.replaceAll("`", ""));

/** The query with its strings and comments blotted out, and every other character where it was. */
export const codeOf = (query) => query.replace(TEXT_OR_COMMENT, (text, name) => name ?? "\0".repeat(text.length));

/** The labels or types that the query gives a variable, anywhere. */
function namesOf(variable, code) {
  return variable ? [...code.matchAll(new RegExp(`[(\\[]\\s*${variable}\\b${NAMES}`, "g"))].flatMap(([, names]) => namesIn(names)) : [];
}

/** The labels of the node whose pattern starts `text`. */
function labelsOf(text, code) {
  const [, variable, names] = text.match(new RegExp(`^\\(\\s*(\\w*)${NAMES}`)) ?? [];
  return [...namesIn(names), ...namesOf(variable, code)];
}

/** The places of the brackets that are still open at the end of `code`, innermost first. */
function openBrackets(code) {
  const open = [];
  for (const { 0: bracket, index } of code.matchAll(/[()[\]{}]/g)) "([{".includes(bracket) ? open.unshift(index) : open.shift();
  return open;
}

const hasAll = (labels, wanted) => wanted.every((label) => labels.includes(label));

/** Those that the pattern so far can be followed by come first, and the commonest first among them. */
function ranked(entries, fitting) {
  const order = (one, other) => fitting.has(other.name) - fitting.has(one.name) || other.count - one.count;
  return entries.toSorted(order).map(({ name, count }) => ({ name, text: quoted(name), note: count.toLocaleString(), isUnlikely: fitting.size > 0 && !fitting.has(name) }));
}

function typesAfter(lead, code, { relationship_types: types, links }) {
  const [, node = "", arrow] = lead.match(/(\([^()]*\))\s*(<?)-\s*$/) ?? [];
  const labels = labelsOf(node, code);
  const fitting = links.filter(({ source, target }) => labels.length && (hasAll(target, labels) || (!arrow && hasAll(source, labels))));
  return ranked(types, new Set(fitting.map(({ type }) => type)));
}

function labelsAfter(lead, code, { labels, links }) {
  const [, node, left, inside = "", right] = lead.match(/(\([^()]*\))\s*(<?)-(?:\[([^[\]]*)\])?-(>?)\s*$/) ?? [];
  if (!node || inside.includes("*")) return ranked(labels, new Set());
  const [from, types] = [labelsOf(node, code), namesIn(inside.match(new RegExp(`^\\s*\\w*${NAMES}`))[1])];
  const ends = ({ source, target }) => [...(!left && hasAll(source, from) ? target : []), ...(!right && hasAll(target, from) ? source : [])];
  return ranked(labels, new Set(links.filter(({ type }) => !types.length || types.includes(type)).flatMap(ends)));
}

/** Without an owner that the graph has, every label's. Cartography's own bookkeeping comes last. */
function propertiesOf(owners, { labels, relationship_types: types }) {
  const known = [...labels, ...types].filter(({ name }) => owners.includes(name));
  const properties = new Map((known.length ? known : labels).flatMap(({ properties }) => Object.entries(properties)));
  const order = ([one], [other]) => one.startsWith("_") - other.startsWith("_") || one.localeCompare(other);
  return [...properties].sort(order).map(([name, type]) => ({ name, text: quoted(name), note: type }));
}

function words(code) {
  const variables = new Set(Array.from(code.matchAll(/(?:[([]\s*|\bAS\s+)([A-Za-z_]\w*)/gi), ([, name]) => name));
  const keywords = [...KEYWORDS].filter((word) => !WRITING.includes(word));
  return [...[...variables, ...keywords].map((name) => ({ name, text: name })), ...FUNCTIONS.map((name) => ({ name, text: `${name}(`, note: "function" }))];
}

function candidates(before, code, names, isAsked) {
  const [inner, outer] = openBrackets(before);
  const owner = before.match(/(?<![\w$.])([A-Za-z_]\w*)\.$/)?.[1];
  if (owner) return namesOf(owner, code).length || isAsked || new RegExp(`\\(\\s*${owner}\\s*[){]`).test(code) ? propertiesOf(namesOf(owner, code), names) : [];
  if (before[inner] === "{" && /[{,]\s*$/.test(before) && before[outer] === "(") return propertiesOf(labelsOf(before.slice(outer), code), names);
  if (before[inner] === "[" && /-\s*$/.test(before.slice(0, inner)) && /[:|]$/.test(before)) return typesAfter(before.slice(0, inner), code, names);
  const isInAMap = before[inner] === "{" && !/\b(MATCH|WHERE)\b/i.test(before.slice(inner));
  if (!isInAMap && /:$|:\w+[|&]$/.test(before)) return labelsAfter(before[inner] === "(" ? before.slice(0, inner) : "", code, names);
  return isAsked ? words(code) : [];
}

/** `{from, offers}`, where each offer replaces the text from there to the cursor. Keywords come only when `isAsked`. */
export function completions(query, cursor, names, isAsked) {
  const code = codeOf(query);
  const typed = code.slice(Math.max(0, cursor - 200), cursor).match(/\w*$/)[0];
  const from = cursor - typed.length;
  const all = code[cursor - 1] === "\0" ? [] : candidates(code.slice(0, from), code, names, isAsked);
  // Once a name is whole, Enter must make a new line and not choose a longer one.
  if (!isAsked && all.some(({ name }) => name === typed)) return { from, offers: [] };
  const place = ({ name }) => name.toLowerCase().indexOf(typed.toLowerCase());
  const offers = all.filter((offer) => place(offer) >= 0).sort((one, other) => Boolean(one.isUnlikely) - Boolean(other.isUnlikely) || Math.sign(place(one)) - Math.sign(place(other)));
  return { from, offers: offers.slice(0, MOST_OFFERED) };
}
