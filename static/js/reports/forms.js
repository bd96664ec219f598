// The forms of a panel and of a report's inputs. They change the draft as one types, and touch no field that they do not show.
import { holds } from "../api.js";
import { button, el, icon, iconButton } from "../dom.js";
import { field, parametersIn, select, textBox, typeOfValue, valueAs, VALUE_TYPES } from "../fields.js";
import { textOf } from "../format.js";
import { movePanel } from "./canvas.js";
import { put } from "./draft.js";
import { COLUMNS, inReadingOrder, TYPES } from "./panels.js";

const PAUSE_MS = 500;
const ACCOUNTS = "MATCH (a:AWSAccount) WHERE a.inscope RETURN a.id AS value, a.name AS label ORDER BY label";
const CODE = { class: "cypher", rows: 6, spellcheck: false, autocapitalize: "off", dir: "ltr" };
const TYPE_NAMES = { table: "Table", count: "Number", progress: "Progress", bar: "Bar chart", pie: "Pie chart", time: "Time chart", "vertical-table": "Records", graph: "Graph" };
const RETURNS = {
  count: "Return one row with a number, as total.",
  progress: "Return one row with numerator and denominator.",
  bar: "Return rows of a label and a number.",
  pie: "Return rows of a label and a number.",
  time: "Return rows of a date or time, and a number for each line.",
  graph: "Return paths, or nodes and relationships.",
};

const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
const named = (...names) => names.map((name) => [name, words(name)]);

/** What each question can be narrowed by. With `options` it is a list, whose first entry says what leaving it out means. */
function argumentsFor({ accounts, owners, kinds, findings }) {
  const account = { name: "account", label: "Account", ...(accounts.length ? { options: [["", "All"], ...accounts] } : { hint: "Its name or id. Empty for all." }) };
  const severity = { name: "severity", label: "Severity", options: [["", "Any"], ["critical,high", "Critical or high"], ...named("critical", "high", "medium", "low")] };
  const status = { name: "status", label: "Status", options: [["", "To do"], ...named("open", "unverified", "accepted", "fixed", "gone", "all")] };
  const owner = { name: "owner", label: "Owner", options: [["", "Anyone"], ["me", "Whoever reads the report"], ["none", "Nobody"], ...owners.map((name) => [name, name])] };
  const filters = [severity, status, account, owner, { name: "q", label: "With the words" }];
  const target = { name: "target", label: "To", hint: "A name, id or ARN. Empty for any data store or administrator." };
  return {
    list: filters,
    by_severity: filters,
    by_account: filters,
    by_fix: filters,
    by_day: [severity, { name: "days", label: "Period", isNumber: true, options: [["", "90 days"], ["7", "7 days"], ["30", "30 days"], ["365", "A year"]] }],
    one: [{ name: "key", label: "Finding", isNeeded: true, options: [["", "Choose one"], ...findings], unknown: "The one chosen before" }],
    exposed: [{ name: "kind", label: "Kind", options: [["", "Any"], ...named(...kinds)] }, account, { name: "port", label: "Port", isNumber: true }],
    who_can: [{ name: "resource", label: "Resource", isNeeded: true, hint: "The name, id or ARN of a bucket, secret, role or the like." }, { name: "action", label: "Action", options: [["", "The usual one"], ...named("read", "write", "assume")] }],
    reach: [{ name: "source", label: "From", isNeeded: true, hint: "The name, id or ARN of an instance, function, user or role, or “outside” for all third parties." }],
    admins: [account],
    paths: [{ name: "source", label: "From", hint: "A name, id or ARN. Empty for the internet." }, target],
    fixes: [target],
  };
}

/** A dialog whose changes are one step to undo. Closing it keeps them, and Cancel takes them back. */
function openForm(draft, group, title, ...content) {
  const cancel = () => {
    draft.undo(group);
    dialog.close();
  };
  const actions = el("div.actions.end", button("Cancel", cancel), el("button.button.primary", "Done"));
  const dialog = el("dialog.editor-form", { "aria-labelledby": "form-heading" }, el("form", { method: "dialog" }, el("h2", { id: "form-heading" }, title), ...content, actions));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.remove())));
}

/** Fill a box again, and give the focus back to the control that had it. */
function refill(box, children) {
  const controls = () => [...box.querySelectorAll("input, select, textarea, button")];
  const place = controls().indexOf(document.activeElement);
  box.replaceChildren(...children.filter(Boolean));
  if (place >= 0) (controls()[place] ?? controls().at(-1))?.focus();
}

export class PanelForm {
  #fields = el("div.form-fields");
  #parameters = el("div.whole");
  #preview = el("div");
  #timer;
  #latest;

  /** Without an `index`, it adds a panel to the row, and without that row, a row. */
  constructor(draft, previewer, choices, row, index) {
    Object.assign(this, { draft, previewer, choices, row, index });
  }

  async open() {
    const isNew = this.index === undefined;
    if (isNew) {
      this.draft.change(({ config }) => {
        this.index = ((config.rows ??= [])[this.row] ??= { panels: [] }).panels.push({}) - 1;
        this.#setSource(this.#sources[0][1][0][0]);
      }, this);
    }
    this.#build();
    this.#draw();
    // The report's inputs come along, since the preview may wait for them.
    const { element: inputs } = this.previewer;
    const home = inputs.parentElement;
    const preview = el("div.form-preview", { role: "group", "aria-label": "Preview" }, inputs, this.#preview);
    await openForm(this.draft, this, isNew ? "New panel" : "Edit the panel", el("div.form-and-preview", this.#fields, preview));
    home.prepend(inputs);
    clearTimeout(this.#timer);
  }

  get #panel() {
    return this.draft.config.rows[this.row].panels[this.index];
  }

  get #source() {
    const { findings, access, rule, type } = this.#panel;
    return findings ?? access ?? (type === "markdown" ? "markdown" : rule ? "rule" : "cypher");
  }

  get #sources() {
    const { questions, shown_as: shownAs, rules } = this.choices;
    const asked = (isFindings) => Object.entries(questions).filter(([name]) => name in shownAs === isFindings);
    const canQuery = holds("query:execute");
    return [
      holds("findings:read") && ["Findings", asked(true)],
      canQuery && ["Access", asked(false)],
      ["Other", [["markdown", "Text"], canQuery && rules.length && ["rule", "One of Cartography's rules"], canQuery && ["cypher", "A Cypher query"]].filter(Boolean)],
    ].filter(Boolean);
  }

  #typesFor(source) {
    const own = { markdown: ["markdown"], rule: ["table", "count", "vertical-table"], cypher: Object.keys(TYPE_NAMES) };
    return own[source] ?? this.choices.shown_as[source] ?? ["table", "count", "graph"];
  }

  #setSource(source) {
    const [panel, { questions, shown_as: shownAs, rules }] = [this.#panel, this.choices];
    if (!panel.caption || panel.caption === questions[this.#source]) put(panel, "caption", questions[source]);
    for (const name of ["findings", "access", "rule", "cypher", "details_cypher", "markdown", "params", "threshold"]) delete panel[name];
    if (source in questions) panel[source in shownAs ? "findings" : "access"] = source;
    if (source === "rule") panel.rule = rules[0][0];
    if (!this.#typesFor(source).includes(panel.type)) panel.type = this.#typesFor(source)[0];
  }

  #change(edit) {
    this.draft.change(({ config }) => edit(this.#panel, config), this);
    this.#preview.inert = true;
    this.#latest = null;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#draw(), PAUSE_MS);
  }

  async #draw() {
    const mine = (this.#latest = {});
    const needed = argumentsFor(this.choices)[this.#source]?.find(({ name, isNeeded }) => isNeeded && !this.#param(name) && !this.#inputs.has(name));
    const lacking = needed?.label ?? { cypher: !this.#panel.cypher && "Cypher", markdown: !this.#panel.markdown && "Text" }[this.#source];
    const [shown] = lacking ? [el("p.muted", `Fill in “${lacking}” to see the panel here.`)] : await this.previewer.draw(this.draft.config, [this.#panel]);
    if (mine !== this.#latest) return;
    this.#preview.replaceChildren(shown);
    this.#preview.inert = false;
  }

  #build() {
    const [panel, source] = [this.#panel, this.#source];
    const rebuilding = (edit) => (value) => (this.#change((...state) => edit(value, ...state)), this.#build());
    const setter = (name, read = (text) => text) => (text) => this.#change((each) => put(each, name, text === "" ? "" : read(text)));
    const setType = (type, each) => (delete each.threshold, (each.type = type));
    const whole = (element) => (element.classList.add("whole"), element);
    const limit = { count: ["Limit", "Above this the number is marked as too high."], progress: ["Target, in percent", "Below this it is marked as too low."] }[panel.type];
    const types = this.#typesFor(source).map((type) => [type, TYPE_NAMES[type]]);
    const own = {
      markdown: () => [whole(field("Text", textBox(panel.markdown, setter("markdown"), { rows: 9, maxlength: 50_000 }, "textarea"), "Markdown: **bold**, lists, links and tables."))],
      rule: () => [whole(field("Rule", select(this.choices.rules, panel.rule, setter("rule"))))],
      cypher: () => [whole(this.#queryField("cypher", "Cypher", RETURNS[panel.type])), this.#parameters],
    }[source];
    const widths = Array.from({ length: COLUMNS - (panel.x ?? 0) }, (_, index) => [`${index + 1}`, { 3: "A quarter", 4: "A third", 6: "Half", 8: "Two thirds", 12: "Full" }[index + 1] ?? `${index + 1} of ${COLUMNS}`]);
    const sections = this.draft.config.rows.map(({ name }, row) => [`${row}`, name || `Section ${row + 1}`]);
    refill(this.#fields, [
      whole(field("What it shows", select(this.#sources, source, rebuilding((value) => this.#setSource(value)), this.choices.questions[source]))),
      ...(own?.() ?? argumentsFor(this.choices)[source].map((argument) => this.#argumentField(argument))),
      whole(field("Title", textBox(panel.caption, setter("caption"), { maxlength: 300 }))),
      types.length > 1 && field("Show as", select(types, panel.type, rebuilding(setType))),
      limit && field(limit[0], textBox(panel.threshold, setter("threshold", Number), { type: "number", step: "any" }), limit[1]),
      panel.type === "vertical-table" && field("Heading column", textBox(panel.table_id, setter("table_id"))),
      field("Width", select(widths, `${panel.w ?? Math.min(TYPES[panel.type].w, widths.length)}`, setter("w", Number))),
      field("Height", textBox(panel.h, setter("h", Number), { type: "number", min: 1, max: 100, placeholder: "Automatic" })),
      sections.length > 1 && field("Section", select(sections, `${this.row}`, (row) => this.#change((_, config) => this.#moveTo(config, Number(row))))),
      source === "cypher" && whole(this.#queryField("details_cypher", "Cypher for its details", "Optional: the rows behind the panel, shown on request.", 2)),
    ]);
    this.#buildParameters();
  }

  #moveTo(config, row) {
    const position = inReadingOrder(config.rows[this.row].panels).findIndex(([index]) => index === this.index);
    movePanel(config, [this.row, position], [row, config.rows[row].panels.length]);
    [this.row, this.index] = [row, config.rows[row].panels.length - 1];
  }

  // Arguments and parameters

  get #inputs() {
    return new Map((this.draft.config.inputs ?? []).map(({ input_id: id, label }) => [id, label || id]));
  }

  #param(name) {
    return this.#panel.params?.find((param) => param.name === name);
  }

  /** `source` is `{value}` or `{input_id}`. Without one, the parameter is left out. */
  #setParam(name, source) {
    this.#change((panel) => put(panel, "params", [...(panel.params ?? []).filter((param) => param.name !== name), ...(source ? [{ name, ...source }] : [])]));
  }

  #argumentField({ name, label, options, hint, isNumber, unknown }) {
    const param = this.#param(name);
    const set = (text) => this.#setParam(name, text.trim() && { value: isNumber ? Number(text) : text.trim() });
    const input = this.#inputs.get(param?.input_id ?? name);
    const asReaderSays = input && `As in the input “${input}”`;
    if (param?.input_id) return field(label, select([["input", asReaderSays], ["", "Stop using that input"]], "input", () => (set(""), this.#build())));
    const attributes = { ...(isNumber ? { type: "number", min: 0, max: 65535 } : { maxlength: 2048 }), ...(input && { placeholder: asReaderSays }) };
    const offered = options?.map(([value, text]) => [value, (value === "" && asReaderSays) || text]);
    const element = field(label, offered ? select(offered, textOf(param?.value), set, unknown) : textBox(param?.value, set, attributes), hint);
    element.classList.toggle("whole", Boolean(hint || unknown));
    return element;
  }

  #cypherOf(name) {
    const [text, { queries = {} }] = [this.#panel[name] ?? "", this.draft.config];
    return Object.hasOwn(queries, text) ? queries[text] : text;
  }

  /** A query that has a name is edited where it is, for every panel that uses it. */
  #queryField(name, label, hint, rows = CODE.rows) {
    const key = this.#panel[name];
    const isShared = Object.hasOwn(this.draft.config.queries ?? {}, key ?? "");
    const write = (text) => {
      this.#change((panel, config) => (isShared ? (config.queries[key] = text) : put(panel, name, text)));
      this.#buildParameters();
    };
    const sharing = isShared && `This is the query “${key}”. A change here changes every panel that uses it.`;
    return field(label, textBox(this.#cypherOf(name), write, { ...CODE, rows }, "textarea"), [hint, sharing].filter(Boolean).join(" "));
  }

  #buildParameters() {
    const names = parametersIn(`${this.#cypherOf("cypher")}\n${this.#cypherOf("details_cypher")}`);
    this.#parameters.replaceChildren(...names.map((name) => this.#parameterField(name)));
  }

  #parameterField(name) {
    const param = this.#param(name) ?? (this.#inputs.has(name) ? { input_id: name } : {});
    const write = () => {
      const [, inputId] = type.value.match(/^input:(.*)/) ?? [];
      const value = valueAs(type.value, box.value.toWellFormed());
      box.disabled = Boolean(inputId);
      box.ariaInvalid = !inputId && value == null;
      this.#setParam(name, inputId ? { input_id: inputId } : value != null && { value });
    };
    const inputs = [...this.#inputs].map(([id, label]) => [`input:${id}`, `The input “${label}”`]);
    const type = select([...VALUE_TYPES, ...inputs], param.input_id ? `input:${param.input_id}` : typeOfValue(param.value), write);
    const box = Object.assign(textBox(param.value, write), { disabled: Boolean(param.input_id) });
    return el("div.form-fields", field(`$${name}`, box), field(`Type of $${name}`, type));
  }
}

/** The boxes above a report, in which its readers narrow it. */
export function editInputs(draft) {
  const list = el("div");
  const inputs = () => draft.config.inputs ?? [];
  const change = (edit) => draft.change(({ config }) => edit(config), list);
  const add = (input) => () => {
    change((config) => (config.inputs = [...inputs(), input()]));
    build();
    list.querySelector("fieldset:last-of-type input").focus();
  };
  const isTaken = (id) => inputs().some((input) => input.input_id === id);
  const freeId = (number = 1) => (isTaken(`input${number}`) ? freeId(number + 1) : `input${number}`);
  const account = () => ({ input_id: "account", label: "Account", type: "autocomplete", cypher: ACCOUNTS, default: { value: "" } });

  function fieldsOf(input, index) {
    const set = (name, value) => change((config) => put(config.inputs[index], name, value));
    const remove = () => (change((config) => put(config, "inputs", config.inputs.toSpliced(index, 1))), build());
    const rename = (id) =>
      change((config) => {
        const params = (config.rows ?? []).flatMap(({ panels }) => panels.flatMap((panel) => panel.params ?? []));
        for (const param of params) if (param.input_id === config.inputs[index].input_id) param.input_id = id;
        config.inputs[index].input_id = id;
      });
    const usualType = typeOfValue(input.default?.value);
    const setDefault = () => set("default", box.value || optional.checked ? { value: valueAs(usualType, box.value) ?? box.value } : undefined);
    const box = textBox(input.default?.value, setDefault, { maxlength: 1000 });
    const optional = Object.assign(el("input", { type: "checkbox", onchange: setDefault }), { checked: input.default?.value === "" });
    const setChoices = (text) => (set("cypher", text), set("type", text ? "autocomplete" : "text"));
    const name = textBox(input.input_id, () => {}, { required: "", maxlength: 150, onchange: () => rename(name.value) });
    const query = el("details.whole", el("summary", "Choices"), field("Cypher for its choices", textBox(input.cypher, setChoices, { ...CODE, rows: 3 }, "textarea"), "Return value, and perhaps label. Leave it empty for free text."));
    return el(
      "fieldset.form-fields",
      el("legend.visually-hidden", `Input ${index + 1}`),
      field("Label", textBox(input.label, (text) => set("label", text), { maxlength: 300 })),
      field("Name in queries", name),
      field("Starts as", box),
      el("div.row-top", el("label", optional, " May be left empty"), iconButton(`Remove input ${index + 1}`, "trash", remove)),
      query,
    );
  }
  function build() {
    const offers = [holds("query:execute") && !isTaken("account") && button("Choice of account", add(account), icon("plus")), button("Text box", add(() => ({ input_id: freeId(), type: "text" })), icon("plus"))];
    refill(list, [...inputs().map(fieldsOf), el("div.actions", ...offers)]);
  }
  build();
  return openForm(draft, list, "Inputs", el("p.muted", "Readers fill these in above the report. A choice of account narrows each panel that has an Account field and names none."), list);
}
