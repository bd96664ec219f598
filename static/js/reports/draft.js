// A report as it is being edited. Every change is kept in this browser until it is saved or discarded, and can be undone.
import { newKey } from "../api.js";
import { parseExactly } from "../fields.js";
import { isMap } from "../format.js";

const MOST_UNDONE = 100;

export const copyOf = (value) => parseExactly(JSON.stringify(value));

const inOneOrder = (_, value) => (isMap(value) ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1))) : value);
export const signatureOf = (value) => JSON.stringify(value, inOneOrder);

export class Draft extends EventTarget {
  /** Whether the last change could be stored. */
  isKept = true;
  wasRestored = false;
  #key;
  #opened;
  #past = [];
  #lastGroup;

  /** `opened` is `{id?, version?, name, config}`. */
  constructor(opened, key) {
    super();
    this.#opened = opened;
    this.#key = `report-draft:${document.body.dataset.user}:${key}`;
    this.#load();
    this.wasRestored = this.isChanged;
    // Two tabs share one draft, so that neither writes over the other's work.
    addEventListener("storage", (event) => {
      if (event.key !== this.#key || !event.newValue) return;
      this.#load();
      this.#tell();
    });
  }

  #load() {
    const { id, version, name, config } = this.#opened;
    /** `base` and `version` are what the edit began from. `yaml` is text that has been typed, and not yet read. */
    this.state = { id, version, base: { name, config }, name, config: copyOf(config), yaml: null, requestKey: newKey() };
    try {
      Object.assign(this.state, parseExactly(localStorage.getItem(this.#key) ?? "{}"));
    } catch {
      this.isKept = false;
    }
  }

  get config() {
    return this.state.config;
  }

  get isChanged() {
    const { base, name, config, yaml } = this.state;
    return yaml !== null || signatureOf({ name, config }) !== signatureOf(base);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  /** `edit(state)` changes it in place. Changes that follow each other in one `group`, as keys do, are undone as one. */
  change(edit, group) {
    const before = JSON.stringify(this.state);
    edit(this.state);
    if (JSON.stringify(this.state) === before) return;
    if (!group || group !== this.#lastGroup) this.#past = [...this.#past.slice(1 - MOST_UNDONE), before];
    this.#lastGroup = group;
    this.#store();
  }

  /** With a `group`, only if that made the last change. */
  undo(group) {
    if (!this.canUndo || (group && group !== this.#lastGroup)) return;
    this.state = parseExactly(this.#past.pop());
    this.#lastGroup = null;
    this.#store();
  }

  /** Go back to the report as it was saved when this page opened. */
  discard() {
    const { id, version, name, config } = this.#opened;
    this.change((state) => Object.assign(state, { id, version, base: { name, config }, name, config: copyOf(config), yaml: null }));
  }

  /** For a report that was deleted meanwhile: its draft becomes that of a new one. */
  detach() {
    this.change((state) => Object.assign(state, { id: null, version: null, base: { name: "", config: {} } }));
  }

  forget() {
    this.state.base = { name: this.state.name, config: this.state.config };
    this.state.yaml = null;
    this.#store();
  }

  #store() {
    try {
      if (this.isChanged) localStorage.setItem(this.#key, JSON.stringify(this.state));
      else localStorage.removeItem(this.#key);
      this.isKept = true;
    } catch {
      this.isKept = false;
    }
    this.#tell();
  }

  #tell() {
    this.dispatchEvent(new Event("change"));
  }
}

/** Set a field, or leave it out when it is empty, as a saved report does. */
export function put(object, name, value) {
  if (value === undefined || value === "" || value === false || value?.length === 0) delete object[name];
  else object[name] = value;
}
