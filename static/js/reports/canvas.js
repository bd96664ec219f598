// The editor's view of a draft: the report as its readers will see it, with handles to move, resize and edit its panels.
import { api } from "../api.js";
import { button, el, icon, iconButton, notice, setChildren, ViewCache } from "../dom.js";
import { textBox } from "../fields.js";
import { copyOf, put, signatureOf } from "./draft.js";
import { COLUMNS, createPanel, inReadingOrder, Input, placeOnGrid, runQuery, TYPES } from "./panels.js";

const MAX_HEIGHT = 100;
const ROW_REM = 2.5;
const SCROLL_EDGE_PX = 60;
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamped = (value, least, most) => Math.min(Math.max(value, least), most);
const titleOf = (panel) => panel.caption || TYPES[panel.type].title || "Text";
const sharedPart = ({ inputs = [], queries = {} }) => ({ inputs, queries });

/** Draws panels of a draft with today's data, and with the values that are in its inputs. */
export class Previewer {
  element = el("div.report-inputs");
  #inputs = new Map();
  #signature;
  #results = new Set();

  /** Resolves to an element for each of `panels`. */
  async draw(config, panels) {
    const shared = copyOf(sharedPart(config));
    const [asked, signature] = [copyOf(panels), signatureOf(shared)];
    const failed = (message) => el("article.panel", el("div.panel-body", { "data-state": "error" }, notice("error", message)));
    let checked;
    try {
      checked = await api("POST", "/reports/check", { config: { ...shared, rows: [{ panels: asked }] } });
    } catch (error) {
      checked = { fault: error.message };
    }
    if (checked.fault) return asked.map(() => failed(checked.fault));
    if (signature !== this.#signature) this.#makeInputs(shared, checked.inputs);
    this.#signature = signature;
    return checked.panels[0].map((spec, index) => {
      if (spec.fault) return failed(spec.fault);
      const alone = { ...shared, rows: [{ panels: [asked[index]] }] };
      const { element, result } = createPanel(spec, (more, isWanted) => runQuery("/reports/preview", { config: alone, ...more }, isWanted), this.#inputs);
      if (result) this.#results.add(result);
      result?.load();
      return element;
    });
  }

  #makeInputs(shared, specs) {
    const reload = (input) => {
      for (const result of this.#results) {
        if (!result.element.isConnected) this.#results.delete(result);
        else if (result.inputs.includes(input)) result.load();
      }
    };
    const inputs = specs.map((spec, index) => new Input(spec, index, () => runQuery("/reports/preview", { config: shared, input_id: spec.input_id }), reload));
    this.#inputs = new Map(inputs.map((input) => [input.id, input]));
    this.element.replaceChildren(...inputs.map((input) => input.element));
    for (const input of inputs) input.loadOptions();
  }
}

/** Put a row's panels in the order in which they are drawn, so that from now on their order alone places them. */
function letFlow(row) {
  row.panels = inReadingOrder(row.panels).map(([, { x, y, ...panel }]) => panel);
}

/** Move the panel that is drawn at `from` to `to`. Each is `[row, position]`. */
export function movePanel({ rows }, from, to) {
  for (const [row] of [from, to]) letFlow(rows[row]);
  rows[to[0]].panels.splice(to[1], 0, ...rows[from[0]].panels.splice(from[1], 1));
}

/** Follow a pointer from its press on `handle` until it lets go. Escape, or a touch that the browser takes, drops nothing. */
function onDrag(handle, begin) {
  handle.addEventListener("pointerdown", (pressed) => {
    if (pressed.button !== 0) return;
    const { move, drop, end } = begin(pressed);
    const listening = new AbortController();
    const listen = (type, listener) => addEventListener(type, listener, { signal: listening.signal });
    const stop = () => (listening.abort(), end());
    handle.setPointerCapture(pressed.pointerId);
    listen("pointermove", move);
    listen("pointerup", () => (stop(), drop()));
    listen("pointercancel", stop);
    listen("keydown", ({ key }) => key === "Escape" && stop());
  });
}

function onArrows(handle, step) {
  handle.addEventListener("keydown", (event) => {
    if (!STEPS[event.key]) return;
    event.preventDefault();
    step(...STEPS[event.key]);
  });
}

class Card {
  content = el("article.panel", el("div.panel-body", { "data-state": "loading" }, el("p.muted.loading", icon("spinner"), "Loading…")));

  constructor(canvas, title) {
    const edit = (change) => () => canvas.draft.change(({ config }) => change(config.rows[this.row].panels));
    this.grip = iconButton(`Move ${title}`, "grip", () => {});
    this.corner = iconButton(`Resize ${title}`, "corner", () => {});
    this.grip.classList.add("grip");
    this.corner.classList.add("corner");
    for (const handle of [this.grip, this.corner]) handle.setAttribute("aria-describedby", "handle-help");
    this.pencil = el("button.button.quiet", { type: "button", "aria-label": `Edit ${title}`, onclick: () => canvas.editPanel(this.row, this.index) }, icon("pencil"), "Edit");
    const remove = () => {
      const section = this.element.closest(".report-row");
      edit((panels) => panels.splice(this.index, 1))();
      section.querySelector(".add-panel").focus({ preventScroll: true });
      canvas.say(`${title} was removed. Undo brings it back.`);
    };
    const duplicate = edit((panels) => panels.splice(this.index + 1, 0, copyOf(panels[this.index])));
    const tools = el("div.card-tools", this.grip, this.pencil, iconButton(`Duplicate ${title}`, "copy", duplicate), iconButton(`Remove ${title}`, "trash", remove));
    this.element = el("div.panel-card", tools, this.content, this.corner);
  }

  fill(content) {
    this.content.replaceWith(content);
    content.removeAttribute("style"); // The card has the size, and changes it without running the query again.
    this.content = content;
  }
}

export class Canvas {
  element = el("div");
  #views = new ViewCache();
  #cards = [];
  #shared;

  /** `editPanel(row, index)` opens a panel's form, or without an index a new panel's. `say(text)` tells a screen reader. */
  constructor(draft, previewer, { editPanel, say }) {
    Object.assign(this, { draft, previewer, editPanel, say });
  }

  cardAt(row, index) {
    return this.#cards.find((card) => card.row === row && card.index === index);
  }

  render() {
    const { config } = this.draft;
    const [shared, seen, fresh] = [signatureOf(sharedPart(config)), new Map(), new Map()];
    this.#cards = [];
    const cardFor = (row) => ([index, panel], position) => {
      const { x, y, w, h, auto_height: grows, ...shown } = panel;
      const signature = signatureOf(shown);
      seen.set(signature, (seen.get(signature) ?? 0) + 1);
      const card = this.#views.get(`${seen.get(signature)} ${signature} ${shared}`, () => {
        const made = this.#newCard(titleOf(panel));
        fresh.set(made, panel);
        return made;
      });
      this.#cards.push(Object.assign(card, { row, index, position, panel }));
      placeOnGrid(card.element, panel);
      return card.element;
    };
    const sections = (config.rows ?? []).map(({ name, panels }, row) => {
      const section = this.#views.get(row, () => this.#newSection(row));
      if (section.name.value !== (name ?? "")) section.name.value = name ?? "";
      section.heading.textContent = name || `Section ${row + 1}`;
      [section.up.disabled, section.down.disabled] = [row === 0, row === config.rows.length - 1];
      setChildren(section.grid, inReadingOrder(panels).map(cardFor(row)));
      return section.element;
    });
    setChildren(this.element, sections);
    this.#views.sweep();
    if (fresh.size || shared !== this.#shared) this.#fill(fresh);
    this.#shared = shared;
  }

  async #fill(fresh) {
    const contents = await this.previewer.draw(this.draft.config, [...fresh.values()]);
    [...fresh.keys()].forEach((card, index) => card.fill(contents[index]));
  }

  #newSection(row) {
    const edit = (change, group) => this.draft.change(({ config }) => change(config.rows), group);
    const label = `section ${row + 1}`;
    const name = textBox("", (text) => edit((rows) => put(rows[row], "name", text), name), { "aria-label": `Heading of ${label}`, placeholder: "Heading (optional)", maxlength: 300 });
    const shift = (by) => () => edit((rows) => rows.splice(row + by, 0, ...rows.splice(row, 1)));
    const [up, down] = [iconButton(`Move ${label} up`, "up", shift(-1)), iconButton(`Move ${label} down`, "down", shift(1))];
    const remove = iconButton(`Remove ${label}`, "trash", () => edit((rows) => rows.splice(row, 1)));
    const add = button("Add a panel", () => this.editPanel(row), icon("plus"));
    add.classList.add("add-panel");
    const [heading, grid] = [el("h2.visually-hidden"), el("div.panels")];
    const element = el("section.report-row", { "data-row": row }, heading, el("div.section-tools", name, up, down, remove), grid, add);
    return { element, heading, grid, name, up, down };
  }

  #newCard(title) {
    const card = new Card(this, title);
    onArrows(card.grip, (across, down) => this.#step(card, across + down));
    onDrag(card.grip, () => this.#dragging(card));
    onArrows(card.corner, (across, down) => this.#resize(card, this.#sized(card, across, down)));
    onDrag(card.corner, (pressed) => this.#stretching(card, pressed));
    return card;
  }

  // Moving

  #step(card, by) {
    const { rows } = this.draft.config;
    const [row, position] = [card.row, card.position + by];
    if (position >= 0 && position < rows[row].panels.length) this.#move(card, [row, position]);
    else if (rows[row + by]) this.#move(card, [row + by, by < 0 ? rows[row + by].panels.length : 0]);
  }

  #move(card, [row, position]) {
    if (row === card.row && position === card.position) return;
    this.draft.change(({ config }) => movePanel(config, [card.row, card.position], [row, position]));
    this.cardAt(row, position).grip.focus();
    this.say(`Now panel ${position + 1} of section ${row + 1}.`);
  }

  #dragging(card) {
    let target, marked;
    const mark = (element, side) => {
      marked?.removeAttribute("data-drop");
      (marked = element)?.setAttribute("data-drop", side);
    };
    const move = ({ clientX, clientY }) => {
      card.element.classList.add("is-dragged");
      const scroller = this.element.closest(".page-scroll");
      const { top, bottom } = scroller.getBoundingClientRect();
      scroller.scrollTop += clientY < top + SCROLL_EDGE_PX ? -20 : clientY > bottom - SCROLL_EDGE_PX ? 20 : 0;
      const under = document.elementFromPoint(clientX, clientY);
      const [other, section] = [this.#cards.find(({ element }) => element.contains(under)), under?.closest(".report-row")];
      if (other === card || !section) return (target = null), mark(null);
      if (!other) {
        const row = Number(section.dataset.row);
        // In a gap between panels, the last place that was marked stands.
        if (under.matches(".panels") && target?.[0] === row) return;
        target = [row, this.draft.config.rows[row].panels.length - (row === card.row ? 1 : 0)];
        return mark(section.querySelector(".add-panel"), "end");
      }
      const box = other.element.getBoundingClientRect();
      const isWide = box.width > section.clientWidth * 0.9;
      const isAfter = isWide ? clientY > box.top + box.height / 2 : clientX > box.left + box.width / 2;
      const position = other.position + (isAfter ? 1 : 0);
      target = [other.row, other.row === card.row && card.position < position ? position - 1 : position];
      mark(other.element, (isWide ? ["above", "below"] : ["before", "after"])[isAfter ? 1 : 0]);
    };
    return { move, drop: () => target && this.#move(card, target), end: () => (mark(null), card.element.classList.remove("is-dragged")) };
  }

  // Resizing

  #sized({ panel, element }, across, down) {
    const [w, h] = [panel.w ?? Math.min(TYPES[panel.type].w, COLUMNS - (panel.x ?? 0)), panel.h ?? Math.round((element.offsetHeight - 30) / rowPx())];
    return { ...(across && { w: clamped(w + across, 1, COLUMNS - (panel.x ?? 0)) }), ...(down && { h: clamped(h + down, 1, MAX_HEIGHT) }) };
  }

  #resize(card, size) {
    this.draft.change(({ config }) => {
      const panel = Object.assign(config.rows[card.row].panels[card.index], size);
      if (size.h) delete panel.auto_height;
    }, card);
    this.say([size.w && `${size.w} of ${COLUMNS} columns wide`, size.h && `${size.h} high`].filter(Boolean).join(", "));
  }

  #stretching(card, pressed) {
    const columnPx = card.element.parentElement.clientWidth / COLUMNS;
    const start = { panel: card.panel, element: { offsetHeight: card.element.offsetHeight } };
    let size = {};
    const move = ({ clientX, clientY }) => {
      size = this.#sized(start, Math.round((clientX - pressed.clientX) / columnPx), Math.round((clientY - pressed.clientY) / rowPx()));
      placeOnGrid(card.element, { ...card.panel, ...size });
    };
    return { move, drop: () => this.#resize(card, size), end: () => placeOnGrid(card.element, card.panel) };
  }
}

const rowPx = () => ROW_REM * parseFloat(getComputedStyle(document.documentElement).fontSize);
