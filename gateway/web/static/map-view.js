// A viewport on the ground, in metres with north up. It has no base map, so it fetches nothing.
import { Viewport } from "./viewport.js";

const M_PER_DEGREE = 111_195;
const MAX_BAR_PX = 110;

export class MapView extends Viewport {
  // Around the given longitudes and latitudes, with a margin as a share of their extent.
  constructor(element, places, margin, minSideM) {
    const range = (axis) => places.reduce(([low, high], at) => [Math.min(low, at[axis]), Math.max(high, at[axis])], [Infinity, -Infinity]);
    const [[west, east], [south, north]] = [range(0), range(1)];
    const eastM = M_PER_DEGREE * Math.cos(((south + north) / 2) * (Math.PI / 180));
    const aspect = element.clientWidth / element.clientHeight;
    const widthM = (1 + 2 * margin) * Math.max((east - west) * eastM, (north - south) * M_PER_DEGREE * aspect, minSideM);
    super(element, aspect, 40);
    Object.assign(this, { widthM, heightM: widthM / aspect, eastM, middle: [(west + east) / 2, (south + north) / 2] });
  }

  // From the scene's top left corner.
  inMetres([longitude, latitude]) {
    const x = this.widthM / 2 + (longitude - this.middle[0]) * this.eastM;
    const y = this.heightM / 2 - (latitude - this.middle[1]) * M_PER_DEGREE;
    return [x, y].map((metres) => Math.round(1000 * metres) / 1000);
  }

  show(...view) {
    super.show(...view);
    const mostM = (MAX_BAR_PX * this.widthM) / this.width;
    const power = 10 ** Math.floor(Math.log10(mostM));
    const barM = power * [5, 2, 1].find((step) => step * power <= mostM);
    this.element.querySelector(".scale i").style.width = `${(MAX_BAR_PX * barM) / mostM}px`;
    this.element.querySelector(".scale span").textContent = barM < 1000 ? `${Number(barM.toPrecision(1))} m` : `${barM / 1000} km`;
  }
}
