// Building pages. Strings only ever become text nodes and attribute values, never markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** @param {Child} child @returns {(Node | string)[]} */
const nodes = (child) => (Array.isArray(child) ? child.flatMap(nodes) : child ? [child] : []);

/** @param {Element} parent @param {Child[]} children */
export const fill = (parent, ...children) => parent.replaceChildren(...nodes(children));

/**
 * Functions are listeners, and names that start with `--` are style variables.
 * @template {HTMLElement | SVGElement} E @param {E} element @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes | string} [attributes] A string is its class. @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  fill(element, children);
  return set(element, typeof attributes === "string" ? { class: attributes || null } : attributes);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  fill(element, children);
  return set(element, attributes);
}

const ICONS = {
  camera: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  person: "M12 4a3.5 3.5 0 1 0 0 7a3.5 3.5 0 0 0 0-7M5 20a7 6 0 0 1 14 0",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.5 15.5L20 20",
  map: "M3 4h6v5H3zM15 8h6v5h-6zM6 16h6v5H6zM9 7l6 3M17 13l-5 5",
  pulse: "M3 12h4l3-7l4 14l3-7h4",
  leave: "M10 4H5v16h5M15 8l4 4l-4 4M19 12H9",
  arrow: "M5 12h14M14 7l5 5l-5 5",
  undo: "M9 14 4 9l5-5M4 9h10a6 6 0 0 1 0 12h-3",
  split: "M6 6l12 12M18 6L6 18",
  merge: "M4 6h4l5 6h7M4 18h4l5-6M17 9l3 3l-3 3",
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  hold: "M7 4h10v16l-5-4l-5 4z",
  save: "M12 4v11M7 11l5 5l5-5M5 20h14",
  pencil: "M4 20l1-5L16 4l4 4L9 19z",
  eye: "M2 12c5-9 15-9 20 0c-5 9-15 9-20 0M12 9.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5",
  chart: "M5 20v-8M12 20V4M19 20V9",
  tick: "M5 13l4 4L19 7",
  photo: "M4 5h16v14H4zM4 16l5-5l4 4l2-2l5 5M15.5 9h.01",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/** @param {HTMLCanvasElement} canvas @param {ImageBitmap} image It is closed. */
export function paint(canvas, image) {
  set(canvas, { width: image.width, height: image.height }).getContext("2d")?.drawImage(image, 0, 0);
  image.close();
}

/** @param {number} milliseconds @returns {Promise<void>} */
export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

/**
 * Repeats `work` until `signal` fires, never while the tab is hidden, and resting at least as long as it took.
 * @param {number} period In milliseconds. @param {AbortSignal} signal @param {() => Promise<unknown>} work
 */
export async function repeat(period, signal, work) {
  while (!signal.aborted) {
    const start = performance.now();
    // The sidebar says when reidd does not answer.
    if (!document.hidden) await work().catch(() => pause(1000));
    const took = performance.now() - start;
    await pause(Math.max(period - took, took));
  }
}
