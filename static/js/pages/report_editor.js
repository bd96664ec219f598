// The report editor: its two views of a draft, saving, and joining the draft with what someone else saved meanwhile.
import { api } from "../api.js";
import { button, byId, el, notice } from "../dom.js";
import { parseExactly } from "../fields.js";
import { Canvas, Previewer } from "../reports/canvas.js";
import { copyOf, Draft } from "../reports/draft.js";
import { editInputs, PanelForm } from "../reports/forms.js";
import { openDialog } from "../widgets.js";

const { opened, draft_key: draftKey, starters, choices } = parseExactly(byId("editing").textContent);
const draft = new Draft(opened, draftKey);
const previewer = new Previewer();
const canvas = new Canvas(draft, previewer, { editPanel, say: (text) => (byId("said").textContent = text) });
const [nameBox, yamlBox] = [byId("report-name"), byId("yaml")];
const exactly = { parse: parseExactly };
let isFormOpen = false;
let isYaml = false;
let isSaving = false;

function tell(...content) {
  byId("notices").replaceChildren(...content);
  if (content.length) byId("notices").scrollIntoView({ block: "nearest" });
}

const complain = (text, ...more) => tell(el("div", { role: "alert" }, notice("error", text, ...more)));

function render() {
  const { name, config, yaml } = draft.state;
  if (nameBox.value !== name) nameBox.value = name;
  if (yaml !== null && yamlBox.value !== yaml) yamlBox.value = yaml;
  isYaml ||= yaml !== null;
  byId("undo").disabled = !draft.canUndo || isYaml;
  byId("discard").hidden = !draft.isChanged;
  byId("kept").textContent = !draft.isChanged ? "" : draft.isKept ? "Draft kept in this browser" : "This browser cannot keep the draft";
  [byId("design-view").hidden, byId("yaml-view").hidden] = [isYaml, !isYaml];
  [byId("show-design").ariaPressed, byId("show-yaml").ariaPressed] = [!isYaml, isYaml];
  byId("starters").hidden = Boolean(config.rows?.length);
  byId("add-section").hidden = !config.rows?.length;
  if (!isFormOpen && !isYaml) canvas.render();
}

/** A form has a preview of its own, so the report behind it waits. */
async function withForm(open) {
  isFormOpen = true;
  await open();
  isFormOpen = false;
  render();
}

async function editPanel(row, index) {
  const form = new PanelForm(draft, previewer, choices, row, index);
  await withForm(() => form.open());
  canvas.cardAt(form.row, form.index)?.pencil.focus();
}

// YAML

async function showYaml() {
  if (draft.state.yaml === null) yamlBox.value = (await api("POST", "/reports/check", { config: draft.config })).yaml;
  isYaml = true;
  render();
}

async function readYaml() {
  const { yaml } = draft.state;
  if (yaml === null) return;
  const { config } = await api("POST", "/reports/check", { yaml }, exactly);
  if (draft.state.yaml !== yaml) return readYaml();
  draft.change((state) => Object.assign(state, { config, yaml: null }), yamlBox);
}

async function showDesign() {
  await readYaml();
  isYaml = false;
  render();
}

// Saving

/** Name the panel that a refusal is about, in place of its path. */
function explain(error) {
  const [path, [message] = []] = Object.entries(error.fields ?? {})[0] ?? [];
  const [, row, index] = path?.match(/^config\.rows\[(\d+)\]\.panels\[(\d+)\]/)?.map(Number) ?? [];
  const panel = draft.config.rows?.[row]?.panels[index];
  if (panel && !isYaml) return complain(`Nothing was saved, because of ${panel.caption ? `“${panel.caption}”` : "a panel"}. ${message}`, button("Edit it", () => (tell(), editPanel(row, index))));
  if (path === "name") nameBox.focus();
  complain(path === "name" ? `Nothing was saved, because of the name. ${message}` : error.message);
}

async function save(more = {}) {
  if (isSaving) return;
  isSaving = true;
  try {
    await readYaml();
    const { id, version, name, config, requestKey } = draft.state;
    const body = { name, config, comment: byId("comment").value, ...more };
    const saved = await (id ? api("PATCH", `/reports/${id}`, { ...body, expected_version: version }) : api("POST", "/reports", { ...body, idempotency_key: requestKey }));
    draft.forget();
    return location.assign(saved.url);
  } catch (error) {
    if (error.code === "version_conflict") await join().catch(explain);
    else if (error.status === 404 && draft.state.id) complain("This report has been deleted, or is no longer shared with you.", button("Save mine as a new report", () => (draft.detach(), save())));
    else explain(error);
  }
  isSaving = false;
}

const editLine = (line) => el({ "+": "ins", "-": "del" }[line[0]] ?? "span", line);

/** Nothing is saved here: the joined report comes back to the editor, to be looked over. */
async function join() {
  const { id, base, name, config } = draft.state;
  const ask = (takeTheirs) => api("POST", `/reports/${id}/join`, { base, mine: { name, config }, take_theirs: takeTheirs }, exactly);
  const first = await ask([]);
  const who = first.updated_by ?? "The operator";
  const adopt = ({ joined, theirs, version, changes }) => {
    draft.change((state) => Object.assign(state, joined, { base: theirs, version }));
    isYaml = false;
    render();
    const said = el("p", el("strong", `${who} saved version ${version} while you were editing.`), " Both edits are now in your draft. Look it over, and save again.");
    tell(el("div.conflict", { role: "alert" }, said, changes.length > 0 && el("ul", ...changes.map((change) => el("li", { dir: "auto" }, change)))));
  };
  if (!first.clashes.length) return adopt(first);

  const side = (index, value, label, lines) =>
    el("label.clash-side", el("span", el("input", { type: "radio", name: `clash-${index}`, value, required: "" }), ` ${label}`), el("pre", ...lines.map(editLine)));
  const choice = ({ label, mine, theirs }, index) =>
    el("fieldset", el("legend", { dir: "auto" }, `You both changed ${label}`), side(index, "mine", "Keep mine", mine), side(index, "theirs", `Take ${first.updated_by ?? "the operator"}'s`, theirs));
  const dialog = byId("clash-dialog");
  byId("clash-heading").textContent = `${who} saved version ${first.version} while you were editing`;
  byId("clashes").replaceChildren(...first.clashes.map(choice));
  openDialog(dialog, async () => {
    const chosen = [...new FormData(dialog.querySelector("form")).values()];
    const second = await ask(chosen.flatMap((value, index) => (value === "theirs" ? [index] : [])));
    if (second.version !== first.version) throw new Error("It has been saved yet again. Cancel, and save to see what changed.");
    adopt(second);
  });
}

// The page

const onClick = (id, act) => byId(id)?.addEventListener("click", () => Promise.resolve(tell()).then(act).catch(explain));

function starterButton({ name, about, config }) {
  const start = () => draft.change((state) => Object.assign(state, { name: state.name || name, config: { ...state.config, ...copyOf(config) } }));
  return el("button.starter", { type: "button", onclick: start }, el("strong", name), el("span.muted", about));
}

byId("starter-list").prepend(...starters.map(starterButton));
byId("canvas").append(previewer.element, canvas.element);
nameBox.addEventListener("input", () => draft.change((state) => (state.name = nameBox.value.toWellFormed()), nameBox));
yamlBox.addEventListener("input", () => draft.change((state) => (state.yaml = yamlBox.value.toWellFormed()), yamlBox));
onClick("first-panel", () => editPanel(0));
onClick("add-section", () => {
  draft.change(({ config }) => config.rows.push({ panels: [] }));
  canvas.element.lastChild.querySelector("input").focus();
});
onClick("edit-inputs", () => showDesign().then(() => withForm(() => editInputs(draft))));
onClick("undo", () => draft.undo());
onClick("discard", () => {
  isYaml = false;
  draft.discard();
  tell(notice("info", "The draft was discarded. Undo brings it back, until you leave this page."));
});
onClick("show-yaml", showYaml);
onClick("show-design", showDesign);
onClick("save", () => nameBox.reportValidity() && save());
onClick("publish", () => nameBox.reportValidity() && openDialog(byId("publish-dialog"), () => save({ published: true })));
draft.addEventListener("change", render);
addEventListener("beforeunload", (event) => draft.isChanged && !draft.isKept && event.preventDefault());
// The Back button may bring this page back as it was before it saved.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

render();
if (draft.wasRestored) tell(notice("info", "This is the draft that you had not saved."));
if (draft.wasRestored && draft.state.id && draft.state.version !== opened.version) readYaml().then(join).catch(explain);
