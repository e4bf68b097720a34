// What every page knows: who is signed in, the cameras, and the names that people were given.

import { ask } from "./api.js";

/** The sidebar counts no more than this many. */
export const COUNTED_ALERTS = 9;

export const site = {
  /** @type {Caller} */
  caller: { name: "", rights: [] },
  /** @type {Camera[]} */
  cameras: [],
  /** @type {Health | undefined} */
  health: undefined,
  /** @type {Map<number, string | null>} */
  names: new Map(),
  /** The latest that nobody has confirmed or dismissed. @type {Alert[]} */
  alerts: [],
};

/** @param {Right} right */
export const may = (right) => site.caller.rights.includes(right);

/** @param {string} name */
export const cameraLabel = (name) => site.cameras.find((camera) => camera.name === name)?.label ?? name;

/** @param {number} person */
export const personLabel = (person) => site.names.get(person) ?? `Person ${person}`;

/** @template {Person} P @param {P[]} people */
export function learnNames(people) {
  for (const { person, name } of people) site.names.set(person, name);
  return people;
}

export async function refresh() {
  if (!may("view")) return;
  const alerts = ask("alerts", { query: { unreviewed: true, limit: COUNTED_ALERTS + 1 } });
  [site.cameras, site.health, site.alerts] = await Promise.all([ask("cameras"), ask("health"), alerts]);
}
