// The pieces that every page is made of.

import { param, setParams } from "./address.js";
import { h } from "./dom.js";
import { count } from "./format.js";

export const heading = (title, lead, above) =>
  h("header.heading", above && h("p.above", above), h("h1", { tabindex: -1 }, title), lead && h("p.lead", lead));

/** `span` is its width in twelfths. */
export const card = ({ title, note, span = 12 }, ...content) =>
  h(
    `section.card.span-${span}`,
    { key: title, "aria-label": title },
    h("header", h("h2", title), note && h("p", note)),
    content,
  );

export const grid = (...cards) => h("div.grid", cards);
export const empty = (...words) => h("p.empty", words);
export const aside = (...words) => h("p.aside", words);
export const badge = (tone, text) => h(`span.badge.${tone}`, text);
export const warning = (text) => text && h("p.warning", { key: "warning", role: "note" }, prose(text));
export const snippet = (text) => h("pre", { tabindex: 0 }, h("code", text));
export const twoLines = (first, second) => [h("span.first", first), second && h("span.second", second)];

/** Earsight's own messages, which put commands between backticks. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

/** Each figure is `[label, value, note]`. */
export const figures = (...all) =>
  h(
    "dl.figures",
    all.map(([label, value, note]) => h("div", h("dt", label), h("dd.value", value), note && h("dd", note))),
  );

/** Each key is `[class, label]`. */
export const legend = (...keys) =>
  h(
    "ul.legend",
    keys.map(([look, label]) => h("li", h(`i.${look}`), label)),
  );

export const bar = (fraction, tone = "accent") => h(`span.bar.${tone}`, h("i", { style: `width: ${100 * fraction}%` }));

/**
 * A column has a `label` and a `cell(row)`, and may have a `look` (`number`, `name`, `wide` for wide screens only)
 * and an `order`, the value of the address parameter that sorts by it.
 */
export function table(label, columns, rows, { key, current, sorted } = {}) {
  const cell = (column, row) => h("td", { class: column.look }, column.cell(row));
  const line = (row) =>
    h(
      "tr",
      { key: key?.(row), "aria-current": current?.(row) || null },
      columns.map((column) => cell(column, row)),
    );
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((column) => columnHead(column, sorted)),
    ),
  );
  return h("div.table", { key: label }, h("table", { "aria-label": label }, head, h("tbody", rows.map(line))));
}

function columnHead({ label, look, order }, sorted) {
  const active = order && order === sorted.order;
  const descending = active ? !sorted.descending : look?.includes("number");
  const onclick = () => setParams({ order, direction: descending ? "down" : "up", offset: null });
  const direction = active ? (sorted.descending ? "descending" : "ascending") : null;
  return h(
    "th",
    { scope: "col", class: look, "aria-sort": direction },
    order ? h("button", { onclick }, label) : label,
  );
}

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
