// What an operator can do to a person. Each button is absent without the right for it.

import { ask, request } from "./api.js";
import { h } from "./dom.js";
import { button, dialog, portrait, toast } from "./parts.js";
import { learnNames, may, personLabel, site } from "./site.js";
import { count } from "./words.js";

/** Shows a page afresh, even if it is the present one. @param {string} hash */
function go(hash) {
  history.replaceState(null, "", hash);
  dispatchEvent(new Event("hashchange"));
}

/** @param {number} person @param {string} action @param {string} method @param {object} body */
async function change(person, action, method, body) {
  /** @type {Person} */
  const changed = await ask(`people/${person}/${action}`, { method, body });
  go(`#/people/${changed.person}`);
}

/** @param {number} track @param {number} [from] The person whose page to show again. */
export function splitButton(track, from) {
  const split = async () => {
    /** @type {Person} */
    const { person } = await ask(`tracks/${track}/split`, { method: "POST", body: {} });
    toast(`Corrected. That sighting is now ${personLabel(person)}.`);
    if (from) go(`#/people/${from}`);
  };
  return may("edit") && button("Not the same person", "split", split, "quiet");
}

/** @param {Person} person */
async function rename({ person, name }) {
  const field = h("input", { value: name ?? "", maxlength: 200, placeholder: "No name" });
  const save = h("button", { class: "primary", value: "save" }, "Save");
  if (await dialog(`Name person ${person}`, h("label", "", "Name", field), save)) {
    await change(person, "name", "PUT", { name: field.value.trim() || null });
  }
}

/** @param {Person} person */
async function merge({ person, cover }) {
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
    h("p", "", "The two journeys become one, under the older number. Those who look most alike come first."),
    h("div", "cards", choices),
    h("label", "", "Person number", number),
  ];
  const confirm = h("button", { class: "primary", value: "merge" }, "Merge");
  if (!(await dialog(`Who else is ${personLabel(person)}?`, content, confirm))) return;
  await change(person, "merge", "POST", { with: Number(number.value) });
  toast("Merged.");
}

/** @param {Person} person */
async function download({ person }) {
  const href = URL.createObjectURL(await (await request(`people/${person}/export`)).blob());
  h("a", { href, download: `person-${person}.tar` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Person} person */
async function forget({ person, held }) {
  /** @type {{ tracks: number, events: number }} */
  const { tracks, events } = await ask(`people/${person}`, { method: "DELETE", query: { dry_run: true } });
  const label = personLabel(person);
  const content = [
    h(
      "p",
      "",
      `This erases ${count(tracks, "sighting")} with their pictures, and ${count(events, "event")}. It cannot be undone.`,
    ),
    held && h("p", "error", "This person is held."),
  ];
  if (
    !(await dialog(
      `Forget ${label}?`,
      content,
      h("button", { class: "danger solid", value: "forget" }, "Forget for good"),
    ))
  )
    return;
  await ask(`people/${person}`, { method: "DELETE" });
  site.names.delete(person);
  go("#/people");
  toast(`${label} is forgotten.`);
}

/** @param {Person} person */
export const personButtons = (person) => [
  may("edit") && [
    button("Name", "pencil", () => rename(person)),
    button("Same person as…", "merge", () => merge(person)),
    button(person.held ? "Release" : "Hold", "hold", () =>
      change(person.person, "hold", "PUT", { held: !person.held }),
    ),
  ],
  button("Export", "save", () => download(person)),
  may("erase") && button("Forget", "bin", () => forget(person), "danger"),
];
