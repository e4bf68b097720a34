// One person: where they were, and when.

import { personButtons, splitButton, suggestionButtons } from "./actions.js";
import { ask } from "./api.js";
import { h, icon } from "./dom.js";
import { button, card, heading, pill, thumbnail } from "./parts.js";
import { cameraLabel, learnNames, may, personLabel } from "./site.js";
import { attribute, clock, colour, count, duration, percent, secondsBetween } from "./words.js";

const AT_A_TIME = 200;

/** A lane for each camera, on one time axis. @param {Journey} journey */
function lanes({ visits, first_seen, last_seen }) {
  const span = Math.max(1, secondsBetween(first_seen, last_seen));
  /** @param {Visit} visit */
  const bar = ({ started, last_seen }) =>
    h("i", {
      title: `${clock(started)} to ${clock(last_seen)}`,
      "--x": secondsBetween(first_seen, started) / span,
      "--w": secondsBetween(started, last_seen) / span,
    });
  const rows = [...new Set(visits.map((visit) => visit.camera))].map((camera) => [
    h("span", "", cameraLabel(camera)),
    h("div", "lane", visits.filter((visit) => visit.camera === camera).map(bar)),
  ]);
  const ticks = [0, 0.5, 1].map((share) => h("time", "", clock(Date.parse(first_seen) + share * span * 1000)));
  return h("div", "panel lanes", rows, h("span"), h("div", "spread", ticks));
}

/** @param {Journey} journey @param {Visit} visit @param {Visit | undefined} before */
function step(journey, visit, before) {
  const { track, started, last_seen, confidence } = visit;
  const away = before && secondsBetween(before.last_seen, started);
  const facts = h(
    "div",
    "facts",
    h("strong", "", cameraLabel(visit.camera)),
    h("span", "", `${clock(started)} to ${clock(last_seen)} · ${duration(secondsBetween(started, last_seen))}`),
    h(
      "span",
      "tags",
      visit.open && pill("good", "In view now"),
      confidence !== null && pill(confidence < 0.8 ? "warn" : "good", `Linked, ${percent(confidence)} sure`),
      Object.keys(visit.description).map((name) => h("span", "chip", attribute(name))),
    ),
  );
  const similar =
    may("search") && h("a", { class: "button quiet", href: `#/search?track=${track}` }, icon("search"), "Find similar");
  return h(
    "li",
    "",
    away !== undefined && h("p", "away", away > 0 ? `Out of sight for ${duration(away)}` : "At the same time"),
    h(
      "div",
      "panel visit",
      thumbnail(track),
      facts,
      h("div", "tools", similar, journey.tracks > 1 && splitButton(track, journey)),
    ),
  );
}

/** @param {Suggestion} suggestion */
function suggestionPanel(suggestion) {
  const { merge, confidence, from, visit, to, to_visit } = suggestion;
  learnNames([from, to]);
  const claim = merge
    ? `${personLabel(from.person)} and ${personLabel(to.person)} may be one person`
    : `This sighting of ${personLabel(from.person)} may be ${personLabel(to.person)}`;
  const why = `The linker is ${percent(confidence)} sure, but does not overrule a name, a hold or an edit.`;
  const words = h("div", "", h("h2", "", claim), h("p", "", why));
  return h(
    "section",
    "panel suggestion",
    h("div", "spread", words, h("div", "tools", suggestionButtons(suggestion))),
    h("div", "cards", card(from, visit), card(to, to_visit)),
  );
}

/** @param {Opening} opening */
export async function journeyPage({ id, signal }) {
  /** @type {Journey} */
  const journey = await ask(`people/${Number(id)}`, { signal });
  const { person, visits, name, held } = journey;
  learnNames([journey]);
  /** @type {Suggestion[]} */
  const suggestions = await ask("suggestions", { query: { person }, signal });

  const steps = h("ol", "steps");
  let first = visits.length;
  const showEarlier = () => {
    const from = Math.max(0, first - AT_A_TIME);
    steps.prepend(...visits.slice(from, first).map((visit, index) => step(journey, visit, visits[from + index - 1])));
    first = from;
    earlier.hidden = first === 0;
  };
  const earlier = button("Show earlier sightings", "arrow", showEarlier, "quiet");
  showEarlier();

  const about = [
    name !== null && `Person ${person} · `,
    `${count(journey.tracks, "sighting")} on ${count(journey.cameras.length, "camera")} `,
    `over ${duration(secondsBetween(journey.first_seen, journey.last_seen))} `,
    held && pill("warn", "Held past retention"),
  ];
  const top = heading(personLabel(person), about, personButtons(journey));
  const content = [top, suggestions.map(suggestionPanel), lanes(journey), earlier, steps];
  return h("div", { class: "journey", "--person": colour(person) }, content);
}
