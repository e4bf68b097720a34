// The routes that people were seen to take. Places on the map come from those routes, not from a floor plan.

import { ask } from "./api.js";
import { h, svg } from "./dom.js";
import { empty, heading, table } from "./parts.js";
import { cameraLabel, site } from "./site.js";
import { count, duration } from "./words.js";

const SPACING = 240;
const RADIUS = 26;
const MAX_ROUTES = 300;

/** @typedef {{ x: number, y: number }} Point */

/** Routes pull cameras together, and all cameras push each other apart. @param {string[]} names @param {Route[]} routes */
function layOut(names, routes) {
  const ring = (SPACING * Math.sqrt(names.length)) / 2;
  const turn = (2 * Math.PI) / names.length;
  const places = new Map(
    names.map((name, index) => [name, { x: -ring * Math.cos(index * turn), y: -ring * Math.sin(index * turn) }]),
  );
  /** @param {Point | undefined} a @param {Point | undefined} b @param {(distance: number) => number} pull */
  const move = (a, b, pull) => {
    if (!a || !b || a === b) return;
    const [dx, dy] = [b.x - a.x, b.y - a.y];
    const distance = Math.max(1, Math.hypot(dx, dy));
    const share = pull(distance) / distance;
    Object.assign(a, { x: a.x + dx * share, y: a.y + dy * share });
    Object.assign(b, { x: b.x - dx * share, y: b.y - dy * share });
  };
  for (let heat = 0.3; heat > 0.003; heat *= 0.95) {
    for (const { from, to, typical_seconds } of routes) {
      const length = SPACING * (1 + Math.log10(1 + Math.max(0, typical_seconds)) / 3);
      move(places.get(from), places.get(to), (distance) => heat * (distance - length));
    }
    for (const a of places.values())
      for (const b of places.values()) move(a, b, (distance) => heat * Math.min(0, distance - SPACING));
  }
  return places;
}

/** @param {Route} route */
const transit = ({ overlap, typical_seconds }) => (overlap ? "overlap" : duration(typical_seconds));

/** Bowed to one side, so that the way back has room. @param {Route} route @param {Point} a @param {Point} b @param {number} busiest */
function arrow(route, a, b, busiest) {
  const bend = { x: (a.x + b.x) / 2 + (b.y - a.y) * 0.22, y: (a.y + b.y) / 2 - (b.x - a.x) * 0.22 };
  /** @param {Point} centre */
  const edge = ({ x, y }) => {
    const share = (RADIUS + 10) / Math.hypot(bend.x - x, bend.y - y);
    return `${x + (bend.x - x) * share} ${y + (bend.y - y) * share}`;
  };
  const d = `M${edge(a)}Q${bend.x} ${bend.y} ${edge(b)}`;
  return [
    svg("path", { class: "route", d, "stroke-width": 1 + (2.5 * route.links) / busiest, "marker-end": "url(#tip)" }),
    svg(
      "text",
      { class: "transit", x: (a.x + b.x) / 16 + bend.x * 0.875, y: (a.y + b.y) / 16 + bend.y * 0.875 },
      transit(route),
    ),
  ];
}

/** @param {Route[]} routes The busiest first. */
function diagram(routes) {
  const places = layOut([...new Set(routes.flatMap(({ from, to }) => [from, to]))], routes);
  const arrows = routes.map((route) => {
    const [a, b] = [places.get(route.from), places.get(route.to)];
    return a && b && arrow(route, a, b, routes[0]?.links ?? 1);
  });
  const cameras = [...places].map(([name, { x, y }]) =>
    svg(
      "g",
      {
        class: site.cameras.find((camera) => camera.name === name)?.up ? "place" : "place down",
        transform: `translate(${x} ${y})`,
      },
      svg("circle", { r: RADIUS }),
      svg("path", { d: "M-10-6h13v12h-13zM3-1.5l7-3.5v10l-7-3.5" }),
      svg("text", { y: RADIUS + 20 }, cameraLabel(name)),
    ),
  );
  /** @param {"x" | "y"} axis @param {number} margin */
  const extent = (axis, margin) => {
    const values = [...places.values()].map((place) => place[axis]);
    return { start: Math.min(...values) - margin, size: Math.max(...values) - Math.min(...values) + 2 * margin };
  };
  const [across, down] = [extent("x", 160), extent("y", 150)];
  const tip = {
    id: "tip",
    viewBox: "0 0 10 10",
    refX: 5,
    refY: 5,
    markerWidth: 11,
    markerHeight: 11,
    markerUnits: "userSpaceOnUse",
    orient: "auto",
  };
  return svg(
    "svg",
    {
      class: "panel map",
      viewBox: `${across.start} ${down.start} ${across.size} ${down.size}`,
      role: "img",
      "aria-label": "The routes in the table",
    },
    svg("marker", tip, svg("path", { d: "M0 0L10 5L0 10z" })),
    arrows,
    cameras,
  );
}

/** @param {Opening} opening */
export async function mapPage({ signal }) {
  /** @type {{ routes: Route[] }} */
  const learned = await ask("map", { signal });
  const all = learned.routes.filter(({ from, to }) => from !== to).sort((a, b) => b.links - a.links);
  const routes = all.slice(0, MAX_ROUTES);
  const top = heading(
    "Site map",
    "The ways between cameras and how long they take, learned from the people who walk them.",
  );
  if (!routes.length)
    return [
      top,
      empty("map", "No routes yet", "One appears once people have been followed from one camera to another."),
    ];
  const rows = routes.map((route) => [
    cameraLabel(route.from),
    cameraLabel(route.to),
    transit(route),
    count(route.links, "link"),
  ]);
  const more =
    all.length > routes.length && h("p", "", `These are the busiest ${MAX_ROUTES} of ${count(all.length, "route")}.`);
  return [top, diagram(routes), table(["From", "To", "Typical time out of sight", "Learned from"], rows), more];
}
