// Cameras, sinks, load and disk, in plain words.

import { fill, h, repeat } from "./dom.js";
import { empty, figure, heading, pill, table } from "./parts.js";
import { site } from "./site.js";
import { capital, count } from "./words.js";

/** @type {Record<string, string>} */
const REASONS = {
  unreachable: "It does not answer. Check its power, its cable and its address.",
  unauthorized: "It refuses the login. Check the user and password.",
  not_found: "It has no stream at that path. Check the url.",
  unsupported: "Its video cannot be decoded here.",
  stalled: "It is connected, but sends no frames.",
  ended: "Its stream has ended.",
  stopped: "It was stopped.",
};

/** Why a camera is not up. @param {Camera} camera */
export const trouble = ({ reason, detail }) =>
  reason ? (REASONS[reason] ?? capital(detail ?? reason)) : "Connecting…";

/** @param {Camera} camera */
function cameraRow(camera) {
  const { name, label, up, reason, detail, codec, width, height, overloaded } = camera;
  const title = [h("strong", "", label ?? name), label && h("small", "", name)];
  const stream = codec && `${codec}, ${width} × ${height}`;
  if (!up)
    return [
      title,
      reason ? pill("bad", "Down") : pill("idle", "Waiting"),
      stream,
      [trouble(camera), h("small", "", detail)],
    ];
  if (overloaded) return [title, pill("warn", "Behind"), stream, "It is analysed less often than it needs."];
  return [title, pill("good", "Up"), stream, "Frames are arriving."];
}

/** @param {SinkHealth} sink */
function sinkRow({ name, up, behind, delivered, refused, set_aside, detail }) {
  const state = !up ? pill("bad", "Retrying") : set_aside ? pill("warn", "Some refused") : pill("good", "Up");
  const waiting = behind ? `${count(behind, "event")} waiting.` : "Up to date.";
  const words = set_aside ? `${waiting} ${count(set_aside, "event")} set aside for reidd resend.` : waiting;
  const totals = `${delivered.toLocaleString()} delivered${refused ? `, ${refused.toLocaleString()} refused` : ""}`;
  return [
    h("strong", "", name),
    state,
    totals,
    [words, detail && h("small", "", up ? `Earlier: ${detail}` : capital(detail))],
  ];
}

/** @param {EdgeHealth} edge */
function edgeRow({ name, up, overloaded, reports, late, lost }) {
  const title = h("strong", "", name);
  const totals = `${count(reports, "report")}, ${late.toLocaleString()} late, ${lost.toLocaleString()} lost`;
  if (!up)
    return [title, pill("bad", "Silent"), totals, "Nothing is heard from it. Check the machine and its network."];
  if (overloaded) return [title, pill("warn", "Behind"), totals, "It has more cameras than it can keep up with."];
  return [title, pill("good", "Up"), totals, "Its reports are arriving."];
}

/** @param {Health} health */
function report({ problems, load, disk, sinks, edges = [] }) {
  const up = site.cameras.filter((camera) => camera.up).length;
  const working = sinks.filter((sink) => sink.up).length;
  const free = disk.free_bytes === undefined ? "Saving" : `${(disk.free_bytes / 1e9).toFixed(1)} GB free`;
  return [
    problems.length > 0 && h("ul", "panel problems", ...problems.map((problem) => h("li", "", capital(problem)))),
    h(
      "div",
      "figures",
      figure("Cameras", `${up} of ${site.cameras.length} up`, up === site.cameras.length),
      figure("Sinks", sinks.length ? `${working} of ${sinks.length} up` : "None", working === sinks.length),
      figure("Processors", load.overloaded ? "Overloaded" : "Keeping up", !load.overloaded),
      figure("Disk", disk.durable ? free : "Not saving", disk.durable),
    ),
    h("h2", "", "Cameras"),
    table(["Camera", "State", "Stream", "What is happening"], site.cameras.map(cameraRow)),
    edges.length > 0 && [
      h("h2", "", "Edges"),
      table(["Edge", "State", "Since the start", "What is happening"], edges.map(edgeRow)),
    ],
    h("h2", "", "Sinks"),
    sinks.length
      ? table(["Sink", "State", "Since the start", "What is happening"], sinks.map(sinkRow))
      : empty("arrow", "No sinks", "A [[sink]] in the configuration sends events to a VMS, a broker or a webhook."),
  ];
}

/** @param {Opening} opening */
export async function healthPage({ signal }) {
  const element = h("div", "health");
  let shown = "";
  repeat(1000, signal, async () => {
    // Redrawing would undo a selection of text.
    const now = JSON.stringify([site.cameras, site.health]);
    if (now !== shown) fill(element, site.health && report(site.health));
    shown = now;
  });
  return [heading("Health", "Whether cameras are seen and events get out."), element];
}
