// Links from an identifier to the explorer.
import { holds } from "../api.js";
import { el, icon } from "../dom.js";

const IDENTIFIER = /^(?:arn:aws[\w-]*:\S+|[a-z]{1,8}-[0-9a-f]{8}(?:[0-9a-f]{9})?|\d{12}|(?:\d{1,3}\.){3}\d{1,3}|CVE-\d{4}-\d{4,})$/;
const NAMING_COLUMN = /(?:^|^[^_].*[._ ])(?:id|arn|name|bucket|instance|role|user|account)$/i;
const LONGEST = 2048;

/** The explorer opens the one thing that has this name, or else lists what is like it. */
export const explorerUrl = (text) => `/app/explore?${new URLSearchParams({ q: text })}`;

const canExplore = (text) => typeof text === "string" && text.trim() && text.length <= LONGEST && holds("query:execute");

/** A link if the value, or its column's name, says that it names something. A new tab keeps the result that is open. */
export function explorable(value, column = "") {
  if (!canExplore(value) || !(IDENTIFIER.test(value) || NAMING_COLUMN.test(column))) return null;
  return el("a.explorable", { href: explorerUrl(value), target: "_blank", title: "Open in the explorer" }, value);
}

/** For a name that is a link to something else already. */
export function explorerIcon(text) {
  return canExplore(text) && el("a.explore-icon", { href: explorerUrl(text), target: "_blank", title: `Explore ${text}` }, icon("graph"));
}
