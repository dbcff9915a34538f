// Jobs, handed-off tasks and scouting, where they are used.

import { act, call } from "./api.js";
import { ago, button, card, chip, duration, empty, h, heading, prose, table } from "./dom.js";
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

/** @type {View} */
export async function work() {
  const { jobs, runs, journal, map } = await call("work");
  const jobRows = jobs.map(({ id, state, started, title, host }) => [
    h("code", null, id),
    chip(state),
    [title, host && ` (${host})`],
    ago(started),
    state === "running" && button(`cancel-${id}.small`, t("Cancel"), () => act("cancel_job", { id })),
  ]);
  const runRows = runs.map(({ id, status, cause, lane, agent, applied, started }) => [
    h("code", null, id),
    [chip(status ?? "running"), cause && ` ${cause}`],
    lane,
    agent && duration(agent.milliseconds),
    applied && "✓",
    ago(started),
  ]);
  const links = journal.map(({ id, trust, files, claim }) => [
    id,
    chip(trust),
    files.map((file) => h("code.cut", null, file)),
    prose(claim),
  ]);
  const cards = [
    jobs.length > 0 && card(t("Jobs"), null, table([t("Job"), t("State"), t("Task"), t("Began"), ""], jobRows)),
    runs.length > 0 &&
      card(
        t("Task runs"),
        null,
        table([t("Run"), t("State"), t("Agent"), t("Time"), t("Applied"), t("Began")], runRows),
      ),
    map && mapCard(map),
    journal.length > 0 && card(t("Journal"), null, table([t("Entry"), t("Trust"), t("File"), t("Claim")], links)),
  ].filter(Boolean);
  const none = empty(
    t("Nothing has been handed out"),
    t("Background jobs, tasks from `codex-peek delegate` and the maps of `codex-peek scout` appear here."),
  );
  return [heading(t("Work")), cards.length ? cards : h(".card", null, none)];
}
