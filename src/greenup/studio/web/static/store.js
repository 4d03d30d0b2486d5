// The page's state, kept in step with the server and so with other tabs.

import { LOST, api, inTurn } from "./api.js";
import { $, showError } from "./dom.js";

export const state = {
  flights: [],
  flight: 0,
  step: "paint",
  classes: [],
  active: null, // the name of the class being painted
  tool: "brush",
  overlay: "live",
  answering: false, // check points, so the map is hidden
  site: null,
  work: null,
  chores: [],
  revisions: {},
};

const watchers = [];
const syncing = inTurn();
let hasBegun = false;

/** Calls `render` whenever one of these keys of the state has changed. */
export function watch(keys, render) {
  watchers.push({ keys, render });
}

export function set(changes) {
  const differs = (key) => JSON.stringify(state[key]) !== JSON.stringify(changes[key]);
  const changed = Object.keys(changes).filter(differs);
  Object.assign(state, changes);
  if (!hasBegun) return;
  for (const { keys, render } of watchers) if (keys.some((key) => changed.includes(key))) render();
}

/** Fetches the whole state, and then draws every part of the page for the first time. */
export async function begin() {
  await sync(true);
  hasBegun = true;
  for (const { render } of watchers) render();
}

export const flight = () => state.flights[state.flight];
export const flightPath = (rest) => `flights/${state.flight}/${rest}`;
export const isWorking = () => state.work?.outcome === "running";

/** Fetches what has changed. Each revision also becomes a key to watch, like `paintRevision`. */
export function sync(everything = false) {
  return syncing(async () => {
    const { revisions, work, chores, works_ended } = await api("GET", "pulse");
    const stale = (key) => everything || revisions[key] !== state.revisions[key];
    const changes = { revisions, work, chores, worksEnded: works_ended };
    for (const [key, value] of Object.entries(revisions)) changes[`${key}Revision`] = value;
    if (stale("paint")) Object.assign(changes, await api("GET", "classes"));
    if (stale("site") || stale("survey")) changes.site = await api("GET", flightPath("site"));
    if ($("#error span").textContent === LOST) showError("");
    set(changes);
  });
}

/** Asks the server for a change, and shows what came of it. */
export async function change(method, path, body) {
  const answer = await api(method, path, body);
  showError("");
  await sync();
  return answer;
}

export async function keepInStep() {
  await sync().catch((error) => showError(error.message));
  const busy = isWorking() || state.chores.some((chore) => chore.outcome === "running");
  setTimeout(keepInStep, busy ? 250 : 1000);
}
