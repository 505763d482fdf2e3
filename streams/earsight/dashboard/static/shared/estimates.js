// The words and marks for estimates of crowdwork. An estimate is never shown without its interval.

import { h } from "./dom.js";
import { count, percent } from "./format.js";
import { badge, twoLines } from "./parts.js";

export const METHODS = {
  mean: "Mean rate",
  difficulty: "Task difficulty",
  "no-gaze": "Difficulty and timing",
  combined: "Difficulty, timing and gaze",
  "combined, new tasks": "With gaze, on unseen tasks",
  f5: "SVR on answering time",
  "f1-f4": "SVR on gaze counts",
  "f5+f6": "SVR on time and confidence",
  f256: "SVR on CNN features",
};

const ADVICE = {
  carry_on: ["neutral", "Carry on"],
  insert_gold: ["accent", "Insert a gold task"],
  offer_break: ["warm", "Offer a break"],
  offer_other_tasks: ["warm", "Offer other tasks"],
  review: ["alarm", "Have a person review"],
};

const MODEL_CAVEATS = {
  untrained: "No model is trained yet, so estimates rest on known answers alone and say nothing about gaze.",
  mean: "No method beats the mean rate on held-out workers yet, so estimates use only that rate and known answers.",
};

export const methodName = (method) => METHODS[method] ?? method;
export const adviceBadge = (row) => row.advice && badge(...ADVICE[row.advice]);
export const modelCaveat = (row) => MODEL_CAVEATS[row?.model];

export const range = (row) =>
  row.low < row.high ? `${percent(row.low)} to ${percent(row.high)}` : "all answers known";

const track = ({ estimate, low, high }) =>
  h(
    "span.interval",
    h("i", { style: `left: ${100 * low}%; right: ${100 * (1 - high)}%` }),
    h("b", { style: `left: ${100 * estimate}%` }),
  );

export const estimate = (row) =>
  h("div.estimate", h("span", h("strong", percent(row.estimate)), " ", h("span.range", range(row))), track(row));

export function tracker({ tracked, tasks, rate_hz: rateHz, loss }) {
  const worked = `Tracked ${count(tracked)} of ${count(tasks)}`;
  const detail = rateHz == null ? "no samples" : `${count(rateHz)} Hz, ${percent(loss)} lost`;
  return twoLines(tracked < tasks / 2 ? badge("warm", worked) : worked, detail);
}
