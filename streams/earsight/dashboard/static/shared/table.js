// Tables, whose order is in the address.

import { setParams } from "./address.js";
import { h } from "./dom.js";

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
