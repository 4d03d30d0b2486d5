// The verdicts and intervals of a flight whose check is complete.

import { $, element } from "./dom.js";
import { state, watch } from "./store.js";

const hectares = (value) => value?.toFixed(2) ?? "–";

function verdictRow({ zone, criterion, verdict, basis, found, limit, at_least }) {
  const detail = `${found}${basis === "map" ? " by the map alone" : ""}, needs ${at_least ? "at least" : "at most"} ${limit}`;
  const text = element("div", {}, `${criterion}: ${zone}`, element("small", {}, detail));
  return element("li", {}, text, element("b", { className: verdict }, verdict));
}

function estimateRow(row) {
  const interval = `${hectares(row.low_hectares)} to ${hectares(row.high_hectares)}`;
  const cells = [row.name, hectares(row.hectares), hectares(row.estimate_hectares), interval];
  return element("tr", {}, ...cells.map((text) => element("td", {}, text)));
}

watch(["site"], () => {
  const { verdicts, areas } = state.site;
  const none = element("li", {}, "The survey has no criteria.");
  $("#verdicts").replaceChildren(...(verdicts.length ? verdicts.map(verdictRow) : [none]));
  $("#estimates").replaceChildren(...areas.map(estimateRow));
});
