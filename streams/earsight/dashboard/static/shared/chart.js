// Charts, drawn by Plotly. It is large, so it loads only once a page's text is showing.

import { h } from "./dom.js";

const CONFIG = { displayModeBar: false, scrollZoom: false, doubleClick: false, showTips: false };
const COLOURS = ["ink", "muted", "faint", "rule", "card", "accent", "accent-wash", "warm", "warm-wash", "neutral"];
const TEXT_FIRST_MS = 1500;
const dark = matchMedia("(prefers-color-scheme: dark)");

/** `figure(colours)` gives Plotly's `{ data, layout }`. The description is for those who cannot see it. */
export const chart = (description, figure, height = 260) =>
  h("plotly-chart", { spec: { description, figure, height } });

/** Plotly reads its labels as markup, so people's text passes through here. */
export const plain = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.codePointAt(0)};`);

export const column = (rows, name) => rows.map((row) => row[name]);

/** Marked at each power of ten, and at 2 and 5 too if that would leave it bare. */
export function logAxis(text, values) {
  const decades = Math.log10(Math.max(...values) / Math.min(...values));
  return { type: "log", dtick: decades < 1.5 ? "D2" : 1, minorloglabels: "complete", title: { text } };
}

export const upright = (x, colour) => ({
  type: "line",
  x0: x,
  x1: x,
  yref: "paper",
  y0: 0,
  y1: 1,
  line: { color: colour, width: 1, dash: "3px,3px" },
});

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let library;

async function loadPlotly() {
  const untilMs = performance.now() + TEXT_FIRST_MS;
  do await sleep(50);
  while (document.querySelector(".loading") && performance.now() < untilMs);
  await new Promise((onload, onerror) =>
    document.head.append(h("script", { src: "static/plotly.min.js", onload, onerror })),
  );
  return window.Plotly;
}

function theme(colours) {
  const axis = {
    gridcolor: colours.rule,
    linecolor: colours.rule,
    zeroline: false,
    automargin: true,
    fixedrange: true,
    ticklabelstandoff: 4,
    title: { standoff: 10 },
  };
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: colours.muted };
  return {
    font,
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    dragmode: false,
    showlegend: false,
    margin: { t: 8, r: 12, b: 8, l: 8 },
    xaxis: { ...axis, showgrid: false, showline: true },
    yaxis: axis,
    hoverlabel: { bgcolor: colours.card, bordercolor: colours.faint, font: { ...font, color: colours.ink } },
  };
}

class PlotlyChart extends HTMLElement {
  #spec;
  #drawn;
  #resizing = new ResizeObserver(() => this.draw());

  set spec(spec) {
    this.#spec = spec;
    Object.assign(this, { role: "img", ariaLabel: spec.description });
    this.style.height = `${spec.height}px`;
    if (this.isConnected) this.draw();
  }

  connectedCallback() {
    this.#resizing.observe(this);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    if (this.#drawn) window.Plotly.purge(this);
    this.#drawn = null;
  }

  async draw() {
    const Plotly = await (library ??= loadPlotly()).catch(() =>
      this.replaceChildren(h("p.empty", "The chart library did not load. Reload the page to try again.")),
    );
    await sleep(0); // a task for each chart, so that input is heard between them
    if (!Plotly || !this.isConnected) return;
    const style = getComputedStyle(this);
    const colours = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const { data, layout } = this.#spec.figure(colours);
    const whole = {
      ...layout,
      width: this.clientWidth,
      height: this.#spec.height,
      template: { layout: theme(colours) },
    };
    const wanted = JSON.stringify([data, whole]);
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;
    Plotly.react(this, data, whole, CONFIG);
  }
}

customElements.define("plotly-chart", PlotlyChart);
dark.addEventListener("change", () => document.querySelectorAll("plotly-chart").forEach((each) => each.draw()));
