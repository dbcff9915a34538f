// The agents' own sessions.

import { call, callAndRefresh, linkTo } from "./api.js";
import {
  ago,
  baseName,
  button,
  chip,
  codeBlock,
  compactNumber,
  confirm,
  emptyState,
  fill,
  h,
  heading,
  joinFacts,
  prose,
  toast,
} from "./dom.js";
import { t } from "./text.js";

const PAGE_SIZE = 50;
/** The filter is kept here so that it survives a redraw. */
const query = { search: "", hidden: false, limit: PAGE_SIZE };

/** @param {string} id */
async function deleteSession(id) {
  const text = t("Codex will delete the session {0} for good. This cannot be undone.", id);
  const answer = await confirm({ title: t("Delete this session?"), text, verb: t("Delete") });
  if (answer === null) return;

  await callAndRefresh("delete_session", { id });
  toast(t("Deleted."));
}

/** @param {SessionInfo} session @param {Status | undefined} status @param {boolean} isHidden */
function sessionActions({ agent, id }, status, isHidden) {
  const actions = [];
  const isLinked = id === status?.link?.thread;
  const canReview = String(status?.reviewer).includes(agent);
  if (isLinked) {
    actions.push(h("span.chip.good", null, t("linked")));
    actions.push(button(`link-${id}.small`, t("Unlink"), () => callAndRefresh("unlink")));
  } else if (canReview) {
    actions.push(button(`link-${id}.small`, t("Link"), () => callAndRefresh("link", { id })));
  }

  const toggleHidden = () => callAndRefresh("hide_session", { id, hidden: !isHidden });
  actions.push(button(`hide-${id}.small`, isHidden ? t("Show") : t("Hide"), toggleHidden));
  if (agent === "codex") {
    actions.push(button(".small", t("Delete"), () => deleteSession(id)));
  }
  return h(".actions", null, actions);
}

/** @param {SessionInfo} session @param {Status | undefined} status @param {boolean} isHidden */
function sessionRow(session, status, isHidden) {
  const { agent, id, cwd, first_prompt, model, modified } = session;
  const facts = joinFacts([agent, model, cwd && baseName(cwd)]);
  const link = h(
    "a.grow",
    { href: linkTo("session", { id }) },
    h("span.cut", null, first_prompt || id),
    h("span.cut.quiet", null, facts, " · ", ago(modified)),
  );
  return h("li.row", null, link, sessionActions(session, status, isHidden));
}

/** @param {SessionInfo[]} found @param {Status | undefined} status */
function sessionList(found, status) {
  if (found.length > 0) {
    const rows = found.map((session) => sessionRow(session, status, query.hidden));
    return h("ul.rows", null, rows);
  }
  if (query.search || query.hidden) {
    return emptyState(
      t("No session matches"),
      t("The search looks at the first prompt, the folder, the model and the id."),
    );
  }
  return emptyState(
    t("No session yet"),
    t("Those of Codex, Claude Code and DSH appear here. Link one, and reviews go to a reviewer that remembers."),
  );
}

/** @type {View} */
export async function sessions(_, state) {
  const status = state instanceof Error ? undefined : state.status;
  const results = h(".card");
  let latestDraw = 0;

  async function draw() {
    latestDraw += 1;
    const thisDraw = latestDraw;
    const found = await call("sessions", query);
    // The answer to an earlier search must not replace that to a later one.
    if (thisDraw !== latestDraw) return;

    const mayHaveMore = found.length >= query.limit;
    const more = mayHaveMore && h(".body", null, button("more.small", t("Show older ones"), showMore));
    fill(results, sessionList(found, status), more);
  }

  function showMore() {
    query.limit += PAGE_SIZE;
    return draw();
  }

  function applyFilter() {
    query.search = search.value;
    query.hidden = hidden.checked;
    query.limit = PAGE_SIZE;
    draw().catch((error) => toast(error.message, "bad"));
  }

  const search = /** @type {HTMLInputElement} */ (
    h("input", {
      id: "search",
      type: "search",
      value: query.search,
      placeholder: t("Search"),
      "aria-label": t("Search"),
      input: applyFilter,
    })
  );
  const hidden = /** @type {HTMLInputElement} */ (
    h("input", { id: "hidden", type: "checkbox", checked: query.hidden, change: applyFilter })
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
  const details = `${JSON.stringify(input, null, 2)}\n\n${output ?? ""}`;
  return h("details.fold", null, summary, codeBlock(details.trim()));
}

/** @param {Conversation["turns"][number]} turn */
function turnCard({ prompt, steps }) {
  const promptView = prompt && h(".prompt", { tabindex: 0 }, prose(prompt));
  return h("section.card.turn", null, promptView, steps.map(stepView));
}

/** @param {number} turns */
function leftOutNotice(turns) {
  const text = t("{0} earlier turns are left out. `codex-peek show` prints them all.", turns);
  return h(".notice", null, prose(text));
}

/** @type {View} */
export async function session(parameters) {
  const { conversation, left_out } = await call("session", { id: /** @type {string} */ (parameters.get("id")) });
  const { header, model, usage, turns } = conversation;
  const facts = joinFacts([header.id, model, t("{0} tokens", compactNumber(usage.total))]);
  return [
    heading(t("Session"), h("span.where", null, facts)),
    left_out > 0 && leftOutNotice(left_out),
    turns.map(turnCard),
  ];
}
