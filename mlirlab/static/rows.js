// The rows of a code view. Each is `{old, now}` with a line of either text or both, or a fold `{from, to}`.

const CONTEXT_LINES = 3;

/** The rows of a diff, over the lines `first` to `last` of the new text. Folds that start in `opened` stay open. */
export function diffRows(changes, [first, last], lineCount, split, opened) {
  const rows = [];
  let position = first;
  const unchanged = (end, shift, isLast) => {
    const from = position + (rows.length ? CONTEXT_LINES : 0);
    const to = end - (isLast ? 0 : CONTEXT_LINES);
    const folded = to - from > 2 && !(isLast && !rows.length) && !opened.has(from);
    for (let now = position; now < end; now++) {
      if (folded && now === from) {
        rows.push({ from, to });
        now = to - 1;
      } else rows.push({ old: now + shift, now });
    }
  };
  const whole = first === 0 && last === lineCount - 1;
  let shift = 0;
  for (const [oldStart, oldEnd, start, end] of changes) {
    if (whole || (end > first && start <= last)) {
      const [from, to] = [Math.max(start, first), Math.min(end, last + 1)];
      // Where a change reaches past the function, its old lines are shared out in proportion.
      const oldAt = (now) => oldStart + Math.round(((now - start) * (oldEnd - oldStart)) / (end - start));
      const [oldFrom, oldTo] = [from > start ? oldAt(from) : oldStart, to < end ? oldAt(to) : oldEnd];
      unchanged(from, shift, false);
      changedRows(rows, oldFrom, oldTo - oldFrom, from, to - from, split);
      position = to;
    } else if (start > last) break;
    shift = oldEnd - end;
  }
  unchanged(last + 1, shift, true);
  return rows;
}

function changedRows(rows, old, removed, now, added, split) {
  const paired = removed === added;
  if (split) {
    for (let i = 0; i < Math.max(removed, added); i++) {
      rows.push({ old: i < removed ? old + i : null, now: i < added ? now + i : null, changed: true, paired });
    }
    return;
  }
  for (let i = 0; i < removed; i++) rows.push({ old: old + i, now: null, changed: true, other: paired && now + i });
  for (let i = 0; i < added; i++) rows.push({ old: null, now: now + i, changed: true, other: paired && old + i });
}

/** For each line of the new text: 1 if it was added, 2 if lines were removed above it. */
export function changeMarks(changes, lineCount) {
  const marks = new Uint8Array(lineCount + 1);
  for (const [, , start, end] of changes) {
    if (start === end) marks[start] = 2;
    else marks.fill(1, start, end);
  }
  return marks;
}
