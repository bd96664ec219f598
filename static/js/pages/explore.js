// The explorer's pages come whole from the server. This adds their drawing, local times, and asking about a thing.
import { parseJson } from "../api.js";
import { button, byId, el, notice } from "../dom.js";
import { stepGraph } from "../graph/paths.js";
import { neighboursOf, nodeGraph } from "../results/graph.js";
import { offerToAsk, showLocalTimes } from "./subject.js";

const QUESTIONS = {
  asset: "Tell me about the attached asset. Is it exposed, who can reach it, what does it reach, and what should we fix first?",
  node: "Tell me about the attached node of the graph. What is it, what is it linked to, and does it put anything at risk?",
};

function drawAsset({ about, drawings }) {
  const [frame, views] = [el("div"), []];
  const switches = drawings.map(({ title }, index) => button(title, () => show(index)));
  function show(index) {
    const { rows, total } = drawings[index];
    switches.forEach((each, place) => each.setAttribute("aria-pressed", place === index));
    const cut = total > rows.length && notice("warning", `Only the first ${rows.length} of ${total.toLocaleString()} are drawn.`);
    frame.replaceChildren((views[index] ??= el("div", cut, stepGraph(rows, about.id))));
  }
  byId("drawing").append(el("div.switches", { role: "group", "aria-label": "Draw" }, ...switches), frame);
  // That an asset is itself open is one step, and says less than where it leads.
  const isOneStep = drawings[0].rows.every(({ steps }) => steps.length === 1);
  show(isOneStep ? drawings.length - 1 : 0);
}

async function drawNode({ about }) {
  try {
    byId("drawing").append(nodeGraph(await neighboursOf(about.label, about.id)));
  } catch (error) {
    byId("drawing").append(notice("error", `Its links could not be drawn. ${error.message}`));
  }
}

showLocalTimes();
if (byId("thing")) {
  const thing = parseJson(byId("thing").textContent);
  const sort = thing.drawings ? "asset" : "node";
  offerToAsk(() => ({ title: `About ${thing.about.name}`.replace(/\s+/g, " "), fileName: `${sort}.json`, data: thing.about, message: QUESTIONS[sort] }));
  if (!thing.drawings) drawNode(thing);
  else if (thing.drawings.length) drawAsset(thing);
}
