// Requests. The token stays in this tab and goes only in a header, so no other origin can use it.

import { pause } from "./dom.js";

const KEY = "reidd.token";
export const MAX_PHOTO_MIB = 20;
export const PHOTO_TYPES = "image/jpeg,image/png,image/webp,image/tiff,image/gif,image/bmp";

export class Refused extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem(KEY),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(KEY, value.trim()),
  clear: () => sessionStorage.removeItem(KEY),
};

/**
 * @typedef {object} Options
 * @property {string} [method]
 * @property {Record<string, string | number | boolean | null | undefined>} [query] Empty values are left out.
 * @property {object} [body] A blob, or else JSON.
 * @property {AbortSignal} [signal]
 */

/** @param {string} path @param {Options} [options] */
export async function request(path, { method = "GET", query = {}, body, signal } = {}) {
  const present = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const search = new URLSearchParams(present.map(([name, value]) => [name, String(value)]));
  const reply = await fetch(`api/v1/${path}?${search}`, {
    method,
    signal,
    headers: { authorization: `Bearer ${encodeURIComponent(token.get() ?? "")}` },
    body: body instanceof Blob ? body : body && new Blob([JSON.stringify(body)], { type: "application/json" }),
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({ error: `reidd answered ${reply.status}` }));
  if (reply.status === 401) dispatchEvent(new Event("unauthorized"));
  throw new Refused(reply.status, problem.error);
}

/** @template T @param {string} path @param {Options} [options] @returns {Promise<T>} */
export const ask = async (path, options) => (await request(path, options)).json();

/** @param {string} path @param {Options} [options] */
export const picture = async (path, options) => createImageBitmap(await (await request(path, options)).blob());

/**
 * Calls `handle` with recent events and then with new ones, resuming after any break.
 * @param {SiteEvent["type"][]} types @param {(event: SiteEvent) => void} handle @param {AbortSignal} signal
 */
export async function follow(types, handle, signal) {
  let after = "";
  while (!signal.aborted) {
    try {
      const reply = await request("events", { query: { types: types.join(), after, recent: 2000 }, signal });
      const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
        const messages = (rest + chunk.value).split("\n\n");
        rest = messages.pop() ?? "";
        for (const [id = "", data] of messages.map((message) => message.split("\n"))) {
          after = id.slice("id: ".length);
          if (data) handle(JSON.parse(data.slice("data: ".length)));
        }
      }
    } catch (error) {
      if (error instanceof Refused && error.status === 409) after = "";
    }
    await pause(2000);
  }
}
