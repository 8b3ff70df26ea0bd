customElements.get("mlirlab-saved") || customElements.define("mlirlab-saved", class extends HTMLElement {
  connectedCallback() {
    const area = this.closest(".jp-OutputArea");
    const tidy = () => area.querySelectorAll(".jp-OutputArea-output.lm-Panel").forEach((output) => {
      if (!output.firstElementChild && /^(Error displaying|Loading) widget/.test(output.textContent)) output.textContent = "";
    });
    if (!area) return;
    this.watcher = new MutationObserver(tidy);
    area.querySelectorAll(".jp-OutputArea-output.lm-Panel").forEach((output) => this.watcher.observe(output, { childList: true }));
    tidy();
  }
  disconnectedCallback() {
    this.watcher?.disconnect();
  }
});
