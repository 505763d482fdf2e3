// What shows in place of a page until a token is known to be good.

import { h } from "../shared/dom.js";
import { aside, heading, prose } from "../shared/parts.js";

export function signIn(enter, problem) {
  const field = h("input", { id: "token", type: "password", autocomplete: "off", required: "", autofocus: "" });
  const onsubmit = (event) => {
    event.preventDefault();
    enter(field.value.trim());
  };
  return h(
    "form.card.alone",
    { onsubmit },
    heading("Sign in", "Listening history and gaze are personal, so this dashboard opens only with a token."),
    problem && h("p.trouble", { role: "alert" }, problem),
    h("label.field", "Token", field),
    h("button.primary", "Sign in"),
    aside(
      prose(
        "Open the link that `earsight serve` printed, or make a lasting token with `earsight token create --admin`. ",
      ),
      "A listener’s or a worker’s token opens their own page.",
    ),
  );
}

export const unreachable = (error, retry) =>
  h(
    "div.card.alone",
    heading("Cannot reach Earsight", error.message),
    h("button.primary", { onclick: retry }, "Try again"),
  );
