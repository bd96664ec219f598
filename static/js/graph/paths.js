// Paths of the access model in the graph view, and the fixes that can be tried on them.
import { askPage, holds } from "../api.js";
import { el, icon, notice } from "../dom.js";
import { counted, inZone, textOf } from "../format.js";
import { graphView } from "./view.js";

const MOST_TRIED = 200;

const inWords = (name) => textOf(name).replaceAll("_", " ");
export const assetUrl = (id) => `/app/explore/asset?${new URLSearchParams({ id })}`;
const keyOf = (source, how, target) => JSON.stringify([source, how, target]);

/** Each row's steps, with both ends of each. A name will not do for an id, since an instance and its role often share one. */
function pathsOf(rows) {
  return rows.map(({ steps = [], grade }) => {
    // A step names its grade only if that is not the best. Where none does, the row's doubt could be any step's.
    const usual = grade === "likely" || steps.some((step) => step.grade) ? "likely" : undefined;
    return steps.map((step, index) => {
      const source = index ? (steps[index - 1].to_id ?? steps[index - 1].to) : (step.from_id ?? step.from);
      return { ...step, source: textOf(source), target: textOf(step.to_id ?? step.to), grade: step.grade ?? usual };
    });
  });
}

function graphOf(rows, focus) {
  const [nodes, links] = [new Map(), new Map()];
  function addNode(id, name, kind) {
    const canFollow = kind && holds("query:execute");
    const expand = async () => {
      const { rows: around, remark } = await askPage("/explore/steps", { id });
      return { ...graphOf(around), remark };
    };
    const node = { id, name: textOf(name), kind: inWords(kind), group: inWords(kind), fields: id === name ? {} : { id }, isFocus: id === focus };
    if (!nodes.get(id)?.kind) nodes.set(id, { ...node, url: canFollow && id !== focus && assetUrl(id), expand: canFollow && expand });
  }
  for (const { id, name, kind, steps } of rows) if (!steps?.length) addNode(textOf(id), name, kind);
  for (const step of pathsOf(rows).flat()) {
    const { source, target, how, grade, because } = step;
    addNode(source, step.from, step.from_kind);
    addNode(target, step.to, step.to_kind);
    const key = keyOf(source, how, target);
    links.set(key + because, { id: key + because, key, source, target, grade, type: inWords(how), because: textOf(because) });
  }
  return { nodes: [...nodes.values()], links: [...links.values()] };
}

/** Every row's steps as one drawing, in which paths that share a step meet. `focus` is the id of a node to set off. */
export function stepGraph(rows, focus) {
  const view = graphView(graphOf(rows, focus));
  const keys = pathsOf(rows).map((steps) => steps.map(({ source, how, target }) => keyOf(source, how, target)));
  const paths = [...new Map(keys.filter((path) => path.length).map((path) => [path.join(), path])).values()];
  if (paths.length && holds("query:execute")) view.lastChild.before(fixList(paths, view));
  return view;
}

/** The server judges each tick, since a step may have a second cause, and a target a second path. */
function fixList(all, view) {
  const paths = all.slice(0, MOST_TRIED);
  const [list, outcome] = [el("ul"), el("div", { role: "status" })];
  const hint = el("p.hint");
  let latest;

  async function ask() {
    const without = [...list.querySelectorAll(":checked")].map(({ value }) => value);
    const mine = (latest = {});
    try {
      const answer = await askPage("/explore/fixes", { paths: paths.map((path) => path.map((key) => JSON.parse(key))), without });
      if (mine === latest) show(answer, without);
    } catch (error) {
      if (mine === latest) show({ cut: [], error }, []);
    }
  }

  function show({ fixes, cut, other_ways: otherWays, as_of: asOf, caveat, error }, without) {
    if (fixes && !list.firstChild) {
      list.append(...fixes.map(({ id, change }) => el("li", el("label", el("input", { type: "checkbox", value: id, onchange: ask }), el("span", { dir: "auto" }, change)))));
      const scope = all.length > paths.length ? `Only the first ${MOST_TRIED} paths are tried. ` : "";
      hint.textContent = `${fixes.length ? "Tick a fix to see what it would cut. Nothing is changed." : "No fix is known for these steps."} ${scope}This is judged on the graph of ${inZone(asOf)}. ${caveat}`;
    }
    const broken = new Set(cut.map((step) => keyOf(...step)));
    const upToTheCut = (path) => path.slice(0, [...path, null].findIndex((key) => !key || broken.has(key)));
    const left = all.filter((path) => upToTheCut(path).length === path.length);
    const said = without.length ? verdict(all.length, left.length, otherWays) : [];
    outcome.replaceChildren(...(error ? [notice("error", error.message)] : said));
    view.markCuts((nodes, links) => markCuts(nodes, links, broken, new Set(all.flat()), new Set(all.flatMap(upToTheCut))));
  }

  const ontoggle = ({ target }) => target.open && !list.firstChild && ask();
  return el("details.graph-fixes", { ontoggle }, el("summary", icon("chevron"), "Try a fix"), hint, list, outcome);
}

function verdict(total, left, otherWays) {
  const whole = total === 1 ? "the path" : `all ${counted(total, "path")}`;
  const some = left ? `${(total - left).toLocaleString()} of the ${counted(total, "path")}` : whole;
  const cuts = left === total ? "This cuts no path that is drawn. Each step that it bears on has another cause too." : `This cuts ${some} drawn.`;
  return [notice("info", cuts), ...otherWays.map((sentence) => notice("warning", sentence))];
}

/** What lies only beyond a cut fades. What was added by expanding a node is on no path, and stays as it is. */
function markCuts(nodes, links, broken, onPaths, standing) {
  for (const link of links) Object.assign(link, { isCut: broken.has(link.key), isIdle: onPaths.has(link.key) && !standing.has(link.key) && !broken.has(link.key) });
  const ends = (some) => new Set(some.flatMap(({ source, target }) => [source, target]));
  const [live, targets] = [ends(links.filter(({ isCut, isIdle }) => !isCut && !isIdle)), new Set(links.map(({ target }) => target))];
  for (const node of nodes) node.isCut = targets.has(node.id) && !live.has(node.id);
}
