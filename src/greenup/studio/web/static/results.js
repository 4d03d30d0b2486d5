// The verdicts and intervals of a flight whose check is complete.

import { amount, limitOf } from "./criteria.js";
import { $, element } from "./dom.js";
import { state, watch } from "./store.js";

const hectares = (text) => (text ? Number(text).toFixed(2) : "–");

/** The tables put a quote before text that a spreadsheet would take for a formula. */
const unquoted = (text) => text.replace(/^'(?=\s*[=+\-@])/, "");

function verdictRow(row) {
  const name = unquoted(row.criterion);
  const criterion = state.site.criteria.find((one) => String(one.name) === name);
  const found = amount(criterion?.measure, row.value) + (row.basis === "map" ? " by the map alone" : "");
  const limit = criterion ? `, needs ${limitOf({ ...criterion, [criterion.at_least == null ? "at_most" : "at_least"]: row.threshold })}` : "";
  const text = element("div", {}, `${name}: ${unquoted(row.zone)}`, element("small", {}, found + limit));
  return element("li", {}, text, element("b", { className: row.verdict }, row.verdict));
}

function estimateRow(row) {
  const interval = `${hectares(row.low_hectares)} to ${hectares(row.high_hectares)}`;
  const cells = [unquoted(row.class), hectares(row.hectares), hectares(row.estimate_hectares), interval];
  return element("tr", {}, ...cells.map((text) => element("td", {}, text)));
}

watch(["site"], () => {
  const { verdicts, areas } = state.site;
  const none = element("li", {}, "The survey has no criteria.");
  $("#verdicts").replaceChildren(...(verdicts.length ? verdicts.map(verdictRow) : [none]));
  $("#estimates").replaceChildren(...areas.filter((row) => row.zone === "site").map(estimateRow));
});
