// Builds elements. A string is always a text node or an attribute's value, never markup.

/**
 * @typedef {Node | string | false | undefined} Content
 * @typedef {Record<string, string | number | boolean | undefined>} Attributes
 */

/**
 * @param {Element} parent
 * @param {...Content} content
 */
export function fill(parent, ...content) {
  parent.replaceChildren(...content.flatMap((child) => (child ? [child] : [])));
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes Those that are false or undefined are left out.
 * @param {Content[]} content
 */
function complete(node, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) node.setAttribute(name, String(value));
  }
  fill(node, ...content);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Content} content
 */
export const element = (tag, attributes = {}, ...content) =>
  complete(document.createElement(tag), attributes, content);

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Content} content
 */
export const svgElement = (tag, attributes = {}, ...content) =>
  complete(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);

/**
 * A button that is rebuilt keeps the keyboard's focus if it has a `data-key`.
 * @param {Attributes} attributes
 * @param {() => void} action
 * @param {...Content} content
 */
export function button(attributes, action, ...content) {
  const node = element("button", { type: "button", ...attributes }, ...content);
  node.addEventListener("click", action);
  return node;
}

/**
 * @param {Element} parent
 * @param {() => void} rebuild
 */
export function keepingFocus(parent, rebuild) {
  const key = document.activeElement?.getAttribute("data-key");
  rebuild();
  if (!key || document.activeElement !== document.body) return;
  const successor = parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor instanceof HTMLElement) successor.focus();
}

/**
 * @param {Blob} file
 * @param {string} name
 */
export function saveFile(file, name) {
  const href = URL.createObjectURL(file);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
