/** @file The headline figures and the charts of spend, for the installation or one principal. */

/** @import { Usage, paceOf } from "../lib/usage.js" */
import { DAY, HOUR, clock, count, counted, date, money, percent, shortMoney, utcDate } from "../lib/format.js";
import { RANGES, currentRange } from "../lib/usage.js";
import { barChart } from "./chart.js";
import { amount, badge, choices, stats } from "./layout.js";

/** @typedef {{step_minutes: number, hours: {start: string, usual_usd: string, alarm_usd: string}[]}} Baseline */

/** Labels fall on every so many minutes, hours or days. */
const ROUND_STEPS = /** @type {Record<string, number[]>} */ ({
  minute: [5, 10, 15, 30],
  hour: [2, 3, 4, 6, 12, 24, 48, 96],
  day: [2, 3, 5, 7, 15],
});

export function rangeChoices() {
  const options = RANGES.toSorted((one, other) => one.length - other.length).map(({ name }) => [name, name]);
  return choices("segments", "range", options, RANGES[0].name);
}

export function groupingChoices() {
  return choices("segments", "by", [
    ["principal", "Caller"],
    ["model", "Model"],
    ["task_type", "Task type"],
  ]);
}

/**
 * @param {Usage} usage
 * @param {Awaited<ReturnType<typeof paceOf>>} pace
 */
export function headline({ total }, { lastHour, usualHour, hoursOfHistory, monthSoFar, forecast }) {
  const { title } = currentRange();
  const isHigh = hoursOfHistory >= 24 && lastHour >= 3 * usualHour;
  const burn = isHigh
    ? badge(`${(lastHour / usualHour).toFixed(1)}× the average`, "warning")
    : `${money(usualHour)} on average`;
  const refused = total.refusals
    ? `${percent(total.refusals / (total.refusals + total.requests))} of all calls`
    : `In the last ${title}`;
  return stats(
    [`Spent, last ${title}`, amount(total.usd), `on ${counted(total.requests, "call")}`],
    ["Burn rate", `${money(lastHour)}/h`, burn],
    [
      "Forecast for the month",
      forecast >= 100 ? `$${count(Math.round(forecast))}` : money(forecast),
      `${money(monthSoFar)} so far`,
    ],
    [
      "Refused calls",
      count(total.refusals),
      total.would_refuse ? `${count(total.would_refuse)} more if observed limits were enforced` : refused,
    ],
  );
}

/**
 * @param {Usage} usage
 * @param {Baseline | null} [baseline]
 */
export function spendChart(usage, baseline) {
  const shared = sharedFolder(usage.groups.map(({ name }) => name));
  const bars = usage.groups.map(({ name, series }, index) => ({
    name: name.slice(shared.length),
    colour: `colour-${index + 1}`,
    values: series.map((point) => Number(point.usd)),
  }));
  if (Number(usage.other.usd) > 0 || !bars.length) {
    const rest = usage.series.map((point, index) =>
      bars.reduce((left, bar) => left - bar.values[index], Number(point.usd)),
    );
    // Subtraction leaves crumbs far below the books' smallest amount.
    bars.push({ name: "All others", colour: "colour-rest", values: rest.map((value) => (value < 5e-10 ? 0 : value)) });
  }
  const lines = baseline?.hours.length
    ? [
        { name: "Usual", colour: "colour-usual", values: expected(usage, baseline, "usual_usd") },
        {
          name: "Alarming pace",
          colour: "colour-alarm",
          values: expected(usage, baseline, "alarm_usd"),
          mayOverflow: true,
        },
      ]
    : [];
  return barChart({ label: "Spend over time", bars, lines, ...timeAxis(usage), format: money, formatAxis: shortMoney });
}

/**
 * The start that all the paths have in common, up to a slash.
 * @param {string[]} paths
 */
function sharedFolder(paths) {
  const [first = ""] = paths;
  const folders = [...first.matchAll(/\//g)].map(({ index }) => first.slice(0, index + 1));
  return folders.findLast((folder) => paths.every((path) => path.startsWith(folder))) ?? "";
}

/** @param {Usage} usage */
export function refusalChart(usage) {
  const bars = [
    { name: "Refused", colour: "colour-refused", values: usage.series.map((point) => point.refusals) },
    { name: "Only observed", colour: "colour-rest", values: usage.series.map((point) => point.would_refuse) },
  ].filter(({ values }) => values.some(Boolean));
  const formatAxis = (/** @type {number} */ value) => (Number.isInteger(value) ? count(value) : "");
  return barChart({ label: "Refusals over time", bars, ...timeAxis(usage), format: count, formatAxis, height: 276 });
}

/**
 * A baseline has a pace for each hour. This gives what that comes to in each bar, where it covers the whole bar.
 * @param {Usage} usage
 * @param {Baseline} baseline
 * @param {"usual_usd" | "alarm_usd"} figure
 */
function expected({ series }, { hours, step_minutes }, figure) {
  const perHour = new Map(
    hours.map((hour) => [Date.parse(hour.start) / HOUR, (Number(hour[figure]) * 60) / step_minutes]),
  );
  const length = currentRange().step / HOUR;
  return series.map(({ start }) => {
    const first = Math.floor(Date.parse(start) / HOUR);
    const parts = Array.from({ length: Math.ceil(length) }, (_, index) => perHour.get(first + index) ?? NaN);
    return parts.reduce((sum, part) => sum + part) * Math.min(1, length) || null;
  });
}

/** @param {Usage} usage */
function timeAxis({ series }) {
  const { interval, step } = currentRange();
  const starts = series.map((point) => new Date(point.start));
  const titleAt = (/** @type {number} */ index) =>
    step === DAY ? `${utcDate(starts[index])}, UTC` : `${date(starts[index])}, ${clock(starts[index])}`;
  /** @type {import("./chart.js").Chart["ticks"]} */
  const ticks = (most) => {
    const every = ROUND_STEPS[interval].find((round) => starts.length / round <= most) ?? starts.length;
    return starts.flatMap((start, index) => {
      const local = Math.floor((Number(start) - start.getTimezoneOffset() * 60_000) / step);
      if (local % every) return [];
      return [[index, step === DAY ? utcDate(start) : (local * step) % DAY ? clock(start) : date(start)]];
    });
  };
  return { titleAt, ticks };
}
