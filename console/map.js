// The routes that people were seen to take. Places on the map come from those routes, not from a floor plan.

import { ask } from "./api.js";
import { h, svg } from "./dom.js";
import { layOut } from "./layout.js";
import { empty, heading, table } from "./parts.js";
import { cameraLabel, site } from "./site.js";
import { count, duration } from "./words.js";

const SPACING = 190;
const RADIUS = 22;
const MAX_ROUTES = 300;

/** @param {Route} route */
const transit = ({ overlap, typical_seconds }) => (overlap ? "overlap" : duration(typical_seconds));

/** One line for each pair of cameras, with the time of its busier direction. @param {Route[]} routes The busiest first. */
function diagram(routes) {
  const places = layOut(routes, SPACING);
  // Screens are wider than they are tall.
  for (const place of places.values()) place.y *= 0.7;
  const ways = routes.filter(
    (route, index) => !routes.slice(0, index).some(({ from, to }) => from === route.to && to === route.from),
  );
  const lines = ways.map((route) => {
    const [a, b] = [places.get(route.from), places.get(route.to)];
    const width = 1.5 + (4 * route.links) / (routes[0]?.links ?? 1);
    return (
      a &&
      b && [
        svg("path", { class: "route", d: `M${a.x} ${a.y}L${b.x} ${b.y}`, "stroke-width": width }),
        svg("text", { class: "transit", x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 }, transit(route)),
      ]
    );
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
      svg("text", { y: RADIUS + 16 }, cameraLabel(name)),
    ),
  );
  /** @param {"x" | "y"} axis @param {number} margin */
  const extent = (axis, margin) => {
    const values = [...places.values()].map((place) => place[axis]);
    return { start: Math.min(...values) - margin, size: Math.max(...values) - Math.min(...values) + 2 * margin };
  };
  const [across, down] = [extent("x", 90), extent("y", 70)];
  const viewBox = `${across.start} ${down.start} ${across.size} ${down.size}`;
  const frame = { viewBox, "--width": `${across.size}px`, role: "img", "aria-label": "The routes in the table" };
  return h("div", "panel map", svg("svg", frame, lines, cameras));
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
