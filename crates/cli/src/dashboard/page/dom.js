// Building blocks. Text only ever becomes text nodes: nothing here parses HTML.

import { language, t } from "./text.js";

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */

/** These characters reorder the text around them, so they could make code look like something else. */
const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/**
 * Flattens the children, and leaves out the blank ones so that `condition && child` works.
 * @param {Child[]} children
 */
function toNodes(children) {
  const nodes = [];
  for (const child of children.flat(2)) {
    if (child === false || child === null || child === undefined || child === "") continue;
    if (child instanceof Node) {
      nodes.push(child);
    } else {
      nodes.push(String(child).replace(DIRECTION_CONTROLS, "\ufffd"));
    }
  }
  return nodes;
}

/**
 * Makes an element from `tag.class.class`. The tag defaults to `div`.
 * An attribute whose value is a function becomes a listener for the event of that name.
 * @param {string} name
 * @param {Record<string, unknown> | null} [attributes]
 * @param {Child[]} children
 */
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));

  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") {
      element.addEventListener(key, /** @type {EventListener} */ (value));
    } else if (value === true) {
      element.setAttribute(key, "");
    } else if (value !== false && value != null) {
      element.setAttribute(key, String(value));
    }
  }

  for (const node of toNodes(children)) element.append(node);
  return element;
}

/** What identifies a focused element across a redraw. @param {Element | null} element */
const focusKey = (element) => element?.id || element?.getAttribute("href");

/** @param {HTMLDetailsElement} fold */
const foldTitle = (fold) => fold.firstChild?.textContent;

/**
 * Replaces the children. Each fold stays open or closed, and the focus moves to the new element with the same id
 * or link.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? focusKey(document.activeElement) : null;
  const wasOpen = new Map();
  for (const fold of parent.querySelectorAll("details")) {
    wasOpen.set(foldTitle(fold), fold.open);
  }

  parent.replaceChildren(...toNodes(children));

  for (const fold of parent.querySelectorAll("details")) {
    fold.open = wasOpen.get(foldTitle(fold)) ?? fold.open;
  }
  if (focused) {
    const candidates = [...parent.querySelectorAll("[id], a")];
    const replacement = candidates.find((element) => focusKey(element) === focused);
    if (replacement instanceof HTMLElement) replacement.focus({ preventScroll: true });
  }
}

/** Shows text, such as a model's, with no markup but `code` in backticks. @param {string} text */
export function prose(text) {
  // Splitting on a captured group puts the code at the odd indices.
  const parts = text.split(/`([^`\n]+)`/);
  const children = parts.map((part, index) => (index % 2 === 1 ? h("code", null, part) : part));
  return h("span.prose", null, children);
}

/** @param {string} title @param {Child} aside @param {Child[]} children */
export function card(title, aside, ...children) {
  const header = h("header", null, h("h2", null, title), h(".aside", null, aside));
  return h("section.card", null, header, ...children);
}

/** @param {string} title @param {Child[]} aside */
export const heading = (title, ...aside) => h("header.page", null, h("h1", null, title), h(".aside", null, ...aside));

/** @param {string} title @param {string} advice */
export const emptyState = (title, advice) => h(".empty", null, h("strong", null, title), h("p", null, prose(advice)));

/** @param {string} title @param {Child[]} children */
export const folded = (title, ...children) => h("details.fold", null, h("summary", null, title), ...children);

/** @param {string} text */
export const codeBlock = (text) => h("pre", { tabindex: 0 }, text);

/** The server's terms, by the CSS class that colours them. */
const TONES = {
  good: ["met", "pass", "verified", "clean", "fixed", "passed", "done", "pinned", "complete"],
  fair: ["working", "pass-with-notes", "noted", "reviewing", "running", "inferred", "withdrawn"],
  bad: ["broken", "fail", "unverified", "open", "red", "P0", "P1", "failed", "dead", "blocked", "banned"],
  warn: ["inconclusive", "unavailable", "yellow", "P2", "parked", "ask-user", "disputed", "waived", "stale"],
};

/** Returns the CSS class that colours a term. @param {string} term */
export function tone(term) {
  for (const [name, terms] of Object.entries(TONES)) {
    if (terms.includes(term)) return name;
  }
  return "plain";
}

/** Shows one of the server's terms, such as an outcome, in its colour. @param {string} term */
export const chip = (term) => h(`span.chip.${tone(term)}`, null, t(term));

const LISTED_PATHS = 50;

/** @param {string[]} paths */
export function pathList(paths) {
  const items = paths.slice(0, LISTED_PATHS).map((path) => h("li", null, path));
  const leftOut = paths.length - LISTED_PATHS;
  if (leftOut > 0) items.push(h("li", null, t("and {0} more", leftOut)));
  return h("ul.paths", null, items);
}

/** @param {Child[]} values */
function tableRow(values) {
  const cells = values.map((value) => h("td", null, value));
  return h("tr", null, cells);
}

/** @param {string[]} titles @param {Child[][]} rows */
export function table(titles, rows) {
  const titleCells = titles.map((title) => h("th", { scope: "col" }, title));
  const head = h("thead", null, h("tr", null, titleCells));
  const body = h("tbody", null, rows.map(tableRow));
  return h(".scroll", { tabindex: 0 }, h("table", null, head, body));
}

/** Joins the facts that are known with dots. @param {(string | null | undefined)[]} facts */
export const joinFacts = (facts) => facts.filter(Boolean).join(" · ");

/** @param {number} value */
export const compactNumber = (value) =>
  new Intl.NumberFormat(language(), { notation: "compact", maximumFractionDigits: 1 }).format(value);

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const inSeconds = milliseconds < 90_000;
  const unit = inSeconds ? "second" : "minute";
  const value = milliseconds / (inSeconds ? 1000 : 60_000);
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

/** Shows how long ago a time was. The timer below keeps it current. @param {string} time */
export const ago = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString(language()) }, age(time));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = age(time.dateTime);
}, 1000);

let toastTimer = 0;

/** @param {string} text @param {string} [kind] */
export function toast(text, kind = "good") {
  const area = /** @type {HTMLElement} */ (document.getElementById("toast"));
  fill(area, h(`.${kind}`, null, prose(text)));

  const milliseconds = kind === "good" ? 4000 : 12_000;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(area), milliseconds);
}

/**
 * A button that ignores clicks while its action runs, and shows a toast if that fails.
 * Give it an id to keep the focus on it when the view is redrawn.
 * @param {string} name `id.class`, where both parts are optional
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

  // Close it on navigation, or its answer would go to whichever project the page shows by then.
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
 * @param {(value: string) => void} onChange
 */
export function select(id, label, options, chosen, onChange) {
  const change = (/** @type {Event} */ event) => onChange(/** @type {HTMLSelectElement} */ (event.target).value);
  const choices = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { id, "aria-label": label, change }, choices);
}

/** Returns the last part of a Unix or Windows path. @param {string} path */
export const baseName = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;
