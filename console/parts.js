// Pieces that several pages use.

import { picture, request } from "./api.js";
import { fill, h, icon, paint } from "./dom.js";
import { cameraLabel, personLabel, site } from "./site.js";
import { capital, clock, colour, count } from "./words.js";

/** @param {string} message @param {string} [tone] */
export function toast(message, tone = "good") {
  const element = h("div", { class: `toast ${tone}`, role: "status" }, message);
  document.querySelector(".toast")?.remove();
  document.body.append(element);
  setTimeout(() => element.remove(), 6000);
}

/** @param {unknown} error */
export const explain = (error) =>
  error instanceof TypeError ? "reidd does not answer" : capital(error instanceof Error ? error.message : `${error}`);

/**
 * It is disabled while `act` runs, and says so if that fails.
 * @param {string} label @param {import("./dom.js").Icon} sign @param {() => unknown} act @param {string} [style]
 */
export function button(label, sign, act, style = "") {
  const element = h("button", { type: "button", class: style }, icon(sign), label);
  element.addEventListener("click", async () => {
    element.disabled = true;
    try {
      await act();
    } catch (error) {
      toast(explain(error), "bad");
    }
    element.disabled = false;
  });
  return element;
}

/**
 * Resolves to the value of the submit button that closed it, or to nothing.
 * @param {string} title @param {Child} content @param {Child} [confirm] @returns {Promise<string>}
 */
export function dialog(title, content, confirm) {
  const element = h("dialog", { "aria-label": title });
  const cancel = h("button", { type: "button", onclick: () => element.close() }, "Cancel");
  const form = h("form", { method: "dialog" }, h("h2", "", title), content, h("footer", "", cancel, confirm));
  element.append(form);
  document.body.append(element);
  element.showModal();
  return new Promise((done) => {
    element.addEventListener("close", () => {
      element.remove();
      done(element.returnValue);
    });
  });
}

/** @param {number} track */
export const thumbnail = (track) => crop(`tracks/${track}/thumbnail`, `Track ${track}`);

/** Fetched only once it scrolls into view. @param {string} path @param {string} label */
export function crop(path, label) {
  const frame = h("span", { class: "crop", role: "img", "aria-label": label }, icon("person"));
  const watcher = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    const image = await picture(path).catch(() => undefined);
    if (!image) return;
    const canvas = h("canvas");
    paint(canvas, image);
    fill(frame, canvas);
  });
  watcher.observe(frame);
  return frame;
}

/** @param {string} name @param {string} path @param {import("./api.js").Options} [options] */
export async function download(name, path, options) {
  const href = URL.createObjectURL(await (await request(path, options)).blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {number} person */
export const who = (person) => h("span", { class: "who", "--person": colour(person) }, personLabel(person));

/** @param {string} title @param {Child} about @param {Child[]} tools */
export const heading = (title, about, ...tools) =>
  h("header", "heading", h("div", "", h("h1", "", title), h("p", "", about)), h("div", "tools", tools));

/** @param {import("./dom.js").Icon} sign @param {string} title @param {string} [advice] */
export const empty = (sign, title, advice) => h("div", "empty", icon(sign), h("strong", "", title), h("p", "", advice));

/** @param {"good" | "warn" | "bad" | "idle"} tone @param {Child} text */
export const pill = (tone, text) => h("span", `pill ${tone}`, text);

/** @param {string} title @param {string} value @param {boolean} [good] */
export const figure = (title, value, good = true) =>
  h("div", good ? "panel figure" : "panel figure bad", h("span", "", title), h("strong", "", value));

/** @param {string[]} titles @param {Child[][]} rows */
export function table(titles, rows) {
  const head = titles.map((title) => h("th", "", title));
  const body = rows.map((cells) => h("tr", "", ...cells.map((cell) => h("td", "", cell))));
  return h("div", "panel scrolls", h("table", "", h("thead", "", h("tr", "", head)), h("tbody", "", body)));
}

/** The inside of a card. @param {Person} person @param {Visit} visit @param {Child} [badge] */
export const portrait = (person, visit, badge) => [
  thumbnail(visit.track),
  h(
    "span",
    "facts",
    who(person.person),
    h("span", "", person.cameras.map(cameraLabel).join(" · ")),
    h(
      "span",
      "",
      `${clock(visit === person.cover ? person.last_seen : visit.last_seen)} · ${count(person.tracks, "sighting")}`,
    ),
    h("span", "tags", badge, person.held && pill("warn", "Held")),
  ),
];

/** @param {Person} person @param {Visit} [visit] @param {Child} [badge] */
export const card = (person, visit = person.cover, badge = null) =>
  h("a", { class: "card", href: `#/people/${person.person}` }, portrait(person, visit, badge));

/** Fields for a camera and a time range, and what they hold. @param {() => unknown} onchange */
export function scope(onchange) {
  const options = site.cameras.map(({ name }) => h("option", { value: name }, cameraLabel(name)));
  const camera = h("select", { onchange }, h("option", { value: "" }, "All cameras"), options);
  const from = h("input", { type: "datetime-local", onchange });
  const to = h("input", { type: "datetime-local", onchange });
  const utc = (/** @type {HTMLInputElement} */ { value }) => value && new Date(value).toISOString();
  return {
    fields: [h("label", "", "Camera", camera), h("label", "", "From", from), h("label", "", "To", to)],
    query: () => ({ camera: camera.value, from: utc(from), to: utc(to) }),
  };
}

/**
 * A place for results, which shows only those of the latest `load`.
 * @param {() => Promise<Child>} produce
 */
export function results(produce) {
  const element = h("div", "results");
  let latest = 0;
  const load = async () => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await produce().catch((error) => empty("split", explain(error)));
    if (turn !== latest) return;
    element.ariaBusy = "false";
    fill(element, content);
  };
  return { element, load };
}
