// The diff that a reviewer was sent, with the findings at their lines.

import { h } from "./dom.js";
import { t } from "./text.js";

/** Once this many lines are drawn, further files are drawn only when they are opened. */
const MAX_OPEN_LINES = 1500;
/** A diff with more lines than this pushes what follows it out of sight. */
const LONG_DIFF_LINES = 100;
const MAX_HIGHLIGHTED_LENGTH = 500;
const KEYWORDS =
  "as async await break case catch class const continue def else enum export false fn for from func function if impl import in interface let match mod mut new None null package private pub public return self static struct switch this throw trait true try type use var void while";

/** Each group's name is the CSS class of what it matches. @param {string} commentStart a pattern */
function tokenPattern(commentStart) {
  const doubleQuoted = String.raw`"(?:\\.|[^"\\])*"`;
  // The lookbehind keeps an apostrophe or a Rust lifetime from opening a string.
  const singleQuoted = String.raw`(?<![&<\w])'(?:\\.|[^'\\])*'`;
  const groups = [
    `(?<comment>(?:${commentStart}).*)`,
    `(?<string>${doubleQuoted}|${singleQuoted})`,
    String.raw`(?<keyword>\b(?:${KEYWORDS.replaceAll(" ", "|")})\b)`,
    String.raw`(?<number>\b\d[\w.]*)`,
    String.raw`(?<type>\b[A-Z]\w+)`,
  ];
  return new RegExp(groups.join("|"), "g");
}

const TOKENS_WITH_SLASH_COMMENTS = tokenPattern("//|/\\*");
const TOKENS_WITH_HASH_COMMENTS = tokenPattern("#");

/** Colours what most languages have in common. @param {string} line @param {string} path */
function highlight(line, path) {
  const isProse = /\.(md|txt|rst)$/.test(path);
  if (isProse || line.length > MAX_HIGHLIGHTED_LENGTH) return [line];

  const hasHashComments = /(\.(py|sh|rb|toml|ya?ml)|file)$/.test(path);
  const tokens = hasHashComments ? TOKENS_WITH_HASH_COMMENTS : TOKENS_WITH_SLASH_COMMENTS;
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(tokens)) {
    const groups = match.groups ?? {};
    const kind = Object.keys(groups).find((name) => groups[name]);
    parts.push(line.slice(end, match.index), h(`span.${kind}`, null, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}

/** @typedef {{kind: string, oldNumber?: number, newNumber?: number, text: string, findings: Finding[]}} Line */
/** @typedef {{path: string, note: string, lines: Line[]}} DiffFile */
/** @typedef {(finding: Finding) => HTMLElement} ShowFinding */

/** Parses unified hunks, in which each file starts with `=== path (note)`. @param {string} hunks */
function parse(hunks) {
  /** @type {DiffFile[]} */
  const files = [];
  let oldNumber = 0;
  let newNumber = 0;
  for (const raw of hunks.split("\n").filter(Boolean)) {
    const fileHeader = /^=== (.*) \((.*)\)$/s.exec(raw);
    if (fileHeader) {
      files.push({ path: fileHeader[1] ?? "", note: fileHeader[2] ?? "", lines: [] });
      continue;
    }

    const hunkHeader = /^@@ -(\d+)\S* \+(\d+)/.exec(raw);
    if (hunkHeader) {
      oldNumber = Number(hunkHeader[1]);
      newNumber = Number(hunkHeader[2]);
    }

    const lines = files.at(-1)?.lines ?? [];
    const text = raw.slice(1);
    if (raw[0] === "+") {
      lines.push({ kind: "added", newNumber, text, findings: [] });
      newNumber += 1;
    } else if (raw[0] === "-") {
      lines.push({ kind: "removed", oldNumber, text, findings: [] });
      oldNumber += 1;
    } else if (raw[0] === " ") {
      lines.push({ kind: "same", oldNumber, newNumber, text, findings: [] });
      oldNumber += 1;
      newNumber += 1;
    } else {
      lines.push({ kind: "hunk", text: raw, findings: [] });
    }
  }
  return files;
}

/**
 * Returns the line that a finding is about, if the diff has it.
 * A later round may have moved the line, so the quoted text decides, and the line number only picks the nearest match.
 * @param {DiffFile[]} files
 * @param {Finding} finding
 */
function citedLine(files, finding) {
  const file = files.find(({ path }) => path === finding.file);
  if (!file || finding.unconfirmed) return undefined;

  const quoted = finding.quote?.trim().split("\n")[0] ?? "";
  let nearest;
  let nearestDistance = Infinity;
  for (const line of file.lines) {
    if (line.kind === "hunk") continue;
    const distance = Math.abs((line.newNumber ?? line.oldNumber ?? 0) - (finding.line ?? 0));
    const matches = quoted ? line.text.includes(quoted) : distance === 0;
    // On a tie the later line wins, which is the added one rather than the removed one.
    if (matches && distance <= nearestDistance) {
      nearest = line;
      nearestDistance = distance;
    }
  }
  return nearest;
}

/** A line, followed by the findings about it. @param {Line} line @param {string} path @param {ShowFinding} show */
function lineRow({ kind, oldNumber, newNumber, text, findings }, path, show) {
  // A change of line endings would otherwise show as two equal lines.
  const ending = kind !== "same" && text.endsWith("\r") && h("span.comment", null, "␍");
  const code = h("code", null, kind === "hunk" ? text : highlight(text, path), ending);

  const name = findings.length > 0 ? `.line.${kind}.cited` : `.line.${kind}`;
  const row = h(name, null, h("span.at", null, oldNumber), h("span.at", null, newNumber), code);
  return [row, ...findings.map((finding) => show(finding))];
}

/** @param {DiffFile} file */
function fileSummary({ path, note, lines }) {
  const count = (/** @type {string} */ kind) => lines.filter((line) => line.kind === kind).length;
  const translatedNote = note.replace(/^\w+/, (verb) => t(verb));
  return h(
    "summary",
    null,
    h("b", null, path),
    h("span.quiet", null, translatedNote),
    h("span.plus", null, `+${count("added")}`),
    h("span.minus", null, `−${count("removed")}`),
  );
}

/**
 * A file as a fold, whose lines are drawn when it first opens.
 * @param {DiffFile} file
 * @param {boolean} open
 * @param {ShowFinding} show
 */
function fileSection(file, open, show) {
  const body = h(".lines");
  const drawLines = () => {
    if (body.hasChildNodes()) return;
    const rows = file.lines.map((line) => lineRow(line, file.path, show));
    body.append(h("div", null, rows));
  };

  if (open) drawLines();
  return h("details.file", { open, toggle: drawLines }, fileSummary(file), body);
}

/**
 * Returns a section for each file, the findings that have no line in them, whether they are long, and their paths.
 * @param {string} hunks
 * @param {Finding[]} findings
 * @param {ShowFinding} show
 */
export function diff(hunks, findings, show) {
  const files = parse(hunks);

  /** @type {Finding[]} */
  const unplaced = [];
  for (const finding of findings) {
    const line = citedLine(files, finding);
    if (line) {
      line.findings.push(finding);
    } else {
      unplaced.push(finding);
    }
  }

  const sections = [];
  let openLines = 0;
  for (const file of files) {
    const hasFindings = file.lines.some((line) => line.findings.length > 0);
    const open = hasFindings || openLines + file.lines.length <= MAX_OPEN_LINES;
    if (open) openLines += file.lines.length;
    sections.push(fileSection(file, open, show));
  }

  const paths = new Set(files.map(({ path }) => path));
  return { sections, unplaced, isLong: openLines > LONG_DIFF_LINES, paths };
}
