// The permit's criteria: a list, and a form to add to it.

import { $, all, element, iconButton, onSubmit } from "./dom.js";
import { change, state, watch } from "./store.js";

const MEASURES = {
  share: { words: "Share of the ground", unit: "%" },
  hectares: { words: "Area", unit: "ha" },
  ratio_to_reference: { words: "Share against a reference zone's", unit: "%" },
  sparse_share: { words: "Share that is sparse", unit: "%" },
  largest_sparse_patch_m2: { words: "Largest sparse patch", unit: "m²" },
};
const fields = $("#criterion").elements;

/** A value of this measure, with its unit. */
export function amount(measure, value) {
  if (value === "" || Number.isNaN(Number(value))) return value || "unknown";
  const unit = MEASURES[measure]?.unit ?? "";
  const number = (unit === "%" ? 100 : 1) * value;
  return `${number.toLocaleString("en", { maximumFractionDigits: unit === "ha" ? 2 : 1 })} ${unit}`;
}

export const limitOf = (criterion) =>
  `at ${criterion.at_least == null ? "most" : "least"} ${amount(criterion.measure, criterion.at_least ?? criterion.at_most)}`;

function rowOf(criterion) {
  const listed = (names) => [names ?? []].flat().join(", ");
  const zones = listed(criterion.zones) && `, in ${listed(criterion.zones)}`;
  const terms = element("small", {}, `${listed(criterion.classes)}: ${limitOf(criterion)}${zones}`);
  const remove = () => confirm(`Remove “${criterion.name}”?`) && change("DELETE", "criteria", { criterion });
  return element("li", {}, element("div", {}, String(criterion.name), terms), iconButton("×", `Remove ${criterion.name}`, remove));
}

const ticked = (list) => all(`[data-list=${list}] :checked`).map((box) => box.value);

function offer(list, names) {
  const before = ticked(list);
  const box = (value) => element("input", { type: "checkbox", value, checked: before.includes(value) });
  $(`[data-list=${list}]`).hidden = !names.length;
  $(`[data-list=${list}] div`).replaceChildren(
    ...names.map((name) => element("label", { className: "tick" }, box(name), name)),
  );
}

function render() {
  const zones = state.site.zones.map(({ name }) => name);
  $("#criteria").replaceChildren(...state.site.criteria.map(rowOf));
  offer("classes", state.site.model_classes);
  offer("exclude", state.site.model_classes);
  offer("zones", zones);
  const chosen = fields.reference_zone.value;
  fields.reference_zone.replaceChildren(...zones.map((name) => new Option(name, name, false, name === chosen)));
}

function suitMeasure() {
  const measure = fields.measure.value;
  for (const part of all("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(measure);
  $("#unit").textContent = `Limit, ${MEASURES[measure].unit}`;
}

function typedCriterion() {
  const measure = fields.measure.value;
  const share = (field) => Number((field.valueAsNumber / 100).toPrecision(12));
  const isAsked = (field) => !field.closest("[data-for]").hidden;
  const limit = MEASURES[measure].unit === "%" ? share(fields.threshold) : fields.threshold.valueAsNumber;
  const criterion = { name: fields.name.value.trim(), measure, classes: ticked("classes"), [fields.bound.value]: limit };
  for (const list of ["zones", "exclude"]) if (ticked(list).length) criterion[list] = ticked(list);
  if (fields.confidence.value !== fields.confidence.defaultValue) criterion.confidence = share(fields.confidence);
  if (isAsked(fields.reference_zone)) criterion.reference_zone = fields.reference_zone.value;
  if (isAsked(fields.cell_m)) {
    Object.assign(criterion, { cell_m: fields.cell_m.valueAsNumber, sparse_below: share(fields.sparse_below) });
  }
  return criterion;
}

fields.measure.append(...Object.entries(MEASURES).map(([key, { words }]) => new Option(words, key)));
fields.measure.onchange = suitMeasure;
suitMeasure();
watch(["site"], render);
$("#new-criterion").ontoggle = ({ target }) => target.open && target.scrollIntoView({ behavior: "smooth" });
onSubmit("#criterion", async (_, form) => {
  await change("POST", "criteria", { criterion: typedCriterion() });
  form.reset();
  suitMeasure();
  $("#new-criterion").open = false;
});
