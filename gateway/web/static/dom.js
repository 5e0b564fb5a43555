// Elements are made and filled here, and never from strings of HTML.

export function svg(name, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

export function html(name, attributes = {}, ...children) {
  return filled(document.createElement(name), attributes, children);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const dataIn = (script) => JSON.parse(script.textContent);

export const fill = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

export const pathOf = (rings) => rings.map((ring) => `M${ring.join("L")}z`).join("");

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export function on(type, selector, handle, root = document) {
  root.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

let hiding;

export function toast(...content) {
  const element = document.getElementById("toast");
  element.hidden = false;
  element.replaceChildren(...content);
  clearTimeout(hiding);
  hiding = setTimeout(() => (element.hidden = true), content.length > 1 ? 12000 : 3000);
}
