// One task's fixations over its areas, and the image that the CNN sees.

import { h, svg } from "./dom.js";
import { plural } from "./format.js";
import { legend } from "./parts.js";

const UNKNOWN_SCREEN = [1920, 1080]; // as the image assumes
const MOST_FIXATIONS = 1000;
const AREA_TONES = new Map([
  ["question", "accent"],
  ["choices", "warm"],
]);

export const hasAreas = (layout) => Object.keys(layout.areas).length > 0;

/** The fixations whose midpoints fall while this one of the task's layouts was shown. */
export function fixationsUnder(layout, { layouts, fixations }) {
  const shownAt = (atMs) => layouts.findLast((each) => each.t_ms <= atMs) ?? layouts[0];
  return fixations.filter(([startMs, endMs]) => shownAt((startMs + endMs) / 2) === layout);
}

/** A dot's area grows with its fixation's duration. */
export function scanpath(screen, layout, fixations) {
  const [width, height] = screen ?? UNKNOWN_SCREEN;
  const shown = fixations.slice(-MOST_FIXATIONS);
  const areas = Object.entries(layout?.areas ?? {}).flatMap(([name, boxes]) =>
    boxes.map(([x, y, width, height]) => svg(`rect.${AREA_TONES.get(name) ?? "neutral"}`, { x, y, width, height })),
  );
  const unit = Math.max(width, height) / 100;
  const dot = ([startMs, endMs, cx, cy]) =>
    svg("circle", { cx, cy, r: unit * Math.min(4, Math.sqrt((endMs - startMs) / 300) + 0.1) });
  const outside = shown.filter(([, , x, y]) => x < 0 || y < 0 || x > width || y > height).length;
  const counted = `${shown.length < fixations.length ? "The last " : ""}${plural(shown.length, "fixation")}`;
  return h(
    "figure.scanpath",
    svg(
      "svg",
      {
        viewBox: `0 0 ${width} ${height}`,
        role: "img",
        "aria-label": `Scanpath of ${plural(shown.length, "fixation")}`,
      },
      areas,
      svg("polyline", { points: shown.map((fixation) => fixation.slice(2)).join(" ") }),
      shown.map(dot),
    ),
    h(
      "figcaption",
      legend(
        ["accent.wash", "Question"],
        ["warm.wash", "Choices"],
        [
          "alarm",
          shown.length ? `${counted}, larger if longer${outside ? `; ${outside} off screen` : ""}` : "No fixations",
        ],
      ),
    ),
  );
}

export function gazeImage({ ink }) {
  const canvas = h("canvas", { width: ink[0].length, height: ink.length });
  const pixels = Uint8ClampedArray.from(ink.flat().flatMap((depth) => [255, 255 - depth, 255 - depth, 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
  return h(
    "figure.gaze-image",
    h("img", { src: canvas.toDataURL(), alt: "Gaze as red dots on white" }),
    h("figcaption.aside", `What the CNN sees: the whole task, ${canvas.width} pixels square.`),
  );
}
