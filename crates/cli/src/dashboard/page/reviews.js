// The list of reviews, and the page of one review.

import { call, linkTo } from "./api.js";
import { diff } from "./diff.js";
import {
  ago,
  button,
  card,
  chip,
  codeBlock,
  compactNumber,
  duration,
  emptyState,
  folded,
  h,
  heading,
  joinFacts,
  pathList,
  prose,
  select,
  table,
} from "./dom.js";
import { findingCard } from "./findings.js";
import { t } from "./text.js";

const PAGE_SIZE = 50;
const LISTED_PROOF_PATHS = 200;
export const OUTCOMES = ["pass", "pass-with-notes", "fail", "inconclusive", "unavailable"];

/** @param {Proof} proof */
function waiverRow(proof) {
  const description = h(
    "span.grow",
    null,
    h("span.cut", null, proof.summary),
    h("span.cut.quiet", null, t("Proof"), " ", proof.id, " · ", ago(proof.time)),
  );
  const summary = h("summary.row", null, h("span.outcome", null, chip("waived")), description);
  return h("details", null, summary, pathList(Object.keys(proof.change)));
}

/** @param {ReviewRow} row */
function reviewRow(row) {
  const subject = row.paths.join(", ") || t(row.subject);
  const unnamedFiles = row.files - row.paths.length;
  const facts = h(
    "span.cut.quiet",
    null,
    t("Round {0}", row.round),
    " · ",
    subject,
    unnamedFiles > 0 && ` +${unnamedFiles}`,
  );
  return h(
    "a.row",
    { href: linkTo("review", { id: row.id }) },
    h("span.outcome", null, chip(row.outcome)),
    h("span.grow", null, h("span.cut", null, row.summary || "—"), facts),
    h("span.quiet", null, ago(row.time)),
  );
}

/** Lists reviews and waivers together, newest first. @param {ReviewRow[]} rows @param {Proof[]} waivers */
export function reviewList(rows, waivers) {
  const entries = [...rows, ...waivers];
  entries.sort((one, other) => Date.parse(other.time) - Date.parse(one.time));
  const items = entries.map((entry) => h("li", null, "basis" in entry ? waiverRow(entry) : reviewRow(entry)));
  return h("ul.rows", null, items);
}

export function noReviewYet() {
  return emptyState(
    t("No review yet"),
    t("One runs when an agent stops after changing a file, or with `codex-peek review`."),
  );
}

/** @param {string} chosen an outcome, or "" for all */
function outcomeSelect(chosen) {
  /** @type {[string, string][]} */
  const options = [["", t("Every outcome")]];
  for (const outcome of OUTCOMES) options.push([outcome, t(outcome)]);
  return select("outcome", t("Outcome"), options, chosen, (outcome) => location.assign(linkTo("reviews", { outcome })));
}

/** @param {ReviewRow[]} rows @param {Proof[]} waivers @param {string} outcome */
function listOrAdvice(rows, waivers, outcome) {
  if (rows.length + waivers.length > 0) return reviewList(rows, waivers);
  if (outcome) return emptyState(t("No review ended that way"), t("Choose another outcome above."));
  return noReviewYet();
}

/** @type {View} */
export async function reviews(parameters) {
  const outcome = parameters.get("outcome") ?? "";
  const before = Number(parameters.get("before")) || null;
  const rows = await call("reviews", {
    limit: PAGE_SIZE,
    before,
    outcome: /** @type {Outcome | ""} */ (outcome) || null,
  });
  // Only a full page has this row, and only then can there be older reviews.
  const last = rows[PAGE_SIZE - 1];

  // Waivers are paged by time, so that each is on the page of the reviews around it.
  let waivers = outcome ? [] : await call("waivers", { since: last?.time });
  if (before) {
    const until = Date.parse(parameters.get("until") ?? "");
    waivers = waivers.filter(({ time }) => Date.parse(time) < until);
  }

  const newest = before && h("a.button", { href: linkTo("reviews", { outcome }) }, t("Newest"));
  const older =
    last && h("a.button", { href: linkTo("reviews", { outcome, before: last.id, until: last.time }) }, t("Older"));
  return [
    heading(t("Reviews"), outcomeSelect(outcome)),
    h(".card", null, listOrAdvice(rows, waivers, outcome)),
    h(".actions", null, newest, older),
  ];
}

/** @param {Partial<Stance>} stance */
function verdictOf({ answered, failed }) {
  if (answered) return answered.verdict;
  if (!failed) return undefined;
  return failed.unavailable ? "unavailable" : "inconclusive";
}

/** @param {ReviewerRun} run */
function costOf({ usage, milliseconds }) {
  const tokens = usage.input + usage.cache_read + usage.cache_write + usage.output;
  return `${duration(milliseconds)} · ${t("{0} tokens", compactNumber(tokens))}`;
}

/** Why a reviewer failed, if it did, and what it ran and read. @param {ReviewerRun} run @param {Stance["failed"]} failed */
function reviewerActivity(run, failed) {
  const parts = [];
  if (failed) {
    const cause = failed.unavailable?.cause ?? failed.unreadable ?? "";
    parts.push(h("p", null, prose(cause)));
  }

  const title = h("h3.quiet", null, t("What it ran and read"));
  if (run.looked_at.length > 0) {
    parts.push(title, codeBlock(run.looked_at.join("\n")));
  } else if (!failed) {
    parts.push(title, h("p", null, t("Nothing. It had only the request.")));
  }
  return h(".body", null, parts);
}

/** @param {ReviewerRun} run @param {Partial<Stance>} stance @param {SentRequest | undefined} request */
function reviewerCard(run, stance, request) {
  const verdict = verdictOf(stance);
  const aside = [
    verdict && chip(verdict),
    h("span.quiet", null, costOf(run)),
    run.thread && h("a", { href: linkTo("session", { id: run.thread }) }, t("Session")),
  ];

  const rules = stance.answered?.rules ?? [];
  const ruleRows = rules.map(({ n, status, evidence }) => [`R${n}`, chip(status), prose(evidence)]);
  const requestTitle = stance.failed?.unavailable
    ? t("The request that it was to get")
    : t("The request, as it was sent");
  return card(
    joinFacts([run.agent, run.model, run.effort]),
    aside,
    reviewerActivity(run, stance.failed),
    rules.length > 0 && table([t("Rule"), t("State"), t("Evidence")], ruleRows),
    request && folded(requestTitle, codeBlock(request.text)),
  );
}

/** @param {Finding} finding */
function findingIndexRow({ id, severity, title }) {
  const jump = () => document.getElementById(`finding-${id}`)?.focus();
  return h(
    "li.row",
    null,
    h("b.id", null, id),
    chip(severity),
    h("span.grow.cut", null, title),
    button(`go-${id}.small`, t("Show"), jump),
  );
}

/** A list from which to jump to the findings in a long diff. @param {Finding[]} findings */
function findingIndex(findings) {
  return card(t("Findings in the diff"), null, h("ul.rows", null, findings.map(findingIndexRow)));
}

/** @param {Proof} proof */
function proofCard(proof) {
  const shortId = (/** @type {{id: string} | null} */ content) => content?.id.slice(0, 12) ?? "∅".padEnd(12);
  const edits = Object.entries(proof.change).slice(0, LISTED_PROOF_PATHS);
  const lines = edits.map(([path, { before, after }]) => `${shortId(before)} → ${shortId(after)}  ${path}`);

  const advice = t("It covers exactly this content. Check a branch with `codex-peek proof verify`.");
  const body = h(".body", null, h("p", null, prose(advice)), codeBlock(lines.join("\n")));
  return card(`${t("Proof")} ${proof.id}`, chip(proof.basis), body);
}

/** @param {ReviewRow[]} rounds @param {number} shownId */
function roundLinks(rounds, shownId) {
  const links = rounds.map(({ id, round, outcome }) => {
    const attributes = { href: linkTo("review", { id }), "aria-current": id === shownId && "page" };
    return h("a.step", attributes, t("Round {0}", round), chip(outcome));
  });
  return h("nav.steps", { "aria-label": t("Rounds") }, links);
}

/** @param {Review["checks"][number]} check */
function checkFold({ command, passed, output }) {
  const summary = h("summary", null, chip(passed ? "passed" : "failed"), h("code", null, command));
  return h("details.fold", { open: !passed }, summary, codeBlock(output || "—"));
}

/** The cards of the checks, the reviewers and the proof. @param {Calls["review"]} details */
function evidenceCards({ review, requests, proof }) {
  const cards = [];
  if (review.checks.length > 0) {
    cards.push(card(t("Checks"), null, review.checks.map(checkFold)));
  }
  for (const [index, run] of review.reviewers.entries()) {
    cards.push(reviewerCard(run, review.stances[index] ?? {}, requests[index]));
  }
  if (proof) cards.push(proofCard(proof));
  return cards;
}

/**
 * The part of the request that holds the plan or answer under review.
 * @param {string} subject
 * @param {SentRequest} request
 */
function subjectCard(subject, { text }) {
  // Without that heading, the index is -1 and the whole request is shown.
  const start = text.indexOf(`\n## The ${subject} to review`) + 1;
  return card(t("What is reviewed"), null, h(".body", null, codeBlock(text.slice(start))));
}

/**
 * The cards that show what was reviewed.
 * @param {Calls["review"]} details
 * @param {HTMLElement[]} sections the files of the diff
 * @param {Set<string>} pathsInDiff
 */
function reviewedWorkCards({ review, requests }, sections, pathsInDiff) {
  const cards = [];
  const isLaterRound = review.round > 1;
  if (sections.length > 0) {
    const title = isLaterRound ? t("The diff that this round was sent") : t("The diff");
    cards.push(card(title, null, sections));
  }

  const otherPaths = Object.keys(review.change).filter((path) => !pathsInDiff.has(path));
  if (otherPaths.length > 0) {
    const title = isLaterRound ? t("Sent in an earlier round, or only named") : t("Only named in the request");
    cards.push(card(title, null, pathList(otherPaths)));
  }

  const [request] = requests;
  if (!request && review.reviewers.length > 0) {
    cards.push(h(".notice", null, t("Only the newest requests are kept, so this one and its diff are gone.")));
  }
  if (request && review.subject !== "change") {
    cards.push(subjectCard(review.subject, request));
  }
  return cards;
}

/** @type {View} */
export async function review(parameters) {
  const details = await call("review", { id: Number(parameters.get("id")) });
  const { id, review, findings, states, requests, rounds } = details;
  const show = (/** @type {Finding} */ finding) => findingCard(finding, states[finding.id]);
  const { sections, unplaced, isLong, paths } = diff(requests[0]?.diff ?? "", findings, show);

  const top = [
    heading(t("Review {0}", id), h("span.quiet", null, t(review.subject), " · ", ago(review.time))),
    roundLinks(rounds, id),
    h(".card.body.lead", null, prose(review.summary || "—")),
    unplaced.length > 0 && card(t("Findings"), null, unplaced.map(show)),
  ];
  const evidence = evidenceCards(details);
  const reviewedWork = reviewedWorkCards(details, sections, paths);
  if (!isLong) return [...top, reviewedWork, evidence];

  // A long diff goes last, where it pushes nothing out of sight.
  const placed = findings.filter((finding) => !unplaced.includes(finding));
  return [...top, placed.length > 0 && findingIndex(placed), evidence, reviewedWork];
}
