// The pages of findings are plain forms. This adds local times, ticking a whole page, a finding's drawing and asking about it.
import { api, parseJson } from "../api.js";
import { byId } from "../dom.js";
import { stepGraph } from "../graph/paths.js";
import { offerToAsk, showLocalTimes } from "./subject.js";

offerToAsk(async ({ dataset: { finding: id } }) => {
  const data = await api("GET", `/findings/${id}`);
  const message = `Explain finding ${id}, which is attached. What is at risk, and what should we do first?`;
  return { title: data.title, fileName: `finding-${id}.json`, data, message };
});

byId("tick-all")?.addEventListener("change", ({ target }) => {
  for (const box of document.getElementsByName("finding_ids")) box.checked = target.checked;
});

byId("drawing")?.append(stepGraph(parseJson(byId("drawn-paths").textContent), byId("drawing").dataset.asset));
showLocalTimes();
document.querySelector(".refused [role=alert]")?.scrollIntoView({ block: "nearest" });
