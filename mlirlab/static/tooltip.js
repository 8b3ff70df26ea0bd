// What hovering says about a value, an op or a pass.
import { clamp, fill, h, plural } from "./dom.js";
import { highlight } from "./highlight.js";
import { findValue } from "./values.js";

const HOVER_MILLISECONDS = 400;

export class Tooltip {
  constructor(host) {
    this.host = host;
    this.element = h(".ml-tooltip", { role: "tooltip", hidden: true });
    host.append(this.element);
    for (const name of ["keydown", "pointerdown", "wheel"])
      host.addEventListener(name, () => this.hide(), { passive: true });
  }

  /** While the pointer rests on `selector` inside `area`, show what `explain(element)` promises. */
  watch(area, selector, explain) {
    area.addEventListener("pointerleave", () => this.hide());
    area.addEventListener("pointermove", (event) => {
      const target = event.target.closest(selector);
      if (target === this.target) return;
      this.hide();
      if (!target) return;
      this.target = target;
      const content = explain(target);
      this.timer = setTimeout(async () => this.show(target, await content), HOVER_MILLISECONDS);
    });
  }

  show(target, content) {
    if (!content || target !== this.target || !target.isConnected) return;
    fill(this.element, content);
    Object.assign(this.element.style, { left: 0, top: 0 });
    this.element.hidden = false;
    const [host, near, own] = [this.host, target, this.element].map((each) => each.getBoundingClientRect());
    const below = near.bottom + own.height + 8 < host.bottom;
    this.element.style.left = `${clamp(near.left - host.left, 4, host.width - own.width - 6)}px`;
    this.element.style.top = `${(below ? near.bottom + 4 : near.top - own.height - 6) - host.top}px`;
  }

  hide() {
    if (!this.target) return;
    clearTimeout(this.timer);
    this.target = null;
    this.element.hidden = true;
    this.host.querySelectorAll(".ml-same").forEach((each) => each.classList.remove("ml-same"));
  }
}

/** Explain the values and ops of a code view. */
export function explainCode(tooltip, code, answers) {
  tooltip.watch(code.element, "[data-line] .t-value, [data-line] .t-op", async (token) => {
    const { lines, language } = code.shown;
    if (token.matches(".t-op")) {
      const name = token.textContent.replaceAll('"', "");
      const { description } = language === "mlir" ? await answers.get("op", name) : {};
      return description && [h("b", {}, name), prose(description)];
    }
    const line = Number(token.closest("[data-line]").dataset.line);
    const value = /^(mlir|llvm-ir)$/.test(language) && findValue(lines, line, token.textContent);
    if (!value) return null;
    const involved = new Set([value.definition, ...value.uses]);
    for (const other of code.element.querySelectorAll("[data-line] .t-value")) {
      const isSame = other.textContent.split("#")[0] === value.name;
      if (isSame && involved.has(Number(other.closest("[data-line]").dataset.line))) other.classList.add("ml-same");
    }
    const definition = h("code");
    definition.innerHTML = highlight(lines[value.definition].trim().slice(0, 240), language);
    const listed =
      value.uses
        .slice(0, 8)
        .map((use) => use + 1)
        .join(", ") + (value.uses.length > 8 ? ", …" : "");
    const uses = value.uses.length ? `Used on ${plural(value.uses.length, "line")}: ${listed}.` : "Never used.";
    return [definition, h("p", {}, `Defined on line ${value.definition + 1}. ${uses}`)];
  });
}

/** A paragraph, with what stands in backticks as code. */
export function prose(text) {
  return h(
    "p",
    {},
    text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part)),
  );
}
