// Everybody who is remembered.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { card, empty, heading, results, scope } from "./parts.js";
import { learnNames } from "./site.js";

const LIMIT = 200;

export async function peoplePage() {
  const { element, load } = results(async () => {
    /** @type {Person[]} */
    const people = learnNames(await ask("people", { query: { ...within.query(), held: held.checked, limit: LIMIT } }));
    if (!people.length) return empty("person", "Nobody", "People appear here once a camera has seen them.");
    const more =
      people.length === LIMIT && h("p", "", `These are the latest ${LIMIT}. Narrow the time range for others.`);
    return [h("div", "cards", ...people.map((person) => card(person))), more];
  });
  const within = scope(load);
  const held = h("input", { type: "checkbox", onchange: load });
  await load();
  const filters = h("div", "filters", within.fields, h("label", "check", held, "Held only"));
  return [heading("People", "Everybody who is remembered, the last seen first."), filters, element];
}
