// Search by a photo, a track or a description.

import { ask, MAX_PHOTO_MIB, PHOTO_TYPES } from "./api.js";
import { fill, h, icon, paint } from "./dom.js";
import { button, card, empty, heading, pill, results, scope, thumbnail } from "./parts.js";
import { learnNames } from "./site.js";
import { attribute, capital, percent } from "./words.js";

const GROUPS = [
  { title: "Top", pattern: /^upper_/ },
  { title: "Bottoms", pattern: /^lower_/ },
  { title: "Also", pattern: /^(?!upper_|lower_)/ },
];

/** @param {string[]} names @param {() => unknown} onchange */
function descriptionFields(names, onchange) {
  /** @param {string} name */
  const choice = (name) => {
    const paintName = name.match(/^(?:upper|lower)_(.*)/)?.[1];
    const box = h("input", { type: "checkbox", value: name, "aria-label": attribute(name), onchange });
    return paintName
      ? h("label", { class: "swatch", title: capital(attribute(name)), "--paint": `var(--${paintName})` }, box)
      : h("label", "chip", box, attribute(name));
  };
  const group = (/** @type {(typeof GROUPS)[0]} */ { title, pattern }) =>
    h("fieldset", "", h("legend", "", title), h("div", "tags", names.filter((name) => pattern.test(name)).map(choice)));
  return h("div", "description", GROUPS.map(group));
}

/** @param {Opening} opening */
export async function searchPage({ query, signal }) {
  let track = query.get("track");
  /** @type {File | undefined} */
  let photo;

  const { element, load } = results(async () => {
    const attributes = [...description.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
    if (!photo && !track && !attributes.length) {
      return empty(
        "search",
        "Who are you looking for?",
        "Drop a photo, describe them, or click a box on the live wall.",
      );
    }
    if (photo && photo.size > MAX_PHOTO_MIB * 2 ** 20)
      return empty("photo", `This photo is over ${MAX_PHOTO_MIB} MiB`, "Crop it to the person.");
    const wanted = { ...within.query(), track, attributes: attributes.join(), limit: 24 };
    /** @type {Match[]} */
    const matches = learnNames(await ask("search", { method: photo ? "POST" : "GET", query: wanted, body: photo }));
    if (!matches.length) return empty("search", "Nobody matches", "Try a wider time range, or a shorter description.");
    const badge = (/** @type {Match} */ { score }) =>
      pill("idle", `${percent(score)} ${photo || track ? "alike" : "fit"}`);
    return [
      h("div", "cards", ...matches.map((match) => card(match, match.visit, badge(match)))),
      h("p", "", "The best matches come first. Clothes can mislead: a match is a lead, not an identification."),
    ];
  });
  const within = scope(load);
  const description = descriptionFields(await ask("attributes", { signal }), load);

  const preview = h("span", "preview");
  /** @type {HTMLInputElement} */
  const chooser = h("input", {
    type: "file",
    accept: PHOTO_TYPES,
    onchange: () => take(chooser.files?.[0]),
  });
  const clear = button("Clear", "split", () => take(undefined), "quiet");
  const show = async () => {
    const image = photo && (await createImageBitmap(photo).catch(() => undefined));
    const canvas = h("canvas");
    if (image) paint(canvas, image);
    fill(preview, image ? canvas : track ? thumbnail(Number(track)) : icon("photo"));
    clear.hidden = !photo && !track;
    await load();
  };
  /** @param {File | undefined} file */
  const take = (file) => {
    [photo, track, chooser.value] = [file, null, ""];
    return show();
  };
  addEventListener("dragover", (event) => event.preventDefault(), { signal });
  /** @param {Event} event @param {DataTransfer | null} data */
  const receive = (event, data) => {
    if (!data?.files[0]) return;
    event.preventDefault();
    take(data.files[0]);
  };
  addEventListener("drop", (event) => receive(event, event.dataTransfer), { signal });
  addEventListener("paste", (event) => receive(event, event.clipboardData), { signal });
  show();

  const drop = h("label", "drop", chooser, preview, h("span", "", "Drop, paste or ", h("u", "", "choose"), " a photo"));
  return [
    heading("Search", "By what somebody wears and carries. There is no face recognition."),
    h("div", "search", h("div", "panel query", drop, clear, description, within.fields), element),
  ];
}
