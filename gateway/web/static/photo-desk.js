// The photo page: layers, the previous photo, choosing a finding, and reviewing it.
import { call, report } from "./api.js";
import { dataIn, on } from "./dom.js";
import { boxBetween, drawBox, fixBox, traceOutline } from "./gestures.js";
import { refresh } from "./live.js";
import { PhotoView, cornersOf } from "./photo-view.js";
import { arrowOf } from "./viewport.js";

const byId = (id) => document.getElementById(id);
const certaintyOf = ({ score, species_score }) => Math.min(score, species_score ?? 1);

customElements.define("photo-desk", class extends HTMLElement {
  saving = Promise.resolve();
  unsaved = 0;

  connectedCallback() {
    if (!byId("current")) return;
    const analysis = dataIn(byId("analysis"));
    const { labels, called, special, colours } = dataIn(byId("names"));
    this.names = new Map([...labels.map((label, n) => [label, called[n]]), ...Object.entries(special)]);
    this.colours = colours;
    this.view = new PhotoView(byId("current"), analysis, this);
    this.view.onTap = (point) => this.choose(this.view.findingAt(point)?.id);
    this.view.onChange = (isEcho) => isEcho || this.previous?.show(this.view.view, true);
    on("click", "[data-do]", (button) => this[button.dataset.do](button), this);
    on("change", "[data-layer]", (box) => this.showLayer(box.dataset.layer, box.checked), this);
    if ("editable" in this.dataset) this.allowReviews(analysis.pack);
    this.choose(location.hash.slice(1), true);
  }

  allowReviews({ name, digest }) {
    this.view.onPress = (point, event) => (event.shiftKey ? null : this.dragFrom(point));
    this.view.element.addEventListener("keydown", (event) => this.shapeByKey(event));
    this.addEventListener("submit", (event) => event.target.matches("#drawing, #verdict") && event.preventDefault());
    byId("verdict").onsubmit = ({ target }) => this.judge({ action: "relabel", label: target.label.value });
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    const { label } = byId("drawing");
    label.value = localStorage.getItem(`label ${name}`) ?? (label.value || [...this.names.values()][0]);
    label.onchange = () => localStorage.setItem(`label ${name}`, label.value);
    if (!digest) this.draw(this.querySelector("[data-do=draw]")); // it was sent to be labelled
  }

  get chosen() {
    return this.view.visible.find(({ id }) => id === this.chosenId);
  }

  get canFix() {
    return "editable" in this.dataset && this.dataset.task === "boxes" && this.chosen?.layer !== "removed";
  }

  choose(id, isZoomed = false) {
    this.chosenId = id;
    const [{ chosen }, status] = [this, byId("chosen")];
    this.view.mark(chosen && (chosen.polygons?.[0] ?? cornersOf(chosen.box)), this.canFix);
    const words = status.dataset;
    const facts = chosen && [this.view.nameOf(chosen), words[chosen.layer], chosen.isChecked ? words.checked : `${words.score} ${certaintyOf(chosen).toFixed(2)}`];
    status.textContent = facts?.filter(Boolean).join(" · ") ?? words.none;
    if (byId("verdict")) byId("verdict").hidden = !chosen;
    if (chosen && isZoomed) this.view.zoomTo(chosen);
  }

  step(way) {
    const order = this.view.visible.sort((a, b) => certaintyOf(a) - certaintyOf(b));
    const at = order.indexOf(this.chosen);
    this.choose(order.at(at < 0 ? Math.min(way, 0) : (at + way) % order.length)?.id, true);
    this.isStepping = this.chosenId;
  }

  forward = () => this.step(1);
  back = () => this.step(-1);
  confirm = () => this.judge({ action: "confirm" });
  dismiss = () => this.judge({ action: "remove" });
  confirmAll = () => this.save({ action: "confirm" });

  showLayer(layer, isShown) {
    for (const view of [this.view, this.previous].filter(Boolean)) {
      view.hiddenLayers[isShown ? "delete" : "add"](layer);
      view.draw();
    }
    this.choose(this.chosenId);
  }

  async compare(button) {
    const element = byId("previous");
    element.hidden = !element.hidden;
    button.ariaPressed = String(!element.hidden);
    if (this.previous) return;
    const analysis = await call("GET", `/v1/analyses/${this.dataset.previous}`).catch(report);
    if (!analysis || this.previous) return;
    element.querySelector("time").textContent = analysis.photo.taken_at.slice(0, 16).replace("T", " ");
    this.previous = new PhotoView(element, analysis, this);
    this.previous.hiddenLayers = this.view.hiddenLayers;
    this.previous.draw();
    this.previous.show(this.view.view, true);
    this.previous.onChange = (isEcho) => isEcho || this.view.show(this.previous.view, true);
  }

  draw(button) {
    this.isDrawing = this.view.element.classList.toggle("drawing");
    button.ariaPressed = String(this.isDrawing);
    byId("drawing").hidden = !this.isDrawing;
    this.view.element.focus({ preventScroll: true });
  }

  dragFrom(point) {
    const restore = () => this.choose(this.chosenId);
    const fix = this.chosen && this.canFix && fixBox(this.view, this.chosen.box, point, (shape) => this.fix(shape), restore);
    if (fix || !this.isDrawing) return fix || null;
    return (this.dataset.task === "boxes" ? drawBox : traceOutline)(this.view, point, (shape) => this.add(shape), restore);
  }

  shapeByKey(event) {
    const [{ view, chosen }, arrow] = [this, arrowOf(event)];
    if (event.key === "Enter" && event.target === view.element && this.isDrawing) {
      const [[x, y], half] = [view.inPixels(view.view), 3 * view.reach];
      const box = boxBetween(view, [x - half, y - half], [x + half, y + half]);
      this.add(this.dataset.task === "boxes" ? { box } : { polygon: cornersOf(box) }, true);
    } else if (arrow && (event.shiftKey || event.altKey) && chosen && this.canFix) {
      event.preventDefault();
      const [x0, y0, x1, y1] = chosen.box;
      const [right, down] = arrow.map((way) => (way * view.reach) / 2);
      chosen.box = boxBetween(view, event.altKey ? [x0, y0] : [x0 + right, y0 + down], [x1 + right, y1 + down]) ?? chosen.box;
      this.choose(chosen.id);
      // One review for a held key, and not one for each step.
      view.element.onkeyup = () => {
        view.element.onkeyup = null;
        this.fix({ box: chosen.box }, chosen.id);
      };
    }
  }

  async add(shape, thenChoose = false) {
    if (!byId("drawing").reportValidity()) return this.choose();
    this.chosenId = null;
    const known = new Set(this.view.findings.map(({ id }) => id));
    await this.save({ action: "add", label: byId("drawing").label.value, ...shape });
    if (thenChoose) this.choose(this.view.findings.find(({ id }) => !known.has(id))?.id);
  }

  fix(shape, finding = this.chosenId) {
    this.save({ action: "confirm", finding, ...shape });
  }

  // Someone who is stepping through the findings is taken on to the next.
  judge(verdict) {
    const finding = this.chosenId;
    if (this.isStepping === finding) this.step(1);
    this.view.element.focus({ preventScroll: true });
    this.save({ ...verdict, finding });
  }

  // In the order made, since a later review of a finding wins.
  save(review) {
    this.unsaved++;
    const send = async () => this.view.update(await call("POST", `/v1/analyses/${this.view.id}/reviews`, review));
    this.saving = this.saving.then(send).catch(report).then(() => {
      this.choose(this.chosenId);
      if (!--this.unsaved) refresh().catch(report);
    });
    return this.saving;
  }
});
