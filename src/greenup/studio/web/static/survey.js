// Training the model, the site's details, and running the survey.

import { inTurn } from "./api.js";
import { paintedClasses } from "./classes.js";
import { $, all, onSubmit, showError } from "./dom.js";
import { change, isWorking, state, watch } from "./store.js";

const inOrder = inTurn(); // a detail that was just typed is saved before the survey starts

function render() {
  const { model, is_built_in, outdated, has_report } = state.site;
  $("#train button").disabled = isWorking() || paintedClasses() < 2;
  $("#run").disabled = isWorking();
  $("#model").textContent =
    paintedClasses() < 2
      ? "Paint at least two classes first."
      : !is_built_in
        ? `The site's model is ${model}. Go on to the survey, or train again after more strokes.`
        : "This site has no model of its own yet.";
  $("#survey-model").textContent = `Maps every flight with ${is_built_in ? "the built-in model " : ""}${model}.`;
  $("#restating").hidden = !outdated;
  for (const link of all(".report")) link.hidden = !has_report;
}

function showSite() {
  for (const field of $("#details").elements) {
    if (field !== document.activeElement) field.value = state.site[field.name];
  }
  if (state.site.faults.length) showError(state.site.faults.join(" "));
}

watch(["site", "work", "classes"], render);
watch(["site"], showSite);
onSubmit("#train", ({ minutes }) => change("POST", "model", { minutes: minutes.valueAsNumber }));
$("#details").onchange = ({ target: { name, value } }) => inOrder(() => change("PATCH", "site", { [name]: value }));
$("#run").onclick = async () => {
  await inOrder(() => change("POST", "survey", { restate: $("#restate").checked }));
  $("#restate").checked = false;
};
