// The population: its charts, how its scores spread, its listeners, and how well each third is served.

import { link, param } from "../shared/address.js";
import { get } from "../shared/api.js";
import { chart, column, logAxis, upright } from "../shared/chart.js";
import { offsetOf, pager, searchBox } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { capital, count, fixed, percent, plural, score } from "../shared/format.js";
import { kinds, live } from "../shared/live.js";
import { aside, bar, card, empty, grid, heading, legend, prose, twoLines, warning } from "../shared/parts.js";
import { artistName, MEASURES, RANKERS, tasteBadge, TERTILES } from "../shared/scores.js";
import { table } from "../shared/table.js";

const TOP_SIZE = 10;
const LIST_SIZE = 15;
const follows = kinds("listens");

export const music = () => [
  heading("Music", "What everyone plays, and how far each listener strays from it."),
  grid(
    card(
      {
        title: "How mainstream listeners are",
        note: "Each score splits listeners into three equal groups, its tertiles.",
      },
      live({ load: () => get("music/distributions"), render: distributions, follows }),
    ),
    card(
      { title: "Top artists", span: 6 },
      live({
        load: () => get("music/top", { offset: offsetOf("top"), limit: TOP_SIZE }),
        render: top,
        follows,
        uses: ["top"],
      }),
    ),
    card(
      { title: "The long tail", note: "Plays by chart position, on logarithmic axes.", span: 6 },
      live({ load: () => get("music/long-tail"), render: longTail, follows }),
    ),
    card(
      { title: "Listeners" },
      searchBox("Search listeners"),
      live({ load: loadListeners, render: listeners, follows, uses: ["search", "order", "offset"] }),
    ),
    card(
      {
        title: "Recommendation quality by tertile",
        note: "nDCG@10 on held-out plays: how near the top of ten recommendations a listener’s hidden artists come. Higher is better.",
      },
      live({
        load: () => Promise.all([get("music/evaluation"), get("music/hit-rate")]),
        render: quality,
        follows: kinds("model"),
      }),
    ),
  ),
];

const noListens = () =>
  empty("No listens yet. ", h("a", { href: link("overview") }, "Connect a scrobbler or replay a file."));

function distributions({ listeners, caveat, distributions: all }) {
  if (!listeners) return noListens();
  const one = (distribution) => {
    const { title, meaning } = MEASURES[distribution.measure];
    const cuts = distribution.cuts.includes(null)
      ? "no cuts yet"
      : `cuts at ${distribution.cuts.map(score).join(" and ")}`;
    return h(
      "div.measure",
      h("h3", title),
      aside(meaning),
      distribution.listeners.some(Boolean)
        ? chart(`Listeners by ${title}, with tertile ${cuts}`, (colours) => histogram(distribution, colours), 190)
        : empty("Nobody has this score yet."),
      aside(capital(cuts)),
    );
  };
  return [
    warning(caveat),
    h("div.measures", all.map(one)),
    legend(...Object.entries(TERTILES).map(([name, { tone }]) => [tone, `${capital(name)} tertile`])),
  ];
}

function histogram({ edges, listeners, cuts }, colours) {
  const known = cuts.filter((cut) => cut != null);
  const centres = listeners.map((_, bin) => (edges[bin] + edges[bin + 1]) / 2);
  const tone = (centre) => Object.values(TERTILES)[known.filter((cut) => cut <= centre).length].tone;
  return {
    data: [
      {
        type: "bar",
        x: centres,
        y: listeners,
        marker: { color: centres.map((centre) => colours[tone(centre)]), line: { width: 0 } },
        hovertemplate: "%{y:,} listeners near %{x:.2f}<extra></extra>",
      },
    ],
    layout: {
      bargap: 0.15,
      shapes: known.map((cut) => upright(cut, colours.muted)),
      yaxis: Math.max(...listeners) < 4 ? { dtick: 1 } : { nticks: 4 },
    },
  };
}

function top({ total, rows }) {
  if (!total) return noListens();
  const columns = [
    { label: "#", cell: (row) => count(offsetOf("top") + rows.indexOf(row) + 1), look: "position" },
    { label: "Artist", cell: artistName, look: "name" },
    { label: "Plays", cell: (row) => count(row.plays), look: "number" },
    { label: h("span.unseen", "As a bar"), cell: (row) => bar(row.plays / rows[0].plays), look: "plot wide" },
    { label: "Listeners", cell: (row) => count(row.listeners), look: "number" },
  ];
  return [table("Top artists", columns, rows), pager(total, TOP_SIZE, "top")];
}

function longTail(points) {
  if (!points.length) return noListens();
  const half = points.find((point) => point.share >= 0.5);
  const artists = plural(points.at(-1).position, "artist");
  const words = `${percent(half.share)} of all plays go to the top ${count(half.position)} of ${artists}.`;
  const figure = (colours) => ({
    data: [
      {
        x: column(points, "position"),
        y: column(points, "plays"),
        customdata: column(points, "share"),
        mode: points.length > 20 ? "lines" : "lines+markers",
        line: { color: colours.accent, width: 2 },
        fill: "tozeroy",
        fillcolor: colours["accent-wash"],
        hovertemplate: "No. %{x:,}: %{y:,} plays<br>%{customdata:.0%} of all plays up to here<extra></extra>",
      },
    ],
    layout: {
      xaxis: logAxis("Chart position", column(points, "position")),
      yaxis: logAxis("Plays", column(points, "plays")),
      shapes: [upright(half.position, colours.muted)],
    },
  });
  return [chart(words, figure, 400), aside(words)];
}

const sorting = () => ({ order: param("order") ?? "plays", descending: param("direction") !== "up" });

const loadListeners = () =>
  get("music/scores", { search: param("search"), ...sorting(), offset: offsetOf(), limit: LIST_SIZE });

function listeners({ total, rows, caveat }) {
  if (!total) return param("search") ? empty(`No listener’s name contains “${param("search")}”.`) : noListens();
  const name = (row) => h("a", { href: link("listener", { name: row.listener }) }, row.listener);
  const columns = [
    { label: "Listener", order: "listener", cell: name, look: "name" },
    { label: "Plays", order: "plays", cell: (row) => count(row.plays), look: "number wide" },
    { label: "Artists", order: "artists", cell: (row) => count(row.artists), look: "number wide" },
    { label: MEASURES.distance.title, order: "distance", cell: (row) => score(row.distance), look: "number" },
    { label: "Taste", cell: (row) => (caveat ? "–" : tasteBadge(row.distance_tertile)) },
    { label: MEASURES.rank.title, order: "rank", cell: (row) => score(row.rank), look: "number wide" },
    { label: MEASURES.fraction.title, order: "fraction", cell: (row) => score(row.fraction), look: "number wide" },
  ];
  return [
    warning(caveat),
    table("Listeners", columns, rows, { key: (row) => row.listener, sorted: sorting() }),
    pager(total, LIST_SIZE),
  ];
}

function quality([figures, hitRates]) {
  if (!figures)
    return empty(
      prose("No recommender yet. The trainer fits one when there is enough data, or run `earsight music train`."),
    );
  const best = Math.max(...figures.choices.map((row) => row[row.serving] ?? 0)) || 1;
  const hitRate = ({ tertile }) => {
    const { hit_rate: rate, new_artists: artists } = hitRates.find((row) => row.tertile === tertile);
    return artists ? twoLines(percent(rate), `of ${count(artists)}`) : "–";
  };
  const ranker = ([name, label]) => ({
    label,
    cell: (row) => h(name === row.serving ? "strong" : "span.quiet", fixed(row[name])),
    look: name === "popular" ? "number" : "number wide",
  });
  const columns = [
    { label: "Tertile", cell: (row) => (row.tertile === "all" ? "Everyone" : capital(row.tertile)) },
    {
      label: "Served by",
      cell: (row) => [
        RANKERS[row.serving],
        " ",
        h("span.quiet", fixed(row[row.serving])),
        bar((row[row.serving] ?? 0) / best),
      ],
      look: "plot",
    },
    ...Object.entries(RANKERS).map(ranker),
    { label: "Live hits", cell: hitRate, look: "number" },
  ];
  return [
    table("Recommendation quality", columns, figures.choices),
    aside(
      `Tertiles of ${MEASURES[figures.split.by].title}. `,
      "Live hits are the share of newly played artists that were already among the listener’s ten recommendations.",
    ),
  ];
}
