// Adding somebody to the watchlist.

import { ask, MAX_PHOTO_MIB, PHOTO_TYPES } from "./api.js";
import { h } from "./dom.js";
import { dialog, toast } from "./parts.js";
import { personLabel } from "./site.js";
import { clock } from "./words.js";

const DAY = 86_400_000;

/** @param {File} file @returns {Promise<string>} */
const base64 = (file) =>
  new Promise((done, fail) => {
    const reader = new FileReader();
    reader.onload = () => done(`${reader.result}`.replace(/^[^,]*,/, ""));
    reader.onerror = () => fail(reader.error);
    reader.readAsDataURL(file);
  });

/** As a `datetime-local` field takes it. @param {number} time */
const fieldValue = (time) => new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

/** @param {Person} [person] Without one, it asks for photos. */
export async function enrol(person) {
  const name = h("input", { required: true, maxlength: 200, value: person?.name });
  const reason = h("input", { maxlength: 1000 });
  const until = h("input", { type: "datetime-local", required: true, value: fieldValue(Date.now() + DAY) });
  const chooser = h("input", { type: "file", required: true, multiple: true, accept: PHOTO_TYPES });
  const options = [h("option", { value: "" }, "Nearly sure"), h("option", { value: 0.5 }, "More likely than not")];
  const least = h("select", "", options);
  const staff = h("input", { type: "checkbox" });
  const content = [
    h("p", "", "It matches clothes and build, never faces, so it works only until they change."),
    h("label", "", "Name", name),
    !person && h("label", "", "Up to 8 photos, from head to foot", chooser),
    h("label", "", "Reason", reason),
    h("label", "", "Until", until),
    h("label", "", "Alert when", least),
    h("label", "check", staff, "Staff: not counted, and no alert"),
  ];
  const title = person ? `Watch for ${personLabel(person.person)}` : "Add to the watchlist";
  if (!(await dialog(title, content, h("button", { class: "primary", value: "add" }, "Add")))) return;

  const files = [...(chooser.files ?? [])];
  if (files.reduce((bytes, file) => bytes + file.size, 0) > MAX_PHOTO_MIB * 2 ** 20) {
    throw new Error(`the photos are over ${MAX_PHOTO_MIB} MiB in all; crop them to the person`);
  }
  const body = {
    name: name.value.trim(),
    reason: reason.value.trim() || null,
    until: new Date(until.value).toISOString(),
    staff: staff.checked,
    min_confidence: Number(least.value) || null,
    photos: await Promise.all(files.map(base64)),
    person: person?.person,
    version: person?.version,
  };
  /** @type {Watch} */
  const added = await ask("watches", { method: "POST", body });
  toast(`${added.name} is on the watchlist until ${clock(added.until)}.`);
}
