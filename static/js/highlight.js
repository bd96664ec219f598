// Cypher in colour. It knows no grammar, and the text that it shows is exactly the text that it was given.
import { el } from "./dom.js";

const MAX_CHARS = 20_000;
export const KEYWORDS = new Set(
  `ALL AND AS ASC ASCENDING BY CALL CASE CONTAINS CREATE DELETE DESC DESCENDING DETACH DISTINCT ELSE END ENDS EXISTS
   EXPLAIN FALSE FOREACH IN IS LIMIT MATCH MERGE NOT NULL OFFSET OPTIONAL OR ORDER PROFILE REMOVE RETURN SET SHOW SKIP
   STARTS THEN TRUE UNION UNWIND USE WHEN WHERE WITH XOR YIELD`.split(/\s+/),
);
const TOKEN = new RegExp(
  [
    /(?<comment>\/\/.*|\/\*[^]*?(?:\*\/|$))/,
    /(?<string>'(?:[^'\\]|\\[^])*'?|"(?:[^"\\]|\\[^])*"?)/,
    /(?<parameter>\$\w+)/,
    /(?<label>:(?:[A-Z_]\w*|`[^`]*`)(?:\|[A-Z_]\w*)*)/,
    /`[^`]*`?|\.[A-Za-z_]\w*/,
    /(?<number>\d+(?:\.\d+)?)/,
    /(?<word>[A-Za-z_]\w*)/,
    /[^]/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

function kindOf({ groups, index, input }) {
  const [kind, text] = Object.entries(groups).find(([, each]) => each !== undefined) ?? [];
  if (kind !== "word") return kind;
  if (KEYWORDS.has(text.toUpperCase())) return "keyword";
  return input[index + text.length] === "(" ? "function" : undefined;
}

/** Strings and spans, to be an element's children. */
export function highlighted(cypher) {
  if (cypher.length > MAX_CHARS) return [cypher];
  const pieces = [];
  for (const match of cypher.matchAll(TOKEN)) {
    const kind = kindOf(match);
    if (kind) pieces.push(el(`span.cypher-${kind}`, match[0]));
    else pieces.push((typeof pieces.at(-1) === "string" ? pieces.pop() : "") + match[0]);
  }
  return pieces;
}
