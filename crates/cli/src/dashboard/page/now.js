// What the gate is doing.

import { act, call, to } from "./api.js";
import { modes } from "./contract.js";
import { ago, button, card, chip, empty, h, heading, lastName, pathList, prose, select, toast, tone } from "./dom.js";
import { findingCard, waive } from "./findings.js";
import { reviewList } from "./reviews.js";
import { t } from "./text.js";

/** Debt that an open turn is still adding to is no fault yet. @param {Status} status */
export const shownState = ({ state, open_turns, alerts }) =>
  state === "unverified" && open_turns > 0 && alerts.every(({ level }) => level !== "red") ? "working" : state;

/** @param {Status} status @param {Proof | undefined} waiver @returns {[string, string, string]} a sign, a title and what it means */
function meaning(status, waiver) {
  const [{ open_turns, phase }, state] = [status, shownState(status)];
  if (state === "working") return ["…", t("Working"), t("An open turn will be reviewed when it stops.")];
  if (waiver) return ["–", t("Waived, not reviewed"), waiver.summary];
  if (state === "off")
    return ["–", t("The gate is off"), t("Turns end without a review. Debt from before stays on record.")];
  if (state === "clean")
    return ["✓", t("Nothing is owed"), t("The next turn that changes a file is reviewed when it stops.")];
  if (state === "verified") return ["✓", t("Verified"), t("The latest work has passed, and is still in place.")];
  if (phase?.step === "checks")
    return ["", t("Running the checks"), t("A failing check goes back to the implementer, and costs no model call.")];
  if (phase) return ["", t("Reviewing"), t("The result will show here.")];
  return [
    "!",
    t("Not verified"),
    open_turns
      ? t("An open turn will be reviewed when it stops.")
      : t("Some work has no pass. Review it, or waive it with a reason."),
  ];
}

/** @param {Status} status @param {Proof | undefined} waiver the one that ended the last debt */
function hero(status, waiver) {
  const [sign, title, text] = meaning(status, waiver);
  const setMode = (/** @type {string} */ mode) => act("mode", { mode }).catch((error) => toast(error.message, "bad"));
  const review = async () => {
    await act("start_review");
    toast(t("The review has started. Its result comes here and under Work."));
  };
  return h(
    `section.hero.${tone(waiver ? "waived" : shownState(status))}`,
    { role: "status" },
    h(sign ? ".sign" : ".sign.spinning", { "aria-hidden": "true" }, sign),
    h(".grow", null, h("h2", null, title), h("p", null, text)),
    h(
      ".actions",
      null,
      h(
        "label.field",
        null,
        t("What is reviewed"),
        select("mode", t("What is reviewed"), Object.entries(modes()), status.mode, setMode),
      ),
      status.state === "unverified" &&
        button(shownState(status) === "working" ? "review" : "review.primary", t("Review now"), review),
    ),
  );
}

/** @param {Now} now */
function parties({ status, turns, gauge, choices, rounds }) {
  const { phase, link, last_review } = status;
  const round = phase?.round ?? (turns.length > 0 && status.findings.length > 0 ? last_review?.round : undefined);
  const working = turns.map((turn) => [
    h(
      "p.name",
      null,
      turn.host,
      " ",
      h("a.quiet", { href: to("session", { id: turn.session }) }, turn.session.slice(0, 8)),
    ),
    h("p.clamp", null, turn.prompt ?? ""),
    h("p.quiet", null, t("Last seen"), " ", ago(turn.active)),
  ]);
  const pips = Array.from({ length: rounds }, (_, at) => h(at < (round ?? 0) ? "i.on" : "i"));
  const left = gauge?.context_left;
  return h(
    ".pair",
    null,
    card(
      t("Implementer"),
      null,
      h(
        ".body",
        null,
        turns.length ? working : h("p.quiet", null, t("No turn is open. Prompt Claude Code or Codex in this project.")),
      ),
    ),
    card(
      t("Reviewer"),
      round && [h("span.pips", null, pips), t("Round {0} of {1}", round, rounds)],
      h(
        ".body",
        null,
        h(
          "p.name",
          null,
          status.reviewer === "none" ? t("The checks alone") : [status.reviewer].flat().join(", "),
          " ",
          h("span.quiet", null, choices.filter(Boolean).join(" · ")),
        ),
        h(
          "p",
          null,
          link
            ? h("a", { href: to("session", { id: link.thread }) }, t("Linked to {0}", link.thread.slice(0, 8)))
            : t("A fresh session for each change"),
        ),
        h(
          "p.quiet",
          null,
          phase ? [t("Began"), " ", ago(phase.since)] : t("Idle"),
          left != null && ` · ${t("{0}% of context left", left)}`,
        ),
      ),
    ),
  );
}

/** @type {View} */
export async function now(_, state) {
  if (state instanceof Error) throw state;
  const { alerts, findings, debt, root } = state.status;
  const recent = await call("reviews", { limit: 5 });
  const waivers = await call("waivers", { since: recent[4]?.time });
  const isLatest = (/** @type {Proof} */ { time }) =>
    Date.parse(time) > Date.parse(state.status.last_review?.time ?? "1970");
  const alert = (/** @type {Alert} */ { level, message }) =>
    h(`li.alert.${tone(level)}`, null, chip(level), prose(message));
  return [
    heading(lastName(root), h("span.where", null, state.folder)),
    !state.is_set_up &&
      h(
        ".notice.warn",
        null,
        prose(t("The hooks are not installed, so no turn is gated. Run `codex-peek setup` once.")),
      ),
    hero(state.status, state.status.state === "clean" ? waivers.find(isLatest) : undefined),
    parties(state),
    alerts.length > 0 &&
      card(
        t("Alerts"),
        button("acknowledge.small", t("Acknowledge"), () => act("acknowledge")),
        h("ul.rows", null, alerts.map(alert)),
      ),
    findings.length > 0 &&
      card(
        t("Open findings"),
        null,
        findings.map((finding) => findingCard(finding)),
      ),
    debt.length > 0 &&
      card(
        `${t("Debt")} · ${debt.length}`,
        button("waive-all.small", t("Waive all"), () => waive([], state.status)),
        pathList(debt),
      ),
    card(
      t("Latest reviews"),
      recent.length > 0 && h("a", { href: to("reviews") }, t("All reviews")),
      recent.length + waivers.length
        ? reviewList(recent, waivers)
        : empty(
            t("No review yet"),
            t("One runs when an agent stops after changing a file, or with `codex-peek review`."),
          ),
    ),
  ];
}
