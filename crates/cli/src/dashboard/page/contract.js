// The contract as a form. The server judges every value, and writes both previews.

import { call } from "./api.js";
import { block, button, card, fill, h, heading, prose, select, toast } from "./dom.js";
import { t } from "./text.js";

/** Unsaved edits, by the contract's path. They outlive a look at another view. @type {Map<string, Draft>} */
const drafts = new Map();
addEventListener("keydown", (event) => {
  const save = event.key === "s" && (event.ctrlKey || event.metaKey) && hasDraft() && document.getElementById("save");
  if (!save) return;
  event.preventDefault();
  save.click();
});
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export const hasDraft = () => drafts.size > 0;

export const modes = () => ({
  off: t("Nothing"),
  code: t("Changes"),
  "plan-code": t("Plans and changes"),
  always: t("Plans, changes and answers"),
});

/** @typedef {{seen: Record<string, unknown>, edits: Record<string, unknown>}} Draft */
/** @typedef {{get(key: string): any, set(key: string, value: unknown): void}} Form */

/** @param {Event} event */
const typed = (event) => /** @type {HTMLInputElement} */ (event.target).value;

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
const field = (label, control, hint) => h("label.field", null, label, control, hint && h("small", null, prose(hint)));

/** @param {Form} form @param {string} key @param {string} label @param {Record<string, string>} options */
const choice = (form, key, label, options) =>
  field(
    label,
    select(key, label, Object.entries(options), form.get(key), (value) => form.set(key, value)),
  );

/** @param {Form} form @param {string} key @param {Record<string, unknown>} [attributes] */
function text(form, key, attributes = {}) {
  const parsed = (/** @type {string} */ value) =>
    value.trim() === "" ? null : attributes.type === "number" ? Number(value) : value.trim();
  const input = (/** @type {Event} */ event) => form.set(key, parsed(typed(event)));
  return h("input", {
    id: key,
    value: [form.get(key) ?? ""].flat().join(", "),
    spellcheck: "false",
    autocomplete: "off",
    input,
    ...attributes,
  });
}

/** @param {Form} form @param {string} key @param {string} label */
function toggle(form, key, label) {
  const change = (/** @type {Event} */ event) => form.set(key, /** @type {HTMLInputElement} */ (event.target).checked);
  return h("label.toggle", null, h("input", { id: key, type: "checkbox", checked: form.get(key), change }), label);
}

/**
 * A list of texts, or with `checks` of commands that each have their paths.
 * @param {Form} form @param {string} key @param {string} label @param {boolean} [checks]
 */
function list(form, key, label, checks) {
  /** @type {{run: string, paths: string[]}[]} */
  const items = form.get(key).map((/** @type {any} */ item) => (checks ? { ...item } : { run: item, paths: [] }));
  const store = () =>
    form.set(
      key,
      items.filter(({ run }) => run.trim()).map((item) => (checks ? { ...item } : item.run)),
    );
  const rows = h(".list");
  const row = (/** @type {(typeof items)[0]} */ item, /** @type {number} */ at) => {
    const edit = (/** @type {(value: string) => object} */ changed) => (/** @type {Event} */ event) => {
      Object.assign(item, changed(typed(event)));
      store();
    };
    const remove = () => {
      items.splice(at, 1);
      store();
      draw();
      document.getElementById(`add-${key.replace(".", "-")}`)?.focus();
    };
    const paths = edit((value) => ({
      paths: value
        .split(",")
        .map((path) => path.trim())
        .filter(Boolean),
    }));
    return h(
      ".item",
      null,
      h(
        checks ? "textarea.code" : "textarea",
        { rows: 1, "aria-label": `${label} ${at + 1}`, input: edit((run) => ({ run })) },
        item.run,
      ),
      checks &&
        h("input.code", {
          value: item.paths.join(", "),
          "aria-label": t("Only for these paths"),
          placeholder: t("Only for these paths"),
          input: paths,
        }),
      button(".small", t("Remove"), remove),
    );
  };
  const draw = () => fill(rows, items.map(row));
  const add = () => {
    items.push({ run: "", paths: [] });
    draw();
    rows.lastElementChild?.querySelector("textarea")?.focus();
  };
  draw();
  return h(
    "fieldset.field.wide",
    null,
    h("legend", null, label),
    rows,
    h("div", null, button(`add-${key.replace(".", "-")}.small`, t("Add"), add)),
  );
}

/** The first reviewer's own models and efforts, as suggestions. @param {Form} form */
function catalogue(form) {
  const [models, efforts] = [h("datalist", { id: "models" }), h("datalist", { id: "efforts" })];
  /** @type {Map<string, Promise<Model[]>>} */
  const known = new Map();
  const update = async () => {
    const agent = String(form.get("reviewer.agent") ?? "codex").split(/[,:]/)[0] ?? "";
    if (!known.has(agent))
      known.set(
        agent,
        call("catalogue", { agent }).catch(() => []),
      );
    const all = (await known.get(agent)) ?? [];
    const chosen = all.filter(({ name }) => name === form.get("reviewer.model"));
    const offered = {
      model: all.map(({ name }) => name),
      effort: [...new Set((chosen.length ? chosen : all).flatMap((model) => model.efforts))],
    };
    for (const [key, list] of /** @type {const} */ ([
      ["model", models],
      ["effort", efforts],
    ])) {
      fill(
        list,
        offered[key].map((value) => h("option", { value })),
      );
      const [value, note] = [
        form.get(`reviewer.${key}`),
        document.getElementById(`reviewer.${key}`)?.nextElementSibling,
      ];
      const isUnknown = value && offered[key].length > 0 && !offered[key].includes(value);
      if (note) note.textContent = isUnknown ? t("{0} does not list this.", agent) : "";
    }
  };
  const agents = h(
    "datalist",
    { id: "agents" },
    ["codex", "claude", "gemini", "codex, claude", "none"].map((value) => h("option", { value })),
  );
  return { lists: [agents, models, efforts], update };
}

/** @param {Form} form @param {string} builtIn */
function directive(form, builtIn) {
  const store = (/** @type {string} */ value) =>
    form.set("reviewer.directive", value.trim() && value !== builtIn ? value : null);
  const area = /** @type {HTMLTextAreaElement} */ (
    h(
      "textarea",
      { id: "directive", rows: 8, input: () => store(area.value) },
      form.get("reviewer.directive") ?? builtIn,
    )
  );
  const reset = () => {
    area.value = builtIn;
    store(builtIn);
  };
  return h(
    ".wide.list",
    null,
    field(t("Directive"), area),
    h("div", null, button("reset.small", t("Reset to the built-in text"), reset)),
  );
}

/** @param {Form} form @param {string} builtIn */
function sections(form, builtIn) {
  const own = { placeholder: t("The agent's default") };
  const group = (/** @type {string} */ title, /** @type {HTMLElement[]} */ ...fields) =>
    card(title, null, h(".form", null, fields));
  return [
    group(
      t("The gate"),
      choice(form, "verify", t("What is reviewed"), modes()),
      choice(form, "gate.block_on", t("Blocks on"), { P0: "P0", P1: "P0–P1", P2: "P0–P2", P3: "P0–P3" }),
      field(t("Rounds"), text(form, "gate.rounds", { type: "number" })),
      field(t("Timeout"), text(form, "reviewer.timeout")),
      list(form, "gate.checks", t("Checks, which run outside any sandbox"), true),
      list(form, "gate.ignore", t("Paths that need no review")),
    ),
    group(
      t("Implementer"),
      list(form, "implementer.rules", t("Rules that it is told")),
      choice(form, "implementer.inject", t("When"), {
        always: t("With every prompt"),
        plan: t("In plan mode"),
        off: t("Never"),
      }),
      toggle(form, "implementer.checklist", t("It must report on each rule")),
    ),
    group(
      t("Reviewer"),
      field(t("Agents"), text(form, "reviewer.agent", { list: "agents" })),
      field(t("Language of findings"), text(form, "language")),
      field(t("Model"), text(form, "reviewer.model", { list: "models", ...own }), " "),
      field(t("Effort"), text(form, "reviewer.effort", { list: "efforts", ...own }), " "),
      list(form, "reviewer.rules", t("Rules that it enforces")),
      toggle(form, "reviewer.checklist", t("It must report on each rule")),
      toggle(form, "scout.enabled", t("Tell it of related files")),
      directive(form, builtIn),
    ),
  ];
}

/** @type {View} */
export async function contract() {
  const saved = await call("contract");
  const draft = drafts.get(saved.path) ?? { seen: saved.values, edits: {} };
  const [previews, bar] = [h(".previews"), h(".bar")];
  let [timer, latest] = [0, 0];
  /** @type {Form} */
  const form = {
    get: (key) => (key in draft.edits ? draft.edits[key] : saved.values[key]),
    set(key, value) {
      draft.edits[key] = value;
      if (JSON.stringify(value) === JSON.stringify(saved.values[key])) delete draft.edits[key];
      if (Object.keys(draft.edits).length) drafts.set(saved.path, draft);
      else drafts.delete(saved.path);
      drawBar();
      clearTimeout(timer);
      timer = setTimeout(preview, 200);
    },
  };
  const { lists, update } = catalogue(form);
  const discard = () => drafts.delete(saved.path) && dispatchEvent(new Event("refresh"));
  const save = async () => {
    await call("save_contract", draft);
    discard();
    toast(t("Saved."));
  };
  const drawBar = (fault = "") => {
    bar.hidden = !drafts.has(saved.path);
    fill(
      bar,
      h(fault ? ".grow.minus" : ".grow", { role: "status" }, prose(fault || t("Unsaved changes"))),
      button("discard", t("Discard"), discard),
      button("save.primary", t("Save"), save),
    );
  };
  const preview = async () => {
    void update();
    const turn = ++latest;
    const texts = await call("preview", { edits: draft.edits }).catch((/** @type {Error} */ error) => error);
    if (turn !== latest) return;
    if (texts instanceof Error) return drawBar(texts.message);
    const shown = (/** @type {string} */ title, /** @type {string | null} */ text, /** @type {string} */ note) =>
      card(title, null, h(".body", null, h("p.quiet", null, note), text && block(text)));
    fill(
      previews,
      shown(
        t("What the implementer is told"),
        texts.implementer,
        texts.implementer
          ? t("With a prompt, and again after compaction.")
          : form.get("implementer.inject") === "off"
            ? t("Nothing. Its rules are switched off.")
            : t("Nothing. Add a rule, and it appears here."),
      ),
      shown(
        t("What the reviewer is sent"),
        texts.reviewer,
        texts.reviewer
          ? t(
              "For the work as it is now. A real request adds the results of the checks and the implementer's last message.",
            )
          : t("Nothing. The checks alone decide."),
      ),
    );
  };
  drawBar();
  void preview();
  return [
    heading(t("Contract"), h("span.where", null, saved.path)),
    h(".split", null, h(".stack", null, sections(form, saved.directive), lists), previews),
    bar,
  ];
}
