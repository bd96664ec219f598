// The nodes and links in a query's rows, for the graph view.
import { api, holds } from "../api.js";
import { isMap, textOf, valueAt } from "../format.js";
import { graphView } from "../graph/view.js";
import { explorerUrl } from "./links.js";

const MOST_NEIGHBOURS = 300;
// Cartography gives a node these beside the label that says what it is.
const BROAD_LABEL = /Principal$|^(Tenant|Tag|Risk|Compute\w+|\w+Storage|\w*Account|PermissionRole|User\w+)$/;
const PROVIDER = /^(AWS|GCP|Azure|GitHub|GitLab|Okta|Entra|Kubernetes|Trivy)/;

/** Finds nodes, relationships, paths and maps of `{nodes, links}` at any depth. Each counts once. */
export function graphIn(rows) {
  const [nodes, links] = [new Map(), new Map()];
  const addNode = (node) => nodes.set(textOf(node.id), { id: textOf(node.id), labels: node.labels, fields: isStored(node) ? node.properties : node });
  const addLink = (source, target, type, key = "") => {
    const link = { source: textOf(source), target: textOf(target), type: textOf(type) };
    const id = JSON.stringify([link, key]);
    links.set(id, { ...link, id });
  };
  const visit = (value, key) => {
    if (Array.isArray(value)) return value.forEach((item) => visit(item, key));
    if (!isMap(value)) return;
    if (isStored(value) && "start" in value) addLink(value.start, value.end, value.type, value.id);
    else if (isStored(value) || (key === "nodes" && "id" in value)) addNode(value);
    else if (key === "links" && "source" in value) addLink(value.source, value.target, value.type);
    else for (const [name, inner] of Object.entries(value)) visit(inner, name);
  };
  visit(rows);
  return { nodes: [...nodes.values()], links: [...links.values()] };
}

const isStored = (value) => "id" in value && isMap(value.properties) && (Array.isArray(value.labels) || "start" in value);
const firstOf = (fields, names) => textOf(names.map((name) => valueAt(fields, name)).find((value) => value != null));

function mainLabel(labels) {
  const rank = (label) => 2 * !PROVIDER.test(label) + BROAD_LABEL.test(label);
  return labels.toSorted((one, other) => rank(one) - rank(other))[0] ?? "";
}

/** What a stored node is linked to, as `graphIn` gives it, with a `remark` if that is not all. */
export async function neighboursOf(label, id) {
  const query = `MATCH (n:\`${label.replaceAll("`", "``")}\` {id: $id}) OPTIONAL MATCH (n)-[r]-(m) RETURN n, r, m LIMIT ${MOST_NEIGHBOURS + 1}`;
  const { rows, truncated } = await api("POST", "/query", { query, params: { id } }, { signal: null });
  if (!rows.length) throw new Error("It is no longer in the graph.");
  const shown = rows.slice(0, MOST_NEIGHBOURS);
  return { ...graphIn(shown), remark: (truncated || rows.length > shown.length) && `It has more links than these ${shown.length}.` };
}

/** `labelBy` and `colourBy` name properties. Without them a node shows its name, coloured by its label. */
export function nodeGraph(graph, { labelBy, colourBy } = {}) {
  function shown({ id, labels, fields }) {
    const kind = mainLabel([labels ?? []].flat().map(textOf));
    const key = valueAt(fields, "id");
    const canFollow = kind && key != null && holds("query:execute");
    return {
      id,
      kind,
      fields: Object.fromEntries(Object.entries(fields).sort(([one], [other]) => one.startsWith("_") - other.startsWith("_"))),
      name: firstOf(fields, [labelBy, "label", "name", "id"]) || id,
      group: firstOf(fields, kind ? [colourBy] : [colourBy, "group"]) || kind,
      url: canFollow && explorerUrl(textOf(key)),
      expand: canFollow && (async () => dressed(await neighboursOf(kind, key))),
    };
  }
  const dressed = (found) => ({ ...found, nodes: found.nodes.map(shown) });
  return graphView(dressed(graph));
}
