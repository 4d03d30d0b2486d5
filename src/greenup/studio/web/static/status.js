// Progress, messages and the hint over the map.

import { $, element, showError } from "./dom.js";
import { LIVE_ZOOM } from "./overlays.js";
import { change, isWorking, state, watch } from "./store.js";
import { map } from "./view.js";

function showWork() {
  const { work, chores } = state;
  const running = [work, ...chores].find((one) => one?.outcome === "running");
  $("#work").hidden = !running;
  $("#cancel").hidden = !isWorking();
  $("#work-step").textContent = running?.step;
  if (running?.done) $("#work-done").value = running.done;
  else $("#work-done").removeAttribute("value");

  const notes = chores.flatMap((chore) => [...chore.messages, chore.error]);
  const said = work?.outcome === "finished" ? work.messages.slice(work.name === "Training" ? -1 : 0) : [];
  if (work && !isWorking()) notes.push(`${work.name}: ${work.outcome}.`);
  const paragraphs = (texts) => texts.filter(Boolean).map((text) => element("p", {}, text));
  const folded = element("details", {}, element("summary", {}, `${said.length} notes`), ...paragraphs(said));
  $("#notes").replaceChildren(...paragraphs(notes), ...(said.length > 2 ? [folded] : paragraphs(said)));
}

function hint() {
  if (state.drawingPolygon) return "Click each corner. Enter or a double click ends the polygon, and Esc drops it.";
  if (state.overlay === "live" && state.step === "paint" && state.classes.length && map.getZoom() < LIVE_ZOOM) {
    return "Zoom in to see the live map.";
  }
  return "";
}

function showHint() {
  $("#hint").textContent = hint();
  $("#hint").hidden = !hint();
}

watch(["work", "chores"], showWork);
watch(["worksEnded"], () => state.work?.error && showError(state.work.error));
watch(["drawingPolygon", "overlay", "step", "classes"], showHint);
map.on("zoomend", showHint);
$("#cancel").onclick = () => change("DELETE", "work");
$("#error button").onclick = () => showError("");
