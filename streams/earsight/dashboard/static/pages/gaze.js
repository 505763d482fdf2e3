// The crowd: who is working and how well, and how far the estimates can be trusted.

import { link, param } from "../shared/address.js";
import { get } from "../shared/api.js";
import { chart, column, upright } from "../shared/chart.js";
import { choice, chosenOf, offsetOf, pager, searchBox } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { adviceBadge, estimate, methodName, modelCaveat, tracker } from "../shared/estimates.js";
import { ago, count, fixed, percent, plural } from "../shared/format.js";
import { kinds, live } from "../shared/live.js";
import { aside, badge, card, empty, grid, heading, legend, prose, twoLines, warning } from "../shared/parts.js";
import { table } from "../shared/table.js";

const LIST_SIZE = 10;
const ACTIVE_S = 60; // as in the order that the gateway calls "recent"
const ORDERS = [
  ["recent", "Latest activity"],
  ["worker", "By name"],
];

export const gaze = () => [
  heading(
    "Gaze",
    "How much of each worker’s recent work is likely to be right. Earsight advises; it never rejects work.",
  ),
  grid(
    card(
      {
        title: "Workers",
        note: "The share of each recording’s last ten answers that are right, with its 90% interval.",
      },
      h("div.toolbar", searchBox("Search workers"), choice("Order", "order", ORDERS)),
      live({
        load: loadWorkers,
        render: workers,
        follows: kinds("tasks", "model"),
        uses: ["search", "order", "offset"],
      }),
    ),
    card(
      {
        title: "How far to trust the estimates",
        note: "Mean absolute error on workers whom the model never saw, by how many tasks are judged together. Lower is better.",
      },
      live({ load: () => get("gaze/evaluation"), render: trust, follows: kinds("model") }),
    ),
  ),
];

const loadWorkers = () =>
  get("gaze/quality", {
    search: param("search"),
    order: chosenOf("order", ORDERS),
    offset: offsetOf(),
    limit: LIST_SIZE,
  });

const isActive = (row) => !row.closed && Date.now() / 1000 - row.active_at < ACTIVE_S;
const identity = (row) => JSON.stringify([row.worker, row.recording]);

function workers({ total, rows }) {
  if (!total && param("search")) return empty(`Nothing matches “${param("search")}”.`);
  if (!total)
    return empty(
      "No finished tasks yet. ",
      h("a", { href: link("try") }, "Try the quiz"),
      " or ",
      h("a", { href: link("overview") }, "connect a tracker"),
      ".",
    );
  const name = (row) => h("a", { href: link("worker", { name: row.worker, recording: row.recording }) }, row.worker);
  const activity = (row) => (isActive(row) ? h("span.pulse.live", "Working") : ago(row.active_at));
  const columns = [
    {
      label: "Worker",
      cell: (row) => twoLines([name(row), " ", row.practice && badge("neutral", "Practice")], row.recording),
      look: "name",
    },
    { label: "Activity", cell: (row) => twoLines(activity(row), plural(row.index + 1, "task")), look: "brief" },
    { label: "Likely right", cell: estimate, look: "plot" },
    { label: "Tracker", cell: tracker, look: "brief" },
    { label: "Advice", cell: (row) => twoLines(adviceBadge(row), row.reason), look: "advice" },
  ];
  return [
    warning(modelCaveat(rows[0])),
    h("div.crowd", table("Workers", columns, rows, { key: identity })),
    pager(total, LIST_SIZE),
  ];
}

function trust({ evaluation }) {
  if (!evaluation) {
    return empty(
      prose(
        "No model yet. It needs tasks whose answers are known; then the trainer fits one, or run `earsight gaze train`.",
      ),
    );
  }
  const { method: served, window, verdicts } = evaluation;
  const gain = ({ method }) => {
    const point = evaluation.curve.find((each) => each.method === method && each.window === window);
    return method === "mean" ? "–" : h("span.quiet", `${fixed(point.gain_low)} to ${fixed(point.gain_high)}`);
  };
  const columns = [
    {
      label: `Method, at ${window} tasks`,
      cell: (row) => [methodName(row.method), " ", row.method === served && badge("accent", "Serving")],
    },
    { label: "Error", cell: (row) => fixed(row.mae), look: "number" },
    { label: "Gain, 95% interval", cell: gain, look: "number" },
  ];
  const ranked = verdicts.toSorted((a, b) => a.mae - b.mae);
  const coverage = percent(verdicts.find((row) => row.method === served).coverage);
  return h(
    "div.halves",
    h(
      "div.stack",
      chart(
        "Error by window size, for the serving method and the mean rate",
        (colours) => curve(evaluation, colours),
        300,
      ),
      legend(
        ...(served === "mean" ? [] : [["accent.line", "Serving"]]),
        ["warm.line.dashed", "Mean rate, the baseline"],
        ["neutral.line", "Other methods"],
      ),
      aside(
        served === "mean" && "No method beats the mean rate by more than chance, so it serves. ",
        `Measured on ${count(evaluation.labelled)} labelled tasks of ${plural(evaluation.workers, "worker")}. `,
        `The 90% intervals held the truth ${coverage} of the time. Gain is how much lower an error is than the mean rate’s; if its interval includes zero, it may be chance.`,
      ),
    ),
    table("Methods", columns, ranked),
  );
}

function curve({ curve: points, method: served, window }, colours) {
  const looks = {
    [served]: { color: colours.accent, width: 3 },
    mean: { color: colours.warm, width: 2, dash: "6px,4px" },
  };
  const measured = points.filter((point) => point.mae != null);
  const line = ([method, own]) => ({
    x: column(own, "window"),
    y: column(own, "mae"),
    mode: own.length > 1 ? "lines" : "markers",
    zorder: looks[method] ? 1 : 0,
    line: looks[method] ?? { color: colours.neutral, width: 1 },
    hovertemplate: `${methodName(method)}<br>%{y:.3f} over %{x} tasks<extra></extra>`,
  });
  return {
    data: [...Map.groupBy(measured, (point) => point.method)].map(line),
    layout: {
      xaxis: { type: "log", tickvals: [1, 2, 3, 5, 10, 20, 30, 50, 100], title: { text: "Tasks in the window" } },
      yaxis: { rangemode: "tozero", title: { text: "Mean absolute error" } },
      shapes: [upright(window, colours.faint)],
    },
  };
}
