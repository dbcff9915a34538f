// What the reviews have cost and found, as charts.

import { call, linkTo } from "./api.js";
import { baseName, card, compactNumber, duration, emptyState, h, heading, select, tone } from "./dom.js";
import { OUTCOMES } from "./reviews.js";
import { language, t } from "./text.js";

const DAY = 86_400_000;
const MAX_COLUMNS = 45;
const MAX_BARS = 12;

/** @typedef {[label: string, value: number, colour?: string]} Bar */
/** @typedef {{time: number, counts: Record<string, number>}} Day */
/** @typedef {{start: number, outcomes: {name: string, count: number}[], total: number}} Column */

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {HTMLElement} element @param {string} property @param {number} share */
function sized(element, property, share) {
  element.style.setProperty(property, `${share * 100}%`);
  return element;
}

/** @param {string} title @param {Bar[]} rows */
function barChart(title, rows) {
  if (rows.length === 0) return card(title, null, h("p.body.quiet", null, t("None yet.")));

  const largest = Math.max(1, ...rows.map(([, value]) => value));
  const bars = rows.map(([label, value, colour]) => {
    const bar = sized(h(`i.${colour ?? "accent"}`), "width", value / largest);
    return [h("dt.cut", { title: label }, label), h("dd", null, h(".track", null, bar), compactNumber(value))];
  });
  return card(title, null, h("dl.bars", null, bars));
}

/** Returns the local date as midnight UTC, which is how the server's dates are parsed. */
function localToday() {
  const localNow = Date.now() - new Date().getTimezoneOffset() * 60_000;
  return Math.floor(localNow / DAY) * DAY;
}

/** @param {number} time */
function dayLabel(time) {
  return new Date(time).toLocaleDateString(language(), { month: "short", day: "numeric", timeZone: "UTC" });
}

/**
 * Adds up the outcomes of the `period` days that end today, oldest first. In a long period a column has several days.
 * @param {Day[]} days
 * @param {number} today
 * @param {number} period
 */
function groupIntoColumns(days, today, period) {
  const daysPerColumn = Math.ceil(period / MAX_COLUMNS);
  const columnSpan = daysPerColumn * DAY;

  /** @type {Column[]} */
  const columns = [];
  for (let remaining = Math.ceil(period / daysPerColumn); remaining > 0; remaining -= 1) {
    const start = today + DAY - remaining * columnSpan;
    const within = days.filter(({ time }) => time >= start && time < start + columnSpan);

    const outcomes = [];
    for (const name of OUTCOMES) {
      const count = sum(within.map(({ counts }) => counts[name] ?? 0));
      if (count > 0) outcomes.push({ name, count });
    }
    columns.push({ start, outcomes, total: sum(outcomes.map(({ count }) => count)) });
  }
  return columns;
}

/** @param {Column} column @param {number} largest the total of the highest column */
function columnView({ start, outcomes, total }, largest) {
  const counts = outcomes.map(({ name, count }) => `${t(name)} ${count}`).join(", ");
  const title = `${dayLabel(start)}: ${counts || 0}`;
  const segments = outcomes.map(({ name, count }) => sized(h(`i.${name}`), "height", count / largest));
  return h(".column", { title, role: total > 0 && "img" }, segments);
}

/** @param {Stats} stats @param {number} chosenPeriod in days, or 0 for all time */
function outcomesOverTime(stats, chosenPeriod) {
  const days = Object.entries(stats.days).map(([day, counts]) => ({ time: Date.parse(day), counts }));
  // The server's time zone may be a day ahead of the browser's.
  const today = Math.max(localToday(), days.at(-1)?.time ?? 0);
  const firstDay = days[0]?.time ?? today;
  const period = chosenPeriod || Math.max(7, (today - firstDay) / DAY + 1);

  const columns = groupIntoColumns(days, today, period);
  const largest = Math.max(1, ...columns.map(({ total }) => total));
  const columnViews = columns.map((column) => columnView(column, largest));
  const chart = h(
    ".chart",
    null,
    h(".axis.up", null, h("span", null, largest), h("span", null, 0)),
    h(".columns", null, columnViews),
    h(".axis", null, h("span", null, dayLabel(columns[0]?.start ?? today)), h("span", null, dayLabel(today))),
  );

  const legend = OUTCOMES.map((name) => h("span.key", null, h(`i.${name}`), t(name)));
  return card(t("Outcomes over time"), legend, chart);
}

/** @param {string} days @param {string} scope */
function statsHeading(days, scope) {
  /** @type {[string, string][]} */
  const scopes = [
    ["one", t("This project")],
    ["all", t("All projects")],
  ];
  /** @type {[string, string][]} */
  const periods = [
    ["7", t("{0} days", 7)],
    ["30", t("{0} days", 30)],
    ["90", t("{0} days", 90)],
    ["0", t("All time")],
  ];
  return heading(
    t("Stats"),
    select("scope", t("Project"), scopes, scope, (scope) => location.assign(linkTo("stats", { days, scope }))),
    select("days", t("Period"), periods, days, (days) => location.assign(linkTo("stats", { days, scope }))),
  );
}

/** @param {string} label @param {string} value */
const tile = (label, value) => h(".card.tile", null, h("span.quiet", null, label), h("b", null, value));

/** @param {Stats} stats */
function tiles(stats) {
  const passes = sum(Object.values(stats.rounds_to_pass));
  const firstRoundPasses = stats.rounds_to_pass[1] ?? 0;
  const firstRoundShare = passes ? `${Math.round((firstRoundPasses / passes) * 100)}%` : "—";
  return h(
    ".tiles",
    null,
    tile(t("Reviews"), compactNumber(stats.reviews)),
    tile(t("Passes in round 1"), firstRoundShare),
    tile(t("Median time"), duration(stats.milliseconds.median)),
    tile(t("Tokens"), compactNumber(stats.tokens.total)),
  );
}

/** @param {Record<string, number>} counts */
function largestFirst(counts) {
  const entries = Object.entries(counts);
  entries.sort(([, one], [, other]) => other - one);
  return entries.slice(0, MAX_BARS);
}

/** @param {Stats} stats */
function barCharts(stats) {
  /** @type {Bar[]} */
  const rounds = Object.entries(stats.rounds_to_pass).map(([round, count]) => [t("Round {0}", round), count]);
  /** @type {Bar[]} */
  const findings = largestFirst(stats.findings).map(([state, count]) => [t(state), count, tone(state)]);
  /** @type {Bar[]} */
  const projects = largestFirst(stats.projects).map(([root, tokens]) => [baseName(root), tokens]);
  return h(
    ".pair",
    null,
    barChart(t("Rounds to pass"), rounds),
    barChart(t("How findings ended"), findings),
    barChart(t("Reviewers' tokens by model"), largestFirst(stats.models)),
    barChart(t("Reviewers' tokens by project"), projects),
  );
}

/** @type {View} */
export async function stats(parameters) {
  const days = parameters.get("days") ?? "30";
  const scope = parameters.get("scope") ?? "one";
  const stats = await call("stats", { days: Number(days) || null, all: scope === "all" });

  const top = statsHeading(days, scope);
  if (!stats.reviews) {
    const advice = t("Outcomes, rounds, findings and tokens are charted from the first review on.");
    return [top, h(".card", null, emptyState(t("No review in this period"), advice))];
  }
  return [top, tiles(stats), outcomesOverTime(stats, Number(days)), barCharts(stats)];
}
