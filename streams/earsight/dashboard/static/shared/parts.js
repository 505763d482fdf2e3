// The pieces that every page is made of.

import { h } from "./dom.js";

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
