// The box around a stepper or a comparison: keys, visibility, and its place in a notebook.
import { h } from "./dom.js";
import { Tooltip } from "./tooltip.js";

export class Frame {
  constructor(answers, label) {
    this.answers = answers;
    // The attribute keeps JupyterLab's own shortcuts away from keys pressed in here.
    const attributes = {
      tabindex: -1,
      role: "group",
      "aria-label": label,
      "data-lm-suppress-shortcuts": "true",
      hidden: true,
    };
    this.element = h(".mlirlab", attributes);
    this.tooltip = new Tooltip(this.element);
    this.element.addEventListener("keydown", (event) => this.keyDown(event));
    this.watcher = new IntersectionObserver((entries) => {
      this.visible = entries.at(-1).isIntersecting;
      answers.pump();
    });
    this.watcher.observe(this.element);
    // A widget is drawn before it is put on the page.
    this.sizeWatcher = new ResizeObserver(() => {
      if (this.element.hidden || this.output) return;
      this.appear();
      answers.changed();
    });
    this.sizeWatcher.observe(this.element);
  }

  /** Show the frame in place of the saved account of the stages, which is the cell's next output. */
  appear() {
    this.element.hidden = false;
    this.output ??= this.element.closest(".jp-OutputArea-child, .output_area, .output_container");
    this.output?.classList.toggle("mlirlab-live", true);
  }

  mount(parent) {
    parent.append(this.element);
    this.answers.views.add(this);
    this.answers.draw();
  }

  unmount() {
    this.answers.views.delete(this);
    this.watcher.disconnect();
    this.sizeWatcher.disconnect();
    this.output?.classList.remove("mlirlab-live");
  }

  keyDown(event) {
    const typing = event.target.matches("textarea, select, input:not([type=range])");
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    const arrow = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!event.defaultPrevented && !modified && (!typing || event.key === "Escape")) {
      if (arrow && !event.shiftKey) this.steppedBy(event).step(arrow);
      if (arrow || this.pressed?.(event)) event.preventDefault();
    }
    if (event.defaultPrevented || typing) event.stopPropagation();
  }
}
