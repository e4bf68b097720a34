// Signing in, the sidebar, and which page is shown.

import { ask, token } from "./api.js";
import { fill, h, icon, repeat } from "./dom.js";
import { healthPage } from "./health.js";
import { journeyPage } from "./journey.js";
import { mapPage } from "./map.js";
import { button, empty, explain, pill } from "./parts.js";
import { peoplePage } from "./people.js";
import { searchPage } from "./search.js";
import { COUNTED_ALERTS, may, refresh, site } from "./site.js";
import { totalsPage } from "./totals.js";
import { wallPage } from "./wall.js";
import { watchlistPage } from "./watchlist.js";
import { count } from "./words.js";

/** @type {{ path: string, title: string, sign: import("./dom.js").Icon, right: Right, open: (opening: Opening) => Promise<Child> }[]} */
const PAGES = [
  { path: "live", title: "Live", sign: "camera", right: "view", open: wallPage },
  {
    path: "people",
    title: "People",
    sign: "person",
    right: "view",
    open: (at) => (at.id ? journeyPage(at) : peoplePage()),
  },
  { path: "search", title: "Search", sign: "search", right: "search", open: searchPage },
  { path: "watchlist", title: "Watchlist", sign: "eye", right: "view", open: watchlistPage },
  { path: "totals", title: "Totals", sign: "chart", right: "view", open: totalsPage },
  { path: "map", title: "Site map", sign: "map", right: "view", open: mapPage },
  { path: "health", title: "Health", sign: "pulse", right: "view", open: healthPage },
];

const brand = () => h("div", "brand", h("img", { src: "console/icon.svg", alt: "" }), "reidd");

function signOut() {
  token.clear();
  location.reload();
}

/** @param {string} [problem] */
function askForToken(problem) {
  const field = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    token.set(field.value);
    start();
  };
  const form = h(
    "form",
    { class: "panel sign-in", onsubmit },
    brand(),
    h("h1", "", "Sign in"),
    h("p", "", "The first token is in the file ", h("code", "", "token"), " in reidd's state folder."),
    h("label", "", "Access token", field),
    problem && h("p", { class: "error", role: "alert" }, problem),
    h("button", "primary", "Sign in"),
  );
  fill(document.body, form);
  field.focus();
}

function showConsole() {
  const pages = PAGES.filter((page) => may(page.right));
  const links = pages.map(({ path, title, sign }) => h("a", { href: `#/${path}` }, icon(sign), title));
  const state = h("a", { href: "#/health" });
  const alerts = h("a", { href: "#/watchlist", role: "status", hidden: true });
  const main = h("main");
  const user = h("div", "user", h("span", "", site.caller.name), button("Sign out", "leave", signOut, "quiet"));
  fill(document.body, h("aside", "sidebar", brand(), h("nav", "", links), alerts, state, user), main);

  let visit = new AbortController();
  const route = async () => {
    visit.abort();
    visit = new AbortController();
    const { signal } = visit;
    const { pathname, searchParams: query } = new URL(location.hash.slice(1), location.origin);
    const [, path, id = ""] = pathname.split("/");
    const page = pages.find((page) => page.path === path) ?? pages[0];
    links.forEach((link, index) => {
      link.ariaCurrent = pages[index] === page ? "page" : null;
    });
    document.title = `${page?.title ?? "Console"} · reidd`;
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    const content = await page?.open({ id, query, signal }).catch((error) => empty("split", explain(error)));
    if (!signal.aborted) fill(main, content ?? empty("split", "This token can neither view nor search"));
  };
  addEventListener("hashchange", route);
  addEventListener("unauthorized", signOut);
  route();

  repeat(3000, new AbortController().signal, async () => {
    const erasures = site.health?.erasures;
    const answered = await refresh().then(
      () => true,
      () => false,
    );
    // No event says which tracks went, if their people remain.
    if (site.health?.erasures !== erasures) route();
    const waiting = site.alerts.length;
    alerts.hidden = waiting === 0;
    fill(alerts, pill("bad", waiting > COUNTED_ALERTS ? `Over ${COUNTED_ALERTS} alerts` : count(waiting, "alert")));
    const problems = site.health?.problems.length;
    if (!answered) fill(state, pill("bad", "reidd does not answer"));
    else
      fill(state, site.health && (problems ? pill("warn", count(problems, "problem")) : pill("good", "All is well")));
  });
}

async function start() {
  if (!token.get()) return askForToken();
  try {
    site.caller = await ask("me");
    await refresh();
  } catch (error) {
    return askForToken(explain(error));
  }
  showConsole();
}

/** A fragment reaches no server or log, and is taken out of the address bar at once. */
function takeTokenFromLink() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!linked) return false;
  token.set(linked);
  history.replaceState(null, "", location.pathname);
  return true;
}

addEventListener("hashchange", () => takeTokenFromLink() && location.reload());
takeTokenFromLink();
start();
