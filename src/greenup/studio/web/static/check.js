// Stepping through the check points with the map hidden.

import { api, inTurn } from "./api.js";
import { $, element, keyOf, onKey, onSubmit, swatch } from "./dom.js";
import { change, flight, flightPath, isWorking, set, state, watch } from "./store.js";
import { bounds, map, place } from "./view.js";

const saving = inTurn();
const sight = L.marker([0, 0], { icon: L.divIcon({ className: "sight", iconSize: 90 }), interactive: false });
const pixel = L.rectangle([[0, 0], [1, 1]], { color: "#f0f", weight: 1, fill: false, interactive: false });

let check = null; // { points, classes, counted }
let current = 0;
let isWriting = false;

const isComplete = () => check.points.every((point) => point.truth);

function firstOpen() {
  const open = check.points.findIndex((point) => !point.truth);
  return open < 0 ? check.points.length - 1 : open;
}

function load() {
  return saving(async () => {
    const wanted = state.step === "check" && state.site.map_classes;
    check = wanted ? await api("GET", flightPath("check")) : null;
    if (check) current = firstOpen();
    render();
  });
}

function showPoint() {
  const { col, row, truth } = check.points[current];
  const zoom = state.answering ? map.getZoom() : Math.max(Math.round(flight().native_zoom), 0) + 2.5;
  map.setView(place([col, row]), zoom, { animate: false });
  sight.setLatLng(place([col, row])).addTo(map);
  pixel.setBounds([[row - 0.5, col - 0.5], [row + 0.5, col + 0.5]]).addTo(map);
  $("#place").textContent = `Point ${current + 1} of ${check.points.length}${isComplete() ? ": all answered" : ""}`;
  $("#answered").value = check.points.filter((point) => point.truth).length / check.points.length;
  $("#back").disabled = current === 0;
  $("#count").hidden = !isComplete();
  const choice = ([name, colour], index) =>
    element(
      "button",
      { className: "pick", ariaPressed: name === truth, onclick: () => answer(name) },
      element("kbd", {}, keyOf(index)),
      swatch(colour),
      element("span", {}, name),
    );
  $("#answers").replaceChildren(...check.classes.map((one, index) => element("li", {}, choice(one, index))));
}

function render() {
  const answering = Boolean(check?.points.length && !check.counted);
  $("#unmapped").hidden = Boolean(state.site.map_classes);
  $("#sample").hidden = !check || check.points.length > 0;
  $("#answering").hidden = !answering;
  $("#results").hidden = !check || answering || !state.site.checked;
  if (answering) showPoint();
  else for (const mark of [sight, pixel]) mark.remove();
  if (state.answering && check?.counted) map.fitBounds(bounds(), { animate: false });
  set({ answering });
}

/** The next point comes only once this one is saved, so a key that is held down answers nothing unseen. */
async function answer(truth) {
  if (isWriting || isWorking()) return;
  const [path, { number }] = [flightPath("check"), check.points[current]];
  isWriting = true;
  try {
    await saving(() => api("PATCH", path, { number, truth }));
  } finally {
    isWriting = false;
  }
  if (!check?.points.length || path !== flightPath("check")) return;
  current = check.points.findIndex((point) => point.number === number); // they may have been loaded anew
  check.points[current].truth = truth;
  current = current + 1 < check.points.length ? current + 1 : firstOpen();
  render();
}

function back() {
  current = Math.max(current - 1, 0);
  render();
}

watch(["step", "flight", "site", "worksEnded"], load);
onSubmit("#sample", ({ points }) => change("POST", flightPath("check"), { points: points.valueAsNumber || null }));
$("#back").onclick = back;
$("#count").onclick = () => change("POST", flightPath("verdicts"));
onKey((key, event) => {
  if (!state.answering || event.repeat) return false;
  const chosen = check.classes.find((_, index) => keyOf(index) === key);
  if (chosen) answer(chosen[0]);
  else if (key === "backspace") back();
  else if (key === "enter" && isComplete()) $("#count").click();
  else return false;
  return true;
});
