// Elements are built from parts, never from markup, so that text from a file stays text.
export const $ = (id) => document.getElementById(id);
export const all = (selector) => [...document.querySelectorAll(selector)];

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Replaces an element's children, and gives the focus back to the one with the same id. */
export function refill(element, children) {
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  element.replaceChildren(...children);
  if (focused) $(focused)?.focus();
}
