// A finding, wherever it is shown.

import { act } from "./api.js";
import { button, chip, confirm, h, pathList, prose, toast, tone } from "./dom.js";
import { t } from "./text.js";

const STANDING = ["open", "parked", "ask-user"];

/** @param {string[]} ids @param {Status} [all] with it, all of its findings and debt */
export async function waive(ids, all) {
  const reason = await confirm({
    title: all ? t("Waive all that is owed?") : t("Waive {0}?", ids.join(", ")),
    text: t("Your reason goes on record. Work that this frees counts as waived, never as reviewed."),
    about: all && pathList([...all.findings.map(({ id, title }) => `${id} ${title}`), ...all.debt]),
    field: t("Reason"),
    verb: t("Waive"),
  });
  if (reason === null) return;
  // The button is about to go, and the keyboard should stay where it was.
  document.getElementById(`finding-${ids[0]}`)?.focus();
  await act("waive", { ids, reason, stamp: all?.stamp });
  toast(t("Waived."));
}

/** @param {Finding} finding @param {string} [now] how it stands, if it is shown as an earlier round left it */
export function findingCard(finding, now = finding.state) {
  const { id, state, severity, title, file, line, scenario, fix, reply, resolution } = finding;
  const fact = (/** @type {import("./dom.js").Child} */ label, /** @type {string | null | undefined} */ text) =>
    text ? [h("dt", null, label), h("dd", null, prose(text))] : [];
  // An answer follows a finding that is upheld, and precedes one's end.
  const exchange = [
    fact(now === "waived" ? t("Waiver") : t("Reviewer"), resolution),
    fact(t("Implementer"), reply && `${t(reply.kind)}: ${reply.text}`),
  ];
  return h(
    "article.finding",
    { id: `finding-${id}`, tabindex: -1 },
    h(
      "header",
      null,
      h("b.id", null, id),
      chip(severity),
      h("h3", null, prose(title)),
      finding.unconfirmed && h("span.chip.warn", null, t("cited code not found")),
      chip(state),
      now !== state && h(`span.chip.${tone(now)}`, null, t("now {0}", t(now))),
      STANDING.includes(now) && button(`waive-${id}.small`, t("Waive"), () => waive([id])),
    ),
    h("p.where", null, [file && `${file}${line ? `:${line}` : ""}`, finding.by.join(", ")].filter(Boolean).join(" · ")),
    h(
      "dl",
      null,
      fact(t("Fails when"), scenario),
      fact(t("Fix"), fix),
      (STANDING.includes(state) && now !== "waived" ? exchange : exchange.reverse()).flat(),
    ),
  );
}
