// The agents' own sessions.

import { act, call, to } from "./api.js";
import { ago, block, button, chip, confirm, empty, fill, h, heading, lastName, number, prose, toast } from "./dom.js";
import { t } from "./text.js";

/** @param {SessionInfo} session @param {Status | undefined} status @param {boolean} isHidden */
function row({ agent, id, cwd, first_prompt, model, modified }, status, isHidden) {
  const [linked, canReview] = [status?.link?.thread, String(status?.reviewer).includes(agent)];
  const remove = async () => {
    const text = t("Codex will delete the session {0} for good. This cannot be undone.", id);
    if ((await confirm({ title: t("Delete this session?"), text, verb: t("Delete") })) === null) return;
    await act("delete_session", { id });
    toast(t("Deleted."));
  };
  const facts = [agent, model, cwd && lastName(cwd)].filter(Boolean).join(" · ");
  return h(
    "li.row",
    null,
    h(
      "a.grow",
      { href: to("session", { id }) },
      h("span.cut", null, first_prompt || id),
      h("span.cut.quiet", null, facts, " · ", ago(modified)),
    ),
    h(
      ".actions",
      null,
      id === linked && h("span.chip.good", null, t("linked")),
      id === linked
        ? button(`link-${id}.small`, t("Unlink"), () => act("unlink"))
        : canReview && button(`link-${id}.small`, t("Link"), () => act("link", { id })),
      button(`hide-${id}.small`, isHidden ? t("Show") : t("Hide"), () =>
        act("hide_session", { id, hidden: !isHidden }),
      ),
      agent === "codex" && button(".small", t("Delete"), remove),
    ),
  );
}

const PAGE = 50;
const query = { search: "", hidden: false, limit: PAGE };

/** @type {View} */
export async function sessions(_, state) {
  const [results, status] = [h(".card"), state instanceof Error ? undefined : state.status];
  let latest = 0;
  const draw = async () => {
    const turn = ++latest;
    const found = await call("sessions", query);
    const none =
      query.search || query.hidden
        ? empty(t("No session matches"), t("The search looks at the first prompt, the folder, the model and the id."))
        : empty(
            t("No session yet"),
            t(
              "Those of Codex, Claude Code and DSH appear here. Link one, and reviews go to a reviewer that remembers.",
            ),
          );
    if (turn === latest)
      fill(
        results,
        found.length
          ? h(
              "ul.rows",
              null,
              found.map((session) => row(session, status, query.hidden)),
            )
          : none,
        found.length >= query.limit && h(".body", null, button("more.small", t("Show older ones"), more)),
      );
  };
  const more = () => {
    query.limit += PAGE;
    return draw();
  };
  const changed = () => {
    Object.assign(query, { search: search.value, hidden: hidden.checked, limit: PAGE });
    draw().catch((error) => toast(error.message, "bad"));
  };
  const search = /** @type {HTMLInputElement} */ (
    h("input", {
      id: "search",
      type: "search",
      value: query.search,
      placeholder: t("Search"),
      "aria-label": t("Search"),
      input: changed,
    })
  );
  const hidden = /** @type {HTMLInputElement} */ (
    h("input", { id: "hidden", type: "checkbox", checked: query.hidden, change: changed })
  );
  await draw();
  return [heading(t("Sessions"), h("label.toggle", null, hidden, t("Hidden ones")), search), results];
}

/** @param {Step} step */
function stepView(step) {
  if (typeof step === "string") return h("p.quiet", null, t(step));
  if (step.answer !== undefined) return h(".said", null, prose(step.answer));
  if (!step.tool) return h(".notice.bad", null, step.error);
  const { name, input, ok, output } = step.tool;
  const summary = h(
    "summary",
    null,
    h("b", null, name),
    h("code.cut", null, JSON.stringify(input).slice(0, 300)),
    ok === false && chip("failed"),
  );
  return h("details.fold", null, summary, block(`${JSON.stringify(input, null, 2)}\n\n${output ?? ""}`.trim()));
}

/** @type {View} */
export async function session(parameters) {
  const { conversation, left_out } = await call("session", { id: parameters.get("id") });
  const { header, model, usage } = conversation;
  const turns = conversation.turns.map(({ prompt, steps }) =>
    h("section.card.turn", null, prompt && h(".prompt", { tabindex: 0 }, prose(prompt)), steps.map(stepView)),
  );
  return [
    heading(
      t("Session"),
      h("span.where", null, [header.id, model, t("{0} tokens", number(usage.total))].filter(Boolean).join(" · ")),
    ),
    left_out > 0 &&
      h(".notice", null, prose(t("{0} earlier turns are left out. `codex-peek show` prints them all.", left_out))),
    turns,
  ];
}
