// Starts the page, and keeps the step, the flight and the view across a reload.

import { Refusal, api } from "./api.js";
import { $, all, showError } from "./dom.js";
import { begin, keepInStep, set, state, sync, watch } from "./store.js";
import { map } from "./view.js";
import "./overlays.js";
import "./paint.js";
import "./survey.js";
import "./areas.js";
import "./criteria.js";
import "./check.js";
import "./results.js";
import "./status.js";

addEventListener("unhandledrejection", (event) => {
  showError(event.reason.message);
  if (event.reason instanceof Refusal) event.preventDefault();
});

function showStep() {
  for (const button of all("[data-step]")) {
    button.ariaPressed = button.dataset.step === state.step;
    $(`#${button.dataset.step}`).hidden = button.dataset.step !== state.step;
  }
}

function remember() {
  const { step, flight } = state;
  sessionStorage[location.pathname] = JSON.stringify({ step, flight, view: [map.getCenter(), map.getZoom()] });
}

const { view, ...before } = JSON.parse(sessionStorage[location.pathname] ?? "{}");
const { flights, sets } = await api("GET", "flights");
Object.assign(state, { flights, sets, flight: flights.length - 1 }, before);
watch(["step"], showStep);
await begin();
if (view) map.setView(...view, { animate: false });
keepInStep();

$("#flight").append(...flights.map(({ name }, index) => new Option(name, index)));
$("#flight").value = state.flight;
$("#flight").onchange = async ({ target }) => {
  set({ flight: Number(target.value) });
  await sync(true);
};
for (const select of all("header select")) select.addEventListener("change", () => select.blur());
for (const button of all("[data-step]")) button.onclick = () => set({ step: button.dataset.step });
addEventListener("pagehide", remember);
