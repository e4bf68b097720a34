// Numbers, times and attributes as people say them.

/** @param {number} number @param {string} one @param {string} [many] */
export const count = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;

/** Rounds down, so that only certainty is 100%. @param {number} share */
export const percent = (share) => `${Math.max(0, Math.floor(share * 100 + 1e-4))}%`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} from @param {string} to */
export const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return "under 1 s";
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 100 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** In the browser's zone, with the date unless it is today. @param {string | number} time */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? "" : `${date.toLocaleDateString(undefined, { day: "numeric", month: "short" })}, `;
  return day + date.toLocaleTimeString(undefined, { hourCycle: "h23" });
}

/** @param {string} name Such as `upper_red`. */
export const attribute = (name) =>
  name
    .replace(/^upper_(.*)/, "$1 top")
    .replace(/^lower_(.*)/, "$1 bottoms")
    .replaceAll("_", " ");

/** By the golden angle, and in five shades, so that ids close together differ most. @param {number} person */
export const colour = (person) => `oklch(${0.68 + 0.05 * ((person * 2) % 5)} 0.16 ${(person * 137.508) % 360})`;
