// A finding, wherever it is shown.

import { act } from "./api.js";
import { button, chip, confirm, h, prose, toast } from "./dom.js";
import { t } from "./text.js";

/** @param {string[]} ids none stands for all findings and the whole debt */
export async function waive(ids) {
  const reason = await confirm({
    title: ids.length ? t("Waive {0}?", ids.join(", ")) : t("Waive all that is owed?"),
    text: t("Your reason goes on record. Work that this frees counts as waived, never as reviewed."),
    field: t("Reason"),
    verb: t("Waive"),
  });
  if (reason === null) return;
  await act("waive", { ids, reason });
  toast(t("Waived."));
}

/** @param {Finding} finding */
export function findingCard(finding) {
  const { id, state, severity, title, file, line, scenario, fix, reply, resolution } = finding;
  const fact = (/** @type {import("./dom.js").Child} */ label, /** @type {string | null | undefined} */ text) =>
    text ? [h("dt", null, label), h("dd", null, prose(text))] : [];
  return h(
    "article.finding",
    null,
    h(
      "header",
      null,
      h("b.id", null, id),
      chip(severity),
      h("h3", null, prose(title)),
      finding.unconfirmed && h("span.chip.warn", null, t("cited code not found")),
      chip(state),
      ["open", "parked", "ask-user"].includes(state) && button(`waive-${id}.small`, t("Waive"), () => waive([id])),
    ),
    h("p.where", null, [file && `${file}${line ? `:${line}` : ""}`, finding.by.join(", ")].filter(Boolean).join(" · ")),
    h(
      "dl",
      null,
      fact(t("Fails when"), scenario),
      fact(t("Fix"), fix),
      fact(t("Implementer"), reply && `${t(reply.kind)}: ${reply.text}`),
      fact(t("Last word"), resolution),
    ),
  );
}
