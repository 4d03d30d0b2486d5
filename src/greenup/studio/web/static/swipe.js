// Another date's imagery, to the right of a line that the user drags.

import { $, element } from "./dom.js";
import { flight, state, watch } from "./store.js";
import { imageryOf, map } from "./view.js";

const line = $("#swipe");
let layer = null;
let share = 0.5; // of the map's width

/** Whether a place on screen shows the other date, where a stroke would land on unseen ground. */
export const isOverOther = (point) => layer !== null && point.x > share * map.getSize().x;

function clip() {
  if (!layer) return;
  const size = map.getSize();
  const from = map.containerPointToLayerPoint([share * size.x, 0]);
  const to = map.containerPointToLayerPoint(size);
  layer.getContainer().style.clip = `rect(${from.y}px, ${to.x}px, ${to.y}px, ${from.x}px)`;
  line.style.left = `${100 * share}%`;
}

function compare() {
  const other = $("#other").value;
  layer?.remove();
  layer = other === "" ? null : imageryOf(other, "other").addTo(map);
  line.hidden = !layer;
  line.firstElementChild.textContent = flight().name;
  line.lastElementChild.textContent = state.flights[other]?.name;
  clip();
}

function offerOthers() {
  const others = state.flights.flatMap((one, index) =>
    index !== state.flight && one.on_first && flight().on_first ? new Option(one.name, index) : [],
  );
  $("#other").replaceChildren(element("option", { value: "" }, "No other date"), ...others);
  $("#comparing").hidden = !others.length || Boolean(state.answering);
  compare();
}

watch(["flight", "answering"], offerOthers);
watch(["imageryRevision"], () => layer?.refresh());
map.on("move resize", clip);
$("#other").onchange = compare;
line.onpointerdown = (event) => line.setPointerCapture(event.pointerId);
line.onpointermove = (event) => {
  if (!line.hasPointerCapture(event.pointerId)) return;
  share = Math.min(Math.max(map.mouseEventToContainerPoint(event).x / map.getSize().x, 0.02), 0.98);
  clip();
};
