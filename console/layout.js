// Places the nodes of a graph so that their distances match the hops between them.

/** @typedef {{ x: number, y: number }} Point */

/** @param {string} start @param {Map<string, string[]>} neighbours */
function hopsFrom(start, neighbours) {
  const hops = new Map([[start, 0]]);
  // A map's iterator also visits what is added on the way.
  for (const [name, count] of hops) {
    for (const next of neighbours.get(name) ?? []) if (!hops.has(next)) hops.set(next, count + 1);
  }
  return hops;
}

/** Turns the points so that their longest extent lies across the page. @param {Point[]} points */
function lieFlat(points) {
  const mean = (/** @type {(point: Point) => number} */ of) =>
    points.reduce((sum, point) => sum + of(point), 0) / points.length;
  const [cx, cy] = [mean(({ x }) => x), mean(({ y }) => y)];
  const angle =
    Math.atan2(
      mean(({ x, y }) => 2 * (x - cx) * (y - cy)),
      mean(({ x, y }) => (x - cx) ** 2 - (y - cy) ** 2),
    ) / 2;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  for (const point of points)
    Object.assign(point, { x: point.x * cos + point.y * sin, y: point.y * cos - point.x * sin });
}

/** The same edges always give the same places. @param {{ from: string, to: string }[]} edges @param {number} hop */
export function layOut(edges, hop) {
  const names = [...new Set(edges.flatMap(({ from, to }) => [from, to]))].sort();
  const neighbours = new Map(
    names.map((name) => [name, edges.flatMap(({ from, to }) => (from === name ? to : to === name ? from : []))]),
  );
  const places = new Map(names.map((name, index) => [name, { x: hop * Math.cos(index), y: hop * Math.sin(index) }]));
  const pairs = [...places].flatMap(([name, a], index, all) => {
    const hops = hopsFrom(name, neighbours);
    return all.slice(0, index).map(([other, b]) => ({ a, b, hops: hops.get(other) ?? 1 + Math.sqrt(names.length) }));
  });
  // Stochastic gradient descent on the stress, where near pairs weigh most.
  for (let step = names.length ** 2; step > 0.02; step *= 0.8) {
    for (const { a, b, hops } of pairs) {
      const [dx, dy] = [b.x - a.x, b.y - a.y];
      const share = (Math.min(1, step / hops ** 2) * (1 - (hops * hop) / Math.max(1, Math.hypot(dx, dy)))) / 2;
      [a.x, a.y, b.x, b.y] = [a.x + dx * share, a.y + dy * share, b.x - dx * share, b.y - dy * share];
    }
    pairs.reverse();
  }
  lieFlat([...places.values()]);
  return places;
}
