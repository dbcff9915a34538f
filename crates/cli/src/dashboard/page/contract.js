// The contract as a form. The server validates every value, and writes both previews.

import { call } from "./api.js";
import { button, card, codeBlock, fill, h, heading, prose, select, toast } from "./dom.js";
import { t } from "./text.js";

const PREVIEW_DELAY_MILLISECONDS = 200;

/** Unsaved edits, by the contract's path. They survive a visit to another view. @type {Map<string, Draft>} */
const drafts = new Map();

addEventListener("keydown", (event) => {
  const isSaveShortcut = event.key === "s" && (event.ctrlKey || event.metaKey);
  if (!isSaveShortcut || !hasDraft()) return;

  const saveButton = document.getElementById("save");
  if (!saveButton) return;
  event.preventDefault();
  saveButton.click();
});

addEventListener("beforeunload", (event) => {
  if (hasDraft()) event.preventDefault();
});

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
const inputValue = (event) => /** @type {HTMLInputElement} */ (event.target).value;

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
const field = (label, control, hint) => h("label.field", null, label, control, hint && h("small", null, prose(hint)));

/** @param {Form} form @param {string} key @param {string} label @param {Record<string, string>} options */
function choice(form, key, label, options) {
  const control = select(key, label, Object.entries(options), form.get(key), (value) => form.set(key, value));
  return field(label, control);
}

/** @param {Form} form @param {string} key @param {Record<string, unknown>} [attributes] */
function textInput(form, key, attributes = {}) {
  /** @param {Event} event */
  function input(event) {
    const text = inputValue(event).trim();
    if (text === "") {
      form.set(key, null);
    } else if (attributes.type === "number") {
      form.set(key, Number(text));
    } else {
      form.set(key, text);
    }
  }

  // A setting such as the reviewer's agent is either one value or a list.
  const value = [form.get(key) ?? ""].flat().join(", ");
  return h("input", { id: key, value, spellcheck: "false", autocomplete: "off", input, ...attributes });
}

/** @param {Form} form @param {string} key @param {string} label */
function toggle(form, key, label) {
  const change = (/** @type {Event} */ event) => form.set(key, /** @type {HTMLInputElement} */ (event.target).checked);
  return h("label.toggle", null, h("input", { id: key, type: "checkbox", checked: form.get(key), change }), label);
}

/** @typedef {{run: string, paths: string[]}} ListItem A check, or a plain text in `run` with no paths. */

/** @param {ListItem} check @param {() => void} onChange */
function pathsInput(check, onChange) {
  /** @param {Event} event */
  function input(event) {
    const paths = inputValue(event).split(",");
    check.paths = paths.map((path) => path.trim()).filter(Boolean);
    onChange();
  }

  const label = t("Only for these paths");
  return h("input.code", { value: check.paths.join(", "), "aria-label": label, placeholder: label, input });
}

/**
 * An editable list of texts or, with `holdsChecks`, of commands that each have their paths.
 * @param {Form} form @param {string} key @param {string} label @param {{holdsChecks?: boolean}} [options]
 */
function listField(form, key, label, { holdsChecks = false } = {}) {
  /** @type {ListItem[]} */
  const items = form.get(key).map((/** @type {any} */ item) => (holdsChecks ? { ...item } : { run: item, paths: [] }));
  const rows = h(".list");
  const addButtonId = `add-${key.replace(".", "-")}`;

  function store() {
    const filled = items.filter(({ run }) => run.trim());
    const values = filled.map((item) => (holdsChecks ? { ...item } : item.run));
    form.set(key, values);
  }

  function add() {
    items.push({ run: "", paths: [] });
    draw();
    rows.lastElementChild?.querySelector("textarea")?.focus();
  }

  /** @param {number} index */
  function remove(index) {
    items.splice(index, 1);
    store();
    draw();
    document.getElementById(addButtonId)?.focus();
  }

  /** @param {ListItem} item @param {number} index */
  function row(item, index) {
    const input = (/** @type {Event} */ event) => {
      item.run = inputValue(event);
      store();
    };
    const attributes = { rows: 1, "aria-label": `${label} ${index + 1}`, input };
    return h(
      ".item",
      null,
      h(holdsChecks ? "textarea.code" : "textarea", attributes, item.run),
      holdsChecks && pathsInput(item, store),
      button(".small", t("Remove"), () => remove(index)),
    );
  }

  function draw() {
    fill(rows, items.map(row));
  }

  draw();
  const addButton = button(`${addButtonId}.small`, t("Add"), add);
  return h("fieldset.field.wide", null, h("legend", null, label), rows, h("div", null, addButton));
}

/** @param {string[]} values */
const datalistOptions = (values) => values.map((value) => h("option", { value }));

/** Suggestions for the agent, and for the model and effort from the first reviewer's catalogue. @param {Form} form */
function suggestions(form) {
  const agents = ["codex", "claude", "gemini", "copilot", "codex, claude", "none"];
  const agentList = h("datalist", { id: "agents" }, datalistOptions(agents));
  const modelList = h("datalist", { id: "models" });
  const effortList = h("datalist", { id: "efforts" });
  /** @type {Map<string, Promise<Model[]>>} */
  const catalogues = new Map();

  /** @param {string} agent */
  async function modelsOf(agent) {
    if (!catalogues.has(agent)) {
      // The form works without suggestions, so a failure only leaves them out.
      const catalogue = call("catalogue", { agent }).catch(() => []);
      catalogues.set(agent, catalogue);
    }
    return (await catalogues.get(agent)) ?? [];
  }

  /**
   * Fills a list, and warns below its field if the value there is not among those offered.
   * @param {HTMLElement} list @param {string} key @param {string[]} offered @param {string} agent
   */
  function offer(list, key, offered, agent) {
    fill(list, datalistOptions(offered));

    const value = form.get(key);
    const isUnknown = value && offered.length > 0 && !offered.includes(value);
    const hint = document.getElementById(key)?.nextElementSibling;
    if (hint) hint.textContent = isUnknown ? t("{0} does not list this.", agent) : "";
  }

  async function update() {
    const agent = String(form.get("reviewer.agent") ?? "codex").split(/[,:]/)[0] ?? "";
    const models = await modelsOf(agent);
    const names = models.map(({ name }) => name);
    offer(modelList, "reviewer.model", names, agent);

    const chosen = models.filter(({ name }) => name === form.get("reviewer.model"));
    const candidates = chosen.length > 0 ? chosen : models;
    const efforts = new Set(candidates.flatMap((model) => model.efforts));
    offer(effortList, "reviewer.effort", [...efforts], agent);
  }

  return { lists: [agentList, modelList, effortList], update };
}

/** @param {Form} form @param {string} builtIn */
function directiveField(form, builtIn) {
  const text = form.get("reviewer.directive") ?? builtIn;
  const area = /** @type {HTMLTextAreaElement} */ (h("textarea", { id: "directive", rows: 8, input: store }, text));

  function store() {
    const isCustom = area.value.trim() !== "" && area.value !== builtIn;
    form.set("reviewer.directive", isCustom ? area.value : null);
  }

  function reset() {
    area.value = builtIn;
    form.set("reviewer.directive", null);
  }

  const resetButton = button("reset.small", t("Reset to the built-in text"), reset);
  return h(".wide.list", null, field(t("Directive"), area), h("div", null, resetButton));
}

/** @param {string} title @param {HTMLElement[]} fields */
const formCard = (title, ...fields) => card(title, null, h(".form", null, fields));

/** @param {Form} form */
function gateCard(form) {
  return formCard(
    t("The gate"),
    choice(form, "verify", t("What is reviewed"), modes()),
    choice(form, "gate.block_on", t("Blocks on"), { P0: "P0", P1: "P0–P1", P2: "P0–P2", P3: "P0–P3" }),
    field(t("Rounds"), textInput(form, "gate.rounds", { type: "number" })),
    field(t("Timeout"), textInput(form, "reviewer.timeout")),
    listField(form, "gate.checks", t("Checks, which run outside any sandbox"), { holdsChecks: true }),
    listField(form, "gate.ignore", t("Paths that need no review")),
  );
}

/** @param {Form} form */
function implementerCard(form) {
  const occasions = { always: t("With every prompt"), plan: t("In plan mode"), off: t("Never") };
  return formCard(
    t("Implementer"),
    listField(form, "implementer.rules", t("Rules that it is told")),
    choice(form, "implementer.inject", t("When"), occasions),
    toggle(form, "implementer.checklist", t("It must report on each rule")),
  );
}

/** @param {Form} form @param {string} builtInDirective */
function reviewerCard(form, builtInDirective) {
  const placeholder = t("The agent's default");
  // A blank hint creates the element into which `suggestions` writes its warning.
  const blankHint = " ";
  return formCard(
    t("Reviewer"),
    field(t("Agents"), textInput(form, "reviewer.agent", { list: "agents" })),
    field(t("Language of findings"), textInput(form, "language")),
    field(t("Model"), textInput(form, "reviewer.model", { list: "models", placeholder }), blankHint),
    field(t("Effort"), textInput(form, "reviewer.effort", { list: "efforts", placeholder }), blankHint),
    listField(form, "reviewer.rules", t("Rules that it enforces")),
    toggle(form, "reviewer.checklist", t("It must report on each rule")),
    toggle(form, "scout.enabled", t("Tell it of related files")),
    directiveField(form, builtInDirective),
  );
}

/** @param {string} title @param {string} note @param {string | null} text */
function previewCard(title, note, text) {
  return card(title, null, h(".body", null, h("p.quiet", null, note), text && codeBlock(text)));
}

/** @param {string | null} text @param {boolean} rulesAreOff */
function implementerPreview(text, rulesAreOff) {
  const title = t("What the implementer is told");
  if (text) return previewCard(title, t("With a prompt, and again after compaction."), text);
  if (rulesAreOff) return previewCard(title, t("Nothing. Its rules are switched off."), null);
  return previewCard(title, t("Nothing. Add a rule, and it appears here."), null);
}

/** @param {string | null} text */
function reviewerPreview(text) {
  const title = t("What the reviewer is sent");
  if (!text) return previewCard(title, t("Nothing. The checks alone decide."), null);

  const note = t(
    "For the work as it is now. A real request adds the results of the checks and the implementer's last message.",
  );
  return previewCard(title, note, text);
}

/**
 * Records an edit, or forgets it if it restores the saved value.
 * @param {Calls["contract"]} saved
 * @param {Draft} draft
 * @param {string} key
 * @param {unknown} value
 */
function recordEdit(saved, draft, key, value) {
  if (JSON.stringify(value) === JSON.stringify(saved.values[key])) {
    delete draft.edits[key];
  } else {
    draft.edits[key] = value;
  }

  if (Object.keys(draft.edits).length > 0) {
    drafts.set(saved.path, draft);
  } else {
    drafts.delete(saved.path);
  }
}

/** @type {View} */
export async function contract() {
  const saved = await call("contract");
  const draft = drafts.get(saved.path) ?? { seen: saved.values, edits: {} };
  const previews = h(".previews");
  const saveBar = h(".bar");
  let previewTimer = 0;
  let latestPreview = 0;

  /** @type {Form} */
  const form = {
    get: (key) => (key in draft.edits ? draft.edits[key] : saved.values[key]),
    set(key, value) {
      recordEdit(saved, draft, key, value);
      drawSaveBar();
      clearTimeout(previewTimer);
      previewTimer = setTimeout(drawPreviews, PREVIEW_DELAY_MILLISECONDS);
    },
  };
  const suggested = suggestions(form);

  function discard() {
    const hadDraft = drafts.delete(saved.path);
    if (hadDraft) dispatchEvent(new Event("refresh"));
  }

  async function save() {
    await call("save_contract", draft);
    discard();
    toast(t("Saved."));
  }

  function drawSaveBar(error = "") {
    const message = h(error ? ".grow.minus" : ".grow", { role: "status" }, prose(error || t("Unsaved changes")));
    saveBar.hidden = !drafts.has(saved.path);
    fill(saveBar, message, button("discard", t("Discard"), discard), button("save.primary", t("Save"), save));
  }

  async function drawPreviews() {
    void suggested.update();

    latestPreview += 1;
    const thisPreview = latestPreview;
    const texts = await call("preview", { edits: draft.edits }).catch((/** @type {Error} */ error) => error);
    // The preview of an earlier edit must not replace that of a later one.
    if (thisPreview !== latestPreview) return;

    if (texts instanceof Error) {
      drawSaveBar(texts.message);
      return;
    }
    const rulesAreOff = form.get("implementer.inject") === "off";
    fill(previews, implementerPreview(texts.implementer, rulesAreOff), reviewerPreview(texts.reviewer));
  }

  drawSaveBar();
  void drawPreviews();

  const cards = [gateCard(form), implementerCard(form), reviewerCard(form, saved.directive)];
  return [
    heading(t("Contract"), h("span.where", null, saved.path)),
    h(".split", null, h(".stack", null, cards, suggested.lists), previews),
    saveBar,
  ];
}
