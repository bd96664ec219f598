// Labelled controls for forms that a script builds.
import { parseJson } from "./api.js";
import { el } from "./dom.js";
import { isNumber, textOf } from "./format.js";

let made = 0;

export function field(label, control, hint) {
  control.id ||= `field-${++made}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return el("div.field", el("label", { for: control.id }, label), control, hint && el("p.hint", { id: `${control.id}-hint` }, hint));
}

const optionOf = ([value, text]) => (Array.isArray(text) ? el("optgroup", { label: value }, ...text.map(optionOf)) : el("option", { value }, text));

/** `options` are `[value, text]` or `[heading, options]`. A value that is none of them is offered too, and so is kept. */
export function select(options, value, onChange, unknown = value) {
  const control = el("select", { onchange: () => onChange(control.value) }, ...options.map(optionOf));
  if (![...control.options].some((option) => option.value === value)) control.append(optionOf([value, unknown]));
  return Object.assign(control, { value });
}

export function textBox(value, onInput, attributes = {}, tag = "input") {
  const control = el(tag, { autocomplete: "off", dir: "auto", ...attributes, oninput: () => onInput(control.value.toWellFormed()) });
  return Object.assign(control, { value: textOf(value) });
}

const QUOTED_OR_PARAMETER = /\/\/.*|\/\*[^]*?\*\/|'(?:[^'\\]|\\[^])*'|"(?:[^"\\]|\\[^])*"|`[^`]*`|\$(?:([\p{L}\p{N}_]+)|`([^`]+)`)/gu;

export const parametersIn = (cypher) => [...new Set(Array.from(cypher.matchAll(QUOTED_OR_PARAMETER), (match) => match[1] ?? match[2]).filter(Boolean))];

/** Like `parseJson`, but 2.0 stays 2.0, which Cypher does not divide as it does 2. */
export function parseExactly(text) {
  if (!JSON.rawJSON) return parseJson(text);
  const isAltered = (key, value, source) => typeof value === "number" && key !== "threshold" && Number.isInteger(value) && String(value) !== source;
  return JSON.parse(text, (key, value, { source }) => (isAltered(key, value, source) ? JSON.rawJSON(source) : value));
}

/** A parameter's type is chosen and never guessed, since an account's id is text that looks like a number. */
export const VALUE_TYPES = [["text", "Text"], ["number", "Number"], ["json", "List or other JSON"]];
export const typeOfValue = (value) => (value === undefined || typeof value === "string" ? "text" : isNumber(value) ? "number" : "json");

/** Undefined if the text is not of that type. */
export function valueAs(type, text) {
  if (type === "text") return text;
  try {
    const value = parseExactly(text);
    return type === "json" || isNumber(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
