// The quiz in quiz.js, with a consent step before it and Earsight's view of it alongside.

import { link } from "../shared/address.js";
import { gatewayUrl, get, token } from "../shared/api.js";
import { h, patch } from "../shared/dom.js";
import { estimate, modelCaveat } from "../shared/estimates.js";
import { plural } from "../shared/format.js";
import { live } from "../shared/live.js";
import { aside, card, empty, grid, heading, prose, snippet, warning } from "../shared/parts.js";
import { hasAreas, scanpath } from "../shared/scanpath.js";

const POLL_MS = 500;
const QUESTIONS = [
  [
    "The eye reads in short jumps, and takes words in during the pauses between them. What are those pauses called?",
    ["Saccades", "Fixations", "Blinks", "Pursuits"],
    1,
  ],
  [
    "A band plays three sets of forty minutes, with a ten-minute break between sets. How long does the whole show last?",
    ["2 hours", "2 hours 10", "2 hours 20", "2 hours 30"],
    2,
  ],
  [
    "Raising a note by an octave doubles its frequency. If A is 440 Hz, what is the A two octaves below it?",
    ["110 Hz", "146 Hz", "220 Hz", "55 Hz"],
    0,
  ],
  [
    "The drummer is taller than the singer, and the bassist is shorter than the singer but taller than the pianist. Who is shortest?",
    ["The drummer", "The singer", "The bassist", "The pianist"],
    3,
  ],
  [
    "A record and its sleeve cost 22 in all, and the record costs 20 more than the sleeve. What does the sleeve cost?",
    ["2", "1", "1.50", "0.50"],
    1,
  ],
].map(([text, choices, right], at) => ({ id: `try-it-${at + 1}`, text, choices, right: choices[right] }));

const WEBGAZER = `const recording = new Recording({ ...options, tracker: "webgazer" });
recording.followWebGazer(webgazer);`;

export function tryIt(me, leaving) {
  const worker = me.role === "worker" ? me.name : "try-it";
  const [stage, trouble, gazeView, estimateView] = [
    h("div.stack"),
    h("div.trouble", { role: "alert" }),
    h("div"),
    h("div.stack", { role: "status" }),
  ];
  const showEstimate = (row) =>
    patch(
      estimateView,
      row
        ? [
            h("div.large", estimate(row)),
            aside(`Likely share right of ${plural(row.tasks, "answer")}, with its 90% interval.`),
            warning(modelCaveat(row)),
          ]
        : aside("An estimate comes after the first answer."),
    );
  const fail = (error) => patch(trouble, error.message);
  const onStatus = (status) =>
    patch(trouble, status === "offline" && "Earsight is not answering. Carry on: all is sent once it is back.");

  async function run() {
    const root = h("div.quiz");
    stage.replaceChildren(root); // first, so that a double click starts one recording
    const { startQuiz } = await import("../quiz.js");
    if (leaving.aborted) return;
    patch(trouble, []);
    showEstimate(null);
    const options = {
      url: gatewayUrl,
      token: token(),
      worker,
      practice: true,
      onEstimate: showEstimate,
      onStatus,
      onError: fail,
    };
    const { recording, answers } = startQuiz(root, QUESTIONS, options);
    leaving.addEventListener("abort", () => recording.close().catch(fail));
    const view = followGaze(worker, recording.id);
    gazeView.replaceChildren(view);
    stage.replaceChildren(results(await answers, link("worker", { name: worker, recording: recording.id }), begin));
    stage.querySelector("h3").focus();
    view.spec.everyMs = null;
    view.stir();
  }
  const begin = () => run().catch(fail);

  patch(stage, consent(worker, begin));
  patch(gazeView, empty("Your fixations appear here."));
  showEstimate(null);
  return [
    heading(
      "Try it",
      "Five questions, with your pointer standing in for your gaze. Move it along the words as you read, and rest it where you look.",
    ),
    grid(
      card({ title: "Quiz", span: 7 }, stage, trouble),
      card(
        { title: "What Earsight sees", note: "A pointer is not an eye, so the estimate is only for show.", span: 5 },
        gazeView,
        estimateView,
      ),
      card(
        { title: "Use it on your own page" },
        aside(
          "The quiz is one short file, ",
          h("a", { href: "static/quiz.js" }, "quiz.js"),
          ", on the browser module ",
          h("a", { href: "earsight.js" }, "earsight.js"),
          prose(
            ". Start the gateway with `--origin` and your site’s address. These two lines switch it from the pointer to a webcam:",
          ),
        ),
        snippet(WEBGAZER),
      ),
    ),
  ];
}

const consent = (worker, begin) => [
  h("h3", "Before you start"),
  h(
    "ul.terms",
    h(
      "li",
      "While the quiz runs, this page records your pointer’s position, the window’s size, your answers and their timing. It uses no camera.",
    ),
    h("li", `They are stored on this Earsight server under the worker “${worker}”, where its admins can see them.`),
    h("li", "The recording is marked as practice, so it never trains a model."),
    h("li", prose("Leaving this page stops it, and an admin can erase it with `earsight forget --worker`.")),
  ),
  h("div.inline", h("button.primary", { onclick: begin }, "I agree, start the quiz")),
];

function followGaze(worker, recording) {
  const render = (path) => scanpath(path.screen, path.layouts.findLast(hasAreas), path.fixations);
  const missing = () => empty("Waiting for the first fixation…");
  return live({
    load: () => get("gaze/scanpath", { worker, recording }),
    render,
    missing,
    everyMs: POLL_MS,
    restMs: POLL_MS,
  });
}

function results(answers, href, again) {
  const right = QUESTIONS.filter((question, at) => question.right === answers[at]).length;
  return h(
    "div.stack",
    h("h3.verdict", { tabindex: -1 }, `You got ${right} of ${QUESTIONS.length} right`),
    aside("Earsight was never told which answers were right. Its interval is wide because five tasks say little."),
    h(
      "ol.terms",
      QUESTIONS.map(({ right }, at) =>
        h("li", answers[at], h("span.quiet", right === answers[at] ? " is right" : ` is wrong: ${right}`)),
      ),
    ),
    h("div.inline", h("a.button", { href }, "See the recording"), h("button", { onclick: again }, "Take it again")),
  );
}
