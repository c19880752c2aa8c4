/** @file Money, counts and times as people read them. */

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @param {Intl.NumberFormatOptions} options */
const dollars = (options) => new Intl.NumberFormat("en-US", { style: "currency", currency: "USD", ...options });
const CENTS = dollars({});
const FRACTIONS = dollars({ maximumSignificantDigits: 3 });
const SHORT = dollars({ notation: "compact", maximumSignificantDigits: 3 });
const COUNT = new Intl.NumberFormat("en-US");

/**
 * To the cent, and below a dollar to three digits, so that no charge looks like nothing.
 * @param {string | number} amount
 */
export function money(amount) {
  const value = Number(amount);
  return value >= 1 ? CENTS.format(value) : withCents(FRACTIONS.format(value));
}

/**
 * Every digit that the books have.
 * @param {string} amount
 */
export function exactMoney(amount) {
  const [whole, fraction = ""] = amount.split(".");
  return withCents(`$${COUNT.format(BigInt(whole))}.${fraction}`);
}

/** @param {number} amount */
export function shortMoney(amount) {
  return amount >= 1000 || Number.isInteger(amount) ? SHORT.format(amount) : money(amount);
}

/** @param {string} text */
function withCents(text) {
  const [whole, fraction = ""] = text.split(".");
  return `${whole}.${fraction.padEnd(2, "0")}`;
}

/** @param {string | number} value */
export function count(value) {
  return COUNT.format(Number(value));
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * Rounded down, so that only what is full reads as 100%.
 * @param {number} share
 */
export function percent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.floor(share * 100 + 1e-9)}%`;
}

/**
 * A code such as `limit_spent` as words.
 * @param {string} code
 */
export function words(code) {
  return sentence(code.replaceAll("_", " "));
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {number} millis */
export function duration(millis) {
  if (millis < 1000) return `${Math.round(millis)} ms`;
  if (millis < MINUTE) return `${Math.floor(millis / 1000)} s`;
  if (millis < HOUR) return `${Math.floor(millis / MINUTE)} min`;
  return millis < 2 * DAY ? `${Math.floor(millis / HOUR)} h` : `${Math.floor(millis / DAY)} days`;
}

/** @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - Date.now();
  if (Math.abs(ahead) < MINUTE) return ahead > 1000 ? "within a minute" : "just now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** @param {Intl.DateTimeFormatOptions} options */
function timeFormat(options) {
  /** @type {Intl.DateTimeFormat | undefined} */
  let format;
  return (/** @type {string | number | Date} */ time) =>
    (format ??= new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options })).format(new Date(time));
}

export const clock = timeFormat({ hour: "2-digit", minute: "2-digit" });
export const date = timeFormat({ month: "short", day: "numeric" });
export const utcDate = timeFormat({ month: "short", day: "numeric", timeZone: "UTC" });
export const moment = timeFormat({
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
});
