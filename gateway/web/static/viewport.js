// Pan and zoom by mouse, touch and keys. Panning only slides a finished layer, so its cost does not
// depend on what the scene holds.

const TAP_PX = 5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const FACTORS = { "+": 1.6, "=": 1.6, "-": 0.625, 0: 0 };

export const arrowOf = (event) => ARROWS[event.key];
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewport {
  // The point of the scene that is in the middle, as shares of its sides.
  view = { zoom: 1, x: 0.5, y: 0.5 };
  pointers = new Map();
  onChange = () => {};
  onTap = () => {};
  // May claim a drag, by returning its move(point), end() and cancel().
  onPress = () => null;

  constructor(element, aspect, maxZoom) {
    Object.assign(this, { element, aspect, maxZoom, scene: element.querySelector(".scene") });
    new ResizeObserver(() => {
      this.size = { width: element.clientWidth, height: element.clientHeight };
      this.show(this.view);
    }).observe(element);
    element.addEventListener("pointerdown", (event) => this.press(event));
    element.addEventListener("pointermove", (event) => this.move(event));
    element.addEventListener("pointerup", (event) => this.release(event));
    element.addEventListener("pointercancel", (event) => this.release(event));
    element.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    element.addEventListener("keydown", (event) => this.key(event));
    for (const button of element.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.zoomAbout(this.view, Number(button.dataset.zoom));
    }
  }

  show({ zoom, x, y }, isEcho = false) {
    this.view = { zoom, x, y };
    if (!this.size?.width) return;
    const { width, height } = this.size;
    zoom = clamp(zoom, 1, this.maxZoom);
    this.width = zoom * Math.min(width, height * this.aspect);
    this.height = this.width / this.aspect;
    const inside = (share, margin) => (margin > 0.5 ? 0.5 : clamp(share, margin, 1 - margin));
    this.view = { zoom, x: inside(x, width / 2 / this.width), y: inside(y, height / 2 / this.height) };
    const [left, top] = [width / 2 - this.view.x * this.width, height / 2 - this.view.y * this.height];
    Object.assign(this.scene.style, {
      width: `${this.width}px`,
      height: `${this.height}px`,
      transform: `translate(${Math.round(left)}px, ${Math.round(top)}px)`,
    });
    this.element.classList.toggle("zoomed", zoom > 1);
    this.onChange(isEcho);
  }

  pointAt({ clientX, clientY }) {
    const { left, top } = this.scene.getBoundingClientRect();
    return { x: (clientX - left) / this.width, y: (clientY - top) / this.height };
  }

  panBy(right, down) {
    const { zoom, x, y } = this.view;
    this.show({ zoom, x: x + right / this.width, y: y + down / this.height });
  }

  zoomAbout(point, factor) {
    const zoom = clamp(this.view.zoom * factor, 1, this.maxZoom);
    const towards = (axis) => point[axis] + ((this.view[axis] - point[axis]) * this.view.zoom) / zoom;
    this.show({ zoom, x: towards("x"), y: towards("y") });
  }

  press(event) {
    if (event.button || event.target.closest("button")) return;
    this.element.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event);
    const isAlone = this.pointers.size === 1;
    this.drag?.cancel();
    this.drag = isAlone ? this.onPress(this.pointAt(event), event) : null;
    this.tap = isAlone ? event : null;
  }

  move(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before || (this.tap && apart(event, this.tap) < TAP_PX)) return;
    const other = [...this.pointers.values()].find((each) => each !== before);
    this.pointers.set(event.pointerId, event);
    this.tap = null;
    if (this.drag) return this.drag.move(this.pointAt(event));
    if (!other) return this.panBy(before.clientX - event.clientX, before.clientY - event.clientY);
    const middle = (one) => ({ clientX: (one.clientX + other.clientX) / 2, clientY: (one.clientY + other.clientY) / 2 });
    this.panBy((before.clientX - event.clientX) / 2, (before.clientY - event.clientY) / 2);
    this.zoomAbout(this.pointAt(middle(event)), apart(event, other) / (apart(before, other) || 1));
  }

  release(event) {
    if (!this.pointers.delete(event.pointerId)) return;
    const isLifted = event.type === "pointerup";
    if (isLifted && !this.tap) this.drag?.end();
    else this.drag?.cancel();
    if (isLifted && this.tap) this.onTap(this.pointAt(event), this.tap);
    this.drag = this.tap = null;
  }

  // In a page that scrolls, the wheel zooms only once the user has turned to the picture.
  wheel(event) {
    if (!event.ctrlKey && !this.element.matches("[data-wheel], :focus-within")) return;
    event.preventDefault();
    this.zoomAbout(this.pointAt(event), Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)));
  }

  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (arrowOf(event) && !event.shiftKey) this.panBy(...arrowOf(event).map((way) => 60 * way));
    else if (event.key in FACTORS) this.zoomAbout(this.view, FACTORS[event.key]);
    else return;
    event.preventDefault();
  }
}

const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
