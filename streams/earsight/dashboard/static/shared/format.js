// Numbers and times in words. An undefined value is a dash.

const orDash =
  (write) =>
  (value, ...rest) =>
    value == null ? "–" : write(value, ...rest);
const written = (options) => orDash(new Intl.NumberFormat("en", options).format);

export const count = written({ maximumFractionDigits: 0 });
const abridged = written({ notation: "compact", maximumSignificantDigits: 3 });
export const compact = (value) => (value < 1e6 ? count(value) : abridged(value));
export const percent = written({ style: "percent" });
export const share = written({ style: "percent", maximumSignificantDigits: 2 });
export const fixed = orDash((value, digits = 3) => value.toFixed(digits).replace("-", "−"));
export const score = orDash((value) => (Math.abs(value) >= 1000 ? compact(value) : fixed(value, 2)));
export const seconds = orDash((value) => (value < 100 ? `${fixed(value, 1)} s` : `${count(value / 60)} min`));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

const relative = new Intl.RelativeTimeFormat("en", { style: "long" });

export function ago(unixS) {
  const elapsedS = Date.now() / 1000 - unixS;
  if (elapsedS < 60) return "just now";
  if (elapsedS < 3600) return relative.format(-Math.floor(elapsedS / 60), "minute");
  if (elapsedS < 86_400) return relative.format(-Math.floor(elapsedS / 3600), "hour");
  return new Date(unixS * 1000).toLocaleDateString("en-GB", { dateStyle: "medium" });
}
