// The one view of a graph: its drawing, what is chosen in it, and the table that does the same by keyboard.
import { button, el, icon, iconButton, notice } from "../dom.js";
import { counted, textOf } from "../format.js";
import { fieldList, pager } from "../results/table.js";
import { GRADES, iconUrl, tonesByGroup } from "./kinds.js";
import { folded } from "./layout.js";

const MOST = { nodes: 2000, links: 5000 };
const FOLDED_ABOVE = 12;
const MOST_IN_LEGEND = 12;
const MOST_LISTED = 8;
const ROWS_A_PAGE = 50;
const ZOOM_STEP = 1.4;

const sizeOf = (nodes, links) => `${counted(nodes, "node")} and ${counted(links, "link")}`;
const gradeBadge = (grade) => GRADES.has(grade) && el(`span.badge.${GRADES.get(grade).tone}`, { title: GRADES.get(grade).meaning }, grade);

function legendOf({ nodes, links }, tones) {
  const groups = [...tones].filter(([name]) => name);
  const rest = groups.splice(MOST_IN_LEGEND).length > 0 ? [el("li", `and ${tones.size - MOST_IN_LEGEND} more`)] : [];
  const mark = (name, tone) => el(`i.${tone}`, nodes.some(({ kind }) => kind === name) && el("img", { src: iconUrl(name), alt: "" }));
  const doubts = ["conditional", "possible"].filter((grade) => links.some((link) => link.grade === grade));
  return [...groups.map(([name, tone]) => el("li", mark(name, tone), el("bdi", name))), ...rest, ...doubts.map((grade) => el("li", { title: GRADES.get(grade).meaning }, el(`b.${grade}`), `${grade} step`))];
}

/**
 * A node is `{id, name, kind, group, fields, url?, expand?, isFocus?}`, where `expand()` resolves to a graph to add.
 * A link is `{id, source, target, type, grade?, because?}`. A graph may have a `remark` on what it leaves out.
 * The element has `pointAt(text)`, which chooses the node that holds the text, and `markCuts(mark)`.
 */
export function graphView(graph) {
  const view = new GraphView(graph);
  return Object.assign(view.element, { pointAt: (text) => view.pointAt(text), markCuts: (mark) => view.markCuts(mark) });
}

class GraphView {
  #nodes = new Map();
  #links = new Map();
  #keptApart = new Set();
  #isFolded;
  #drawing = el("graph-drawing", { role: "img", onchoose: ({ detail }) => this.#choose(detail) });
  #legend = el("ul.graph-legend");
  #fold = el("button.button.quiet", { type: "button", title: "Draw nodes that have the same kind and links as one", onclick: () => this.#toggleFolding() }, "Fold");
  #chosen = el("div.graph-chosen", { tabindex: -1 });
  #status = el("div", { role: "status" });
  #size = el("span");
  #table = el("details", { ontoggle: () => this.#fillTable() }, el("summary", icon("chevron"), this.#size), el("div"));

  constructor(graph) {
    const tools = [
      iconButton("Zoom out", "minus", () => this.#drawing.zoomBy(1 / ZOOM_STEP)),
      iconButton("Zoom in", "plus", () => this.#drawing.zoomBy(ZOOM_STEP)),
      iconButton("Show all", "fit", () => this.#drawing.fit()),
      iconButton("Save as an image", "download", () => this.#saveImage()),
    ];
    for (const tool of tools) tool.disabled = true;
    const bar = el("div.graph-bar", this.#legend, el("div.actions", this.#fold, ...tools));
    this.element = el("div.node-graph", el("div.graph-frame", el("div", this.#drawing), bar, this.#chosen), this.#status, this.#table);
    this.#say(this.#add(graph), "warning");
    this.#show();
    import("./drawing.js").then(
      () => {
        customElements.upgrade(this.#drawing);
        for (const tool of tools) tool.disabled = false;
        this.#show();
      },
      () => {
        this.#say("The drawing could not be loaded. The table below has the same nodes and links.", "warning");
        this.#table.open = true;
      },
    );
  }

  /** Returns what there is to say of those that were left out. */
  #add({ nodes, links, remark }) {
    for (const node of nodes) if (!this.#nodes.has(node.id) && this.#nodes.size < MOST.nodes) this.#nodes.set(node.id, node);
    const drawable = links.filter(({ id, source, target }) => !this.#links.has(id) && this.#nodes.has(source) && this.#nodes.has(target));
    for (const link of drawable.slice(0, MOST.links - this.#links.size)) this.#links.set(link.id, link);
    for (const { id, isFocus } of nodes) if (isFocus) this.#keptApart.add(id);
    const [drawn, all] = [sizeOf(nodes.filter(({ id }) => this.#nodes.has(id)).length, links.filter(({ id }) => this.#links.has(id)).length), sizeOf(nodes.length, links.length)];
    return [drawn !== all && `Only ${drawn} are drawn, of ${all}. A link is drawn only with both of its nodes.`, remark].filter(Boolean).join(" ");
  }

  #say(text, tone = "info") {
    this.#status.replaceChildren(...(text ? [notice(tone, text)] : []));
  }

  #show(keepsView) {
    const whole = { nodes: [...this.#nodes.values()], links: [...this.#links.values()] };
    const [tones, small] = [tonesByGroup(whole.nodes), folded(whole, this.#keptApart)];
    const isFolded = this.#isFolded ?? whole.nodes.length > FOLDED_ABOVE;
    this.#fold.hidden = small.nodes.length === whole.nodes.length && this.#isFolded === undefined;
    this.#fold.ariaPressed = isFolded && small.nodes.length < whole.nodes.length;
    this.#size.textContent = `${sizeOf(whole.nodes.length, whole.links.length)}, row by row`;
    this.#drawing.ariaLabel = `A drawing of ${sizeOf(whole.nodes.length, whole.links.length)}. The table after it has the same.`;
    this.#legend.replaceChildren(...legendOf(whole, tones));
    // Until its module has come, the drawing is a plain element.
    this.#drawing.show?.(isFolded ? small : whole, tones, keepsView);
    this.#fillTable();
  }

  #toggleFolding() {
    this.#isFolded = this.#fold.ariaPressed !== "true";
    this.#keptApart = new Set([...this.#nodes.values()].filter(({ isFocus }) => isFocus).map(({ id }) => id));
    this.#choose(null);
    this.#show();
  }

  async #saveImage() {
    const href = URL.createObjectURL(await this.#drawing.image());
    el("a", { href, download: "Graph.png" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** `mark(nodes, links)` sets `isCut` and `isIdle` on them. */
  markCuts(mark) {
    mark([...this.#nodes.values()], [...this.#links.values()]);
    this.#show(this.#fold.ariaPressed !== "true");
  }

  pointAt(text) {
    const values = ({ fields }) => Object.values(fields).map((value) => textOf(value).toLowerCase());
    const nodes = [...this.#nodes.values()];
    const node = nodes.find((each) => values(each).includes(text.toLowerCase())) ?? nodes.find((each) => values(each).some((value) => value.includes(text.toLowerCase())));
    return node && this.#single(node);
  }

  /** Choose a node, which comes out of any fold. Returns the element that describes it. */
  #single(node) {
    this.#keptApart.add(node.id);
    if (this.#fold.ariaPressed === "true") this.#show();
    this.#choose(node);
    return this.#chosen;
  }

  #choose(item) {
    const isLink = item && "source" in item;
    this.#drawing.mark?.(item && { [isLink ? "link" : "node"]: item.id });
    const parts = !item ? [] : isLink ? this.#aboutLinks(item.members ?? [item]) : item.members ? this.#aboutFold(item) : this.#aboutNode(item);
    this.#chosen.replaceChildren(...parts.filter(Boolean));
  }

  #aboutLinks(links) {
    const about = ({ source, target, type, grade, because }) => [
      el("div.row-top", el("span", el("strong", el("bdi", this.#nodes.get(source).name)), ` → ${type} → `, el("strong", el("bdi", this.#nodes.get(target).name))), gradeBadge(grade)),
      because && el("p", { dir: "auto" }, because),
    ];
    return [...links.slice(0, MOST_LISTED).flatMap(about), links.length > MOST_LISTED && el("p.muted", `The table has ${counted(links.length - MOST_LISTED, "more link")} like these.`)];
  }

  #aboutFold({ name, members }) {
    const unfold = () => {
      for (const { id } of members) this.#keptApart.add(id);
      this.#isFolded = true;
      this.#choose(null);
      this.#show();
      this.#fold.focus();
    };
    const names = members.slice(0, MOST_LISTED).map((member) => member.name).join(", ");
    return [el("div.row-top", el("strong", name), button("Unfold", unfold)), el("p", { dir: "auto" }, members.length > MOST_LISTED ? `${names} and ${members.length - MOST_LISTED} more` : names)];
  }

  #aboutNode(node) {
    const fields = fieldList(node.fields);
    fields.tabIndex = 0;
    const title = el("span", el("strong", { dir: "auto" }, node.name), " ", el("span.muted", node.kind));
    const open = node.url && el("a.button", { href: node.url, target: "_blank" }, "Open in the explorer");
    return [el("div.row-top", title, el("div.actions", node.expand && button("Expand", () => this.#expand(node)), open)), fields.firstChild && fields];
  }

  async #expand(node) {
    this.#say(`Looking around ${node.name}…`);
    try {
      const graph = await node.expand();
      const [nodes, links] = [this.#nodes.size, this.#links.size];
      const remark = this.#add(graph);
      const added = this.#links.size > links ? `Added ${sizeOf(this.#nodes.size - nodes, this.#links.size - links)}.` : "Nothing was added.";
      this.#keptApart.add(node.id);
      this.#say(`${added} ${remark}`.trim(), remark ? "warning" : "info");
      this.#show();
    } catch (error) {
      this.#say(error.message, "error");
    }
  }

  /** A row for each link, and one for each node that has none. */
  #fillTable() {
    if (!this.#table.open) return;
    const links = [...this.#links.values()];
    const linked = new Set(links.flatMap(({ source, target }) => [source, target]));
    const items = [...links, ...[...this.#nodes.keys()].filter((id) => !linked.has(id)).map((source) => ({ source, type: "" }))];
    const hasReasons = links.some(({ because }) => because);
    const columns = ["From", "Link", "To", ...(hasReasons ? ["Grade", "Reason"] : [])];
    const wording = ({ type, isCut }) => (isCut ? `${type} (cut)` : type);
    const rows = items.map((link) => ({ From: this.#nodes.get(link.source).name, Link: wording(link), To: this.#nodes.get(link.target)?.name, Grade: link.grade, Reason: link.because }));
    const end = (node) => el("td", node && el("button", { type: "button", dir: "auto", onclick: () => this.#single(node).focus() }, node.name), node && el("div.muted", node.kind));
    const line = (link) => el("tr", end(this.#nodes.get(link.source)), el("td", wording(link)), end(this.#nodes.get(link.target)), hasReasons && el("td", gradeBadge(link.grade)), hasReasons && el("td.reason", link.because));
    const body = el("tbody");
    const table = el("table", el("thead", el("tr", ...columns.map((column) => el("th", { scope: "col" }, column)))), body);
    const { footer } = pager({ columns, rows }, "Nodes and links", ROWS_A_PAGE, (page, first) => body.replaceChildren(...items.slice(first, first + page.length).map(line)));
    this.#table.lastChild.replaceWith(el("div.result-table", el("div.table-scroll", { tabindex: 0, role: "group", "aria-label": "Nodes and links" }, table), footer));
  }
}
