// The frame: navigation, the project, and keeping the view up to date.

import { call, currentRoute, linkTo } from "./api.js";
import { contract, hasDraft } from "./contract.js";
import { baseName, chip, emptyState, fill, h, prose, select } from "./dom.js";
import { now, shownState } from "./now.js";
import { review, reviews } from "./reviews.js";
import { session, sessions } from "./sessions.js";
import { stats } from "./stats.js";
import { language, t } from "./text.js";
import { work } from "./work.js";

/** @type {Record<string, View>} */
const VIEWS = { now, reviews, review, contract, sessions, session, stats, work };
/**
 * A redraw disturbs someone who is reading or typing, so these views are redrawn only when the given part of the
 * state changes. All other views are redrawn on any change.
 * @type {Record<string, (now: Now) => unknown>}
 */
const REDRAW_ON = {
  review: ({ status }) => [status.last_review, status.findings],
  contract: ({ version }) => version,
  sessions: () => null,
  session: () => null,
};
const POLL_MILLISECONDS = 400;

const side = /** @type {HTMLElement} */ (document.getElementById("side"));
const main = /** @type {HTMLElement} */ (document.getElementById("view"));

/** @type {Calls["projects"]} */
let projects = { current: "", all: [] };
/** @type {Now | Error} */
let state = new Error("");
/** The server's last answers as text, to tell whether anything has changed. */
let stateKey = "";
/** What `viewKey` returned when the view was last drawn. */
let drawnKey = "";
/** Counts the draws, so that a slow one does not overwrite a later one. */
let latestDraw = 0;

const stateChip = () => chip(state instanceof Error ? "unknown" : shownState(state.status));

const tabs = () => ({
  now: t("Now"),
  reviews: t("Reviews"),
  contract: t("Contract"),
  sessions: t("Sessions"),
  stats: t("Stats"),
  work: t("Work"),
});

/**
 * The view `review` belongs to the tab `reviews`, and `session` to `sessions`.
 * @param {string} tab
 * @param {string} view
 */
const isTabOf = (tab, view) => tab.startsWith(view);

/** @param {string} view */
function navigation(view) {
  const links = Object.entries(tabs()).map(([tab, title]) => {
    const attributes = { href: linkTo(tab), "aria-current": isTabOf(tab, view) && "page" };
    return h("a", attributes, title, tab === "now" && stateChip());
  });
  return h("nav", { "aria-label": t("Views") }, links);
}

/** The name of a project's folder, or its whole path if another project has the same name. @param {string} root */
function projectLabel(root) {
  const name = baseName(root);
  const namesakes = projects.all.filter((other) => baseName(other) === name);
  return namesakes.length === 1 ? name : root;
}

/** @param {string} view @param {string} chosen */
function projectSelect(view, chosen) {
  /** @type {[string, string][]} */
  const options = projects.all.map((root) => [root, projectLabel(root)]);
  const tab = Object.keys(tabs()).find((tab) => isTabOf(tab, view)) ?? "now";
  return select("project", t("Project"), options, chosen, (project) => {
    location.hash = linkTo(tab, { project });
  });
}

/** @param {string} name @param {string} value */
function saveSetting(name, value) {
  localStorage.setItem(name, value);
  void refresh();
}

function languageSelect() {
  /** @type {[string, string][]} */
  const options = [
    ["en", "English"],
    ["ko", "한국어"],
  ];
  return select("page-language", t("Language"), options, language(), (value) => saveSetting("language", value));
}

/** @param {string} theme */
function themeSelect(theme) {
  /** @type {[string, string][]} */
  const options = [
    ["system", t("System")],
    ["light", t("Light")],
    ["dark", t("Dark")],
  ];
  return select("theme", t("Theme"), options, theme, (value) => saveSetting("theme", value));
}

function drawSide() {
  const theme = localStorage.getItem("theme") ?? "system";
  document.documentElement.lang = language();
  document.documentElement.className = theme;

  const { view, parameters } = currentRoute();
  fill(
    side,
    h(".brand", null, h("img", { src: "icon.svg", alt: "" }), "codex-peek"),
    projectSelect(view, parameters.get("project") ?? projects.current),
    navigation(view),
    h(".settings", null, languageSelect(), themeSelect(theme)),
  );
}

/** Returns a text that changes whenever the current view has to be redrawn. */
function viewKey() {
  const { view } = currentRoute();
  if (state instanceof Error || !Object.hasOwn(REDRAW_ON, view)) return stateKey;
  return JSON.stringify(REDRAW_ON[view]?.(state));
}

/** @param {Error} error */
function errorView({ message }) {
  const content = [emptyState(t("This cannot be shown"), message)];
  if (message.includes("contract.toml")) {
    const advice = t("Mend it with `codex-peek config edit`. This page then recovers.");
    content.push(h("p.empty.quiet", null, prose(advice)));
  }
  return [h(".card", { role: "alert" }, content)];
}

async function drawView() {
  drawnKey = viewKey();
  latestDraw += 1;
  const thisDraw = latestDraw;

  const { view, parameters } = currentRoute();
  const draw = (Object.hasOwn(VIEWS, view) && VIEWS[view]) || now;
  const content = await draw(parameters, state).catch(errorView);
  if (thisDraw === latestDraw) fill(main, ...content);

  const title = main.querySelector("h1")?.textContent ?? t("This cannot be shown");
  document.title = `${title} · codex-peek`;
}

/** Fetches the state, and returns whether it has changed. */
async function fetchState() {
  const address = location.hash;
  const answer = await call("now").catch((/** @type {Error} */ error) => error);
  // Jobs are not part of the state, but the Work view has to follow them.
  const work = currentRoute().view === "work" && (await call("work").catch(String));
  // After a navigation, these answers may be about another project.
  if (address !== location.hash) return false;

  const previousKey = stateKey;
  state = answer;
  stateKey = answer instanceof Error ? answer.message : JSON.stringify([answer, work]);
  return stateKey !== previousKey;
}

async function refresh() {
  // If this call fails, the old list stays. The view reports the failure of its own call.
  const projectList = call("projects").catch(() => projects);
  await fetchState();
  projects = await projectList;

  drawSide();
  await drawView();
}

async function poll() {
  if (document.hidden) return;
  const showedError = main.querySelector("[role=alert]") !== null;
  const hasChanged = await fetchState();
  if (!hasChanged) return;

  // Replace only the chip, because redrawing the side bar would close an open drop-down list.
  side.querySelector("nav .chip")?.replaceWith(stateChip());

  const isOutdated = viewKey() !== drawnKey;
  const isEditing = currentRoute().view === "contract" && hasDraft();
  if (showedError || (isOutdated && !isEditing)) await drawView();
}

addEventListener("refresh", async () => {
  await refresh();
  if (document.activeElement === document.body) main.focus({ preventScroll: true });
});

addEventListener("hashchange", async () => {
  // Someone who is stepping through a drop-down list keeps the focus there.
  const isFromSelect = document.activeElement instanceof HTMLSelectElement;
  await refresh();
  scrollTo(0, 0);
  if (!isFromSelect) main.focus({ preventScroll: true });
});

await refresh();
while (true) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  await poll();
}
