// What an operator can do to a person. Each button is absent without the right for it.

import { ask, Refused, request } from "./api.js";
import { h } from "./dom.js";
import { enrol } from "./enrol.js";
import { button, dialog, download, portrait, toast } from "./parts.js";
import { learnNames, may, personLabel, site } from "./site.js";
import { count } from "./words.js";

/** The edits whose buttons call them something else. @type {Record<string, string>} */
const EDITS = { name: "naming", reassign: "correction" };

/** Shows a page afresh, even if it is the present one. @param {string} hash */
function go(hash) {
  history.replaceState(null, "", hash);
  dispatchEvent(new Event("hashchange"));
}

/**
 * Every change carries what was shown. If reidd refuses it as out of date, the page is shown afresh.
 * @template T @param {string} path @param {import("./api.js").Options} options @returns {Promise<T>}
 */
async function act(path, options) {
  try {
    return await ask(path, options);
  } catch (error) {
    if (error instanceof Refused && error.status === 409) go(location.hash);
    throw error;
  }
}

/** @param {Person} person @param {string} action @param {string} method @param {object} body */
async function change({ person, version }, action, method, body) {
  /** @type {Person} */
  const changed = await act(`people/${person}/${action}`, { method, body: { ...body, version } });
  go(`#/people/${changed.person}`);
}

/** @param {number} track @param {{ person: number, version?: number }} shown With a version, their page is open. */
export function splitButton(track, shown) {
  const split = async () => {
    const body = { from: shown.person, version: shown.version };
    /** @type {Person} */
    const { person, held } = await act(`tracks/${track}/split`, { method: "POST", body });
    toast(`Corrected. That sighting is now ${personLabel(person)}${held ? ", and is still held" : ""}.`);
    if (shown.version !== undefined) go(`#/people/${shown.person}`);
  };
  return may("edit") && button("Not the same person", "split", split, "quiet");
}

/** @param {Suggestion} shown */
export function suggestionButtons({ suggestion, merge, from, to }) {
  const accept = async () => {
    const body = { version: from.version, to_version: to.version };
    /** @type {Person} */
    const { person } = await act(`suggestions/${suggestion}/accept`, { method: "POST", body });
    go(`#/people/${person}`);
    toast(merge ? "Merged." : "Corrected.");
  };
  const dismiss = async () => {
    await request(`suggestions/${suggestion}`, { method: "DELETE" });
    go(location.hash);
  };
  return may("edit") && [button("Accept", "merge", accept, "primary"), button("Dismiss", "split", dismiss)];
}

/** @param {Person} person */
async function rename(person) {
  const field = h("input", { value: person.name ?? "", maxlength: 200, placeholder: "No name" });
  const save = h("button", { class: "primary", value: "save" }, "Save");
  if (await dialog(`Name person ${person.person}`, h("label", "", "Name", field), save)) {
    await change(person, "name", "PUT", { name: field.value.trim() || null });
  }
}

/** Resolves to the number of the one who was chosen, if any was. @param {Person} person */
async function chooseOther({ person, cover }) {
  /** @type {Match[]} */
  const alike = may("search") ? await ask("search", { query: { track: cover.track, limit: 7 } }).catch(() => []) : [];
  const number = h("input", { type: "number", min: 1, required: true });
  const choices = learnNames(alike.filter((match) => match.person !== person)).map((match) => {
    const onchange = () => {
      number.value = `${match.person}`;
    };
    return h("label", "card", h("input", { type: "radio", name: "choice", onchange }), portrait(match, match.visit));
  });
  const content = [
    h("p", "", "Those who look most alike come first."),
    h("div", "cards", choices),
    h("label", "", "Person number", number),
  ];
  const next = h("button", { class: "primary", value: "next" }, "Compare");
  return (await dialog(`Who else is ${personLabel(person)}?`, content, next)) ? Number(number.value) : undefined;
}

/** @param {Person} person */
async function merge(person) {
  const number = await chooseOther(person);
  if (number === undefined) return;
  /** @type {Person} */
  const other = await ask(`people/${number}`);
  const both = learnNames([person, other]).map((one) => h("div", "card", portrait(one, one.cover)));
  const content = [
    h("div", "cards", both),
    h("p", "", "The two journeys become one, under the older number. If both have a name, that one's is kept."),
  ];
  const confirm = h("button", { class: "primary", value: "merge" }, "Merge");
  if (!(await dialog("Are these the same person?", content, confirm))) return;
  await change(person, "merge", "POST", { with: other.person, with_version: other.version });
  toast("Merged.");
}

/** @param {Person} person */
async function toggleHold(person) {
  await change(person, "hold", "PUT", { held: !person.held });
  if (person.held) toast("Released. Sightings that are past retention go in a day, unless they are held again.");
}

/** @param {Person} person */
async function undo(person) {
  await change(person, "undo", "POST", {});
  toast("Undone.");
}

/** @param {Person} person */
async function forget({ person, held, version }) {
  /** @type {{ tracks: number, events: number, watches: number }} */
  const { tracks, events, watches } = await act(`people/${person}`, {
    method: "DELETE",
    query: { dry_run: true, version },
  });
  const label = personLabel(person);
  const content = [
    h(
      "p",
      "",
      `This erases ${count(tracks, "sighting")} with their pictures, and ${count(events, "event")}. It cannot be undone.`,
    ),
    held && h("p", "error", "This person is held."),
    watches > 0 && h("p", "error", `It also removes ${count(watches, "entry", "entries")} from the watchlist.`),
  ];
  const confirm = h("button", { class: "danger solid", value: "forget" }, "Forget for good");
  if (!(await dialog(`Forget ${label}?`, content, confirm))) return;
  await act(`people/${person}`, { method: "DELETE", query: { version } });
  site.names.delete(person);
  go("#/people");
  toast(`${label} is forgotten.`);
}

/** @param {Person} person */
export const personButtons = (person) => [
  may("edit") && [
    button("Name", "pencil", () => rename(person)),
    button("Same person as…", "merge", () => merge(person)),
    button(person.held ? "Release" : "Hold", "hold", () => toggleHold(person)),
    person.undo && button(`Undo ${EDITS[person.undo] ?? person.undo}`, "undo", () => undo(person)),
  ],
  may("watch") && button("Watch", "eye", () => enrol(person)),
  button("Export", "save", () => download(`person-${person.person}.tar`, `people/${person.person}/export`)),
  may("erase") && button("Forget", "bin", () => forget(person), "danger"),
];
