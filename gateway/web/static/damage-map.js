// A flight's map, on which a spot leads to the frames that show it.
import { call, report } from "./api.js";
import { on, pathOf, svg } from "./dom.js";
import { fetchPage } from "./live.js";
import { MapView } from "./map-view.js";

const [MAX_NAMED_ZONES, MAX_FRAMES] = [40, 12];
const ringsOf = ({ type, coordinates }) => (type === "Polygon" ? coordinates : coordinates.flat());

customElements.define("damage-map", class extends HTMLElement {
  connectedCallback() {
    this.load().catch(report);
  }

  async load() {
    const path = `/v1/surveys/${this.dataset.survey}/map`;
    const [{ features }, { frames }] = await Promise.all([call("GET", `${path}.geojson`), call("GET", path)]);
    const kinds = Map.groupBy(features, ({ properties }) => properties.kind);
    const of = (kind) => kinds.get(kind) ?? [];
    const extent = [...of("seen"), ...of("unseen")].flatMap(({ geometry }) => ringsOf(geometry).flat());
    const view = (this.view = new MapView(this.querySelector(".viewport"), extent, 0.04, 1));
    const shapeOf = (style, members) => {
      const rings = members.flatMap(({ geometry }) => ringsOf(geometry));
      return svg("path", { class: style, d: pathOf(rings.map((ring) => ring.map((at) => view.inMetres(at)))) });
    };

    const damage = new Map(JSON.parse(this.dataset.colours).map(([label, colour]) => {
      const own = of("damage").filter(({ properties }) => properties.label === label);
      return [label, shapeOf(`damage ${colour}`, own)];
    }));
    this.footprints = frames.filter(({ location }) => location.geometry).map(({ analysis, location }) => {
      return { analysis, shape: shapeOf("footprint", [location]) };
    });
    const zones = of("zone").map((zone) => [zone.properties.zone, shapeOf("zone", [zone])]);
    view.scene.append(svg(
      "svg",
      { viewBox: `0 0 ${view.widthM} ${view.heightM}`, "aria-hidden": true },
      shapeOf("unseen-ground", of("unseen")), shapeOf("seen", of("seen")), shapeOf("treat", of("treat")),
      ...damage.values(), ...zones.map(([, shape]) => shape), ...this.footprints.map(({ shape }) => shape),
    ));
    this.spot = svg("circle", { class: "spot", r: 0 });
    const names = zones.length > MAX_NAMED_ZONES ? [] : zones.map((zone) => this.nameTag(...zone));
    view.scene.append(svg("svg", { "aria-hidden": true }, ...names, this.spot));

    view.onTap = (point) => this.showFrames(point).catch(report);
    view.element.addEventListener("keydown", (event) => event.key === "Enter" && event.target === view.element && view.onTap(view.view));
    on("change", "input", (box) => damage.get(box.value).classList.toggle("off", !box.checked), this);
  }

  nameTag(name, shape) {
    const { x, y, width, height } = shape.getBBox();
    const { widthM, heightM } = this.view;
    return svg("text", { x: `${(100 * (x + width / 2)) / widthM}%`, y: `${(100 * (y + height / 2)) / heightM}%` }, name);
  }

  async showFrames(point) {
    const ground = new DOMPoint(point.x * this.view.widthM, point.y * this.view.heightM);
    const seeing = (this.seeing = this.footprints.filter(({ shape }) => shape.isPointInFill(ground)));
    for (const each of this.footprints) each.shape.classList.toggle("chosen", seeing.includes(each));
    for (const [name, value] of [["cx", `${100 * point.x}%`], ["cy", `${100 * point.y}%`], ["r", 6]]) this.spot.setAttribute(name, value);
    const pages = await Promise.all(seeing.slice(0, MAX_FRAMES).map(({ analysis }) => fetchPage(`/photos/${analysis}/tile`)));
    if (seeing !== this.seeing) return;
    const status = this.querySelector("[role=status]");
    status.textContent = seeing.length ? status.dataset.some : status.dataset.none;
    this.querySelector("ul").replaceChildren(...pages.map((page) => page.querySelector("li")));
  }
});
