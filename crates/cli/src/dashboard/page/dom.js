// Building blocks. Text only ever becomes text nodes: nothing here parses HTML.

import { language, t } from "./text.js";

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */

/** @param {Child[]} children */
const nodes = (children) =>
  children
    .flat(2)
    .filter((child) => child !== false && child !== null && child !== undefined && child !== "")
    .map((child) => (child instanceof Node ? child : String(child).replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd")));

/**
 * An element from `tag.class.class`. An attribute whose value is a function is a listener.
 * @param {string} name
 * @param {Record<string, unknown> | null} [attributes]
 * @param {Child[]} children
 */
export function h(name, attributes, ...children) {
  const [tag = "div", ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(key, /** @type {EventListener} */ (value));
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * Replaces the children. Folds stay as they were, and the keyboard on the element with the same id or link.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const key = (/** @type {Element | null} */ element) => element?.id || element?.getAttribute("href");
  const folds = new Map(
    [...parent.querySelectorAll("details")].map((fold) => [fold.firstChild?.textContent, fold.open]),
  );
  parent.replaceChildren(...nodes(children));
  for (const fold of parent.querySelectorAll("details"))
    fold.open = folds.get(fold.firstChild?.textContent) ?? fold.open;
  const twin = key(focused) && [...parent.querySelectorAll("[id], a")].find((each) => key(each) === key(focused));
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/** A model's words, in which only `code` is set apart. @param {string} text */
export const prose = (text) =>
  h(
    "span.prose",
    null,
    text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? h("code", null, part) : part)),
  );

/** @param {string} title @param {Child} aside @param {Child[]} children */
export const card = (title, aside, ...children) =>
  h("section.card", null, h("header", null, h("h2", null, title), h(".aside", null, aside)), ...children);

/** @param {string} title @param {Child[]} aside */
export const heading = (title, ...aside) => h("header.page", null, h("h1", null, title), h(".aside", null, ...aside));

/** @param {string} title @param {string} advice */
export const empty = (title, advice) => h(".empty", null, h("strong", null, title), h("p", null, prose(advice)));

/** @param {string} title @param {Child[]} children */
export const folded = (title, ...children) => h("details.fold", null, h("summary", null, title), ...children);

/** @param {string} text */
export const block = (text) => h("pre", { tabindex: 0 }, text);

const TONES = {
  good: "met pass verified clean fixed passed done pinned complete",
  fair: "working pass-with-notes noted reviewing running inferred withdrawn",
  bad: "broken fail unverified open red P0 P1 failed dead blocked banned",
  warn: "inconclusive unavailable yellow P2 parked ask-user disputed waived stale",
};

/** @param {string} word */
export const tone = (word) =>
  Object.entries(TONES).find(([, words]) => words.split(" ").includes(word))?.[0] ?? "plain";

/** One of the library's words, such as an outcome, in its colour. @param {string} word */
export const chip = (word) => h(`span.chip.${tone(word)}`, null, t(word));

const LISTED_PATHS = 50;

/** @param {string[]} paths */
export const pathList = (paths) =>
  h(
    "ul.paths",
    null,
    paths.slice(0, LISTED_PATHS).map((path) => h("li", null, path)),
    paths.length > LISTED_PATHS && h("li", null, t("and {0} more", paths.length - LISTED_PATHS)),
  );

/** @param {string[]} titles @param {Child[][]} rows */
export const table = (titles, rows) =>
  h(
    ".scroll",
    { tabindex: 0 },
    h(
      "table",
      null,
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          titles.map((title) => h("th", { scope: "col" }, title)),
        ),
      ),
      h(
        "tbody",
        null,
        rows.map((row) =>
          h(
            "tr",
            null,
            row.map((cell) => h("td", null, cell)),
          ),
        ),
      ),
    ),
  );

/** @param {number} value */
export const number = (value) =>
  new Intl.NumberFormat(language(), { notation: "compact", maximumFractionDigits: 1 }).format(value);

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const [value, unit] = milliseconds < 90_000 ? [milliseconds / 1000, "second"] : [milliseconds / 60_000, "minute"];
  const digits = value < 10 ? 1 : 0;
  return new Intl.NumberFormat(language(), {
    style: "unit",
    unit,
    unitDisplay: "narrow",
    maximumFractionDigits: digits,
  }).format(value);
}

/** @param {string} time */
function age(time) {
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  /** @type {[number, Intl.RelativeTimeFormatUnit][]} */
  const units = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "second"];
  return new Intl.RelativeTimeFormat(language(), { style: "narrow" }).format(-Math.floor(seconds / size), unit);
}

/** A time that keeps counting. @param {string} time */
export const ago = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString(language()) }, age(time));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = age(time.dateTime);
}, 1000);

let fading = 0;

/** @param {string} text @param {string} [kind] */
export function toast(text, kind = "good") {
  const place = /** @type {HTMLElement} */ (document.getElementById("toast"));
  fill(place, h(`.${kind}`, null, prose(text)));
  clearTimeout(fading);
  fading = setTimeout(() => fill(place), kind === "good" ? 4000 : 12_000);
}

/**
 * A button that shows what its action has failed with. Its id keeps the keyboard on it when the view is redrawn.
 * @param {string} name `id.class`
 * @param {string} label
 * @param {() => unknown} action
 */
export function button(name, label, action) {
  const [id, ...classes] = name.split(".");
  const click = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(/** @type {Error} */ (error).message, "bad");
    }
    element.ariaBusy = null;
  };
  const element = h(["button", ...classes].join("."), { id: id || null, type: "button", click }, label);
  return element;
}

/**
 * Asks before an action that cannot be undone. It resolves to what was typed into `field`, or to null.
 * @param {{title: string, text: string, verb: string, field?: string, about?: Child}} question
 * @returns {Promise<string | null>}
 */
export function confirm({ title, text, verb, field, about }) {
  const input = /** @type {HTMLInputElement} */ (h("input", { required: true, pattern: ".*\\S.*" }));
  const actions = h(
    ".actions",
    null,
    button("", t("Cancel"), () => dialog.close()),
    h("button.danger", { value: "yes" }, verb),
  );
  const form = h(
    "form",
    { method: "dialog" },
    h("h2", null, title),
    h("p", null, prose(text)),
    about,
    field && h("label.field", null, field, input),
    actions,
  );
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }, form));
  document.body.append(dialog);
  dialog.showModal();
  // Its answer would otherwise go to whichever project the page shows by then.
  addEventListener("hashchange", () => dialog.close(), { once: true });
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? input.value : null);
    }),
  );
}

/**
 * @param {string} id
 * @param {string} label
 * @param {[string, string][]} options each a value and its label
 * @param {string} chosen
 * @param {(value: string) => void} changed
 */
export function select(id, label, options, chosen, changed) {
  const change = (/** @type {Event} */ event) => changed(/** @type {HTMLSelectElement} */ (event.target).value);
  const choices = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { id, "aria-label": label, change }, choices);
}

/** @param {string} path */
export const lastName = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;
