// The diff that a reviewer was sent, with the findings at their lines.

import { h } from "./dom.js";
import { t } from "./text.js";

/** Past so many lines, a file is drawn only when it is opened. */
const OPEN_LINES = 1500;
/** Past so many, what follows the diff is out of sight. */
const LONG = 100;
const KEYWORDS =
  "as async await break case catch class const continue def else enum export false fn for from func function if impl import in interface let match mod mut new None null package private pub public return self static struct switch this throw trait true try type use var void while";
const tokens = (/** @type {string} */ comment) =>
  new RegExp(
    `(?<comment>(?:${comment}).*)|(?<string>"(?:\\\\.|[^"\\\\])*"|(?<![&<\\w])'(?:\\\\.|[^'\\\\])*')|(?<keyword>\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)|(?<number>\\b\\d[\\w.]*)|(?<type>\\b[A-Z]\\w+)`,
    "g",
  );
const [SLASHED, HASHED] = [tokens("//|/\\*"), tokens("#")];

/** Colours what most languages have in common. @param {string} line @param {string} path */
function highlight(line, path) {
  if (line.length > 500 || /\.(md|txt|rst)$/.test(path)) return [line];
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(/(\.(py|sh|rb|toml|ya?ml)|file)$/.test(path) ? HASHED : SLASHED)) {
    const kind = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name]);
    parts.push(line.slice(end, match.index), h(`span.${kind}`, null, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}

/** @typedef {{kind: string, old?: number, now?: number, text: string, findings: Finding[]}} Line */

/** @param {string} hunks */
function parse(hunks) {
  /** @type {{path: string, note: string, lines: Line[]}[]} */
  const files = [];
  let [old, now] = [0, 0];
  for (const text of hunks.split("\n").filter(Boolean)) {
    const [file, hunk] = [/^=== (.*) \((.*)\)$/s.exec(text), /^@@ -(\d+)\S* \+(\d+)/.exec(text)];
    const add = (/** @type {Partial<Line> & {kind: string}} */ line) =>
      files.at(-1)?.lines.push({ text: text.slice(1), findings: [], ...line });
    if (hunk) [old, now] = [Number(hunk[1]), Number(hunk[2])];
    if (file) files.push({ path: file[1] ?? "", note: file[2] ?? "", lines: [] });
    else if (text[0] === "+") add({ kind: "added", now: now++ });
    else if (text[0] === "-") add({ kind: "removed", old: old++ });
    else if (text[0] === " ") add({ kind: "same", old: old++, now: now++ });
    else add({ kind: "hunk", text });
  }
  return files;
}

/** @param {Line} line @param {string} path @param {(finding: Finding) => HTMLElement} show */
function row({ kind, old, now, text, findings }, path, show) {
  // A change of line endings would otherwise show as two equal lines.
  const ending = kind !== "same" && text.endsWith("\r") && h("span.comment", null, "␍");
  const code = h("code", null, kind === "hunk" ? text : highlight(text, path), ending);
  const line = h(
    `.line.${kind}${findings.length ? ".cited" : ""}`,
    null,
    h("span.at", null, old),
    h("span.at", null, now),
    code,
  );
  return [line, ...findings.map((finding) => show(finding))];
}

/**
 * Returns the files, their paths, whether they are long, and the findings that have no line in them.
 * @param {string} hunks
 * @param {Finding[]} findings
 * @param {(finding: Finding) => HTMLElement} show
 */
export function diff(hunks, findings, show) {
  const files = parse(hunks);
  const elsewhere = findings.filter((finding) => {
    const lines = files.find(({ path }) => path === finding.file && !finding.unconfirmed)?.lines ?? [];
    const quoted = finding.quote?.trim().split("\n")[0] ?? "";
    // A later round's diff has moved the line, so only its text tells.
    const distance = (/** @type {Line} */ { old, now }) => Math.abs((now ?? old ?? 0) - (finding.line ?? 0));
    const fits = (/** @type {Line} */ line) =>
      line.kind !== "hunk" && (quoted ? line.text.includes(quoted) : distance(line) === 0);
    return !lines
      .filter(fits)
      .reverse()
      .sort((one, other) => distance(one) - distance(other))[0]
      ?.findings.push(finding);
  });
  let drawn = 0;
  const sections = files.map(({ path, note, lines }) => {
    const open = drawn + lines.length <= OPEN_LINES || lines.some((line) => line.findings.length);
    drawn += open ? lines.length : 0;
    const body = h(".lines");
    const draw = () =>
      body.hasChildNodes() ||
      body.append(
        h(
          "div",
          null,
          lines.map((line) => row(line, path, show)),
        ),
      );
    const count = (/** @type {string} */ kind) => lines.filter((line) => line.kind === kind).length;
    if (open) draw();
    const summary = h(
      "summary",
      null,
      h("b", null, path),
      h(
        "span.quiet",
        null,
        note.replace(/^\w+/, (verb) => t(verb)),
      ),
      h("span.plus", null, `+${count("added")}`),
      h("span.minus", null, `−${count("removed")}`),
    );
    return h("details.file", { open, toggle: draw }, summary, body);
  });
  return { sections, elsewhere, isLong: drawn > LONG, shown: new Set(files.map(({ path }) => path)) };
}
