// The alerts, each with both pictures, and the people who are looked out for.

import { ask, request } from "./api.js";
import { h, icon, repeat } from "./dom.js";
import { enrol } from "./enrol.js";
import { button, crop, dialog, empty, heading, pill, results, thumbnail, who } from "./parts.js";
import { cameraLabel, learnNames, may, refresh, site } from "./site.js";
import { clock, percent } from "./words.js";

const MAX_ALERTS = 100;

/** @param {Watch} watch */
const enrolled = ({ name, pictures: [first] }) =>
  first === undefined ? h("span", "crop", icon("person")) : crop(`pictures/${first}`, `${name}, as enrolled`);

/** @param {Alert} alert @param {() => unknown} reload */
function alertCard({ watch, confidence, visit, person, confirmed }, reload) {
  /** @param {boolean} confirmed */
  const review = async (confirmed) => {
    await ask(`tracks/${visit.track}/alert`, { method: "PUT", body: { confirmed } });
    await refresh();
    await reload();
  };
  const buttons = may("edit") && [
    confirmed !== true && button("Confirm", "tick", () => review(true), confirmed === null ? "primary" : "quiet"),
    confirmed !== false && button("Dismiss", "split", () => review(false), confirmed === null ? "" : "quiet"),
  ];
  const verdict = confirmed !== null && (confirmed ? pill("bad", "Confirmed") : pill("idle", "Dismissed"));
  const captioned = (/** @type {Child} */ image, /** @type {string} */ caption) =>
    h("figure", "", image, h("figcaption", "", caption));
  return h(
    "li",
    confirmed === null ? "panel alert waiting" : "panel alert",
    captioned(enrolled(watch), "Enrolled"),
    captioned(thumbnail(visit.track), "Seen"),
    h(
      "div",
      "facts",
      h("strong", "", watch.name),
      watch.reason && h("span", "", watch.reason),
      h("span", "", `${cameraLabel(visit.camera)} · ${clock(visit.started)}`),
      h("a", { href: `#/people/${person.person}`, title: "Open the journey" }, who(person.person)),
      h("span", "tags", pill(confidence < 0.8 ? "warn" : "good", `${percent(confidence)} sure`), verdict),
      h("div", "tools", buttons),
    ),
  );
}

/** @param {Watch} watch @param {() => unknown} reload */
function entryCard(watch, reload) {
  const remove = async () => {
    const effect = watch.staff ? "Their stored sightings go back into the totals." : "Its pictures and alerts go too.";
    const confirm = h("button", { class: "danger solid", value: "remove" }, "Remove");
    if (!(await dialog(`Remove ${watch.name}?`, h("p", "", effect), confirm))) return;
    await request(`watches/${watch.id}`, { method: "DELETE" });
    await reload();
  };
  return h(
    "div",
    "panel entry",
    enrolled(watch),
    h(
      "div",
      "facts",
      h("strong", "", watch.name),
      watch.reason && h("span", "", watch.reason),
      h("span", "", `Until ${clock(watch.until)}, by ${watch.by}`),
      h(
        "span",
        "tags",
        watch.staff && pill("idle", "Staff"),
        !watch.can_match && pill("bad", "Enrol again"),
        may("watch") && button("Remove", "bin", remove, "quiet"),
      ),
    ),
  );
}

/** @param {Opening} opening */
export async function watchlistPage({ signal }) {
  const { element, load } = results(async () => {
    const asked = [true, false].map((unreviewed) => ask("alerts", { query: { unreviewed, limit: MAX_ALERTS } }));
    const [waiting = [], latest = []] = /** @type {Alert[][]} */ (await Promise.all(asked));
    const reviewed = latest.filter(({ confirmed }) => confirmed !== null);
    learnNames([...waiting, ...reviewed].map(({ person }) => person));
    /** @param {Alert[]} alerts @returns {Child} */
    const list = (alerts) => h("ol", "alerts", ...alerts.map((alert) => alertCard(alert, load)));
    /** @type {Watch[]} */
    const watches = await ask("watches");
    if (!watches.length)
      return empty("eye", "Nobody is on the watchlist", "Add somebody from photos, or from their journey.");
    return [
      h("h2", "", "Alerts"),
      waiting.length ? list(waiting) : h("p", "", "None is waiting."),
      h("h2", "", "On the list"),
      h("div", "cards", ...watches.reverse().map((watch) => entryCard(watch, load))),
      reviewed.length > 0 && [h("h2", "", "Earlier alerts"), list(reviewed)],
    ];
  });
  await load();
  let newest = site.alerts[0]?.visit.track;
  repeat(1000, signal, async () => {
    if (site.alerts[0]?.visit.track === newest) return;
    newest = site.alerts[0]?.visit.track;
    await load();
  });
  const add = may("watch") && button("Add from photos", "photo", () => enrol().then(load));
  return [
    heading("Watchlist", "An alert is a likeness of clothes and build. Look at both pictures before you act.", add),
    element,
  ];
}
