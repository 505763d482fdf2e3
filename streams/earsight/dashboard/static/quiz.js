// A four-choice quiz that streams to Earsight. It needs only earsight.js, so copy it to start a task page of your own.

import { Recording } from "../earsight.js"; // from another site: "https://your-gateway/earsight.js"

/**
 * Ask `questions` (`{ id, text, choices }`) inside the element `root`. Call this only once the worker has consented.
 * `options` go to `Recording`: `url`, `token`, `worker`, `onEstimate` and so on. Returns the recording, and a promise
 * of the answers. Keep the right answers off a real page: send them as an answer key, with an admin's token.
 */
export function startQuiz(root, questions, options) {
  const recording = new Recording({ ...options, tracker: "pointer" });
  recording.followPointer();
  // For real gaze, load webgazer.js, calibrate it, and put these in place of the two lines above:
  //   const recording = new Recording({ ...options, tracker: "webgazer" });
  //   recording.followWebGazer(webgazer);
  return { recording, answers: askAll(root, questions, recording) };
}

async function askAll(root, questions, recording) {
  const answers = [];
  for (const { id, text, choices } of questions) {
    const question = element("h3", text);
    const buttons = choices.map((choice) => element("button", choice));
    root.replaceChildren(element("p", `Question ${answers.length + 1} of ${questions.length}`), question, ...buttons);
    question.tabIndex = -1;
    question.focus();

    recording.startTask(id, { question, choices: buttons });
    const answer = await new Promise((resolve) => {
      for (const button of buttons) button.onclick = () => resolve(button.textContent);
    });
    recording.endTask({ answer });
    answers.push(answer);
  }
  root.replaceChildren(element("p", "Sending the last of it…"));
  await recording.close();
  return answers;
}

const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
