// Op counts by dialect: for one stage as a line of text, and across the pipeline as bars.
import { fill, h, isNew } from "./dom.js";

const CHARTED_STAGES = 200;
const DIALECT_COLOURS = {
  toy: "#d1669b",
  affine: "#e08e3c",
  linalg: "#3fa66b",
  scf: "#d4b13a",
  cf: "#a5835f",
  arith: "#5b93e0",
  memref: "#35aab0",
  tensor: "#8fbf4d",
  vector: "#e0625a",
  llvm: "#8f76d8",
  func: "#98a1ad",
  gpu: "#6aa814",
  instructions: "#67707e",
};

function swatchColour(dialect) {
  const hue = [...dialect].reduce((sum, character) => (sum * 31 + character.charCodeAt(0)) % 360, 7);
  return Object.hasOwn(DIALECT_COLOURS, dialect) ? DIALECT_COLOURS[dialect] : `hsl(${hue} 45% 58%)`;
}

function swatch(dialect) {
  return h("i.ml-swatch", { style: `background:${swatchColour(dialect)}` });
}

/** A map of dialect to op count, the largest first. */
function byDialect(summary, language) {
  const totals = new Map();
  for (const [name, count] of Object.entries(summary?.counts ?? {})) {
    const dialect = language === "mlir" ? name.split(".")[0] : "instructions";
    totals.set(dialect, (totals.get(dialect) ?? 0) + count);
  }
  return new Map([...totals].sort((a, b) => b[1] - a[1]));
}

/** Each dialect's count, and how it differs from the summary `before`. */
export function countChips(summary, before, language) {
  const [now, then] = [summary, before].map((each) => byDialect(each, language));
  return [...new Set([...now.keys(), ...then.keys()])].map((dialect) => {
    const count = now.get(dialect) ?? 0;
    const change = before?.counts ? count - (then.get(dialect) ?? 0) : 0;
    const delta =
      change &&
      h(
        change > 0 ? "span.ml-more-ops" : "span.ml-fewer-ops",
        {},
        `${change > 0 ? "+" : "−"}${Math.abs(change).toLocaleString("en")}`,
      );
    return h("span.ml-count", {}, swatch(dialect), `${dialect} `, h("b", {}, count.toLocaleString("en")), delta);
  });
}

export class Chart {
  constructor(place) {
    this.place = place;
    this.element = h(".ml-chart", { role: "figure", "aria-label": "Ops by dialect at each stage" });
  }

  draw() {
    const { place } = this;
    const current = place.content();
    const changed = place.changed.filter((index) => place.rows[index].language !== "ast");
    const start = Math.max(0, changed.indexOf(current) - CHARTED_STAGES / 2);
    const stages = changed.slice(start, start + CHARTED_STAGES);
    const summaries = stages.map((index) => place.answers.peek(...place.about("summary", index)));
    if (!isNew(this, "bars", current, ...summaries)) return;
    const totals = stages.map((index, at) => byDialect(summaries[at], place.rows[index].language));
    const sums = totals.map((each) => [...each.values()].reduce((a, b) => a + b, 0));
    const dialects = [...new Set(totals.flatMap((each) => [...each.keys()]))];
    const most = Math.max(1, ...sums);
    const bars = stages.map((index, at) => {
      const segments = dialects
        .filter((dialect) => totals[at].has(dialect))
        .map((dialect) => {
          const count = totals[at].get(dialect);
          return h("i", {
            title: `${dialect}: ${count}`,
            style: `width:${(100 * count) / most}%;background:${swatchColour(dialect)}`,
          });
        });
      const parts = [
        h("span", {}, place.rows[index].name),
        h(".ml-bar", {}, segments),
        h("b", {}, summaries[at] ? `${sums[at]}` : ""),
      ];
      return h(".ml-bar-row", { "aria-current": index === current && "true", onclick: () => place.go(index) }, parts);
    });
    fill(
      this.element,
      h(
        ".ml-legend",
        {},
        dialects.map((dialect) => h("span", {}, swatch(dialect), dialect)),
      ),
      bars,
    );
  }
}
