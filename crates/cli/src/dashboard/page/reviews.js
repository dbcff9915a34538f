// Each round as it went.

import { call, to } from "./api.js";
import { diff } from "./diff.js";
import {
  ago,
  block,
  button,
  card,
  chip,
  duration,
  empty,
  folded,
  h,
  heading,
  number,
  pathList,
  prose,
  select,
  table,
} from "./dom.js";
import { findingCard } from "./findings.js";
import { t } from "./text.js";

const PAGE = 50;
export const OUTCOMES = ["pass", "pass-with-notes", "fail", "inconclusive", "unavailable"];

/** @param {Proof} proof */
const waiver = (proof) =>
  h(
    "details",
    null,
    h(
      "summary.row",
      null,
      h("span.outcome", null, chip("waived")),
      h(
        "span.grow",
        null,
        h("span.cut", null, proof.summary),
        h("span.cut.quiet", null, t("Proof"), " ", proof.id, " · ", ago(proof.time)),
      ),
    ),
    pathList(Object.keys(proof.change)),
  );

/** The rows, with the waivers of the same time among them. @param {ReviewRow[]} rows @param {Proof[]} waivers */
export function reviewList(rows, waivers) {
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
  const all = [...rows, ...waivers].sort((one, other) => Date.parse(other.time) - Date.parse(one.time));
  return h(
    "ul.rows",
    null,
    all.map((each) => h("li", null, "basis" in each ? waiver(each) : item(each))),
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
  const isHere = (/** @type {Proof} */ { time }) =>
    !before || Date.parse(time) < Date.parse(parameters.get("until") ?? "");
  const waivers = outcome ? [] : (await call("waivers", { since: last?.time })).filter(isHere);
  return [
    heading(
      t("Reviews"),
      select("outcome", t("Outcome"), choices, outcome, (outcome) => location.assign(to("reviews", { outcome }))),
    ),
    h(".card", null, rows.length + waivers.length ? reviewList(rows, waivers) : none),
    h(
      ".actions",
      null,
      before && h("a.button", { href: to("reviews", { outcome }) }, t("Newest")),
      last && h("a.button", { href: to("reviews", { outcome, before: last.id, until: last.time }) }, t("Older")),
    ),
  ];
}

/** @param {Run} run @param {Stance | undefined} stance @param {SentRequest | undefined} request */
function reviewer(run, stance, request) {
  const { input, cache_read, cache_write, output } = run.usage;
  const cost = `${duration(run.milliseconds)} · ${t("{0} tokens", number(input + cache_read + cache_write + output))}`;
  const { answered, failed } = stance ?? {};
  const verdict = answered?.verdict ?? (failed && (failed.unavailable ? "unavailable" : "inconclusive"));
  const rules = (answered?.rules ?? []).map(({ n, status, evidence }) => [`R${n}`, chip(status), prose(evidence)]);
  const read = run.looked_at.length
    ? block(run.looked_at.join("\n"))
    : !failed && h("p", null, t("Nothing. It had only the request."));
  return card(
    [run.agent, run.model, run.effort].filter(Boolean).join(" · "),
    [
      verdict && chip(verdict),
      h("span.quiet", null, cost),
      run.thread && h("a", { href: to("session", { id: run.thread }) }, t("Session")),
    ],
    h(
      ".body",
      null,
      failed && h("p", null, prose(failed.unavailable?.cause ?? failed.unreadable ?? "")),
      read && [h("h3.quiet", null, t("What it ran and read")), read],
    ),
    rules.length > 0 && table([t("Rule"), t("State"), t("Evidence")], rules),
    request &&
      folded(
        failed?.unavailable ? t("The request that it was to get") : t("The request, as it was sent"),
        block(request.text),
      ),
  );
}

/** @param {Finding[]} findings */
function contents(findings) {
  const item = (/** @type {Finding} */ { id, severity, title }) => {
    const show = () => document.getElementById(`finding-${id}`)?.focus();
    return h(
      "li.row",
      null,
      h("b.id", null, id),
      chip(severity),
      h("span.grow.cut", null, title),
      button(`go-${id}.small`, t("Show"), show),
    );
  };
  return card(t("Findings in the diff"), null, h("ul.rows", null, findings.map(item)));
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
  const { id, review, findings, states, requests, rounds, proof } = await call("review", {
    id: Number(parameters.get("id")),
  });
  const show = (/** @type {Finding} */ finding) => findingCard(finding, states[finding.id]);
  const { sections, elsewhere, isLong, shown } = diff(requests[0]?.diff ?? "", findings, show);
  const inDiff = findings.filter((finding) => !elsewhere.includes(finding));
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
  const evidence = [
    checks.length > 0 && card(t("Checks"), null, checks),
    ...review.reviewers.map((run, at) => reviewer(run, review.stances[at], requests[at])),
    proof && proofCard(proof),
  ];
  return [
    heading(t("Review {0}", id), h("span.quiet", null, t(review.subject), " · ", ago(review.time))),
    h("nav.steps", { "aria-label": t("Rounds") }, steps),
    h(".card.body.lead", null, prose(review.summary || "—")),
    elsewhere.length > 0 && card(t("Findings"), null, elsewhere.map(show)),
    isLong && inDiff.length > 0 && contents(inDiff),
    isLong && evidence,
    sections.length > 0 &&
      card(review.round > 1 ? t("The diff that this round was sent") : t("The diff"), null, sections),
    others.length > 0 &&
      card(
        review.round > 1 ? t("Sent in an earlier round, or only named") : t("Only named in the request"),
        null,
        pathList(others),
      ),
    isPruned && h(".notice", null, t("Only the newest requests are kept, so this one and its diff are gone.")),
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
    !isLong && evidence,
  ];
}
