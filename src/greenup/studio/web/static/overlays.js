// What lies over the imagery: the live or the surveyed map, and the strokes.

import { $, element, onKey, swatch } from "./dom.js";
import { set, state, watch } from "./store.js";
import { Tiles } from "./tiles.js";
import { bounds, map } from "./view.js";

export const LIVE_ZOOM = -1.5; // any further out, a view holds more ground than the encoder gets through
let layers = {};
let lastShown = "live";

function makeLayers() {
  for (const layer of Object.values(layers)) layer.remove();
  const layer = (name, pane, options) =>
    new Tiles(`${name}/${state.flight}`, { pane, bounds: bounds(), className: `crisp ${name}`, ...options });
  layers = {
    live: layer("live", "classes", { minZoom: LIVE_ZOOM, minNativeZoom: 0, maxNativeZoom: 0 }),
    surveyed: layer("surveyed", "classes", { maxNativeZoom: 0 }),
    strokes: layer("strokes", "strokes"),
  };
}

function show() {
  const chosen = state.answering ? "none" : state.overlay;
  const wanted = {
    live: chosen === "live",
    surveyed: chosen === "surveyed",
    strokes: state.step === "paint" && $("#show-strokes").checked,
  };
  for (const [name, layer] of Object.entries(layers)) {
    if (wanted[name]) layer.addTo(map);
    else layer.remove();
  }
  map.getPane("classes").style.opacity = $("#opacity").value;
  $("#overlay").value = state.overlay;
  $("#overlay [value=surveyed]").disabled = !state.site?.map_classes;
  $("#overlaying").hidden = Boolean(state.answering);
  $("#show-strokes").parentElement.hidden = state.step !== "paint";
  const key = (wanted.surveyed && state.site?.map_classes) || [];
  $("#key").hidden = !key.length;
  $("#key").replaceChildren(...key.map(([name, colour]) => element("li", {}, swatch(colour), name)));
}

/** Painting is judged by the live map, and a survey by its own. */
function suitStep() {
  const surveyed = ["survey", "check"].includes(state.step) && state.site?.map_classes;
  set({ overlay: surveyed ? "surveyed" : state.step === "check" ? "none" : "live" });
}

watch(["flight"], makeLayers);
watch(["step", "surveyRevision"], suitStep);
watch(["flight", "step", "overlay", "answering", "site"], show);
watch(["paintRevision"], () => [layers.strokes, layers.live].forEach((layer) => layer.refresh()));
watch(["surveyRevision"], () => layers.surveyed.refresh());

$("#overlay").onchange = (event) => set({ overlay: event.target.value });
$("#opacity").oninput = $("#show-strokes").onchange = show;
onKey((key) => {
  if (key !== "m" || state.answering) return false;
  const isShown = state.overlay !== "none";
  if (isShown) lastShown = state.overlay;
  set({ overlay: isShown ? "none" : lastShown });
  return true;
});
