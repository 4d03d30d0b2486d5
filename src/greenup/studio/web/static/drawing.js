// Turning the pointer into lines and polygons, and moving the map while a tool has the left button.

import { $, onKey } from "./dom.js";
import { set, state, watch } from "./store.js";
import { isOverOther } from "./swipe.js";
import { map, position } from "./view.js";

const CLOSE_PX = 8; // a click this near the first or the last corner ends a polygon
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const surface = $("#map");
const ring = $("#brush");

let pen = null; // { colour, finish(points, widthPx), and for a brush sizePx() }
let sketch = null;
let corners = [];
let gripped = null; // where the pointer last was, while it moves the map
let spaceHeld = false;

/** With no pen, the left button moves the map. */
export function usePen(next) {
  pen = next;
  discard();
  arm();
  set({ drawingPolygon: Boolean(pen && !pen.sizePx) });
}

function arm() {
  const draws = pen !== null && !spaceHeld;
  map.dragging[draws ? "disable" : "enable"]();
  surface.classList.toggle("drawing", draws);
  ring.hidden = true;
}

function discard() {
  sketch?.remove();
  sketch = null;
  corners = [];
}

/** The sketch stays until the server has the shape. */
function finish() {
  const [drawn, points] = [sketch, corners.map(position)];
  const widthPx = pen.sizePx ? drawn.options.weight / 2 ** map.getZoom() : null;
  sketch = null;
  corners = [];
  pen.finish(points, widthPx).finally(() => drawn.remove());
}

function press(event) {
  if (event.target.closest(".leaflet-control")) return;
  const point = map.mouseEventToContainerPoint(event);
  document.activeElement?.blur();
  if (event.button !== 0) {
    gripped = point;
  } else if (pen && !spaceHeld && !isOverOther(point)) {
    const near = (corner) => map.latLngToContainerPoint(corner).distanceTo(point) < CLOSE_PX;
    if (!pen.sizePx && corners.length > 2 && (near(corners[0]) || near(corners.at(-1)))) return finish();
    const style = { color: pen.colour, weight: pen.sizePx?.() ?? 2, opacity: 0.9, interactive: false };
    sketch ??= (pen.sizePx ? L.polyline : L.polygon)([], style).addTo(map);
    corners.push(map.mouseEventToLatLng(event));
    sketch.setLatLngs([corners[0], ...corners]);
  } else return;
  surface.setPointerCapture(event.pointerId);
}

function move(event) {
  const point = map.mouseEventToContainerPoint(event);
  ring.hidden = !pen?.sizePx || spaceHeld || isOverOther(point);
  const size = `${pen?.sizePx?.()}px`;
  Object.assign(ring.style, { left: `${point.x}px`, top: `${point.y}px`, width: size, height: size });
  if (gripped) {
    map.panBy(gripped.subtract(point), { animate: false });
    gripped = point;
  } else if (sketch && pen.sizePx) {
    if (isOverOther(point)) return;
    corners.push(map.mouseEventToLatLng(event));
    sketch.addLatLng(corners.at(-1));
  } else {
    sketch?.setLatLngs([...corners, map.mouseEventToLatLng(event)]);
  }
}

function release() {
  gripped = null;
  if (sketch && pen.sizePx) finish();
}

function holdSpace(held) {
  spaceHeld = held;
  arm();
}

surface.addEventListener("pointerdown", press);
surface.addEventListener("pointermove", move);
surface.addEventListener("pointerup", release);
surface.addEventListener("pointercancel", release);
surface.addEventListener("pointerleave", () => (ring.hidden = true));
surface.addEventListener("contextmenu", (event) => event.preventDefault());
addEventListener("keyup", (event) => event.key === " " && holdSpace(false));
addEventListener("blur", () => holdSpace(false));
watch(["flight"], discard);

onKey((key, event) => {
  const onControl = event.target.matches("input, select");
  if (key === " " && surface.matches(":hover")) holdSpace(true);
  else if (key === "enter" && corners.length > 2) finish();
  else if (key === "escape") discard();
  else if (key === "backspace" && corners.length && !state.answering) sketch.setLatLngs((corners.pop(), corners));
  else if (key in ARROWS && !onControl) map.panBy(ARROWS[key].map((step) => 150 * step));
  else if (key === "+" || key === "=") map.zoomIn();
  else if (key === "-") map.zoomOut();
  else return false;
  return true;
});
