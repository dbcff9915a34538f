// Each round as it went.

import { call, to } from "./api.js";
import { diff } from "./diff.js";
import { ago, block, card, chip, duration, empty, folded, h, heading, number, prose, select } from "./dom.js";
import { findingCard } from "./findings.js";
import { t } from "./text.js";

const PAGE = 50;
export const OUTCOMES = ["pass", "pass-with-notes", "fail", "inconclusive", "unavailable"];

/** @param {ReviewRow[]} rows */
export function reviewList(rows) {
  const item = (/** @type {ReviewRow} */ row) =>
    h(
      "a.row",
      { href: to("review", { id: row.id }) },
      h("span.outcome", null, chip(row.outcome)),
      h(
        "span.grow",
        null,
        h("span.cut", null, row.summary || "—"),
        h(
          "span.cut.quiet",
          null,
          t("Round {0}", row.round),
          " · ",
          row.paths.join(", ") || t(row.subject),
          row.files > row.paths.length && ` +${row.files - row.paths.length}`,
        ),
      ),
      h("span.quiet", null, ago(row.time)),
    );
  return h(
    "ul.rows",
    null,
    rows.map((row) => h("li", null, item(row))),
  );
}

/** @type {View} */
export async function reviews(parameters) {
  const [outcome, before] = [parameters.get("outcome") ?? "", Number(parameters.get("before")) || null];
  const rows = await call("reviews", { limit: PAGE, before, outcome: outcome || null });
  /** @type {[string, string][]} */
  const choices = [
    ["", t("Every outcome")],
    ...OUTCOMES.map((name) => /** @type {[string, string]} */ ([name, t(name)])),
  ];
  const none = outcome
    ? empty(t("No review ended that way"), t("Choose another outcome above."))
    : empty(t("No review yet"), t("One runs when an agent stops after changing a file, or with `codex-peek review`."));
  const last = rows[PAGE - 1];
  return [
    heading(
      t("Reviews"),
      select("outcome", t("Outcome"), choices, outcome, (outcome) => location.assign(to("reviews", { outcome }))),
    ),
    h(".card", null, rows.length ? reviewList(rows) : none),
    h(
      ".actions",
      null,
      before && h("a.button", { href: to("reviews", { outcome }) }, t("Newest")),
      last && h("a.button", { href: to("reviews", { outcome, before: last.id }) }, t("Older")),
    ),
  ];
}

/** @param {string[]} paths */
export const pathList = (paths) =>
  h(
    "ul.paths",
    null,
    paths.slice(0, PAGE).map((path) => h("li", null, path)),
    paths.length > PAGE && h("li", null, t("and {0} more", paths.length - PAGE)),
  );

/** @param {Run} run @param {SentRequest | undefined} request */
function reviewer(run, request) {
  const { input, cache_read, cache_write, output } = run.usage;
  const cost = `${duration(run.milliseconds)} · ${t("{0} tokens", number(input + cache_read + cache_write + output))}`;
  return card(
    [run.agent, run.model, run.effort].filter(Boolean).join(" · "),
    [h("span.quiet", null, cost), run.thread && h("a", { href: to("session", { id: run.thread }) }, t("Session"))],
    h(
      ".body",
      null,
      h("h3.quiet", null, t("What it ran and read")),
      run.looked_at.length ? block(run.looked_at.join("\n")) : h("p", null, t("Nothing. It had only the request.")),
    ),
    request && folded(t("The request, as it was sent"), block(request.text)),
  );
}

/** @param {Proof} proof */
function proofCard(proof) {
  const content = (/** @type {{id: string} | null} */ side) => side?.id.slice(0, 12) ?? "∅".padEnd(12);
  const edits = Object.entries(proof.change)
    .slice(0, 200)
    .map(([path, { before, after }]) => `${content(before)} → ${content(after)}  ${path}`);
  const advice = t("It covers exactly this content. Check a branch with `codex-peek proof verify`.");
  return card(
    `${t("Proof")} ${proof.id}`,
    chip(proof.basis),
    h(".body", null, h("p", null, prose(advice)), block(edits.join("\n"))),
  );
}

/** @type {View} */
export async function review(parameters) {
  const { id, review, findings, requests, rounds, proof } = await call("review", { id: Number(parameters.get("id")) });
  const { sections, elsewhere, shown } = diff(requests[0]?.diff ?? "", findings);
  const steps = rounds.map((round) =>
    h(
      "a.step",
      { href: to("review", { id: round.id }), "aria-current": round.id === id && "page" },
      t("Round {0}", round.round),
      chip(round.outcome),
    ),
  );
  const checks = review.checks.map((check) =>
    h(
      "details.fold",
      { open: !check.passed },
      h("summary", null, chip(check.passed ? "passed" : "failed"), h("code", null, check.command)),
      block(check.output || "—"),
    ),
  );
  const others = Object.keys(review.change).filter((path) => !shown.has(path));
  const isPruned = requests.length === 0 && review.reviewers.length > 0;
  return [
    heading(t("Review {0}", id), h("span.quiet", null, t(review.subject), " · ", ago(review.time))),
    h("nav.steps", { "aria-label": t("Rounds") }, steps),
    h(".card.body.lead", null, prose(review.summary || "—")),
    elsewhere.length > 0 && card(t("Findings"), null, elsewhere.map(findingCard)),
    sections.length > 0 &&
      card(review.round > 1 ? t("The diff that this round was sent") : t("The diff"), null, sections),
    others.length > 0 && card(t("In the change, but not in the diff that was sent"), null, pathList(others)),
    isPruned && h(".notice", null, t("Only the newest requests are kept, so this one and its diff are gone.")),
    checks.length > 0 && card(t("Checks"), null, checks),
    review.subject !== "change" &&
      requests[0] &&
      card(
        t("What is reviewed"),
        null,
        h(
          ".body",
          null,
          block(requests[0].text.slice(requests[0].text.indexOf(`\n## The ${review.subject} to review`) + 1)),
        ),
      ),
    review.reviewers.map((run, at) => reviewer(run, requests[at])),
    proof && proofCard(proof),
  ];
}
