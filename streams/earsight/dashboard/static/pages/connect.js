// How to connect a source, with a form that makes its token.

import { gatewayUrl, post } from "../shared/api.js";
import { h, patch } from "../shared/dom.js";
import { aside, prose, snippet } from "../shared/parts.js";

/** Live updates leave it alone, since it may hold a token that is shown only once. */
customElements.define("connect-source", class extends HTMLElement {});

export const connect = () =>
  h(
    "connect-source.columns",
    source({
      title: "A scrobbler",
      words:
        "Any player that speaks ListenBrainz, such as Navidrome or Web Scrobbler. Give it this address and a listener’s token.",
      example: gatewayUrl,
      role: "listener",
    }),
    source({
      title: "An eye tracker",
      words:
        "Gazepoint or Tobii, with a worker’s token in `EARSIGHT_TOKEN`. For a webcam, start from the quiz under Try it.",
      example: `earsight track gazepoint \\\n  --worker NAME \\\n  --url ${gatewayUrl}`,
      role: "worker",
    }),
    source({
      title: "Files",
      words:
        "Exports from Spotify, Last.fm or ListenBrainz, research data sets and tracker logs, just as they were downloaded.",
      example: "earsight replay PATH",
    }),
  );

const source = ({ title, words, example, role }) =>
  h("div.source", h("h3", title), aside(prose(words)), snippet(example), role && tokenForm(role));

function tokenForm(role) {
  const label = `Name of the ${role}`;
  const field = h("input", { "aria-label": label, placeholder: label, required: "", autocomplete: "off" });
  const outcome = h("div.outcome", { role: "status" });
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const made = await post("tokens", { role, name: field.value });
      const secret = h("input", {
        key: made.id,
        "aria-label": `Token for ${made.name}`,
        readonly: "",
        value: made.token,
      });
      patch(outcome, [secret, aside(`Copy this token for ${made.name} now. It is not shown again.`)]);
      secret.focus();
      secret.select();
    } catch (error) {
      patch(outcome, h("p.trouble", error.message));
    }
  };
  return h("form", { onsubmit }, h("div.inline", field, h("button", "Create token")), outcome);
}
