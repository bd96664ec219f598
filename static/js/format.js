// Values, numbers and times as text. Times follow the reader's own calendar and clock.

/** An integer too large for a double arrives as raw JSON, which keeps its digits. */
export const isNumber = (value) => typeof value === "number" || Boolean(JSON.isRawJSON?.(value));
export const numberOf = (value) => Number(value?.rawJSON ?? value);
export const isMap = (value) => value !== null && typeof value === "object" && !Array.isArray(value) && !isNumber(value);

/** A row's own value, even for a column named `constructor`. */
export const valueAt = (row, name) => (Object.hasOwn(row, name) ? row[name] : null);

export function textOf(value) {
  if (value == null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

const FOR_A_MODEL = [
  [": say undetermined.", ", so this result says nothing about it."],
  ["Look it up with graph__schema", "Look among the graph's names"],
  ["a label from graph__schema", "one of the graph's labels"],
  [", or ask graph__explain for the plan", ""],
  [" rules__run says why.", ""],
];

/** A warning without what it tells a model to do. */
export const inPlainWords = (warning) => FOR_A_MODEL.reduce((text, [said, plain]) => text.replace(said, plain), warning);

/** A quantity for reading. A small one keeps its digits, so that it never shows as 0. */
export function quantity(value) {
  if (value == null) return "no value";
  if (value.rawJSON) return BigInt(value.rawJSON).toLocaleString();
  return value.toLocaleString(undefined, Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });
}

/** Never rounded to all or to nothing. */
export function percentage(part, whole) {
  const exact = (100 * part) / whole;
  if (exact > 0 && exact < 0.1) return "<0.1%";
  if (exact > 99.9 && exact < 100) return ">99.9%";
  return `${exact.toLocaleString(undefined, { maximumFractionDigits: 1 })}%`;
}

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** Most answers cost less than a cent, so small sums keep two significant digits. */
export function dollars(value) {
  const digits = value < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return value.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

export function fileSize(bytes) {
  const [unit, scale] = bytes < 1e3 ? ["bytes", 1] : bytes < 1e6 ? ["kB", 1e3] : ["MB", 1e6];
  return `${(bytes / scale).toLocaleString("en", { maximumFractionDigits: 1 })} ${unit}`;
}

const DAY_MS = 86_400_000;
const dateFormat = (options) => new Intl.DateTimeFormat("en", options).format;
const hourCycle = new Intl.DateTimeFormat(undefined, { hour: "numeric" }).resolvedOptions().hourCycle;
const clock = dateFormat({ hour: "numeric", minute: "2-digit", hourCycle });
const [weekday, day, month] = [{ weekday: "short" }, { month: "short", day: "numeric" }, { month: "long", year: "numeric" }].map(dateFormat);
const dayOfYear = dateFormat({ dateStyle: "medium" });
export const inFull = dateFormat({ dateStyle: "full", timeStyle: "long", hourCycle });

const midnightOf = (date) => new Date(date).setHours(0, 0, 0, 0);
// Rounded, because a day has 23 or 25 hours when the clocks change.
const daysAgo = (date) => Math.max(0, Math.round((midnightOf(Date.now()) - midnightOf(date)) / DAY_MS));

export function periodOf(date) {
  const days = daysAgo(date);
  if (days < 2) return days ? "Yesterday" : "Today";
  if (days < 30) return days < 7 ? "Previous 7 days" : "Previous 30 days";
  return month(date);
}

export function briefly(date) {
  const days = daysAgo(date);
  return days === 0 ? clock(date) : days < 7 ? weekday(date) : day(date);
}

export function dayAndTime(date) {
  const days = daysAgo(date);
  return days ? `${(days < 300 ? day : dayOfYear)(date)}, ${clock(date)}` : clock(date);
}

const ZONED_TIME = { weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" };

/** In `timeZone`, or else the reader's. A zone that this browser does not know gives the reader's too. */
export function inZone(stamp, timeZone) {
  try {
    return new Date(stamp).toLocaleString(undefined, { ...ZONED_TIME, timeZone });
  } catch {
    return new Date(stamp).toLocaleString(undefined, ZONED_TIME);
  }
}
