// Building the page. Users' text goes in as text nodes, never as markup.

export const $ = (selector) => document.querySelector(selector);
export const all = (selector) => [...document.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function swatch(colour) {
  const made = element("i", { className: "swatch" });
  made.style.background = colour;
  return made;
}

export function iconButton(icon, label, onclick) {
  const properties = { type: "button", className: "plain", title: label, ariaLabel: label, onclick };
  return element("button", properties, icon);
}

export function onSubmit(selector, handle) {
  $(selector).addEventListener("submit", (event) => {
    event.preventDefault();
    handle(event.target.elements, event.target);
  });
}

const CLASS_KEYS = "1234567890qwertyuiopasdfghjklz";
export const keyOf = (index) => CLASS_KEYS[index] ?? "";

/** Calls `handle(key, event)` unless the user is typing. It returns true for a key that it used. */
export function onKey(handle) {
  addEventListener("keydown", (event) => {
    if (event.target.matches("input:not([type=range], [type=checkbox], [type=color])")) return;
    const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key?.toLowerCase();
    if (!event.altKey && handle(key, event)) event.preventDefault();
  });
}

export function showError(text) {
  $("#error span").textContent = text;
  $("#error").hidden = !text;
}
