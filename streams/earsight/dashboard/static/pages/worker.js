// One worker's recording: the estimate over time, and where they looked in each task.

import { link, param, setParams } from "../shared/address.js";
import { get } from "../shared/api.js";
import { chart, column, plain } from "../shared/chart.js";
import { choice, chosenOf, offsetOf, pager, stepButton } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { adviceBadge, estimate, modelCaveat, range, tracker } from "../shared/estimates.js";
import { ago, count, percent, plural, seconds } from "../shared/format.js";
import { about, live } from "../shared/live.js";
import { aside, badge, card, empty, grid, heading, legend, warning } from "../shared/parts.js";
import { fixationsUnder, gazeImage, hasAreas, scanpath } from "../shared/scanpath.js";
import { table } from "../shared/table.js";

const MOST_RECORDINGS = 1000;
const TIMELINE_TASKS = 200;
const LIST_SIZE = 10;

export function worker(me) {
  const own = me.role === "worker";
  const name = own ? me.name : (param("name") ?? "");
  const follows = about("tasks", name);
  const nothing = (error) =>
    empty(own || !error ? "No recordings yet. This page fills as soon as one starts." : error.message);
  let shown = null; // stays, though another recording becomes the latest
  const render = ({ rows }) => {
    if (!rows.length) return nothing();
    const wanted = param("recording") ?? shown;
    const chosen =
      rows.find((row) => row.recording === wanted) ?? rows.toSorted((a, b) => b.active_at - a.active_at)[0];
    shown = chosen.recording;
    return [picker(rows, chosen), h("div", { key: chosen.recording }, recordingCards(chosen, follows, own))];
  };
  const load = () => get("gaze/recordings", { worker: name, limit: MOST_RECORDINGS });
  return [
    heading(name, null, own ? "Your work" : [h("a", { href: link("gaze") }, "Gaze"), " / Worker"]),
    live({ load, render, missing: nothing, follows, uses: ["recording"] }),
  ];
}

function picker(recordings, chosen) {
  const onchange = ({ target }) => setParams({ recording: target.value, task: null, screen: null, offset: null });
  const option = ({ recording }) =>
    h("option", { key: recording, value: recording, selected: recording === chosen.recording || null }, recording);
  const facts = [
    plural(chosen.tasks, "task"),
    chosen.tracker && `tracker: ${chosen.tracker}`,
    `${chosen.closed ? "ended" : "active"} ${ago(chosen.active_at)}`,
  ];
  return h(
    "div.inline.recording",
    h("label.inline", "Recording", h("select", { onchange }, recordings.map(option))),
    aside(facts.filter(Boolean).join(" · ")),
    chosen.practice && badge("neutral", "Practice: never trains a model"),
  );
}

function recordingCards({ worker, recording, tasks, closed }, follows, own) {
  const which = { worker, recording };
  const noTasks = () => empty("No finished tasks yet.");
  const unlessEmpty = (render) => (page) => (page.total ? render(page, own) : noTasks());
  // These are read from the end, with room for tasks that have finished since they were counted.
  const fromEnd = (route, wanted, skipped = 0) =>
    get(route, { ...which, offset: Math.max(0, tasks - skipped - wanted), limit: wanted + LIST_SIZE });
  const ofTimeline = (render) =>
    live({ load: () => fromEnd("gaze/timeline", TIMELINE_TASKS), render: unlessEmpty(render), follows });
  const loadTasks = () => fromEnd("gaze/tasks", LIST_SIZE, offsetOf());
  const loadPath = () => get("gaze/scanpath", { ...which, index: param("task") });
  return grid(
    card(
      { title: "Likely right", note: "The share of recent answers, with its 90% interval.", span: 4 },
      ofTimeline(latest),
    ),
    card({ title: "Timeline", note: "The estimate for the ten tasks up to each one.", span: 8 }, ofTimeline(timeline)),
    card(
      { title: "Scanpath" },
      // Samples are not announced, so a task under way is polled.
      live({
        load: loadPath,
        render: (path) => taskPictures(path, tasks),
        missing: noTasks,
        follows,
        uses: ["task", "screen"],
        everyMs: closed ? null : 1000,
      }),
    ),
    card(
      {
        title: "Tasks",
        note: "Newest first. Choose one to see its scanpath. Its chance of being right never uses its own label.",
      },
      live({ load: loadTasks, render: unlessEmpty(taskList), follows, uses: ["offset", "task"] }),
    ),
  );
}

function latest({ rows }) {
  const row = rows.at(-1);
  const fact = (label, ...value) => h("div", h("dt", label), h("dd", value));
  return [
    h("div.large", estimate(row)),
    h(
      "dl.facts",
      fact("Window", plural(row.tasks, "task"), row.known != null && `, ${count(row.known)} with a known answer`),
      fact("Tracker", tracker(row)),
      row.advice && fact("Advice", adviceBadge(row), aside(row.reason)),
    ),
    warning(modelCaveat(row)),
  ];
}

function timeline({ rows }) {
  const x = rows.map((row) => row.index + 1);
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const figure = (colours) => ({
    data: [
      { ...edge, y: column(rows, "low") },
      { ...edge, y: column(rows, "high"), fill: "tonexty", fillcolor: colours["accent-wash"] },
      {
        x,
        y: column(rows, "estimate"),
        mode: rows.length > 60 ? "lines" : "lines+markers",
        line: { color: colours.accent, width: 2 },
        marker: { size: 5 },
        cliponaxis: false,
        text: rows.map((row) => `${plain(row.task)}<br><b>${percent(row.estimate)}</b>, ${range(row)}`),
        hovertemplate: "%{text}<extra></extra>",
      },
    ],
    layout: {
      hovermode: "x",
      xaxis: { title: { text: "Task" }, ...(rows.length < 12 && { dtick: 1 }) },
      yaxis: { range: [0, 1.02], tickformat: ".0%", dtick: 0.25 },
    },
  });
  if (rows.length < 2) return empty("A timeline starts with the second task.");
  return [
    chart("The estimate and its interval after each task", figure, 240),
    legend(["accent.line", "Estimate"], ["accent.wash", "90% interval"]),
  ];
}

function taskPictures(path, tasks) {
  const screens = path.layouts.filter(hasAreas).map((layout) => ({ layout, fixations: fixationsUnder(layout, path) }));
  const options = screens.map((_, at) => [`${at + 1}`, `${at + 1}`]);
  const busiest = screens.indexOf(screens.toSorted((a, b) => b.fixations.length - a.fixations.length)[0]);
  const { layout, fixations } =
    screens.length > 1
      ? screens[chosenOf("screen", options, busiest) - 1]
      : { ...screens[0], fixations: path.fixations };
  const step = (label, task, possible) => stepButton(label, possible, { task, screen: null });
  return [
    h(
      "div.toolbar",
      h(
        "p.task",
        h("strong", `Task ${path.index + 1}`),
        ` · ${path.task} · ${seconds((path.end_ms - path.start_ms) / 1000)}`,
        !path.final && " so far",
      ),
      h(
        "div.inline",
        step("Earlier", path.index - 1, path.index > 0),
        step("Later", path.index + 1, path.index + 1 < tasks),
        step("Latest", null, param("task") != null),
      ),
    ),
    screens.length > 1 &&
      h("div.inline", { key: path.index }, aside("Screen"), choice("Screen", "screen", options, busiest)),
    h("div.pictures", { key: "pictures" }, scanpath(path.screen, layout, fixations), gazeImage(path)),
  ];
}

function taskList({ total, rows }, own) {
  const choose = (row) => () => {
    setParams({ task: row.index, screen: null });
    document.querySelector(".pictures")?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const truth = ({ correct }) =>
    correct == null ? h("span.quiet", "Unknown") : correct ? badge("accent", "Right") : badge("warm", "Wrong");
  const columns = [
    { label: "#", cell: (row) => count(row.index + 1), look: "position" },
    { label: "Task", cell: (row) => h("button", { onclick: choose(row) }, row.task), look: "name" },
    { label: "Time", cell: (row) => seconds(row.f5), look: "number wide" },
    { label: "Fixations on the question", cell: (row) => count(row.f1), look: "number wide" },
    { label: "On the choices", cell: (row) => count(row.f2), look: "number wide" },
    { label: "Moves between them", cell: (row) => count(row.f4), look: "number wide" },
    { label: "Gaze lost", cell: (row) => percent(row.loss), look: "number wide" },
    { label: "Chance right", cell: (row) => percent(row.p_correct), look: "number" },
    ...(own ? [] : [{ label: "Answer", cell: truth }]),
  ];
  const current = (row) => String(row.index) === param("task");
  const newestFirst = rows
    .filter((row) => row.index < total - offsetOf())
    .reverse()
    .slice(0, LIST_SIZE);
  return [table("Tasks", columns, newestFirst, { key: (row) => row.index, current }), pager(total, LIST_SIZE)];
}
