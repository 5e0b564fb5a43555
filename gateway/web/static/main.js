// Every page loads this. Each module attaches itself to the markup that asks for it.
import "./forms.js";
import "./controls.js";
import "./photo-drop.js";
import "./photo-desk.js";
import "./crop-grid.js";
import "./trap-map.js";
import "./damage-map.js";
