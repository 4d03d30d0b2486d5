// Zones and exempt areas: on the map, in a list, drawn or taken from a file.

import { $, element, iconButton, onKey, onSubmit } from "./dom.js";
import { usePen } from "./drawing.js";
import { change, state, watch } from "./store.js";
import { map, place } from "./view.js";

const KINDS = {
  zones: { word: "zone", style: { color: "#fff", weight: 2, fill: false } },
  exempt: { word: "exempt", style: { color: "#fff", weight: 1, dashArray: "4", fillOpacity: 0.2 } },
};
const MAX_LABELS = 60;
const outlines = L.layerGroup().addTo(map);
const fields = $("#area").elements;

function outline(kind, { name, rings }) {
  const shape = L.polygon(rings.map((ring) => ring.map(place)), { ...KINDS[kind].style, interactive: false });
  if (kind === "zones" && state.site.zones.length <= MAX_LABELS) {
    // An element, because Leaflet reads a string as HTML.
    shape.bindTooltip(element("span", {}, name), { permanent: true, direction: "center", className: "area" });
  }
  return shape;
}

function rowOf(kind, { name }) {
  const remove = () => confirm(`Remove “${name}”?`) && change("DELETE", `areas/${kind}`, { name });
  const text = element("span", {}, name, " ", element("small", {}, KINDS[kind].word));
  return element("li", {}, text, iconButton("×", `Remove ${name}`, remove));
}

function render() {
  const areas = Object.keys(KINDS).flatMap((kind) => state.site[kind].map((area) => [kind, area]));
  outlines.clearLayers();
  if (!state.answering) for (const pair of areas) outlines.addLayer(outline(...pair));
  $("#areas").replaceChildren(...areas.map((pair) => rowOf(...pair)));
}

watch(["site", "answering"], render);
onSubmit("#area", () => {
  const [kind, name] = [fields.kind.value, fields.name.value];
  document.activeElement.blur();
  usePen({
    colour: "#fff",
    async finish(points) {
      usePen(null);
      await change("POST", `areas/${kind}`, { name, points, flight: state.flight });
      fields.name.value = "";
    },
  });
});
onKey((key) => key === "escape" && state.step === "survey" && usePen(null));
$("#choose").onclick = () => fields.file.click();
fields.file.onchange = async () => {
  const [file] = fields.file.files;
  const query = new URLSearchParams({ name: file.name, crs: fields.crs.value });
  try {
    await change("PUT", `areas/${fields.kind.value}?${query}`, file);
  } catch (error) {
    $("#crs").hidden = false;
    throw error;
  } finally {
    fields.file.value = "";
  }
};
