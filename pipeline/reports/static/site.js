// What the pages share. Users' text only ever becomes text nodes and attribute values.
"use strict";

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share < 0.005 ? "<1%" : share > 0.995 ? ">99%" : `${Math.round(100 * share)}%`);
const distance = (metres) => (metres < 1000 ? `${metres}\u00a0m` : `${count(+(metres / 1000).toPrecision(2))}\u00a0km`);
const pageData = () => JSON.parse(byId("data").textContent);
const addressOf = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
const currentState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** For searching: without case, accents and spaces. */
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f\s]/g, "").toLowerCase();

/** Children that are null or false are left out. */
function element(name, attributes, ...children) {
  const node = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return node;
}

/** A canvas cannot read the style sheet's colours by itself. */
function colour(name) {
  const probe = document.body.appendChild(element("i", { style: `color: var(--${name})` }));
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

/** Keeps the filters and the page number in the address, so that links and the back button work. */
function followFilters(show) {
  const fields = [...byId("filters").elements].filter((field) => field.name);
  const refresh = () => {
    const state = currentState();
    for (const field of fields) field.value = state[field.name] ?? field.dataset.otherwise ?? "";
    show(state);
  };
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("filters").addEventListener("input", () => {
    history.replaceState(null, "", addressOf(Object.fromEntries(fields.map((field) => [field.name, field.value]))));
    show(currentState());
  });
  addEventListener("hashchange", () => {
    refresh();
    scrollTo(0, 0);
  });
  refresh();
}

/** The items of the state's page. It also sets the pager. */
function paged(items, size, state) {
  const pages = Math.max(1, Math.ceil(items.length / size));
  const page = Math.min(Math.max(parseInt(state.page) || 1, 1), pages);
  byId("pager").hidden = pages === 1;
  byId("position").textContent = `Page ${count(page)} of ${count(pages)}`;
  for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
    byId(id).disabled = target < 1 || target > pages;
    byId(id).onclick = () => (location.hash = addressOf({ ...state, page: target }));
  }
  return items.slice((page - 1) * size, page * size);
}

// A page may be opened long after it was written, so ages are worked out now.
const OUTDATED_AFTER_HOURS = 36;
const hoursSince = (time) => (Date.now() - Date.parse(time.dateTime)) / 3.6e6;
for (const time of document.querySelectorAll("time[data-age]")) {
  const hours = hoursSince(time);
  const [amount, unit] = hours < 1 ? [hours * 60, "minute"] : hours < 48 ? [hours, "hour"] : [hours / 24, "day"];
  time.textContent = amount < 1 ? "Just now" : `${counted(Math.floor(amount), unit)} ago`;
}
if (byId("outdated")) byId("outdated").hidden = hoursSince(byId("outdated").firstElementChild) < OUTDATED_AFTER_HOURS;
