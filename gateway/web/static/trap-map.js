// Each trap as a pin whose shape is its trend, and whose size grows with last week's catch.
import { dataIn, html } from "./dom.js";
import { MapView } from "./map-view.js";

const MAX_NAMED = 12;

customElements.define("trap-map", class extends HTMLElement {
  connectedCallback() {
    const { pins, states } = dataIn(this.querySelector("script"));
    const view = new MapView(this.querySelector(".viewport"), pins.map(({ at }) => at), 0.35, 200);
    const most = pins.reduce((high, pin) => Math.max(high, pin.catch), 1);
    const isFew = pins.length <= MAX_NAMED;
    view.scene.append(...pins.toReversed().map((pin) => {
      const [x, y] = view.inMetres(pin.at);
      const title = [pin.name, states[pin.state], pin.catch].filter((fact) => fact !== null).join(" · ");
      const symbol = html("i", { class: `pin ${pin.state}` });
      // By keyboard, the list of traps is a better way to reach one of many.
      const link = html("a", { href: `/traps/${pin.id}`, title, draggable: false, tabindex: isFew ? 0 : -1 }, symbol, html("span", {}, pin.name));
      symbol.style.fontSize = `${(isFew ? 14 : 7) + 12 * Math.sqrt(pin.catch / most)}px`;
      Object.assign(link.style, { left: `${(100 * x) / view.widthM}%`, top: `${(100 * y) / view.heightM}%` });
      return link;
    }));
    view.onChange = () => this.classList.toggle("named", pins.length / view.view.zoom ** 2 <= MAX_NAMED);
    view.onTap = (_, { target }) => target.closest("a")?.click();
  }
});
