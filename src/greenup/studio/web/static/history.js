// Saving strokes, and taking them back. A tab undoes only the strokes that it painted itself.

import { inTurn } from "./api.js";
import { $, onKey } from "./dom.js";
import { change, state, watch } from "./store.js";
import { whileBusy } from "./tiles.js";

const saving = inTurn();
const histories = new Map(); // by flight
let unsaved = 0;

function history() {
  if (!histories.has(state.flight)) {
    histories.set(state.flight, { path: `flights/${state.flight}/strokes`, done: [], undone: [] });
  }
  return histories.get(state.flight);
}

function render() {
  $("#undo").disabled = !history().done.length;
  $("#redo").disabled = !history().undone.length;
  $("#saved").textContent = unsaved ? "Saving…" : `All saved in ${state.site.folder.split(/[\\/]/).pop()}`;
  $("#saved").title = state.site.folder;
}

function save(task) {
  const own = history();
  unsaved++;
  render();
  return whileBusy(saving(() => task(own))).finally(() => {
    unsaved--;
    render();
  });
}

async function post({ path, done }, stroke) {
  done.push({ stroke, ...(await change("POST", path, stroke)) });
}

export const paint = (stroke) =>
  save(async (own) => {
    await post(own, stroke);
    own.undone.length = 0;
  });

const undo = () =>
  save(async ({ path, done, undone }) => {
    if (!done.length) return;
    await change("DELETE", `${path}/${done.at(-1).key}`);
    undone.push(done.pop());
  });

const redo = () =>
  save(async (own) => {
    if (own.undone.length) await post(own, own.undone.pop().stroke);
  });

export function renamed(old, name) {
  for (const { done, undone } of histories.values()) {
    for (const { stroke } of [...done, ...undone]) if (stroke.label === old) stroke.label = name;
  }
}

watch(["flight", "site"], render);
$("#undo").onclick = undo;
$("#redo").onclick = redo;
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
onKey((key, { shiftKey }) => {
  if (state.step !== "paint" || !["ctrl+z", "ctrl+y"].includes(key)) return false;
  return key === "ctrl+y" || shiftKey ? redo() : undo();
});
