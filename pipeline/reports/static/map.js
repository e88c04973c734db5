"use strict";

const MOST_DRAWN = 2500;
const MOST_LISTED = 30;
const PIXELS_A_LABEL = 30000;
const { rows, texts, tiles } = pageData();
const places = rows.map(([id, name, latitude, longitude, radius, photos, owners, tags, suggested, probability, error]) => ({
  ...{ id, radius, photos, owners, suggested, probability, error },
  name: texts[name],
  position: L.latLng(latitude, longitude),
  tags: tags.map((tag) => texts[tag]),
}));
places.sort((one, other) => other.photos - one.photos);
const largest = Math.max(...places.map((place) => place.photos + place.suggested));
const sizeOf = (photos) => 2.5 + 13 * Math.sqrt(photos / largest);

const map = L.map("map", { preferCanvas: true, attributionControl: false, minZoom: 0, maxZoom: 18, zoomSnap: 0.5, maxBounds: [[-88, -260], [88, 260]] });
map.fitBounds(startingBounds(), { padding: [30, 30], maxZoom: 14 });
addBackground(map, tiles);
L.control.scale({ imperial: false }).addTo(map);
const marks = L.layerGroup().addTo(map);
const extent = L.layerGroup().addTo(map);
const labels = new Labels(map);
const REAL = { color: colour("card"), weight: 0.7, fillColor: colour("accent"), fillOpacity: 0.65 };
const SUGGESTED = { color: colour("suggested"), weight: 2, dashArray: "4 3", lineCap: "butt", fillOpacity: 0 };

function matching() {
  const wanted = folded(byId("search").value);
  const shown = byId("layers").elements;
  return places.filter(
    (place) =>
      (shown.places.checked || (shown.suggested.checked && place.suggested)) &&
      (!wanted || (place.key ??= [place.name, ...place.tags].map(folded).join(" ")).includes(wanted)),
  );
}

function addMark(place, radius, style) {
  L.circleMarker(place.position, { ...style, radius })
    .bindTooltip(() => element("bdi", {}, place.name))
    .on("click", () => choose(place))
    .addTo(marks);
}

function redraw() {
  const [bounds, shown, found] = [map.getBounds(), byId("layers").elements, matching()];
  const inView = found.filter((place) => bounds.contains(place.position));
  marks.clearLayers();
  // The busiest go on top, so a click on a crowd of marks picks the one whose name is shown.
  for (const place of inView.slice(0, MOST_DRAWN).reverse()) {
    if (shown.places.checked) addMark(place, sizeOf(place.photos), REAL);
    if (shown.suggested.checked && place.suggested) addMark(place, sizeOf(place.photos + place.suggested) + 3, SUGGESTED);
  }
  labels.clear();
  const most = Math.ceil((map.getSize().x * map.getSize().y) / PIXELS_A_LABEL);
  let left = most;
  const reach = (place) => sizeOf(place.photos + place.suggested) + (place.suggested ? 4 : 0);
  const named = inView.slice(0, 20 * most).filter((place) => labels.claim(place.position, reach(place)));
  for (const place of named) {
    // The rest of a name says which town is near, and the map shows that.
    if (left && labels.add(place.position, place.name.split(", ")[0], reach(place) + 3, "label")) left -= 1;
  }
  labels.addTowns(most);
  list(byId("search").value ? found : inView, inView.length);
}

function list(listed, inView) {
  const drawn = inView > MOST_DRAWN ? ` The busiest ${count(MOST_DRAWN)} are drawn: zoom in for the rest.` : "";
  byId("count").textContent = `${counted(listed.length, "place")} ${byId("search").value ? "found" : "in view"}, by photos.${drawn}`;
  const item = (place) => {
    const visit = () => {
      choose(place);
      map.fitBounds(place.position.toBounds(8 * Math.max(place.radius, 250)), { animate: false, maxZoom: tiles ? 16 : 11 });
    };
    const cells = [element("span", { class: "text" }, place.name), element("span", { class: "quiet" }, count(place.photos))];
    return element("li", {}, element("button", { type: "button", click: visit }, cells));
  };
  byId("results").replaceChildren(...listed.slice(0, MOST_LISTED).map(item));
}

function choose(place) {
  const hasOdds = place.suggested > 0 && place.probability !== null;
  const odds = hasOdds ? ` On average they are ${percent(place.probability)} likely, with an error of ${distance(place.error)}.` : "";
  const real = `${counted(place.photos, "photo")} by ${counted(place.owners, "owner")}, within ${distance(place.radius)} of its centre.`;
  const content = [
    element("h3", { class: "text" }, place.name),
    element("p", { class: "quiet" }, `${place.position.lat.toFixed(4)}°, ${place.position.lng.toFixed(4)}°`),
    element("p", {}, element("i", { class: "dot" }), real),
    place.suggested > 0 && element("p", {}, element("i", { class: "ring" }), `First suggestion for ${counted(place.suggested, "photo")}.${odds}`),
    element("p", { class: "chips" }, place.tags.map((tag) => element("span", { class: "chip" }, tag))),
    element("a", { href: `gallery.html${addressOf({ place_id: place.id })}` }, "Look for it in the gallery →"),
  ];
  byId("chosen").replaceChildren(element("div", {}, content));
  byId("chosen").parentNode.scrollTop = 0;
  extent.clearLayers();
  L.circle(place.position, { radius: place.radius, interactive: false, color: REAL.fillColor, weight: 1.5, fillOpacity: 0.08 }).addTo(extent);
  if (hasOdds) L.circle(place.position, { ...SUGGESTED, weight: 1, radius: place.error, interactive: false }).addTo(extent);
}

/** A few far-off photos should not shrink all the others to a dot. */
function startingBounds() {
  const span = (axis) => {
    const sorted = places.map((place) => place.position[axis]).sort((one, other) => one - other);
    const skipped = Math.floor(sorted.length / 50);
    return [sorted[skipped], sorted.at(-1 - skipped)];
  };
  const [[south, north], [west, east]] = [span("lat"), span("lng")];
  return [[south, west], [north, east]];
}

map.on("moveend", redraw);
byId("layers").addEventListener("input", redraw);
byId("search").addEventListener("input", redraw);
redraw();
