// The latest links, each with the two crops that it joins.

import { splitButton } from "./actions.js";
import { follow } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { empty, thumbnail, who } from "./parts.js";
import { cameraLabel } from "./site.js";
import { clock, duration, percent, secondsBetween } from "./words.js";

const SHOWN = 40;

/** @typedef {{ link: Link, element: HTMLElement, name: HTMLElement }} Entry */

/** @param {Entry} entry @param {number} person */
function assign(entry, person) {
  entry.link.person = person;
  fill(entry.name, h("a", { href: `#/people/${person}` }, who(person)));
}

/** @param {Link} link */
function entryOf(link) {
  const name = h("span");
  const verdict = h("div", "verdict", splitButton(link.track, link));
  const away = secondsBetween(link.from_time, link.time);
  const way = link.camera === link.from_camera ? "Back at " : `${cameraLabel(link.from_camera)} → `;
  const meter = h("span", { class: link.confidence < 0.8 ? "meter doubtful" : "meter", "--share": link.confidence });
  const facts = h(
    "div",
    "facts",
    h("div", "spread", name, h("time", "", clock(link.time))),
    h("span", "", way, cameraLabel(link.camera)),
    h(
      "div",
      "spread",
      h("span", { title: "Time out of sight" }, `after ${duration(away)}`),
      meter,
      h("strong", { title: "The chance that this link is right" }, percent(link.confidence)),
    ),
    verdict,
  );
  const pair = h("div", "pair", thumbnail(link.from_track), icon("arrow"), thumbnail(link.track));
  const entry = { link, name, element: h("li", "link", pair, facts) };
  assign(entry, link.person);
  return entry;
}

/** @param {AbortSignal} signal */
export function feed(signal) {
  const list = h("ol");
  /** @type {Entry[]} */
  let entries = [];

  /** @param {(entry: Entry, index: number) => boolean} isGone */
  const drop = (isGone) => {
    for (const entry of entries.filter(isGone)) entry.element.remove();
    entries = entries.filter((entry, index) => !isGone(entry, index));
  };

  /** @param {SiteEvent} event */
  const handle = (event) => {
    if (event.type === "person.linked") {
      const entry = entryOf(event);
      entries.unshift(entry);
      list.prepend(entry.element);
      drop((_, index) => index >= SHOWN);
    } else if (event.type === "person.erased") {
      drop(({ link }) => link.person === event.person);
    } else if (event.type === "person.merged") {
      for (const entry of entries) if (entry.link.person === event.was) assign(entry, event.person);
    } else {
      // Its crops are now of two people, and erasing either must leave neither on screen.
      drop(({ link }) => link.track === event.track || link.from_track === event.track);
    }
  };
  follow(["person.linked", "person.corrected", "person.merged", "person.erased"], handle, signal);
  const none = empty("merge", "No links yet", "One appears when somebody who was seen before is seen again.");
  return h("section", "feed", h("h2", "", "Latest links"), list, none);
}
