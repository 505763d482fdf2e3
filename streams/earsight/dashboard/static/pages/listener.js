// One listener: where they stand, how that has moved, what pulls them each way, and what to play next.

import { link, param } from "../shared/address.js";
import { get } from "../shared/api.js";
import { chart, column, logAxis, plain } from "../shared/chart.js";
import { choice, chosenOf } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { ago, plural, score, share } from "../shared/format.js";
import { kinds, live } from "../shared/live.js";
import { aside, card, empty, grid, heading, legend, prose, twoLines, warning } from "../shared/parts.js";
import { artistName, MEASURES, tasteBadge, TERTILES } from "../shared/scores.js";
import { table } from "../shared/table.js";

const LATEST_LISTENS = 10;
const LABEL_CHARS = 30;
const NICHE = [
  ["0", "Best match"],
  ["0.3", "Less known"],
  ["0.7", "Deep cuts"],
];
const TREND = Object.entries(MEASURES).map(([measure, { name }]) => [measure, name]);
const conjunction = new Intl.ListFormat("en-GB");

export function listener(me) {
  const own = me.role === "listener";
  const name = own ? me.name : (param("name") ?? "");
  // Where a live listener and a data set's share a spelling, the bare one is the data set's, and is refused as unclear.
  const ask = (route, params) =>
    get(route, { ...params, listener: own ? null : name }).catch((error) =>
      error.status === 400 && name ? get(route, { ...params, listener: `id:${name}` }) : Promise.reject(error),
    );
  // The feed names listeners by key, which their public name does not always give.
  const follows = kinds("listens");
  const recommendations = {
    load: () => ask("music/recommendations", { reasons: true, niche: chosenOf("niche", NICHE) }),
    render: recommended,
    missing: (error) =>
      empty(prose(own ? "No recommendations yet. They come once a model is trained." : error.message)),
    follows: kinds("listens", "model"),
    uses: ["niche"],
  };
  const listens = { load: () => ask("music/listens", { limit: LATEST_LISTENS }), render: latest, follows };
  const render = (portrait) => {
    const timed = portrait.trend.length > 0; // play counts have no times
    return [
      warning(portrait.caveat),
      grid(
        standing(portrait),
        againstEveryone(portrait),
        card(
          { title: "What pulls each way", note: "The artists that do most to set this taste.", span: 5 },
          pulls(portrait),
        ),
        timed && trend(portrait),
        card(
          { title: "Recommended", span: timed ? 7 : 12 },
          choice("How niche", "niche", NICHE),
          live(recommendations),
        ),
        timed && card({ title: "Latest listens", span: 5 }, live(listens)),
      ),
    ];
  };
  const missing = (error) =>
    empty(own ? "No listens yet. Play something, and this page fills by itself." : error.message);
  return [
    heading(
      /^\d+$/.test(name) ? `Listener ${name}` : name,
      null,
      own ? "Your listening" : [h("a", { href: link("music") }, "Music"), " / Listener"],
    ),
    live({ load: () => ask("music/listener"), render, missing, follows, uses: ["trend"] }),
  ];
}

function standing({ scores, percentiles, country, caveat, trend: months }) {
  const one = ([measure, { title, meaning }]) => {
    const percentile = caveat ? null : percentiles[measure];
    const tertile = caveat ? null : scores[`${measure}_tertile`];
    const unplaced = scores[measure] == null ? "Not defined for these plays" : "Too few listeners to compare with";
    const place = `Above ${Math.floor(percentile)}% of listeners`;
    const thirds = Object.values(TERTILES).map(({ tone }) => h(`i.${tone}`));
    return h(
      "div.measure",
      h("h3", title),
      h("p.score", score(scores[measure]), measure === "distance" && tasteBadge(tertile)),
      h("div.thirds", thirds, percentile != null && h("b", { style: `left: ${percentile}%` })),
      h("p", percentile == null ? unplaced : place, tertile && `: ${tertile} tertile`),
      aside(meaning),
    );
  };
  const size = `${plural(scores.plays, "play")} of ${plural(scores.artists, "artist")}`;
  const note = [size, country, !months.length && "counts without times, so there is no trend"]
    .filter(Boolean)
    .join(" · ");
  return card({ title: "Standing", note }, h("div.measures", Object.entries(MEASURES).map(one)));
}

function againstEveryone({ artists, scores, towards_mainstream: mainstream, towards_niche: niche }) {
  const [theirs, everyones] = [column(artists, "share"), column(artists, "population_share")];
  const span = (shares) => [Math.log10(Math.min(...shares)) - 0.25, Math.log10(Math.max(...shares)) + 0.25];
  const axis = (text, shares) => ({ ...logAxis(text, shares), tickformat: ".1p", range: span(shares) });
  const label = (row) => ({
    x: Math.log10(row.population_share),
    y: Math.log10(row.share),
    yshift: 15,
    showarrow: false,
    text: plain([...artistName(row)].slice(0, LABEL_CHARS).join("")),
  });
  const figure = (colours) => ({
    data: [
      {
        x: [1e-12, 1],
        y: [1e-12, 1],
        mode: "lines",
        line: { color: colours.faint, width: 1, dash: "4px,4px" },
        hoverinfo: "skip",
      },
      {
        x: everyones,
        y: theirs,
        mode: "markers",
        text: artists.map((row) => plain(artistName(row))),
        marker: { size: 9, opacity: 0.75, color: artists.map((row) => (row.pull < 0 ? colours.warm : colours.accent)) },
        hovertemplate: "<b>%{text}</b><br>%{y:.2p} of these plays<br>%{x:.2p} of everyone’s<extra></extra>",
      },
    ],
    layout: {
      xaxis: axis("Share of everyone’s plays", everyones),
      yaxis: axis("Share of this listener’s plays", theirs),
      annotations: [mainstream[0], niche[0]].filter(Boolean).map(label),
    },
  });
  const which = artists.length < scores.artists ? `The ${artists.length} most played artists` : "A dot for each artist";
  return card(
    {
      title: "Against everyone",
      note: `${which}. Those above the line get more of these plays than of everyone’s.`,
      span: 7,
    },
    chart("This listener’s share of plays against everyone’s, by artist", figure, 420),
    legend(
      ["warm", "Pulls towards the niche"],
      ["accent", "Pulls towards the mainstream"],
      ["ink.line.dashed", "Equal shares"],
    ),
  );
}

function pulls({ towards_mainstream: mainstream, towards_niche: niche }) {
  const list = (label, tone, rows) => {
    const columns = [
      { label: h(`span.toned.${tone}`, label), cell: artistName, look: "name" },
      { label: "Listener", cell: (row) => share(row.share), look: "number narrow" },
      { label: "Everyone", cell: (row) => share(row.population_share), look: "number narrow" },
    ];
    return rows.length > 0 && table(label, columns, rows);
  };
  if (!mainstream.length && !niche.length) return empty("These artists are all equally popular.");
  return [list("Towards the mainstream", "accent", mainstream), list("Towards the niche", "warm", niche)];
}

function trend({ trend: months }) {
  const title = "Month by month";
  if (months.length < 2) return card({ title }, aside("A trend needs listens in two months."));
  const measure = chosenOf("trend", TREND);
  const figure = (colours) => ({
    data: [
      {
        x: column(months, "month"),
        y: column(months, measure),
        customdata: column(months, "plays"),
        mode: "lines+markers",
        line: { color: colours.accent, width: 2 },
        marker: { size: 6 },
        hovertemplate: "%{x|%B %Y}: %{y:.2f}, from %{customdata:,} plays<extra></extra>",
      },
    ],
    layout: {
      xaxis: { type: "date", tickformat: "%b %Y", ...(months.length < 7 && { tickvals: column(months, "month") }) },
    },
  });
  return card(
    { title, note: "Each month’s plays against everyone’s of all time. A month with few plays can swing far." },
    choice("Score", "trend", TREND),
    chart(`${MEASURES[measure].title} by month`, figure, 220),
  );
}

function recommended(rows) {
  if (!rows.length) return empty("Nothing to recommend: every artist that the model knows is already played.");
  const reason = ({ because }) =>
    because.length ? `Because of ${conjunction.format(because)}` : "Popular with everyone";
  return h(
    "ol.ranked",
    rows.map((row) => h("li", h("div", twoLines(artistName(row), reason(row))))),
  );
}

function latest({ rows, playing_now: playing }) {
  const item = (listen, when) => h("li", h("div", twoLines(listen.artist, listen.track)), h("span.second", when));
  return h(
    "ul.recent",
    playing && item(playing, "playing now"),
    rows.map((listen) => item(listen, ago(listen.listened_at))),
  );
}
