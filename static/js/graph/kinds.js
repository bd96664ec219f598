// How kinds of node and grades of step look.
import { tonesOf } from "../results/charts.js";

export const GRADES = new Map([
  ["likely", { tone: "error", meaning: "Everything that the graph records allows it." }],
  ["conditional", { tone: "warning", meaning: "A recorded condition may stop it." }],
  ["possible", { tone: "neutral", meaning: "It rests on something that Cartography does not record." }],
]);

// A view of kinds.svg and a tone, for the access model's kinds and Cartography's labels. The first that fits counts.
const LOOKS = [
  [/^anyone$|IpRange|Gateway$/i, "internet", "other"],
  [/CVE|Finding|Alert|Vulnerab|Risk/, "flaw", "critical"],
  [/Tag$/, "tag", "other"],
  [/Policy|Acl|Rule$|Permission/i, "policy", "7"],
  [/Security.?Group|Balancer|Subnet|Vpc|Network|Route|Listener|DNS|^api$|RestAPI/i, "network", "5"],
  [/Secret|Key$|Parameter|Credential/i, "secret", "3"],
  [/Bucket|Storage/i, "bucket", "1"],
  [/Database|RDS|Table$|Snapshot|Volume|SQL/i, "database", "1"],
  [/Queue|Topic/i, "queue", "1"],
  [/Role|Profile|service.?account|provider/i, "role", "6"],
  [/Group$|Team$/i, "group", "4"],
  [/User|Human|Principal/i, "user", "4"],
  [/Account$|Tenant|Organization|Subscription|GCPProject/i, "account", "2"],
  [/Function|Lambda/i, "function", "0"],
  [/Container|Pod$|Task|Image|Cluster|Stack|Package|Dependency/i, "container", "0"],
  [/Instance|Machine|Notebook/i, "server", "0"],
  [/Repository|Project|Workflow|Branch/i, "code", "7"],
];

const lookOf = (kind) => LOOKS.find(([pattern]) => pattern.test(kind));

const urlOf = (view = "thing") => new URL(`../../kinds.svg#${view}`, import.meta.url).href;
export const iconUrl = (kind) => urlOf(lookOf(kind)?.[1]);
export const ICON_URLS = [urlOf(), ...LOOKS.map(([, view]) => urlOf(view))];

/** A tone for each group. A kind has the same one in every drawing, unless the nodes are grouped by something else. */
export function tonesByGroup(nodes) {
  const groups = [...new Set(nodes.map(({ group }) => group))];
  const isByKind = nodes.every(({ group, kind }) => group === kind) && groups.some(lookOf);
  const tones = isByKind ? groups.map((kind) => `tone-${lookOf(kind)?.[2] ?? "other"}`) : tonesOf(groups);
  return new Map(groups.map((group, index) => [group, tones[index]]));
}
