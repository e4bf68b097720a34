// Visitors, zones, lines and flows, over a day or several.

import { ask } from "./api.js";
import { chart } from "./chart.js";
import { h, repeat } from "./dom.js";
import { button, download, empty, figure, heading, pill, results, table } from "./parts.js";
import { cameraLabel } from "./site.js";
import { count, duration } from "./words.js";

const SPANS = [1, 7, 30, 90];
const MAX_FLOWS = 20;
const REFRESH = 10_000;

/** @typedef {{ key: string, label: string }} Period `key` is how the `local` of its rows starts. */

/** @param {Total[]} rows @param {keyof Counted} field */
const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);

/** @param {Total[]} rows */
function meanLength(rows) {
  const visits = sum(rows, "visits");
  return visits ? duration(sum(rows, "seconds") / visits) : "None";
}

/** @param {string | null} camera @param {string | null} name */
const placeLabel = (camera, name) => (name ? `${name} · ` : "") + cameraLabel(camera ?? "");

/** The rows of each place of some kinds. @param {Total[]} rows @param {Total["kind"][]} kinds */
function places(rows, ...kinds) {
  /** @type {Map<string, [Total, ...Total[]]>} */
  const groups = new Map();
  for (const row of rows.filter(({ kind }) => kinds.includes(kind))) {
    const key = JSON.stringify([row.camera, row.name, row.to_camera, row.to_name]);
    const group = groups.get(key);
    if (group) group.push(row);
    else groups.set(key, [row]);
  }
  return [...groups].sort(([a], [b]) => a.localeCompare(b)).map(([, group]) => group);
}

/** @param {string} date @returns {Period[]} */
const hoursOf = (date) =>
  Array.from({ length: 24 }, (_, hour) => `${hour}`.padStart(2, "0")).map((hour) => ({
    key: `${date} ${hour}`,
    label: `${hour}:00`,
  }));

/** @param {string} last @param {number} days @returns {Period[]} */
const daysUpTo = (last, days) =>
  Array.from({ length: days }, (_, day) => new Date(Date.parse(last) - (days - 1 - day) * 86_400_000)).map((date) => ({
    key: date.toISOString().slice(0, 10),
    label: date.toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" }),
  }));

/** @param {Period[]} periods @param {Total[]} rows One for each period and place. @param {Today} today */
function charts(periods, rows, today) {
  const labels = periods.map(({ label }) => label);
  /** @param {Total[]} own @param {keyof Counted} name */
  const series = (own, name) => {
    const within = (/** @type {Period} */ { key }) => own.filter(({ local }) => local.startsWith(key));
    return { name, values: periods.map((period) => sum(within(period), name)) };
  };
  const lines = places(rows, "line").map((own) => {
    const summary = [pill("good", `${sum(own, "in")} in`), pill("warn", `${sum(own, "out")} out`)];
    return chart(placeLabel(own[0].camera, own[0].name), summary, labels, [series(own, "in"), series(own, "out")]);
  });
  const zones = places(rows, "zone").map((own) => {
    const [{ camera, name }] = own;
    const now = today.cameras.find((known) => known.name === camera)?.zones.find((zone) => zone.name === name);
    const summary = [
      pill("good", count(sum(own, "visits"), "visit")),
      pill("idle", `${meanLength(own)} each`),
      now && pill("idle", `${now.occupancy} there now`),
    ];
    return chart(placeLabel(camera, name), summary, labels, [series(own, "visits")]);
  });
  const visitors = chart("Visitors", null, labels, [series(places(rows, "site").flat(), "visitors")]);
  return [visitors, lines.length + zones.length > 0 && h("div", "charts", lines, zones)];
}

/** @param {Total[]} days */
function tables(days) {
  const cameras = places(days, "camera").map((own) => [
    h("strong", "", placeLabel(own[0].camera, null)),
    sum(own, "visitors").toLocaleString(),
    meanLength(own),
  ]);
  const busiest = places(days, "camera_flow", "zone_flow").sort((a, b) => sum(b, "visits") - sum(a, "visits"));
  const flows = busiest.slice(0, MAX_FLOWS).map((own) => {
    const [{ camera, name, to_camera, to_name }] = own;
    return [
      placeLabel(camera, name),
      placeLabel(to_camera, to_name),
      sum(own, "visits").toLocaleString(),
      meanLength(own),
    ];
  });
  return h(
    "div",
    "charts",
    table(["Camera", "Visitors", "Mean time in view"], cameras),
    flows.length > 0 && table(["From", "To", "Moves", "Mean time between"], flows),
  );
}

/** @param {Total[]} days @param {boolean} isOneDay */
function figures(days, isOneDay) {
  const site = places(days, "site").flat();
  return h(
    "div",
    "figures",
    figure(isOneDay ? "Visitors" : "Each day's visitors, added up", sum(site, "visitors").toLocaleString()),
    figure("Visits", sum(site, "visits").toLocaleString()),
    figure("Returns", sum(site, "returns").toLocaleString()),
    figure("Mean length of a visit", meanLength(site)),
  );
}

/** @param {Opening} opening */
export async function totalsPage({ signal }) {
  /** @type {Today} */
  const { date: first, time_zone } = await ask("today", { signal });
  const chosen = () => {
    const to = date.value || first;
    const days = daysUpTo(to, Number(span.value));
    const isOneDay = days.length === 1;
    return {
      isOneDay,
      periods: isOneDay ? hoursOf(to) : days,
      query: { from: days[0]?.key, to, by: isOneDay ? "hour" : "day" },
    };
  };
  const { element, load } = results(async () => {
    const { isOneDay, periods, query } = chosen();
    /** @type {[Total[], Today]} */
    const [rows, today] = await Promise.all([ask("totals", { query }), ask("today")]);
    if (!rows.length) return empty("chart", "Nobody was counted", "Choose another day, or wait for somebody to pass.");
    // Somebody who stays for two hours is a visitor in each, but only one in the day.
    /** @type {Total[]} */
    const days = isOneDay ? await ask("totals", { query: { ...query, by: "day" } }) : rows;
    return [figures(days, isOneDay), charts(periods, rows, today), tables(days)];
  });
  const options = SPANS.map((days) =>
    h("option", { value: days }, days === 1 ? "One day, by the hour" : `${days} days`),
  );
  const span = h("select", { onchange: load }, options);
  const date = h("input", { type: "date", value: first, onchange: load });
  repeat(REFRESH, signal, load);

  const save = button("Download CSV", "save", () => download("totals.csv", "totals.csv", { query: chosen().query }));
  return [
    heading("Totals", `Staff are left out. Times are in ${time_zone ?? "the host's time zone"}.`, save),
    h("div", "filters", h("label", "", "Show", span), h("label", "", "Up to", date)),
    element,
  ];
}
