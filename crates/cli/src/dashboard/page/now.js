// What the gate is doing.

import { call, callAndRefresh, linkTo } from "./api.js";
import { modes } from "./contract.js";
import {
  ago,
  baseName,
  button,
  card,
  chip,
  h,
  heading,
  joinFacts,
  pathList,
  prose,
  select,
  toast,
  tone,
} from "./dom.js";
import { findingCard, waive } from "./findings.js";
import { noReviewYet, reviewList } from "./reviews.js";
import { t } from "./text.js";

const RECENT_REVIEWS = 5;

/**
 * Returns the state to show. Unreviewed work is normal while a turn is open, so it then shows as `working`.
 * @param {Status} status
 */
export function shownState({ state, open_turns, alerts }) {
  const hasRedAlert = alerts.some(({ level }) => level === "red");
  if (state === "unverified" && open_turns > 0 && !hasRedAlert) return "working";
  return state;
}

/**
 * @param {Status} status
 * @param {Proof | undefined} waiver
 * @returns {{sign: string, title: string, text: string}} where an empty sign stands for a spinner
 */
function describe(status, waiver) {
  const state = shownState(status);
  if (state === "working") {
    return { sign: "…", title: t("Working"), text: t("An open turn will be reviewed when it stops.") };
  }
  if (waiver) {
    return { sign: "–", title: t("Waived, not reviewed"), text: waiver.summary };
  }
  if (state === "off") {
    return {
      sign: "–",
      title: t("The gate is off"),
      text: t("Turns end without a review. Unreviewed changes from before stay on record."),
    };
  }
  if (state === "clean") {
    return {
      sign: "✓",
      title: t("No unreviewed changes"),
      text: t("The next turn that changes a file is reviewed when it stops."),
    };
  }
  if (state === "verified") {
    return { sign: "✓", title: t("Verified"), text: t("The latest work has passed, and is still in place.") };
  }
  if (status.phase?.step === "checks") {
    return {
      sign: "",
      title: t("Running the checks"),
      text: t("A failing check goes back to the implementer, and costs no model call."),
    };
  }
  if (status.phase) {
    return { sign: "", title: t("Reviewing"), text: t("The result will show here.") };
  }

  const text = status.open_turns
    ? t("An open turn will be reviewed when it stops.")
    : t("Some work has no pass. Review it, or waive it with a reason.");
  return { sign: "!", title: t("Not verified"), text };
}

/** @param {string} chosen */
function modeField(chosen) {
  const setMode = (/** @type {string} */ mode) =>
    callAndRefresh("mode", { mode: /** @type {Mode} */ (mode) }).catch((error) => toast(error.message, "bad"));
  const label = t("What is reviewed");
  return h("label.field", null, label, select("mode", label, Object.entries(modes()), chosen, setMode));
}

async function startReview() {
  await callAndRefresh("start_review");
  toast(t("The review has started. Its result comes here and under Work."));
}

/** @param {Status} status @param {Proof | undefined} waiver the waiver that cleared the last debt, if one did */
function statusBanner(status, waiver) {
  const state = shownState(status);
  const actions = [modeField(status.mode)];
  if (status.state === "unverified") {
    const name = state === "working" ? "review" : "review.primary";
    actions.push(button(name, t("Review now"), startReview));
  }

  const { sign, title, text } = describe(status, waiver);
  return h(
    `section.hero.${tone(waiver ? "waived" : state)}`,
    { role: "status" },
    h(sign ? ".sign" : ".sign.spinning", { "aria-hidden": "true" }, sign),
    h(".grow", null, h("h2", null, title), h("p", null, text)),
    h(".actions", null, actions),
  );
}

/** @param {Now["turns"][number]} turn */
function openTurn({ host, session, prompt, active }) {
  const link = h("a.quiet", { href: linkTo("session", { id: session }) }, session.slice(0, 8));
  return [
    h("p.name", null, host, " ", link),
    h("p.clamp", null, prompt ?? ""),
    h("p.quiet", null, t("Last seen"), " ", ago(active)),
  ];
}

/** @param {Now["turns"]} turns */
function implementerCard(turns) {
  const content =
    turns.length > 0
      ? turns.map(openTurn)
      : h("p.quiet", null, t("No turn is open. Prompt Claude Code or Codex in this project."));
  return card(t("Implementer"), null, h(".body", null, content));
}

/** Returns the round that is running, or the one whose findings an open turn is fixing. @param {Now} now */
function currentRound({ status, turns }) {
  if (status.phase?.round != null) return status.phase.round;
  const isFixing = turns.length > 0 && status.findings.length > 0;
  return isFixing ? status.last_review?.round : undefined;
}

/** @param {number} round @param {number} rounds */
function roundProgress(round, rounds) {
  const pips = Array.from({ length: rounds }, (_, index) => h(index < round ? "i.on" : "i"));
  return [h("span.pips", null, pips), t("Round {0} of {1}", round, rounds)];
}

/** @param {Now} now */
function reviewerCard(now) {
  const { reviewer, link, phase } = now.status;
  const names = reviewer === "none" ? t("The checks alone") : [reviewer].flat().join(", ");
  const session = link
    ? h("a", { href: linkTo("session", { id: link.thread }) }, t("Linked to {0}", link.thread.slice(0, 8)))
    : t("A fresh session for each change");
  const activity = phase ? [t("Began"), " ", ago(phase.since)] : t("Idle");
  const contextLeft = now.gauge?.context_left;
  const body = h(
    ".body",
    null,
    h("p.name", null, names, " ", h("span.quiet", null, joinFacts(now.choices))),
    h("p", null, session),
    h("p.quiet", null, activity, contextLeft != null && ` · ${t("{0}% of context left", contextLeft)}`),
  );

  const round = currentRound(now);
  return card(t("Reviewer"), round && roundProgress(round, now.rounds), body);
}

function setupNotice() {
  const text = t("The hooks are not installed, so no turn is gated. Run `codex-peek setup` once.");
  return h(".notice.warn", null, prose(text));
}

/** @param {Alert[]} alerts */
function alertsCard(alerts) {
  const acknowledge = button("acknowledge.small", t("Acknowledge"), () => callAndRefresh("acknowledge"));
  const rows = alerts.map(({ level, message }) => h(`li.alert.${tone(level)}`, null, chip(level), prose(message)));
  return card(t("Alerts"), acknowledge, h("ul.rows", null, rows));
}

/** @param {Finding[]} findings */
function openFindingsCard(findings) {
  const cards = findings.map((finding) => findingCard(finding));
  return card(t("Open findings"), null, cards);
}

/** @param {Status} status */
function debtCard(status) {
  const waiveAll = button("waive-all.small", t("Waive all"), () => waive([], status));
  return card(`${t("Unreviewed changes")} · ${status.debt.length}`, waiveAll, pathList(status.debt));
}

/** @param {ReviewRow[]} reviews @param {Proof[]} waivers */
function latestReviewsCard(reviews, waivers) {
  const link = reviews.length > 0 && h("a", { href: linkTo("reviews") }, t("All reviews"));
  const content = reviews.length + waivers.length > 0 ? reviewList(reviews, waivers) : noReviewYet();
  return card(t("Latest reviews"), link, content);
}

/**
 * Returns the waiver that made the project clean, if no review has run since.
 * @param {Status} status
 * @param {Proof[]} waivers
 */
function clearingWaiver(status, waivers) {
  if (status.state !== "clean") return undefined;
  const lastReview = Date.parse(status.last_review?.time ?? "1970");
  return waivers.find(({ time }) => Date.parse(time) > lastReview);
}

/** @type {View} */
export async function now(_, state) {
  if (state instanceof Error) throw state;

  const { status } = state;
  const reviews = await call("reviews", { limit: RECENT_REVIEWS });
  const waivers = await call("waivers", { since: reviews[RECENT_REVIEWS - 1]?.time });
  return [
    heading(baseName(status.root), h("span.where", null, state.folder)),
    !state.is_set_up && setupNotice(),
    statusBanner(status, clearingWaiver(status, waivers)),
    h(".pair", null, implementerCard(state.turns), reviewerCard(state)),
    status.alerts.length > 0 && alertsCard(status.alerts),
    status.findings.length > 0 && openFindingsCard(status.findings),
    status.debt.length > 0 && debtCard(status),
    latestReviewsCard(reviews, waivers),
  ];
}
