// In a reopened notebook the widget's model is gone. The stages are here, so its output need not complain.
if (!customElements.get("mlirlab-saved")) {
  class Saved extends HTMLElement {
    connectedCallback() {
      const outputs = this.closest(".jp-OutputArea")?.querySelectorAll(".jp-OutputArea-output.lm-Panel") ?? [];
      const isComplaint = (node) =>
        !node.children.length && /^(Error displaying|Loading) widget/.test(node.textContent);
      const tidy = () => [...outputs].filter(isComplaint).forEach((node) => node.replaceChildren());
      this.watcher = new MutationObserver(tidy);
      outputs.forEach((node) => this.watcher.observe(node, { childList: true }));
      tidy();
    }

    disconnectedCallback() {
      this.watcher.disconnect();
    }
  }
  customElements.define("mlirlab-saved", Saved);
}
