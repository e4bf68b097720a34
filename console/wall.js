// The live wall. Only tiles that are on screen ask for pictures.

import { ask, picture } from "./api.js";
import { fill, h, paint, repeat, set } from "./dom.js";
import { feed } from "./feed.js";
import { trouble } from "./health.js";
import { heading } from "./parts.js";
import { learnNames, may, personLabel, site } from "./site.js";
import { colour, count } from "./words.js";

const PERIOD = 200;

class Tile {
  canvas = h("canvas");
  stage = h("div", "stage", this.canvas);
  notice = h("p", "notice");
  title = h("strong");
  tally = h("span");
  element = h("figure", "tile", h("figcaption", "", this.title, this.tally), h("div", "view", this.stage, this.notice));
  /** Kept from frame to frame, so that a click lands. @type {Map<string, HTMLElement>} */
  boxes = new Map();

  get onScreen() {
    const { top, bottom } = this.element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  /** @param {Camera} camera @param {AbortSignal} signal */
  async fetch({ name, up, width: known }, signal) {
    if (!up || !known || !this.onScreen) return undefined;
    const width = Math.min(1920, Math.ceil(this.element.clientWidth * devicePixelRatio));
    return picture("snapshot", { query: { camera: name, width }, signal }).catch(() => undefined);
  }

  /** @param {Camera} camera @param {ImageBitmap | undefined} image @param {LiveBox[]} seen */
  show(camera, image, seen) {
    this.title.textContent = camera.label ?? camera.name;
    this.tally.textContent = camera.up && camera.width ? `${count(seen.length, "person", "people")} in view` : "";
    this.element.classList.toggle("down", !camera.up);
    // An old picture must never pass for a live one.
    this.stage.hidden = !image;
    this.notice.textContent = image
      ? ""
      : camera.up
        ? camera.width
          ? "Waiting for a picture…"
          : "It is read on another machine, so there is no picture here."
        : trouble(camera);
    if (camera.width && camera.height) set(this.element, { "--shape": camera.width / camera.height });
    if (!image) return;
    paint(this.canvas, image);
    const before = this.boxes;
    this.boxes = new Map();
    for (const { track, person, box } of seen) {
      const key = `${track} ${person}`;
      const element = before.get(key) ?? this.stage.appendChild(outline(track, person));
      this.boxes.set(key, set(element, { "--x": box.x, "--y": box.y, "--w": box.w, "--h": box.h }));
    }
    for (const [key, element] of before) if (!this.boxes.has(key)) element.remove();
  }
}

/** @param {number} track @param {number | null} person */
function outline(track, person) {
  if (person === null) return h("div", "box unknown");
  const label = personLabel(person);
  return h(
    "div",
    { class: "box", "--person": colour(person) },
    may("search") && h("a", { class: "area", href: `#/search?track=${track}`, title: `Search for ${label}` }),
    h(
      "a",
      { class: "tag", href: `#/people/${person}`, title: "Open the journey" },
      site.names.get(person) ?? `${person}`,
    ),
  );
}

/** @param {Opening} opening */
export async function wallPage({ signal }) {
  learnNames(await ask("people", { query: { limit: 200 }, signal }));
  const wall = h("div", "wall");
  const about = h("span");
  /** @type {Map<string, Tile>} */
  let tiles = new Map();
  repeat(PERIOD, signal, async () => {
    const { cameras } = site;
    if (cameras.length !== tiles.size || cameras.some(({ name }) => !tiles.has(name))) {
      tiles = new Map(cameras.map(({ name }) => [name, new Tile()]));
      fill(
        set(wall, { "--columns": Math.min(4, Math.ceil(Math.sqrt(tiles.size))) }),
        ...[...tiles.values()].map((tile) => tile.element),
      );
    }
    /** @type {Promise<{ camera: string, boxes: LiveBox[] }[]>} */
    const asked = ask("live", { signal });
    const [live, ...images] = await Promise.all([
      asked.catch(() => []),
      ...cameras.map((camera) => tiles.get(camera.name)?.fetch(camera, signal)),
    ]);
    const boxes = new Map(live.map(({ camera, boxes }) => [camera, boxes]));
    cameras.forEach((camera, index) => {
      tiles.get(camera.name)?.show(camera, images[index], boxes.get(camera.name) ?? []);
    });
    const up = cameras.filter((camera) => camera.up).length;
    about.textContent = `${up} of ${count(cameras.length, "camera")} up. Click a box to search for that person, or its label for their journey.`;
  });
  return h("div", "live", h("section", "", heading("Live", about), wall), feed(signal));
}
