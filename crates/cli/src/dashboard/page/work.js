// The Work view: background jobs, delegated tasks, and the scout's map and journal. Each appears only once it is used.

import { call, callAndRefresh } from "./api.js";
import { ago, button, card, chip, duration, emptyState, h, heading, prose, table } from "./dom.js";
import { t } from "./text.js";

/** @param {StoredMap} stored */
function mapCard({ map, stale, time, scout }) {
  /** @type {[string, Impact[]][]} */
  const parts = [
    [t("Direct"), map.direct],
    [t("Indirect"), map.indirect],
    [t("Tests"), map.tests],
    [t("Docs and config"), map.docs_and_config],
    [t("Out of scope"), map.out_of_scope],
  ];
  const rows = parts.flatMap(([title, files]) =>
    files.map(({ path, reason, exists }) => [
      title,
      [h("code", null, path), !exists && ` (${t("no such file")})`],
      prose(reason),
    ]),
  );

  return card(
    t("Impact map"),
    [stale.length > 0 && chip("stale"), h("span.quiet", null, scout.agent, " · ", ago(time))],
    h("p.body", null, prose(map.summary)),
    table([t("Impact"), t("File"), t("Reason")], rows),
  );
}

/** @param {JobRow[]} jobs */
function jobsCard(jobs) {
  const rows = jobs.map(({ id, state, started, title, host }) => [
    h("code", null, id),
    chip(state),
    [title, host && ` (${host})`],
    ago(started),
    state === "running" && button(`cancel-${id}.small`, t("Cancel"), () => callAndRefresh("cancel_job", { id })),
  ]);
  const titles = [t("Job"), t("State"), t("Task"), t("Began"), ""];
  return card(t("Jobs"), null, table(titles, rows));
}

/** @param {Run[]} runs */
function runsCard(runs) {
  const rows = runs.map(({ id, status, cause, lane, agent, applied, started }) => [
    h("code", null, id),
    [chip(status ?? "running"), cause && ` ${cause}`],
    lane,
    agent && duration(agent.milliseconds),
    applied && "✓",
    ago(started),
  ]);
  const titles = [t("Run"), t("State"), t("Agent"), t("Time"), t("Applied"), t("Began")];
  return card(t("Task runs"), null, table(titles, rows));
}

/** @param {JournalEntry[]} journal */
function journalCard(journal) {
  const rows = journal.map(({ id, trust, files, claim }) => [
    id,
    chip(trust),
    files.map((file) => h("code.cut", null, file)),
    prose(claim),
  ]);
  const titles = [t("Entry"), t("Trust"), t("File"), t("Claim")];
  return card(t("Journal"), null, table(titles, rows));
}

/** @type {View} */
export async function work() {
  const { jobs, runs, journal, map } = await call("work");

  const cards = [];
  if (jobs.length > 0) cards.push(jobsCard(jobs));
  if (runs.length > 0) cards.push(runsCard(runs));
  if (map) cards.push(mapCard(map));
  if (journal.length > 0) cards.push(journalCard(journal));
  if (cards.length > 0) return [heading(t("Work")), cards];

  const none = emptyState(
    t("Nothing has been handed out"),
    t("Background jobs, tasks from `codex-peek delegate` and the maps of `codex-peek scout` appear here."),
  );
  return [heading(t("Work")), h(".card", null, none)];
}
