// What makes the map readable without tiles: coasts and borders, a grid, and labels that do not overlap.
"use strict";

// The outlines are good to a few kilometres. Any closer, they would put a pier's photos out at sea or far inland.
const LAST_OUTLINE_ZOOM = 9;
const GRID_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1];
const LONGEST_LABEL = 34;

/** The outlines lie on a sphere, where a ring may cross 180°. On a plane it has to run on past it. */
function unwrapped(ring) {
  let last = ring[0][0];
  const points = ring.map(([longitude, latitude]) => [latitude, (last = longitude + 360 * Math.round((last - longitude) / 360))]);
  const circlesThePole = Math.abs(last - ring[0][0]) > 180;
  return circlesThePole ? [...points, [-90, last], [-90, ring[0][0]]] : points;
}

function addBackground(map, tiles) {
  map.createPane("outlines").style.zIndex = 150;
  const renderer = L.canvas({ pane: "outlines" });
  const land = { renderer, interactive: false, color: colour("border"), weight: 0.7, fillColor: colour("land"), fillOpacity: 1 };
  const rings = topojson
    .feature(OUTLINES, OUTLINES.objects.countries)
    .features.flatMap(({ geometry }) => (geometry.type === "Polygon" ? geometry.coordinates : geometry.coordinates.flat()))
    .map(unwrapped);
  const copies = [-360, 0, 360].flatMap((turn) => rings.map((ring) => ring.map(([north, east]) => [north, east + turn])));
  const outlines = L.layerGroup(copies.filter((ring) => ring.some(([, east]) => Math.abs(east) < 270)).map((ring) => L.polygon(ring, land)));
  const grid = L.polyline([], { renderer, interactive: false, color: colour("rule"), weight: 1 }).addTo(map);
  if (tiles) L.tileLayer(tiles).addTo(map);

  const refresh = () => {
    const isClose = map.getZoom() > LAST_OUTLINE_ZOOM;
    map.getContainer().classList.toggle("close", isClose);
    isClose ? outlines.remove() : outlines.addTo(map);
    grid.setLatLngs(isClose ? gridLines(map.getBounds().pad(0.1)) : []);
  };
  map.on("moveend", refresh);
  refresh();
}

function gridLines(bounds) {
  const [south, west, north, east] = [bounds.getSouth(), bounds.getWest(), bounds.getNorth(), bounds.getEast()];
  const step = GRID_STEPS.find((each) => (east - west) / each < 14) ?? 1;
  const between = (low, high) => Array.from({ length: (high - low) / step + 1 }, (_, index) => (Math.ceil(low / step) + index) * step);
  return [...between(south, north).map((at) => [[at, west], [at, east]]), ...between(west, east).map((at) => [[south, at], [north, at]])];
}

/** Writes labels beside their points. One that would touch an earlier one, or the edge, is left out. */
class Labels {
  constructor(map) {
    this.map = map;
    this.layer = L.layerGroup().addTo(map);
  }

  clear() {
    this.layer.clearLayers();
    this.taken = [];
  }

  /** Keeps labels off a mark. False if an earlier mark is already there. */
  claim(position, radius) {
    const point = this.map.latLngToContainerPoint(position);
    return this.take(L.bounds(point.subtract([radius, radius]), point.add([radius, radius])));
  }

  take(box) {
    const isFree = L.bounds([0, 0], this.map.getSize()).contains(box) && !this.taken.some((other) => other.intersects(box));
    if (isFree) this.taken.push(box);
    return isFree;
  }

  add(position, name, offset, className, sides = ["right", "left"]) {
    const text = [...name].length > LONGEST_LABEL ? `${[...name].slice(0, LONGEST_LABEL - 1).join("")}…` : name;
    const { x, y } = this.map.latLngToContainerPoint(position);
    const sign = (side) => (side === "right" ? 1 : -1);
    const far = offset + 6.5 * text.length + 10;
    const side = sides.find((each) => this.take(L.bounds([x + sign(each) * offset, y - 9], [x + sign(each) * far, y + 9])));
    if (!side) return false;
    const iconAnchor = [-sign(side) * offset, 8];
    const icon = L.divIcon({ html: element("bdi", { class: side }, text), className, iconSize: [0, 0], iconAnchor });
    this.layer.addLayer(L.marker(position, { icon, interactive: false, keyboard: false }));
    return true;
  }

  addTowns(most) {
    const bounds = this.map.getBounds();
    const inView = TOWNS.filter(([, latitude, longitude]) => bounds.contains([latitude, longitude])).slice(0, 4 * most);
    for (const [name, ...position] of inView) {
      if (most && this.add(position, `▪ ${name}`, -2, "label town", ["right"])) most -= 1;
    }
  }
}
