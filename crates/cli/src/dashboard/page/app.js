// The frame: navigation, the project, and keeping the view up to date.

import { call, place, to } from "./api.js";
import { contract, hasDraft } from "./contract.js";
import { chip, empty, fill, h, lastName, prose, select } from "./dom.js";
import { now, shownState } from "./now.js";
import { review, reviews } from "./reviews.js";
import { session, sessions } from "./sessions.js";
import { stats } from "./stats.js";
import { language, t } from "./text.js";
import { work } from "./work.js";

/** @type {Record<string, View>} */
const VIEWS = { now, reviews, review, contract, sessions, session, stats, work };
/**
 * For a view that a person reads or types their way through, the part of the state that is worth drawing it again.
 * @type {Record<string, (now: Now) => unknown>}
 */
const DEPENDS_ON = {
  review: ({ status }) => [status.last_review, status.findings],
  contract: ({ version }) => version,
  sessions: () => null,
  session: () => null,
};
const POLL_MILLISECONDS = 400;

const [side, main] = /** @type {[HTMLElement, HTMLElement]} */ (
  ["side", "view"].map((id) => document.getElementById(id))
);
/** @type {Calls["projects"]} */
let projects = { current: "", all: [] };
/** @type {Now | Error} */
let state = new Error("");
let [seen, drawn, drawing] = ["", "", 0];

const stateChip = () => chip(state instanceof Error ? "unknown" : shownState(state.status));

function drawSide() {
  const { view, parameters } = place();
  const tabs = {
    now: t("Now"),
    reviews: t("Reviews"),
    contract: t("Contract"),
    sessions: t("Sessions"),
    stats: t("Stats"),
    work: t("Work"),
  };
  const links = Object.entries(tabs).map(([name, title]) =>
    h("a", { href: to(name), "aria-current": name.startsWith(view) && "page" }, title, name === "now" && stateChip()),
  );
  const isUnique = (/** @type {string} */ root) =>
    projects.all.filter((other) => lastName(other) === lastName(root)).length === 1;
  const setting = (/** @type {string} */ name) => (/** @type {string} */ value) => {
    localStorage.setItem(name, value);
    void refresh();
  };
  const theme = localStorage.getItem("theme") ?? "system";
  Object.assign(document.documentElement, { lang: language(), className: theme });
  fill(
    side,
    h(".brand", null, h("img", { src: "icon.svg", alt: "" }), "codex-peek"),
    select(
      "project",
      t("Project"),
      projects.all.map((root) => [root, isUnique(root) ? lastName(root) : root]),
      parameters.get("project") ?? projects.current,
      (project) => {
        location.hash = to(Object.keys(tabs).find((name) => name.startsWith(view)) ?? "now", { project });
      },
    ),
    h("nav", { "aria-label": t("Views") }, links),
    h(
      ".settings",
      null,
      select(
        "page-language",
        t("Language"),
        [
          ["en", "English"],
          ["ko", "한국어"],
        ],
        language(),
        setting("language"),
      ),
      select(
        "theme",
        t("Theme"),
        [
          ["system", t("System")],
          ["light", t("Light")],
          ["dark", t("Dark")],
        ],
        theme,
        setting("theme"),
      ),
    ),
  );
}

const viewKey = () =>
  state instanceof Error || !Object.hasOwn(DEPENDS_ON, place().view)
    ? seen
    : JSON.stringify(DEPENDS_ON[place().view]?.(state));

/** @param {Error} error */
function failure({ message }) {
  const advice =
    message.includes("contract.toml") && t("Mend it with `codex-peek config edit`. This page then recovers.");
  return [
    h(
      ".card",
      { role: "alert" },
      empty(t("This cannot be shown"), message),
      advice && h("p.empty.quiet", null, prose(advice)),
    ),
  ];
}

async function drawView() {
  drawn = viewKey();
  const [{ view, parameters }, turn] = [place(), ++drawing];
  const draw = (Object.hasOwn(VIEWS, view) && VIEWS[view]) || now;
  const content = await draw(parameters, state).catch(failure);
  if (turn === drawing) fill(main, ...content);
  document.title = `${main.querySelector("h1")?.textContent ?? t("This cannot be shown")} · codex-peek`;
}

/** Returns whether anything has changed. */
async function look() {
  const asked = location.hash;
  const answer = await call("now").catch((/** @type {Error} */ error) => error);
  const work = place().view === "work" && (await call("work").catch(String));
  if (asked !== location.hash) return false;
  const before = seen;
  [state, seen] = [answer, answer instanceof Error ? answer.message : JSON.stringify([answer, work])];
  return seen !== before;
}

async function refresh() {
  [projects] = await Promise.all([call("projects").catch(() => projects), look()]);
  drawSide();
  await drawView();
}

addEventListener("refresh", async () => {
  await refresh();
  if (document.activeElement === document.body) main.focus({ preventScroll: true });
});
addEventListener("hashchange", async () => {
  const isFromSide = document.activeElement instanceof HTMLSelectElement;
  await refresh();
  scrollTo(0, 0);
  if (!isFromSide) main.focus({ preventScroll: true });
});

await refresh();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  const wasBroken = main.querySelector("[role=alert]");
  if (document.hidden || !(await look())) continue;
  // An open list would close if its select were replaced.
  side.querySelector("nav .chip")?.replaceWith(stateChip());
  if (wasBroken || (viewKey() !== drawn && !(place().view === "contract" && hasDraft()))) await drawView();
}
