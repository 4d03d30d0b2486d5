// The list of classes: choosing, adding, renaming, recolouring and removing them.

import { $, all, element, iconButton, keyOf, onKey, onSubmit } from "./dom.js";
import { renamed } from "./history.js";
import { change, set, state, watch } from "./store.js";

const NUMBER_KEYS = 10; // the letters belong to the tools

export const paintedClasses = () => state.classes.filter((one) => one.strokes).length;

function pick(name) {
  set({ active: name, tool: ["brush", "polygon"].includes(state.tool) ? state.tool : "brush" });
}

function rename(one, button) {
  const input = element("input", { type: "text", value: one.name, ariaLabel: "Class name" });
  input.onkeydown = ({ key }) => {
    if (key === "Escape") input.value = one.name;
    if (key === "Enter" || key === "Escape") input.blur();
  };
  input.onblur = async () => {
    const name = input.value.trim();
    input.onblur = null;
    input.replaceWith(button);
    if (!name || name === one.name) return;
    await change("PATCH", "classes", { old: one.name, name, colour: one.colour });
    renamed(one.name, name);
    pick(name);
  };
  button.replaceWith(input);
  input.select();
}

function rowOf(one, index) {
  const { name, colour, strokes } = one;
  const button = element(
    "button",
    { className: "pick", ariaPressed: name === state.active, onclick: () => pick(name) },
    index < NUMBER_KEYS ? element("kbd", {}, keyOf(index)) : "",
    element("span", {}, name),
    element("small", { title: "Strokes" }, strokes || ""),
  );
  const well = element("input", { type: "color", value: colour, ariaLabel: `Colour of ${name}` });
  well.onchange = () => change("PATCH", "classes", { old: name, name, colour: well.value });
  const remove = iconButton("×", `Remove ${name}`, () => change("DELETE", "classes", { old: name }));
  remove.disabled = strokes > 0 || state.classes.length === 1;
  return element("li", {}, well, button, iconButton("✎", `Rename ${name}`, () => rename(one, button)), remove);
}

function advice() {
  if (paintedClasses() === 0) return "Pick a class and paint a short stroke on ground that you are sure of.";
  if (paintedClasses() === 1) return "Now paint another class, and the map appears.";
  return "Paint where the map is wrong. Short strokes in many places teach most.";
}

function render() {
  const { classes, active } = state;
  if (classes.length && !classes.some(({ name }) => name === active)) return set({ active: classes[0].name });
  $("#first").hidden = classes.length > 0;
  for (const part of all(".with-classes")) part.hidden = !classes.length;
  for (const button of all(".set")) button.lastChild.textContent = state.sets[button.dataset.set].join(", ");
  $("#classes").replaceChildren(...classes.map(rowOf));
  $("#advice").textContent = advice();
}

watch(["classes", "active"], render);
for (const button of all(".set")) button.onclick = () => change("PUT", "classes", { name: button.dataset.set });
onSubmit("#add-class", async ({ name }, form) => {
  await change("POST", "classes", { name: name.value });
  pick(name.value.trim());
  form.reset();
  name.blur();
});
onKey((key) => {
  const chosen = state.classes.slice(0, NUMBER_KEYS).find((_, index) => keyOf(index) === key);
  if (state.step !== "paint" || !chosen) return false;
  pick(chosen.name);
  return true;
});
