// The console's CodeMirror: Cypher in colour, completion, and a line under what a warning is about.
import { el } from "../dom.js";
import { KEYWORDS } from "../highlight.js";
import { codeOf, completions, quoted } from "./completion.js";

const { CodeMirror } = globalThis;
const CLOSERS = { "/*": /.*?\*\//, "'": /(?:[^'\\]|\\.)*'/, '"': /(?:[^"\\]|\\.)*"/ };

CodeMirror.defineMode("cypher", () => ({
  startState: () => ({ open: null }),
  token(stream, state) {
    state.open ??= stream.match(/^\/\*|^['"]/)?.[0];
    if (state.open) {
      const kind = state.open === "/*" ? "comment" : "string";
      if (stream.match(new RegExp(`^${CLOSERS[state.open].source}`))) state.open = null;
      else stream.skipToEnd();
      return kind;
    }
    if (stream.match(/^\/\/.*/)) return "comment";
    if (stream.match(/^\$\w+|^\d+(?:\.\d+)?/)) return "number";
    if (stream.match(/^[:|](?:[A-Z_]\w*|`[^`]*`)/)) return "label";
    if (stream.match(/^`[^`]*`?|^\.[A-Za-z_]\w*/)) return null;
    const word = stream.match(/^\w+/)?.[0];
    if (!word) return stream.next(), null;
    return KEYWORDS.has(word.toUpperCase()) ? "keyword" : stream.peek() === "(" ? "function" : null;
  },
}));

/** The name that a warning is about, and the marks that may come before it in a query. */
function subjectOf(warning) {
  const property = warning.match(/(?:has (?:no|the) property|^The property) (\S+?)[.,]?(?: |$)/)?.[1];
  if (property) return { name: property, leads: ".{," };
  const name = warning.match(/^The graph has no (?:(?:label|relationship type) (\S+?)\.(?: |$)|\S*\[:(\w+))/)?.slice(1).find(Boolean);
  return name && { name, leads: ":|&" };
}

export class Editor {
  /** The graph's names, as `GET /graph/names` gives them. */
  names = { labels: [], relationship_types: [], links: [] };
  #mirror;
  #marks = [];
  /** Whether Ctrl+Space was pressed for the word that is being typed. */
  #isAsked = false;

  constructor(parent, { onRun, onChange }) {
    const options = { hint: () => this.#hints(), completeSingle: false, paddingForScrollbar: false, container: parent.closest("main") };
    const complete = (isAsked) => {
      this.#isAsked = isAsked;
      this.#mirror.showHint(options);
    };
    this.#mirror = CodeMirror(parent, {
      mode: "cypher",
      theme: "seizu",
      inputStyle: "contenteditable", // A screen reader cannot read the text in the other style.
      screenReaderLabel: "Cypher",
      lineNumbers: true,
      lineWrapping: true,
      matchBrackets: true,
      extraKeys: { "Ctrl-Enter": onRun, "Cmd-Enter": onRun, "Ctrl-Space": () => complete(true), Tab: false, "Shift-Tab": false },
    });
    const box = this.#mirror.getInputField();
    for (const [name, value] of Object.entries({ role: "textbox", "aria-multiline": true, "aria-describedby": "keys", tabindex: 0 })) box.setAttribute(name, value);
    box.addEventListener("keydown", () => this.#readComposedText(), { capture: true });
    this.#mirror.on("changes", onChange);
    this.#mirror.on("inputRead", (_, { origin, text }) => origin !== "paste" && complete(this.#isAsked && /^\w+$/.test(text[0])));
  }

  get text() {
    return this.#mirror.getValue().toWellFormed();
  }

  /** Ctrl+Z brings back what it replaces. */
  set text(text) {
    this.#mirror.setValue(text);
    this.#mirror.execCommand("goDocEnd");
  }

  focus() {
    this.#mirror.focus();
  }

  /** CodeMirror reads a dead key's or an input method's text 80 ms late, and a key that came sooner would write over it. */
  #readComposedText() {
    const { input } = this.#mirror.display;
    if (input.readDOMTimeout == null || (input.composing && !input.composing.done)) return;
    clearTimeout(input.readDOMTimeout);
    Object.assign(input, { readDOMTimeout: null, composing: null }).updateFromDOM();
  }

  #hints() {
    const [mirror, cursor] = [this.#mirror, this.#mirror.getCursor()];
    const { from, offers } = completions(mirror.getValue(), mirror.indexFromPos(cursor), this.names, this.#isAsked);
    const entry = ({ name, text, note, isUnlikely }) => ({ text, render: (item) => item.append(el(isUnlikely ? "span.clip.muted" : "span.clip", name), el("span.muted", note)) });
    const hints = { list: offers.map(entry), from: mirror.posFromIndex(from), to: cursor };
    CodeMirror.on(hints, "shown", () => {
      const list = document.querySelector(".CodeMirror-hints");
      Object.assign(list, { ariaLabel: "Completions", tabIndex: 0 });
      list.removeAttribute("aria-expanded");
    });
    return hints;
  }

  /** The places in the text that a warning or an error is about, as pairs of positions. */
  #placesOf(message) {
    const [, line, column] = message.match(/\bline (\d+), column (\d+)/) ?? [];
    if (line) {
      const word = this.#mirror.findWordAt({ line: line - 1, ch: column - 1, sticky: "after" });
      return [[word.from(), word.to()]];
    }
    const { name, leads } = subjectOf(message) ?? {};
    const found = [...codeOf(this.#mirror.getValue()).matchAll(/([:|&.{,])\s*(\w+|`[^`]+`)/g)].filter(([, lead, word]) => word.replaceAll("`", "") === name && leads.includes(lead));
    return found.map(({ 0: whole, 2: word, index }) => [index + whole.length - word.length, index + whole.length].map((at) => this.#mirror.posFromIndex(at)));
  }

  /** Underline what each of `[tone, message]` is about. Returns for each the `{name, apply}` that it suggests. */
  mark(messages) {
    for (const mark of this.#marks.splice(0)) mark.clear();
    return messages.map(([tone, message]) => {
      const marks = this.#placesOf(message).map(([from, to]) => this.#mirror.markText(from, to, { className: `underlined ${tone}`, attributes: { title: message } }));
      this.#marks.push(...marks);
      const replaceBy = (name) => () => {
        this.#mirror.operation(() => marks.map((mark) => mark.find()).reverse().forEach((at) => at && this.#mirror.replaceRange(quoted(name), at.from, at.to)));
        this.focus();
      };
      const suggested = (marks.length && message.match(/Did you mean (\w+(?: or \w+)*)\?/)?.[1].split(" or ")) || [];
      return suggested.map((name) => ({ name, apply: replaceBy(name) }));
    });
  }
}
