"use strict";

// Flickr allows 30 to a page. One photo's own page has it and ten neighbours.
const PHOTOS_A_PAGE = 24;
const ON_A_CARD = { own: 8, tags: 4, places: 1 };
const MOST_CHOICES = 200;
const VIEWS = {
  whole: ["Alike as a whole", "Nearest in the graph of whole images."],
  centre: ["Alike in the centre", "Nearest in the graph of centres, the middle quarter of each image, where the subject tends to be."],
};
const { rows, texts, neighbours, total, likely, has_images: hasImages, has_probabilities: hasProbabilities } = pageData();
const keys = texts.map(folded);
const photos = rows.map(([id, title, owner, ownerName, licence, licenceUrl, page, image, own, place, tags, places], index) => ({
  ...{ index, id, owner, ownerName, page, image, own, place },
  title: texts[title] || `Photo ${id}`,
  licence: texts[licence],
  licenceUrl: texts[licenceUrl],
  tags: tags.map(([name, probability, reason]) => ({ name, probability, reason })),
  places: places.map(([name, probability, reason, placeId, radius, placeTags]) => ({ name, probability, reason, placeId, radius, placeTags })),
}));

/** The least probability that the reader chose goes along with every link. */
const link = (state, attributes, ...children) =>
  element("a", { href: addressOf({ probability: currentState().probability, ...state }), ...attributes }, children);
const outside = (href, text) => element("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);
const opening = (photo) => ({ ...currentState(), photo: photo.id });
const picture = (photo) => photo.image !== null && element("img", { src: photo.image, alt: photo.title });

function credit(photo) {
  const licence = photo.licenceUrl ? outside(photo.licenceUrl, photo.licence) : element("bdi", {}, photo.licence || "Licence not stated");
  const owner = link({ owner: texts[photo.owner] }, { class: "text" }, texts[photo.ownerName]);
  return element("p", { class: "credit" }, "By ", owner, " · ", licence, photo.page && [" · ", outside(photo.page, "On Flickr")]);
}

function suggestion({ name, probability, reason, placeId, radius }) {
  const isPlace = placeId !== undefined;
  const label = link(isPlace ? { place_id: texts[placeId] } : { tag: texts[name] }, { class: "text" }, texts[name]);
  const odds = probability !== null && [
    element("span", { class: "bar" }, element("span", { style: `width: ${100 * probability}%` })),
    element("span", { class: "number" }, percent(probability)),
  ];
  const why = [texts[reason], isPlace && probability !== null && `± ${distance(radius)}`].filter(Boolean).join(" · ");
  return element("li", {}, label, odds, why !== "" && element("small", { class: "text" }, why));
}

/** `cut` shortens each of the photo's lists. */
function card(photo, cut) {
  const own = cut(photo.own, "own");
  const suggested = (kind) => {
    const shown = cut(photo[kind], kind);
    const unlikely = photos[photo.index][kind].length - photo[kind].length;
    return shown.length + unlikely > 0 && [
      element("h4", {}, `Suggested ${kind}`),
      shown.length > 0 && element("ol", { class: "suggestions" }, shown.map(suggestion)),
      unlikely > 0 && link(opening(photo), { class: "quiet small" }, shown.length ? `${unlikely} less likely` : `${unlikely} hidden as unlikely`),
    ];
  };
  const chips = own.map((tag) => link({ tag: texts[tag] }, { class: "chip" }, texts[tag]));
  const more = photo.own.length > own.length && link(opening(photo), { class: "quiet" }, `${photo.own.length - own.length} more`);
  const body = [
    element("h3", { class: "text" }, link(opening(photo), {}, photo.title)),
    credit(photo),
    photo.place && element("p", { class: "where" }, "Place: ", link({ place_id: texts[photo.place[1]] }, { class: "text" }, texts[photo.place[0]])),
    element("h4", {}, "Own tags"),
    element("div", { class: "chips" }, own.length ? [chips, more] : element("span", { class: "quiet" }, "None")),
    suggested("tags"),
    suggested("places"),
  ];
  return element("article", { class: "card photo" }, photo.image !== null && link(opening(photo), {}, picture(photo)), element("div", {}, body));
}

function lookAlikes(photo, view) {
  const [title, meaning] = VIEWS[view];
  const item = ([index, cosine]) => {
    const other = photos[index];
    const shown = link(opening(other), {}, picture(other), element("b", { class: "text" }, other.title));
    return element("div", {}, shown, element("p", { class: "credit" }, `Similarity ${cosine.toFixed(2)}`), credit(other));
  };
  const found = neighbours[view]?.[photo.index] ?? [];
  const absent = ["The store has no vectors for this. ", view === "centre" && [element("code", {}, "tagatlas run --method central-attention --no-publish"), " computes them."]];
  const note = found.length ? [meaning, photos.length < total && " Among the gallery's sample."] : absent;
  return element("div", { class: "card" }, element("h3", {}, title), element("p", { class: "quiet small" }, note), element("div", { class: "alike" }, found.map(item)));
}

function showPhoto(photo, state) {
  const back = element("p", {}, link({ ...state, photo: "" }, {}, "← Back to the gallery"));
  const alike = hasImages && photo.image !== null && element("section", {}, Object.keys(VIEWS).map((view) => lookAlikes(photo, view)));
  byId("photo").replaceChildren(back, element("div", { class: "detail" }, card(photo, (all) => all), alike));
}

/** Text that is a whole name means that name. Any other means all the names that hold it. */
function matcher(text, names) {
  const wanted = folded(text ?? "");
  const isWhole = wanted && names.some((name) => keys[name] === wanted);
  return wanted ? (name) => (isWhole ? keys[name] === wanted : keys[name].includes(wanted)) : null;
}

/** A whole id means that photo. Any other text means all the ids and titles that hold it. */
function searched(text) {
  const [named, wanted] = [photos.filter((photo) => photo.id === text.trim()), folded(text)];
  if (!wanted) return photos;
  return named.length ? named : photos.filter((photo) => (photo.key ??= [photo.id, photo.title].map(folded).join(" ")).includes(wanted));
}

function summary(found, least, isFiltered, state) {
  const where = `${photos.length < total ? " of the sample" : ""}${state.place_id ? " at one place" : ""}`;
  const floor = least > 0 && [
    `Suggestions under ${percent(least)} are hidden. Photos with a likelier one (${count(found.filter(hasSuggestions).length)}) come first. `,
    link({ ...state, probability: "0", page: "" }, {}, "Show all suggestions"),
    isFiltered && " · ",
  ];
  return element("span", {}, `${counted(found.length, "photo")}${where}. `, floor, isFiltered && link({}, {}, "Clear the filters"));
}

const hasSuggestions = (photo) => photo.tags.length + photo.places.length > 0;

function showList(state) {
  const least = hasProbabilities ? (parseFloat(state.probability ?? 100 * likely.probability) || 0) / 100 : 0;
  const [isTag, isPlace, isOwner] = ["tag", "place", "owner"].map((field) => matcher(state[field], NAMES[field]));
  // A run may have probabilities for its tags and none for its places.
  const isLikely = (each) => each.probability === null || each.probability >= least;
  const isHere = (name, id, tags) => (!isPlace || isPlace(name) || isPlace(tags)) && (!state.place_id || texts[id] === state.place_id);
  const isOfferedHere = (each) => isHere(each.name, each.placeId, each.placeTags);
  const found = searched(state.search ?? "")
    .map((photo) => ({ ...photo, tags: photo.tags.filter(isLikely), places: photo.places.filter(isLikely) }))
    .filter(({ owner, ownerName, own, place, tags, places }) =>
      (!isOwner || isOwner(owner) || isOwner(ownerName)) &&
      (!isTag || own.some(isTag) || tags.some((each) => isTag(each.name))) &&
      (!(isPlace || state.place_id) || (place && isHere(...place)) || places.some(isOfferedHere)),
    );
  if (least) found.sort((one, other) => hasSuggestions(other) - hasSuggestions(one));
  // What was asked for stays on the card, however low it ranks.
  const isAsked = {
    own: (tag) => isTag?.(tag),
    tags: (each) => isTag?.(each.name),
    places: (each) => (isPlace || state.place_id) && isOfferedHere(each),
  };
  const cut = (all, kind) => all.filter((each, rank) => rank < ON_A_CARD[kind] || isAsked[kind](each));
  const isFiltered = Boolean(isTag || isPlace || isOwner || state.place_id || state.search);
  byId("count").replaceChildren(summary(found, least, isFiltered, state));
  byId("least").textContent = least ? `at least ${percent(least)}` : "any";
  byId("results").replaceChildren(...paged(found, PHOTOS_A_PAGE, state).map((photo) => card(photo, cut)));
}

function show(state) {
  const photo = photos.find((each) => each.id === state.photo);
  byId("list").hidden = Boolean(photo);
  byId("photo").hidden = !photo;
  byId(photo ? "results" : "photo").replaceChildren();
  photo ? showPhoto(photo, state) : showList(state);
}

function commonestFirst(namesOf) {
  const uses = new Map();
  for (const name of photos.flatMap(namesOf)) uses.set(name, (uses.get(name) ?? 0) + 1);
  return [...uses.keys()].sort((one, other) => uses.get(other) - uses.get(one));
}

const NAMES = {
  tag: commonestFirst((photo) => [...photo.own, ...photo.tags.map((each) => each.name)]),
  place: commonestFirst((photo) => [...(photo.place?.slice(0, 1) ?? []), ...photo.places.map((each) => each.name)]),
  owner: commonestFirst((photo) => [photo.ownerName, photo.owner]),
};
for (const [field, names] of Object.entries(NAMES)) {
  byId(`${field}s`).append(...names.slice(0, MOST_CHOICES).map((name) => new Option(texts[name])));
}
followFilters(show);
