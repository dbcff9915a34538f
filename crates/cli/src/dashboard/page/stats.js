// What the reviews have cost and found, as charts.

import { call, to } from "./api.js";
import { card, duration, empty, h, heading, lastName, number, select, tone } from "./dom.js";
import { OUTCOMES } from "./reviews.js";
import { language, t } from "./text.js";

const DAY = 86_400_000;

/** @param {HTMLElement} element @param {string} property @param {number} share */
function sized(element, property, share) {
  element.style.setProperty(property, `${share * 100}%`);
  return element;
}

/** @param {string} title @param {[string, number, string?][]} rows each a label, a value and a colour */
function bars(title, rows) {
  const most = Math.max(1, ...rows.map(([, value]) => value));
  const drawn = rows.map(([label, value, colour]) => [
    h("dt.cut", { title: label }, label),
    h("dd", null, h(".track", null, sized(h(`i.${colour ?? "accent"}`), "width", value / most)), number(value)),
  ]);
  return card(title, null, rows.length ? h("dl.bars", null, drawn) : h("p.body.quiet", null, t("None yet.")));
}

/** One column for each day, or for each few of a long time. @param {Stats} stats @param {number} span in days, or 0 */
function overTime({ days }, span) {
  const dated = Object.entries(days).map(([day, counts]) => ({ time: Date.parse(day), counts }));
  const today = Math.max(
    Math.floor((Date.now() - new Date().getTimezoneOffset() * 60_000) / DAY) * DAY,
    dated.at(-1)?.time ?? 0,
  );
  const length = span || Math.max(7, (today - (dated[0]?.time ?? today)) / DAY + 1);
  const width = Math.ceil(length / 45);
  const label = (/** @type {number} */ time) =>
    new Date(time).toLocaleDateString(language(), { month: "short", day: "numeric", timeZone: "UTC" });
  const columns = Array.from({ length: Math.ceil(length / width) }, (_, back) => {
    const start = today - ((back + 1) * width - 1) * DAY;
    const within = dated.filter(({ time }) => time >= start && time < start + width * DAY);
    const counts = OUTCOMES.map((name) => ({
      name,
      count: within.reduce((sum, { counts }) => sum + (counts[name] ?? 0), 0),
    }));
    return {
      start,
      counts: counts.filter(({ count }) => count),
      total: counts.reduce((sum, { count }) => sum + count, 0),
    };
  }).reverse();
  const most = Math.max(1, ...columns.map(({ total }) => total));
  const drawn = columns.map(({ start, counts, total }) => {
    const title = `${label(start)}: ${counts.map(({ name, count }) => `${t(name)} ${count}`).join(", ") || 0}`;
    return h(
      ".column",
      { title, role: total > 0 && "img" },
      counts.map(({ name, count }) => sized(h(`i.${name}`), "height", count / most)),
    );
  });
  return card(
    t("Outcomes over time"),
    OUTCOMES.map((name) => h("span.key", null, h(`i.${name}`), t(name))),
    h(
      ".chart",
      null,
      h(".axis.up", null, h("span", null, most), h("span", null, 0)),
      h(".columns", null, drawn),
      h(".axis", null, h("span", null, label(columns[0]?.start ?? today)), h("span", null, label(today))),
    ),
  );
}

/** @type {View} */
export async function stats(parameters) {
  const [days, scope] = [parameters.get("days") ?? "30", parameters.get("scope") ?? "one"];
  const all = await call("stats", { days: Number(days) || null, all: scope === "all" });
  const top = heading(
    t("Stats"),
    select(
      "scope",
      t("Project"),
      [
        ["one", t("This project")],
        ["all", t("All projects")],
      ],
      scope,
      (scope) => location.assign(to("stats", { days, scope })),
    ),
    select(
      "days",
      t("Period"),
      [
        ["7", t("{0} days", 7)],
        ["30", t("{0} days", 30)],
        ["90", t("{0} days", 90)],
        ["0", t("All time")],
      ],
      days,
      (days) => location.assign(to("stats", { days, scope })),
    ),
  );
  if (!all.reviews)
    return [
      top,
      h(
        ".card",
        null,
        empty(
          t("No review in this period"),
          t("Outcomes, rounds, findings and tokens are charted from the first review on."),
        ),
      ),
    ];
  const passes = Object.values(all.rounds_to_pass).reduce((sum, count) => sum + count, 0);
  const tile = (/** @type {string} */ label, /** @type {string} */ value) =>
    h(".card.tile", null, h("span.quiet", null, label), h("b", null, value));
  const ranked = (/** @type {Record<string, number>} */ counts) =>
    Object.entries(counts)
      .sort((one, other) => other[1] - one[1])
      .slice(0, 12);
  return [
    top,
    h(
      ".tiles",
      null,
      tile(t("Reviews"), number(all.reviews)),
      tile(t("Passes in round 1"), passes ? `${Math.round(((all.rounds_to_pass[1] ?? 0) / passes) * 100)}%` : "—"),
      tile(t("Median time"), duration(all.milliseconds.median)),
      tile(t("Tokens"), number(all.tokens.total)),
    ),
    overTime(all, Number(days)),
    h(
      ".pair",
      null,
      bars(
        t("Rounds to pass"),
        Object.entries(all.rounds_to_pass).map(([round, count]) => [t("Round {0}", round), count]),
      ),
      bars(
        t("How findings ended"),
        ranked(all.findings).map(([state, count]) => [t(state), count, tone(state)]),
      ),
      bars(t("Reviewers' tokens by model"), ranked(all.models)),
      bars(
        t("Reviewers' tokens by project"),
        ranked(all.projects).map(([root, tokens]) => [lastName(root), tokens]),
      ),
    ),
  ];
}
