// The cards that ask for approval, and for an external server's input. All that they show of a record is text.
import { api, parseJson } from "./api.js";
import { button, el, notice } from "./dom.js";

const BADGES = {
  pending: ["warning", "Needs your approval"],
  approved: ["success", "Approved"],
  consumed: ["success", "Approved and used"],
  denied: ["error", "Denied"],
  expired: ["info", "Expired"],
  canceled: ["info", "Canceled"],
};
const ASKERS = { chat: "the assistant", mcp: "an MCP client", rest: "an API client" };
const ASKED_AGAIN = "Asked again: the target has changed since you approved this call, perhaps by an earlier one, so it did not run then. This is what it does to the target as it is now.";
const DIFF_LINES = { "+": "added", "-": "removed", "@": "hunk" };
const LONGEST_TIMER_MS = 2 ** 31 - 1;

function block(title, isOpen, lines) {
  const text = el("pre", { tabindex: 0, role: "group", "aria-label": title });
  for (const line of lines) text.append(line);
  return el("details.confirmation-block", isOpen ? { open: "" } : {}, el("summary", title), text);
}

function particulars(record, isOpen) {
  const lines = withVisibleControls(record.diff).split("\n").map((line) => el(`span.${DIFF_LINES[line[0]] ?? "same"}`, `${line}\n`));
  const exact = withVisibleControls(JSON.stringify(parseJson(record.arguments_json), null, 2));
  return [record.diff && block("What changes", isOpen, lines), block("Exact arguments", isOpen, [exact])];
}

/**
 * `onChange(record)` follows a decision made here, or an expiry. With `ownPage`, a decision can be changed.
 * The element has `record`, `update(record)` and `decide(decision)`.
 */
export function confirmationCard(record, { onChange = () => {}, ownPage = false } = {}) {
  const path = `/confirmations/${encodeURIComponent(record.confirmation_id)}`;
  const badge = el("span.badge", { role: "status" });
  const [footer, problem] = [el("div.actions"), el("div", { role: "alert" })];
  const card = el(
    "section.confirmation",
    { tabindex: -1, role: "group", "aria-label": `Approval of ${record.tool_name}` },
    el("div.confirmation-head", badge, el("span.muted", el("code", record.tool_name), ` from ${ASKERS[record.asked_through]}`)),
    record.asked_again && el("p.hint", ASKED_AGAIN),
    el("p.confirmation-summary", withVisibleControls(record.summary)),
    ...particulars(record, ownPage || record.status === "pending"),
    problem,
    footer,
  );
  let timer, isBusy;

  function choices({ status, expires_at }) {
    const choice = (label, decision, style) => styled(button(label, () => card.decide(decision)), style);
    if (status === "pending") return [choice("Approve", "approved", "primary"), choice("Deny", "denied")];
    if (!ownPage || (expires_at && new Date(expires_at) <= new Date())) return [];
    if (status === "denied") return [choice("Reverse the denial and approve", "approved")];
    return status === "approved" ? [choice("Deny instead", "denied")] : [];
  }

  async function reread() {
    const fresh = await api("GET", path).catch(() => null);
    if (!fresh) return;
    const hasChanged = fresh.status !== card.record.status;
    card.update(fresh);
    if (hasChanged) onChange(fresh);
  }

  function rereadAtExpiry({ status, expires_at }) {
    clearTimeout(timer);
    if (!expires_at || !["pending", "approved"].includes(status)) return;
    const wait = Math.min(Math.max(new Date(expires_at) - new Date(), 5000), LONGEST_TIMER_MS);
    timer = setTimeout(() => card.isConnected && reread(), wait);
  }

  card.update = (fresh) => {
    const isSame = card.record?.status === fresh.status;
    card.record = fresh;
    rereadAtExpiry(fresh);
    if (isSame) return;
    const [tone, label] = BADGES[fresh.status];
    Object.assign(badge, { className: `badge ${tone}`, textContent: label });
    card.dataset.status = fresh.status;
    const buttons = choices(fresh);
    const link = !ownPage && fresh.status === "denied" && el("a", { href: `/app${path}` }, "Change this decision");
    if (footer.contains(document.activeElement)) card.focus();
    footer.replaceChildren(...[...buttons, buttons.length && expiry(fresh), link].filter(Boolean));
  };

  card.decide = async (decision) => {
    if (isBusy) return;
    isBusy = true;
    problem.replaceChildren();
    try {
      card.update(await api("POST", `${path}/decision`, { decision }));
    } catch (error) {
      problem.replaceChildren(notice("error", error.message));
      return await reread();
    } finally {
      isBusy = false;
    }
    onChange(card.record);
  };

  card.update(record);
  return card;
}

function styled(element, style) {
  if (style) element.classList.add(style);
  return element;
}

/** The records of one pause. `onSettled(records)` is called when a change here leaves none pending. */
export function confirmationBatch(records, { onSettled = () => {} } = {}) {
  const cards = new Map();
  const pending = () => [...cards.values()].filter((card) => card.record.status === "pending");
  const decideAll = async (decision) => {
    for (const card of pending()) if (card.record.status === "pending") await card.decide(decision);
  };
  const all = el(
    "div.actions",
    styled(button("Approve all", () => decideAll("approved")), "primary"),
    button("Deny all", () => decideAll("denied")),
  );
  const batch = el("div.confirmations", all);

  function onChange() {
    all.hidden = pending().length < 2;
    if (!pending().length) onSettled([...cards.values()].map((card) => card.record));
  }

  batch.update = (fresh) => {
    for (const record of fresh.toSorted((a, b) => new Date(a.created_at) - new Date(b.created_at))) {
      const id = record.confirmation_id;
      if (cards.has(id)) cards.get(id).update(record);
      else all.before(cards.set(id, confirmationCard(record, { onChange })).get(id));
    }
    all.hidden = pending().length < 2;
  };

  batch.update(records);
  return batch;
}

const INPUT_BADGES = {
  pending: ["warning", "Needs your input"],
  accepted: ["success", "Answered"],
  consumed: ["success", "Answered and sent"],
  declined: ["error", "Declined"],
  expired: ["info", "Expired"],
  canceled: ["info", "Canceled"],
};
const CONNECT_BADGES = { pending: ["warning", "Needs your account"], accepted: ["success", "Connected"], consumed: ["success", "Connected"] };
const NO_SECRETS = "Do not enter passwords, keys, tokens or verification codes. Your answers go to this server, which may repeat them to the assistant.";
const NO_LINK = "Its link is no longer on a site that an administrator has allowed, so it is not shown.";
const ASK_AGAIN = "Ask the assistant to try again. The same call will then use your answer.";

function linkOf({ link }) {
  if (!link) return notice("warning", NO_LINK);
  const open = el("a.button", { href: link.url, target: "_blank", rel: "noopener noreferrer" }, `Open ${link.host}`);
  return el("div.actions", open, el("span", "Finish there, then come back."));
}

/** `onChange(record)` follows an answer given here. The element has `record` and `update(record)`. */
export function inputCard(record, { onChange }) {
  const path = `/elicitations/${encodeURIComponent(record.elicitation_id)}`;
  const badge = el("span.badge", { role: "status" });
  const [body, problem] = [el("div"), el("div", { role: "alert" })];
  const card = el(
    "section.confirmation.input-request",
    { tabindex: -1, role: "group", "aria-label": `Question from ${record.proxy}` },
    el("div.confirmation-head", badge, el("span.muted", el("code", record.tool_name), ` from the server ${record.proxy}`)),
    el("p.confirmation-summary", withVisibleControls(record.message)),
    problem,
    body,
  );
  let isBusy;

  async function respond(answer, fields = []) {
    if (isBusy) return;
    isBusy = true;
    problem.replaceChildren();
    try {
      card.update(await api("POST", `${path}/response`, answer));
    } catch (error) {
      const marked = fields.filter((field) => field.mark(error.fields));
      if (marked.length) return marked[0].focus();
      problem.replaceChildren(notice("error", error.message));
      card.update(await api("GET", path).catch(() => card.record));
    } finally {
      isBusy = false;
    }
    onChange(card.record);
  }

  function form(fresh) {
    const { properties = {}, required = [] } = fresh.requested_schema ?? {};
    const fields = Object.entries(properties).map(([name, schema]) => formField(name, schema, required.includes(name)));
    const isLink = fresh.mode === "url";
    const onsubmit = (event) => {
      event.preventDefault();
      const given = fields.map((field) => [field.name, field.read()]).filter(([, value]) => value !== undefined);
      respond({ action: "accept", content: Object.fromEntries(given) }, fields);
    };
    return el(
      "form",
      { onsubmit, autocomplete: "off" },
      isLink ? linkOf(fresh) : notice("warning", NO_SECRETS),
      ...fields.map((field) => field.element),
      el(
        "div.actions",
        el("button.button.primary", { type: "submit" }, isLink ? "I have finished" : "Send"),
        button("Decline", () => respond({ action: "decline" })),
        button("Cancel", () => respond({ action: "cancel" })),
        expiry(fresh),
      ),
    );
  }

  /** Connecting answers the request, and leads back here. */
  function connect(fresh) {
    const link = el("a.button.primary", { href: fresh.connect_url }, `Connect ${fresh.proxy}`);
    return el("div.actions", link, button("Decline", () => respond({ action: "decline" })), expiry(fresh));
  }

  card.update = (fresh) => {
    const isSame = card.record?.status === fresh.status && card.record.link?.url === fresh.link?.url;
    card.record = fresh;
    if (isSame) return;
    const [tone, label] = (fresh.connect_url && CONNECT_BADGES[fresh.status]) || INPUT_BADGES[fresh.status];
    Object.assign(badge, { className: `badge ${tone}`, textContent: label });
    card.dataset.status = fresh.status;
    if (body.contains(document.activeElement)) card.focus();
    if (fresh.status === "pending") body.replaceChildren(fresh.connect_url ? connect(fresh) : form(fresh));
    else body.replaceChildren(...(fresh.status === "accepted" && fresh.delegated ? [notice("info", ASK_AGAIN)] : []));
  };

  card.update(record);
  return card;
}

// One field of a server's form. `read()` gives undefined for one that was left empty.

const INPUT_TYPES = { email: "email", uri: "url", date: "date", "date-time": "datetime-local" };
let fieldCount = 0;

const withoutNulls = (attributes) => Object.fromEntries(Object.entries(attributes).filter(([, value]) => value != null));

function dropdown(choices, chosen, attributes) {
  const options = choices.map(({ title }) => el("option", withVisibleControls(title)));
  const control = el("select", attributes, el("option", { value: "" }), ...options);
  control.selectedIndex = choices.findIndex((each) => each.const === chosen) + 1;
  return [control, () => choices[control.selectedIndex - 1]?.const];
}

function checkboxes({ items, default: chosen = [] }, { required, ...attributes }) {
  const boxes = items.oneOf.map((each) => Object.assign(el("input", { type: "checkbox" }), { checked: chosen.includes(each.const) }));
  const labels = boxes.map((box, index) => el("label", box, withVisibleControls(items.oneOf[index].title)));
  const read = () => {
    const values = items.oneOf.filter((_, index) => boxes[index].checked).map((each) => each.const);
    return values.length || required != null ? values : undefined;
  };
  return [el("div.input-choices", { ...attributes, role: "group", tabindex: -1 }, ...labels), read];
}

function typedInput(schema, attributes) {
  const isText = schema.type === "string";
  const type = isText ? (INPUT_TYPES[schema.format] ?? "text") : "number";
  const isMoment = type === "datetime-local";
  const bounds = isText ? {} : { min: schema.minimum, max: schema.maximum, step: schema.type === "integer" ? 1 : "any" };
  const control = el("input", withoutNulls({ ...attributes, ...bounds, type, value: isMoment ? localTime(schema.default) : schema.default }));
  const parse = isMoment ? (text) => new Date(text).toISOString() : isText ? String : Number;
  return [control, () => (control.value === "" ? undefined : parse(control.value))];
}

function localTime(moment) {
  const at = new Date(moment);
  return Number.isNaN(+at) ? undefined : new Date(at - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function controlFor(schema, attributes) {
  if (schema.type === "array") return checkboxes(schema, attributes);
  const yesOrNo = schema.type === "boolean" && [{ const: true, title: "Yes" }, { const: false, title: "No" }];
  return yesOrNo || schema.oneOf ? dropdown(yesOrNo || schema.oneOf, schema.default, attributes) : typedInput(schema, attributes);
}

function formField(name, schema, isRequired) {
  const id = `input-field-${++fieldCount}`;
  const described = { id, "aria-labelledby": `${id}-label`, "aria-describedby": `${id}-about` };
  const [control, read] = controlFor(schema, { ...described, ...(isRequired && { required: "" }) });
  const label = el("label", { id: `${id}-label`, for: id }, withVisibleControls(schema.title ?? name), !isRequired && el("span.muted", " (optional)"));
  const error = el("p.errorlist");
  const about = el("div", { id: `${id}-about` }, schema.description && el("p.hint", withVisibleControls(schema.description)), error);
  const mark = (faults = {}) => {
    error.textContent = Object.hasOwn(faults, name) ? faults[name].join(" ") : "";
    control.setAttribute("aria-invalid", Boolean(error.textContent));
    return Boolean(error.textContent);
  };
  return { name, read, mark, focus: () => control.focus(), element: el("div.field", label, control, about) };
}

/** Characters that show as nothing, or that reorder their neighbours, are spelled out. */
function withVisibleControls(text) {
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) => hidden.split("").map(escaped).join(""));
}

function expiry(record) {
  if (!record.expires_at) return null;
  const at = new Date(record.expires_at);
  const day = at.toDateString() === new Date().toDateString() ? {} : { dateStyle: "medium" };
  return el("span.muted", `Expires ${at.toLocaleString([], { timeStyle: "short", ...day })}`);
}
