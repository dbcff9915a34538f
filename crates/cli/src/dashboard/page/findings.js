// A finding, wherever it is shown.

import { callAndRefresh } from "./api.js";
import { button, chip, confirm, h, joinFacts, pathList, prose, toast, tone } from "./dom.js";
import { t } from "./text.js";

const UNRESOLVED_STATES = ["open", "parked", "ask-user"];

/**
 * Asks for a reason, then waives the findings.
 * @param {string[]} ids
 * @param {Status} [all] if given, every finding and all debt in this status is waived
 */
export async function waive(ids, all) {
  const reason = await confirm({
    title: all ? t("Waive all unreviewed changes?") : t("Waive {0}?", ids.join(", ")),
    text: t("Your reason goes on record. Work that this frees counts as waived, never as reviewed."),
    about: all && pathList([...all.findings.map(({ id, title }) => `${id} ${title}`), ...all.debt]),
    field: t("Reason"),
    verb: t("Waive"),
  });
  if (reason === null) return;

  // The redraw removes the button, so move the focus to its finding first.
  document.getElementById(`finding-${ids[0]}`)?.focus();
  await callAndRefresh("waive", { ids, reason, stamp: all?.stamp });
  toast(t("Waived."));
}

/**
 * A term and its description, or nothing if there is no text.
 * @param {string} label
 * @param {string | null | undefined} text
 */
function fact(label, text) {
  if (!text) return [];
  return [h("dt", null, label), h("dd", null, prose(text))];
}

/**
 * What the reviewer and the implementer said, in the order in which they said it.
 * @param {Finding} finding
 * @param {string} currentState
 */
function discussion({ state, reply, resolution }, currentState) {
  const isWaived = currentState === "waived";
  const ruling = fact(isWaived ? t("Waiver") : t("Reviewer"), resolution);
  const answer = fact(t("Implementer"), reply && `${t(reply.kind)}: ${reply.text}`);

  // The implementer answers a ruling that upholds the finding. A ruling that closes it has the last word.
  const isUpheld = UNRESOLVED_STATES.includes(state) && !isWaived;
  return isUpheld ? [...ruling, ...answer] : [...answer, ...ruling];
}

/** @param {Finding} finding @param {string} currentState */
function findingHeader({ id, state, severity, title, unconfirmed }, currentState) {
  return h(
    "header",
    null,
    h("b.id", null, id),
    chip(severity),
    h("h3", null, prose(title)),
    unconfirmed && h("span.chip.warn", null, t("cited code not found")),
    chip(state),
    currentState !== state && h(`span.chip.${tone(currentState)}`, null, t("now {0}", t(currentState))),
    UNRESOLVED_STATES.includes(currentState) && button(`waive-${id}.small`, t("Waive"), () => waive([id])),
  );
}

/**
 * @param {Finding} finding
 * @param {string} [currentState] its state today, if `finding` is as an earlier round left it
 */
export function findingCard(finding, currentState = finding.state) {
  const { id, file, line, by, scenario, fix } = finding;
  const position = file && line ? `${file}:${line}` : file;
  return h(
    "article.finding",
    { id: `finding-${id}`, tabindex: -1 },
    findingHeader(finding, currentState),
    h("p.where", null, joinFacts([position, by.join(", ")])),
    h("dl", null, fact(t("Fails when"), scenario), fact(t("Fix"), fix), discussion(finding, currentState)),
  );
}
