// A graph on Cytoscape's canvas. The library is large, so this module is loaded only when a graph is shown.
import cytoscape from "../../vendor/cytoscape/cytoscape.esm.min.mjs";
import { el } from "../dom.js";
import { shortened } from "../results/charts.js";
import { ICON_URLS, iconUrl } from "./kinds.js";
import { CELL, layOut } from "./layout.js";

const NODE = 32;
const PADDING = 18;
const LABEL = { width: CELL.width - 30, size: 13 };
const LINK_LABEL = { width: CELL.width - NODE - 30, size: 11 };
const MOST_LABELLED = 300;
const READABLE_ZOOM = 0.65;
const USUAL_HEIGHT = 600;
const MOST_STRETCH = 1.5;
const LARGEST_IMAGE = 8000;

// Unless it finds this id, Cytoscape adds a style element, which the content security policy refuses.
document.head.append(el("meta", { id: "__________cytoscape_stylesheet" }));

// Cytoscape can keep the picture of a node that it drew before its icon had come.
const icons = ICON_URLS.map((src) => el("img", { crossorigin: "anonymous", src }));
await Promise.allSettled(icons.map((image) => image.decode()));

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
const FONT = getComputedStyle(document.body).fontFamily;

function widthOf(text, { size }) {
  ruler.font = `${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

function fitted(text, label) {
  let [shown, length] = [shortened(text, 40), 40];
  while (widthOf(shown, label) > label.width && length > 4) shown = shortened(text, (length -= 2));
  return shown;
}

/** At most two lines, broken after punctuation if that can be done. */
function linesOf(name) {
  const text = name.replace(/\s+/g, " ");
  if (widthOf(text, LABEL) <= LABEL.width) return [text];
  const characters = [...text];
  let end = Math.min(characters.length, 30);
  while (end > 1 && widthOf(characters.slice(0, end).join(""), LABEL) > LABEL.width) end--;
  const pause = characters.slice(0, end).findLastIndex((character) => /[-_/:. ]/.test(character)) + 1;
  if (pause > end / 3) end = pause;
  return [characters.slice(0, end).join(""), fitted(characters.slice(end).join(""), LABEL)];
}

const overlap = (one, other) => Math.abs(one.x - other.x) * 2 < one.width + other.width && Math.abs(one.y - other.y) * 2 < one.height + other.height;

/** Cytoscape takes a bend as a share of the way from source to target, and a distance from that line. */
function bendsAsData(from, to, bends) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  return {
    weights: bends.map(({ x, y }) => ((x - from.x) * dx + (y - from.y) * dy) / length ** 2),
    distances: bends.map(({ x, y }) => ((y - from.y) * dx - (x - from.x) * dy) / length),
  };
}

/** Where Cytoscape has put a link's label is known only once it is drawn. One that would cover another text is left out. */
function hideCollidingLabels(cy) {
  if (cy.edges().length > MOST_LABELLED) return;
  const taken = cy.nodes().toArray().flatMap((node) => {
    const [{ x, y }, lines] = [node.position(), node.data("label").split("\n")];
    const [width, height] = [Math.max(...lines.map((line) => widthOf(line, LABEL))), lines.length * (LABEL.size + 2)];
    return [{ x, y, width: NODE, height: NODE }, { x, y: y + NODE / 2 + 4 + height / 2, width, height }];
  });
  const fits = (edge) => {
    const box = { ...edge.midpoint(), width: widthOf(edge.data("label"), LINK_LABEL) + 4, height: LINK_LABEL.size + 4 };
    return !taken.some((other) => overlap(box, other)) && taken.push(box) > 0;
  };
  cy.edges().filter(fits).addClass("labelled");
}

/** A tall graph is spread sideways into the room that there is, so that its links are less steep. */
function stretch(points, room) {
  const [width, height] = ["x", "y"].map((axis) => Math.max(0, ...points.map((point) => point[axis])));
  const factor = (room * Math.max(1, height / USUAL_HEIGHT) - CELL.width - 2 * PADDING) / (width || 1);
  for (const point of points) point.x *= Math.min(Math.max(factor, 1), MOST_STRETCH);
}

function elementsOf(graph, tones, room) {
  const { points, bends } = layOut(graph);
  stretch([...points.values(), ...[...bends.values()].flat()], room);
  const nodes = graph.nodes.map((node) => {
    const { x, y } = points.get(node.id);
    const data = { id: `node ${node.id}`, label: linesOf(node.name).join("\n"), icon: iconUrl(node.kind) };
    return { data, scratch: { item: node }, position: { x, y }, classes: [tones.get(node.group), node.members && "fold", node.isCut && "cut", node.isFocus && "focus"].filter(Boolean) };
  });
  const edges = graph.links.map((link) => {
    const bent = bends.has(link.id) && bendsAsData(points.get(link.source), points.get(link.target), bends.get(link.id));
    const data = { id: `link ${link.id}`, source: `node ${link.source}`, target: `node ${link.target}`, label: fitted(link.isCut ? "cut" : link.type, LINK_LABEL), ...bent };
    return { data, scratch: { item: link }, classes: [link.grade, bent && "bent", link.isCut && "cut", link.isIdle && "idle"].filter(Boolean) };
  });
  return [...nodes, ...edges];
}

/** It holds a Cytoscape instance only while it is in the page and has a size. A choice is its event `choose`. */
class GraphDrawing extends HTMLElement {
  #cy;
  #graph;
  #tones;
  #chosen;
  #stop;
  #width;

  connectedCallback() {
    const [sizes, themes] = [new ResizeObserver(() => this.#resized()), new MutationObserver(() => this.#restyle())];
    const { signal } = (this.#stop = new AbortController());
    sizes.observe(this);
    themes.observe(document.documentElement, { attributeFilter: ["data-theme"] });
    signal.onabort = () => [sizes, themes].forEach((observer) => observer.disconnect());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#restyle(), { signal });
    // The wheel scrolls the page. With Ctrl, which a pinch on a touchpad sends too, it zooms.
    this.parentElement.addEventListener("wheel", (event) => event.ctrlKey || event.metaKey || event.stopPropagation(), { signal, capture: true, passive: true });
    // Cytoscape remembers where it is on the screen, and is not told when the text above it grows.
    this.addEventListener("pointerenter", () => this.#cy?.resize(), { signal });
  }

  disconnectedCallback() {
    this.#stop.abort();
    this.#cy?.destroy();
    this.#cy = this.#width = null;
  }

  /** `keepsView` is for a graph that has only been marked, in which nothing has moved. */
  show(graph, tones, keepsView) {
    [this.#graph, this.#tones] = [graph, tones];
    if (this.#cy) this.#draw(keepsView);
    else if (this.#width) this.#start();
  }

  /** Mark a node or a link, as `{node: id}` or `{link: id}`, and bring it into view. */
  mark(chosen) {
    this.#chosen = chosen;
    this.#cy?.elements(".chosen, .near").removeClass("chosen near");
    const found = chosen && this.#cy?.getElementById(Object.entries(chosen)[0].join(" "));
    if (!found?.length) return;
    found.addClass("chosen").connectedEdges().addClass("near");
    const [{ x, y }, view] = [found.isNode() ? found.position() : found.midpoint(), this.#cy.extent()];
    if (x < view.x1 || x > view.x2 || y < view.y1 || y > view.y2) this.#cy.center(found);
  }

  zoomBy(factor) {
    this.#cy?.zoom({ level: this.#cy.zoom() * factor, renderedPosition: { x: this.clientWidth / 2, y: this.clientHeight / 2 } });
  }

  fit() {
    this.#cy?.fit(PADDING);
    if (this.#cy?.zoom() > 1) this.#cy.zoom(1).center();
  }

  image() {
    const { w, h } = this.#cy.elements().boundingBox();
    return this.#cy.png({ output: "blob-promise", full: true, bg: this.#colour("--sunken"), scale: Math.min(2, LARGEST_IMAGE / Math.max(w, h)) });
  }

  #resized() {
    if (!this.clientWidth || this.clientWidth === this.#width) return;
    this.#width = this.clientWidth;
    // A new height, set from within the observer, would be reported as a loop.
    requestAnimationFrame(() => this.isConnected && (this.#cy ? this.#frame() : this.#start()));
  }

  /** Its size and its graph come in either order. */
  #start() {
    if (!this.#graph) return;
    this.#cy = cytoscape({ container: this, minZoom: 0.03, maxZoom: 2.5, boxSelectionEnabled: false, autounselectify: true, layout: { name: "preset" } });
    this.#cy.on("tap", ({ target }) => this.dispatchEvent(new CustomEvent("choose", { detail: target.scratch("item") })));
    this.#cy.on("mouseover mouseout", "*", ({ type }) => (this.style.cursor = type === "mouseover" ? "pointer" : ""));
    this.#draw();
  }

  #draw(keepsView) {
    this.#cy.elements().remove();
    this.#restyle();
    this.#cy.add(elementsOf(this.#graph, this.#tones, this.clientWidth));
    hideCollidingLabels(this.#cy);
    if (!keepsView) this.#frame();
    this.mark(this.#chosen);
  }

  /** Show it all, unless that makes a small graph unreadable, as on a phone. Then show its start, or its focus. */
  #frame() {
    const cy = this.#cy;
    const { x1, w, h } = cy.elements().boundingBox();
    const isSmall = cy.nodes().length <= 20;
    const zoom = Math.min(1, Math.max((this.clientWidth - 2 * PADDING) / w, isSmall ? READABLE_ZOOM : 0));
    this.style.height = `${Math.ceil(h * zoom) + 2 * PADDING}px`;
    cy.resize();
    this.fit();
    if (!isSmall || w * zoom <= this.clientWidth) return;
    cy.zoom(Math.max(cy.zoom(), Math.min(zoom, (this.clientHeight - PADDING) / h))).center();
    const focusEnds = cy.nodes(".focus").boundingBox().x2 * cy.zoom();
    if (w * cy.zoom() > this.clientWidth) cy.pan("x", Math.min(PADDING / 2 - x1 * cy.zoom(), this.clientWidth - PADDING / 2 - focusEnds));
  }

  /** A canvas cannot read the style sheet's colours. */
  #colour(name, tone) {
    const probe = this.appendChild(el(tone ? `i.${tone}` : "i"));
    Object.assign(probe.style, { color: `var(${name})`, colorScheme: tone ? "light" : "" });
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  }

  #restyle() {
    if (!this.#cy) return;
    const [text, muted, ground, accent, good] = ["--text", "--muted", "--sunken", "--accent", "--good"].map((name) => this.#colour(name));
    const lettering = { "font-family": FONT, "min-zoomed-font-size": 5, "text-background-color": ground, "text-background-opacity": 0.9, "text-background-padding": 1 };
    const coloured = (colour) => ({ color: colour, "line-color": colour, "target-arrow-color": colour });
    const picture = { "background-image": "data(icon)", "background-width": "60%", "background-height": "60%" };
    const rules = {
      node: { ...lettering, ...picture, width: NODE, height: NODE, label: "data(label)", color: text, "font-size": LABEL.size, "line-height": 1.15, "text-wrap": "wrap", "text-valign": "bottom", "text-margin-y": 4 },
      ...Object.fromEntries([...this.#tones.values()].map((tone) => [`node.${tone}`, { "background-color": this.#colour("--tone", tone) }])),
      "node.fold": { shape: "round-rectangle", ghost: "yes", "ghost-offset-x": 4, "ghost-offset-y": -4, "ghost-opacity": 0.35 },
      "node.focus": { "outline-width": 2, "outline-offset": 2, "outline-color": text },
      "node.cut": { "background-opacity": 0.3, color: muted },
      "node.chosen": { "outline-width": 3, "outline-offset": 2, "outline-color": accent },
      edge: { ...lettering, ...coloured(muted), width: 1.4, "line-opacity": 0.7, "curve-style": "bezier", "target-arrow-shape": "triangle", "font-size": LINK_LABEL.size },
      "edge.bent": { "curve-style": "round-segments", "segment-weights": "data(weights)", "segment-distances": "data(distances)", "segment-radii": 30, "edge-distances": "node-position" },
      "edge.conditional": { "line-style": "dashed" },
      "edge.possible": { "line-style": "dotted", width: 2 },
      "edge.near": { ...coloured(accent), width: 2.2, "line-opacity": 1, "z-index": 1 },
      "edge.idle": { "line-opacity": 0.2, "text-opacity": 0.5 },
      "edge.cut": { ...coloured(good), "target-arrow-shape": "tee", "font-weight": "bold", width: 2.5 },
      "edge.labelled, edge.chosen": { label: "data(label)" },
      "edge.chosen": { ...coloured(accent), width: 2.5, "line-opacity": 1, "z-index": 1 },
    };
    this.#cy.style(Object.entries(rules).map(([selector, style]) => ({ selector, style })));
  }
}

customElements.define("graph-drawing", GraphDrawing);
