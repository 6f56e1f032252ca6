// A small sign for each kind of data.
import { svg } from "./dom.js";
import { SOFT, colourOf, css } from "./paint.js";

const dot = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

// Each part is a colour's place (or none, for grey), a line's width and a path.
const PARTS = {
  circles: [[1, 4, dot(24, 24, 15)], [0, 8, dot(24, 24, 3)]],
  xor: [[1, 7, "M30 12h6v6h-6zM12 30h6v6h-6z"], [0, 7, "M12 12h6v6h-6zM30 30h6v6h-6z"]],
  spirals: [[1, 3, "M22 22a4 4 0 0 1 9 2a9.5 9.5 0 0 1-19 0a14 14 0 0 1 21-13"],
    [0, 3, "M26 26a4 4 0 0 1-9-2a9.5 9.5 0 0 1 19 0a14 14 0 0 1-21 13"]],
  blobs: [[1, 8, dot(14, 16, 2)], [0, 8, dot(33, 14, 2)], [2, 8, dot(34, 32, 2)], [3, 8, dot(16, 34, 2)]],
  curve: [[1, 3.5, "M8 34C14 8 20 18 24 25S34 38 40 13"]],
  course: [[null, 2, "M10 12h28v24H10zM10 20h28M10 28h28M19 12v24M28 12v24"], [0, 3, "M32 16h2M32 24h2M32 32h2"]],
  drawn: [[null, 2.5, "M19 30l2-8L33 10l6 6l-12 12zM30 13l6 6"], [1, 6, "M11 30v0"], [0, 6, "M17 38v0"]],
  file: [[null, 2.5, "M13 9h15l7 7v23H13z"], [1, 3, "M24 33V21M19 25l5-5l5 5"]],
};

export const DATASETS = Object.keys(PARTS);

export function dataIcon(name) {
  const paths = PARTS[name].map(([place, width, d]) =>
    svg("path", { d, stroke: place === null ? SOFT : css(colourOf(place)), "stroke-width": width }));
  const style = { fill: "none", "stroke-linecap": "round", "stroke-linejoin": "round" };
  return svg("svg", { viewBox: "0 0 48 48", ...style }, ...paths);
}
