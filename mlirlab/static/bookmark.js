// Where a cell's stepper stood, so that editing the cell and running it again comes back to the same pass.

const bookmarks = new WeakMap(); // By output area, which outlives the outputs of each run.

export class Bookmark {
  /** `output` is the element of the cell's output that holds the stepper. */
  constructor(output) {
    const area = output.parentElement;
    if (!bookmarks.has(area)) bookmarks.set(area, []);
    this.mark = bookmarks.get(area)[[...area.children].indexOf(output)] ??= {};
    this.sought = { ...this.mark };
  }

  /** Move a new stepper to the marked pass once that has run, unless it has moved already; then keep the mark on it. */
  update({ place, text, side }) {
    const named = ({ name, phase }) =>
      place.rows.flatMap((row, i) => (row.name === name && row.phase === phase ? [i] : []));
    const { row, occurrence, view } = this.sought ?? {};
    if (view) [text.mode, side.chosen] = view;
    this.sought &&= { row, occurrence };
    if (row && !place.wantedIndex) {
      const index = named(row)[occurrence];
      if (index === undefined && place.remaining) return;
      place.wantedIndex = index ?? 0;
    }
    this.sought = null;
    if (place.pipeline !== "0" || place.row.error) return;
    const tab = side.chosen === "pipeline" ? "cfg" : side.chosen;
    Object.assign(this.mark, {
      row: place.row,
      occurrence: named(place.row).indexOf(place.index),
      view: [text.mode, tab],
    });
  }
}
