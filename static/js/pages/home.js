// The first page fetches what depends on the graph, and again for as long as that is still being worked out.
import { fetchText } from "../api.js";
import { button, byId, el, notice } from "../dom.js";
import { showLocalTimes } from "./subject.js";

const AGAIN_MS = 3000;
const overview = byId("overview");
let shown;

async function load() {
  try {
    const html = await fetchText(overview.dataset.url);
    if (html !== shown) overview.innerHTML = shown = html;
    showLocalTimes();
    if (overview.querySelector("[data-waiting]")) setTimeout(load, AGAIN_MS);
  } catch (error) {
    shown = null;
    overview.replaceChildren(el("div", { role: "alert" }, notice("error", `The overview did not load. ${error.message}`, button("Try again", load))));
  }
}

if (overview) load();
