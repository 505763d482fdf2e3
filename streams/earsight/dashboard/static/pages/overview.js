// Whether the streams are flowing, what was refused, and which models serve.

import { link } from "../shared/address.js";
import { get } from "../shared/api.js";
import { chart, column } from "../shared/chart.js";
import { h } from "../shared/dom.js";
import { methodName } from "../shared/estimates.js";
import { ago, compact, count, fixed, percent, plural } from "../shared/format.js";
import { kinds, live } from "../shared/live.js";
import { aside, card, empty, figures, grid, heading, prose, twoLines } from "../shared/parts.js";
import { RANKERS } from "../shared/scores.js";
import { table } from "../shared/table.js";
import { connect } from "./connect.js";

const HISTORY_S = 120;
const SMOOTHING_S = 5;

export function overview() {
  const readings = [];
  const load = async () => {
    const status = await get("status");
    const atS = performance.now() / 1000;
    readings.push({ atS, music: status.events.music.accepted, gaze: status.events.gaze.accepted });
    while (readings[0].atS < atS - HISTORY_S - SMOOTHING_S) readings.shift();
    return status;
  };
  return [
    heading("Overview", "What is arriving, whether Earsight keeps up, and how good its models are."),
    live({
      load,
      render: (status) => render(status, readings),
      follows: kinds("listens", "tasks", "model"),
      everyMs: 1000,
    }),
  ];
}

function render(status, readings) {
  if (!status.listens && !status.recordings) {
    const note = "Earsight is running and has nothing yet. Connect a source, and this page fills as events arrive.";
    return grid(card({ title: "Connect a source", note }, connect()), status.dead_letters > 0 && deadLetters(status));
  }
  return grid(
    stream(
      { title: "Music", unit: "Listens", tone: "accent", rates: rates(readings, "music") },
      ["Listens", compact(status.listens)],
      ["Listeners", count(status.listeners)],
      ["Artists", compact(status.artists)],
    ),
    stream(
      { title: "Gaze", unit: "Events", tone: "warm", rates: rates(readings, "gaze") },
      ["Tasks", count(status.tasks)],
      ["Workers", count(status.workers)],
      ["Recordings", count(status.recordings)],
    ),
    model("Recommender", status.models.recommender, recommenderFigures, "music"),
    model("Crowdwork estimator", status.models.gaze, estimatorFigures, "gaze"),
    delivery(status),
    deadLetters(status),
    card({ title: "Connect a source" }, connect()),
  );
}

/** Events a second at each reading, over the few seconds before it. */
function rates(readings, pipeline) {
  return readings.slice(1).map((reading) => {
    const from = readings.findLast((earlier) => earlier.atS <= reading.atS - SMOOTHING_S) ?? readings[0];
    const rate = Math.max(0, reading[pipeline] - from[pipeline]) / (reading.atS - from.atS);
    return { rate, agoS: reading.atS - readings.at(-1).atS };
  });
}

function stream({ title, unit, tone, rates }, ...totals) {
  const figure = (colours) => {
    const spanS = Math.max(15, -(rates[0]?.agoS ?? 0));
    const tickvals = [0, -15, -30, -60, -90, -120].filter((tick) => spanS < 60 || tick !== -15);
    return {
      data: [
        {
          x: column(rates, "agoS"),
          y: column(rates, "rate"),
          mode: "lines",
          fill: "tozeroy",
          line: { color: colours[tone], width: 2 },
          fillcolor: colours[`${tone}-wash`],
          hovertemplate: "%{y:,.1f} a second<extra></extra>",
        },
      ],
      layout: {
        xaxis: { range: [-spanS, 0], tickvals, ticktext: tickvals.map((tick) => (tick ? `${-tick} s ago` : "now")) },
        yaxis: { range: [0, 1.2 * Math.max(1, ...column(rates, "rate"))], nticks: 4 },
      },
    };
  };
  const rate = rates.at(-1)?.rate;
  return card(
    { title, span: 6 },
    figures([`${unit} a second`, rate < 10 ? fixed(rate, 1) : compact(rate)], ...totals),
    chart(`${unit} a second since this page opened`, figure, 130),
  );
}

function model(title, version, describe, page) {
  if (!version) {
    const waiting = `No model yet. The trainer fits one when there is enough data, or run \`earsight ${page} train\`.`;
    return card({ title, span: 6 }, empty(prose(waiting)));
  }
  const note = `Version ${version.version}, trained ${ago(version.trained_at)}`;
  return card(
    { title, note, span: 6 },
    describe(version.figures),
    h("a.more", { href: link(page) }, `More on ${page}`),
  );
}

function recommenderFigures({ choices, listeners, artists }) {
  const all = choices.find((choice) => choice.tertile === "all");
  return [
    figures(
      [RANKERS[all.serving], fixed(all[all.serving]), "serving"],
      ["Most popular", fixed(all.popular), "baseline"],
    ),
    aside(
      "nDCG@10 on held-out plays: how near the top of ten recommendations a listener’s hidden artists come. ",
      `Higher is better. Fitted to ${plural(listeners, "listener")} and ${plural(artists, "artist")}.`,
    ),
  ];
}

function estimatorFigures({ method, verdicts, window, labelled, workers }) {
  const [served, baseline] = [method, "mean"].map((name) => verdicts.find((verdict) => verdict.method === name));
  return [
    figures(
      ["Error", fixed(served.mae), "serving"],
      ["Mean rate’s error", fixed(baseline.mae), "baseline"],
      ["Intervals hold", percent(served.coverage), "aim: 90%"],
    ),
    aside(
      `Serving: ${methodName(method)}. Mean absolute error in the share of ${window} answers that are right, on held-out workers. Lower is better. `,
      `Fitted to ${plural(labelled, "labelled task")} of ${plural(workers, "worker")}.`,
    ),
  ];
}

function delivery({ lag, transport, events }) {
  const repeats = Object.values(events).reduce((sum, { duplicates }) => sum + duplicates, 0);
  return card(
    { title: "Delivery", span: 4 },
    figures(["Lag", count(lag), "records waiting"], ["Repeats", compact(repeats), "counted once"]),
    aside(
      transport === "kafka"
        ? "Events travel through Kafka. A lag that keeps growing calls for more workers."
        : "Without Kafka an event is stored before it is acknowledged, so nothing waits.",
    ),
  );
}

function deadLetters({ dead_letters: total, latest_dead_letters: letters }) {
  const note = total > 0 && `${plural(total, "record")} could not be applied. The latest:`;
  const record = (letter) => letter.excerpt && h("details", h("summary", "Record"), h("code", letter.excerpt));
  const columns = [
    { label: "When", cell: (letter) => ago(letter.at), look: "brief" },
    { label: "Reason", cell: (letter) => [twoLines(letter.reason, letter.owner), record(letter)], look: "name" },
  ];
  return card(
    { title: "Dead letters", note, span: 8 },
    letters.length
      ? h("div.scrolling", { tabindex: 0 }, table("Dead letters", columns, letters, { key: (letter) => letter.at }))
      : empty(
          total
            ? "Their details are no longer kept."
            : "None. A record that cannot be applied shows here, with the reason.",
        ),
  );
}
