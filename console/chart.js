// A bar chart, with a group of bars for each hour or day.

import { h } from "./dom.js";

/** About this many of the periods are labelled. */
const LABELS = 8;

/** @typedef {{ name: string, values: number[] }} Series */

/** The least round number that is no less than `most`, and whose half is whole. @param {number} most */
function axisTop(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, most)));
  return [1, 2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= Math.max(2, most)) ?? most;
}

/** @param {Child} title @param {Child} summary @param {string[]} labels @param {Series[]} series One or two. */
export function chart(title, summary, labels, series) {
  const top = axisTop(Math.max(...series.flatMap(({ values }) => values)));
  const every = Math.ceil(labels.length / LABELS);
  /** @param {string} label @param {number} index */
  const column = (label, index) => {
    const words = `${label}: ${series.map(({ name, values }) => `${values[index]?.toLocaleString()} ${name}`).join(", ")}`;
    const bars = series.map(({ values }) => h("i", { "--share": (values[index] ?? 0) / top }));
    const tick = index % every === 0 && h("small", "", label);
    return h("div", { class: "column", title: words, role: "img", "aria-label": words }, bars, tick);
  };
  const axis = [top, top / 2, 0].map((value) => h("small", "", value.toLocaleString()));
  return h(
    "section",
    "panel chart",
    h("header", "spread", h("h2", "", title), h("span", "tags", summary)),
    h("div", "axis", axis),
    h("div", "plot", labels.map(column)),
  );
}
