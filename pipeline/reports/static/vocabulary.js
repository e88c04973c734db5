"use strict";

const ROWS_A_PAGE = 50;
const OUTCOMES = {
  misspelling: "Misspelling",
  word_form: "Word form",
  synonym: "Synonym",
  normalised: "Case or spacing",
  junk: "Junk",
  blocked: "Blocked",
  machine_tag: "Machine tag",
  rare: "Rare",
  kept: "Kept",
};
const { rows, texts, outcomes } = pageData();
const spellings = rows
  .map(([spelling, tag, outcome, reason, photos, owners]) => ({
    spelling: texts[spelling],
    tag: texts[tag] ?? null,
    outcome: texts[outcome],
    reason: texts[reason] ?? "",
    photos,
    owners,
  }))
  .sort((one, other) => other.photos - one.photos);

/** JSON's strings are TOML's, but for the delete character. */
const toml = (text) => JSON.stringify(text).replaceAll("\x7f", "\\u007f");

function cures({ spelling, tag, outcome }) {
  const name = toml(spelling);
  const synonym = ["Make it another tag", `synonyms = { ${name} = "another tag" }`];
  const block = ["Never suggest it", `block = [${name}]`];
  if (outcome === "blocked") return [["Take it out of tags.block. If it is only a variant of a blocked tag", `keep = [${name}]`]];
  if (outcome === "synonym") return [["Change or remove its entry", `synonyms = { ${name} = ${toml(tag)} }`]];
  if (outcome === "kept" || outcome === "normalised") return [block, synonym];
  return [["Keep it as a tag of its own", `keep = [${name}]`], synonym];
}

function toggleCures(button, spelling) {
  const row = button.closest("tr");
  const wasOpen = button.ariaExpanded === "true";
  button.ariaExpanded = !wasOpen;
  if (wasOpen) return row.nextSibling.remove();
  const steps = cures(spelling).map(([what, line]) => [`${what}:`, element("pre", {}, `[tags]\n${line}`)]);
  const where = element("span", { class: "quiet small" }, "Add it to what tagatlas.toml has, then run tagatlas run.");
  row.after(element("tr", { class: "overrule" }, element("td", { colspan: 6 }, steps, where)));
}

function spellingRow(each) {
  const became = each.tag === null ? element("i", { class: "quiet" }, "dropped") : element("span", { class: "chip" }, each.tag);
  const button = { type: "button", class: "link small", "aria-expanded": false, click: (event) => toggleCures(event.target, each) };
  return element(
    "tr",
    {},
    element("td", { class: "spelling text" }, element("b", {}, each.spelling)),
    element("td", { class: "became" }, element("span", { class: "quiet" }, "→ "), became),
    element("td", { class: "why small text" }, element("b", {}, OUTCOMES[each.outcome] ?? each.outcome), " · ", element("span", { class: "quiet" }, each.reason)),
    element("td", { class: "number", "data-label": "Photos" }, count(each.photos)),
    element("td", { class: "number", "data-label": "Owners" }, count(each.owners)),
    element("td", { class: "number" }, element("button", button, "Overrule")),
  );
}

function show(state) {
  const wanted = folded(state.search ?? "");
  // Without a search, the spellings that cleaning left alone would bury the rest.
  const hasOutcome = (each) => (state.outcome ? each.outcome === state.outcome : wanted || each.outcome !== "kept");
  const found = spellings.filter(
    (each) => hasOutcome(each) && (!wanted || (each.key ??= `${folded(each.spelling)} ${folded(each.tag ?? "")}`).includes(wanted)),
  );
  const which = state.outcome || wanted ? "" : " merged or dropped";
  byId("count").textContent = found.length ? `${counted(found.length, "spelling")}${which}, the most used first` : `No spelling${which || " matches"}.`;
  byId("results").replaceChildren(...paged(found, ROWS_A_PAGE, state).map(spellingRow));
  byId("results").closest(".card").hidden = !found.length;
}

const choices = Object.entries(OUTCOMES).filter(([outcome]) => outcomes[outcome]);
byId("filters").elements.outcome.append(
  new Option("Any", ""),
  ...choices.map(([outcome, label]) => new Option(`${label} (${count(outcomes[outcome])})`, outcome)),
);
followFilters(show);
