// Finds a value's definition and uses in printed IR. Regions reuse names, so its scope is found by indentation.

const IS_LABEL = /^\s*(\^|[\w$.-]+:)/;

function indentOf(line) {
  return line.search(/\S/);
}

/** Whether `line` is outside the region that a line at `indent` opens. */
function leaves(line, indent) {
  return indentOf(line) >= 0 && indentOf(line) <= indent && !IS_LABEL.test(line) && !/^\s*\]/.test(line);
}

/** The lines that open the regions around `line`, outermost first. */
function openers(lines, line) {
  const found = /\{$/.test(lines[line]) ? [line] : [];
  let indent = indentOf(lines[line]) + (IS_LABEL.test(lines[line]) ? 1 : 0);
  for (let at = line - 1; at >= 0 && indent > 0; at--) {
    if (!leaves(lines[at], indent - 1)) continue;
    found.unshift(at);
    indent = indentOf(lines[at]);
  }
  return found;
}

/** For the value `token` on `line`: the line that defines it, the lines that use it, and its name. */
export function findValue(lines, line, token) {
  const name = token.split("#")[0];
  const mention = new RegExp(`${name.replace(/[$.]/g, "\\$&")}(?![\\w$.-])`);
  const isResult = (text) => mention.test(/^\s*%[^=(]*=/.exec(text)?.[0] ?? "");
  for (const opener of openers(lines, line)) {
    const indent = indentOf(lines[opener]);
    let definition = mention.test(lines[opener]) && !isResult(lines[opener]) ? opener : -1;
    const mentions = [];
    for (let at = opener + 1; at < lines.length && !leaves(lines[at], indent); at++) {
      const text = lines[at];
      if (!text.includes(name) || !mention.test(text)) continue;
      const defines = IS_LABEL.test(text) ? indentOf(text) === indent : indentOf(text) === indent + 2 && isResult(text);
      if (defines && definition < 0) definition = at;
      else mentions.push(at);
    }
    if (definition >= 0) return { name, definition, uses: mentions };
  }
  return null;
}
