// Controls that keep their state in the address.

import { param, setParams } from "./address.js";
import { h } from "./dom.js";
import { count } from "./format.js";

/** Sets address parameters. It is never `disabled`, which would drop the keyboard's focus at the last step. */
export const stepButton = (label, possible, params) =>
  h("button.small", { "aria-disabled": !possible, onclick: () => possible && setParams(params) }, label);

export const offsetOf = (name = "offset") => Math.max(0, parseInt(param(name)) || 0);

export function pager(total, size, name = "offset") {
  const offset = offsetOf(name);
  const step = (label, to, possible) => stepButton(label, possible, { [name]: to || null });
  const range =
    offset < total ? `${count(offset + 1)}–${count(Math.min(total, offset + size))} of` : "Past the last of";
  return (
    (total > size || offset > 0) &&
    h(
      "div.pager",
      { key: "pager" },
      h("span", `${range} ${count(total)}`),
      step("Previous", Math.max(0, Math.min(offset, total) - size), offset > 0),
      step("Next", offset + size, offset + size < total),
    )
  );
}

export function searchBox(label) {
  const oninput = ({ target }) => setParams({ search: target.value, offset: null });
  return h("input.search", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    value: param("search"),
    maxlength: 200,
    oninput,
  });
}

/** Radio buttons for an address parameter. `options` are `[value, label]`, and `usual` is the default's position. */
export function choice(label, name, options, usual = 0) {
  const chosen = chosenOf(name, options, usual);
  const radio = (value) =>
    h("input", {
      type: "radio",
      name,
      checked: value === chosen || null,
      onchange: () => setParams({ [name]: value }),
    });
  return h(
    "div.choice",
    { role: "radiogroup", "aria-label": label },
    options.map(([value, text]) => h("label", radio(value), text)),
  );
}

export const chosenOf = (name, options, usual = 0) =>
  (options.find(([value]) => value === param(name)) ?? options[usual])[0];
