// Search, keys and the theme. Folding, links and the index need no script.
"use strict";

const MOST_HITS_MARKED = 2000;
const root = document.documentElement;
const search = document.getElementById("search");
const unfold = document.getElementById("unfold");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const view = () => all(".view").find((each) => each.offsetParent);
// An item is a turn, a case, or a row of the index, which names its conversation.
const items = () => all("[data-item]", view());
const outlineLinks = new Map(all(".outline a").map((link) => [link.hash.slice(1), link]));
const texts = new WeakMap();
let unfoldedBySearch = [];

function textOf(item) {
  const source = document.getElementById(item.dataset.item) ?? item;
  if (!texts.has(source)) texts.set(source, source.textContent.toLowerCase());
  return texts.get(source);
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const candidates = items();
  for (const item of candidates) {
    item.hidden = !words.every((word) => textOf(item).includes(word));
    outlineLinks.get(item.id)?.toggleAttribute("hidden", item.hidden);
  }
  const shown = candidates.filter((item) => !item.hidden);
  document.getElementById("found").value = words.length ? `${shown.length} of ${candidates.length}` : "";
  document.getElementById("nothing").hidden = shown.length > 0 || !words.length;
  mark(words.length ? shown : [], words);
}

function mark(shown, words) {
  for (const fold of unfoldedBySearch.splice(0)) fold.open = false;
  const pattern = new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "gi");
  const hits = new Highlight();
  for (const item of shown) {
    const walker = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
    while (hits.size < MOST_HITS_MARKED && walker.nextNode()) {
      const node = walker.currentNode;
      for (const { index, 0: word } of node.data.matchAll(pattern)) {
        hits.add(new StaticRange({ startContainer: node, startOffset: index, endContainer: node, endOffset: index + word.length }));
        reveal(node.parentElement);
        if (hits.size >= MOST_HITS_MARKED) break;
      }
    }
  }
  CSS.highlights.set("found", hits);
}

function reveal(element) {
  const start = element.closest("summary")?.parentElement.parentElement ?? element;
  for (let fold; (fold = start.closest("details:not([open], .timeline)")); ) {
    fold.open = true;
    unfoldedBySearch.push(fold);
  }
}

function move(step, isWanted = () => true) {
  const shown = items().filter((item) => !item.hidden);
  const focused = shown.indexOf(document.activeElement.closest("[data-item]"));
  const isInView = (item) => item.getBoundingClientRect().bottom > 80 && item.getBoundingClientRect().top < innerHeight;
  const from = focused >= 0 && isInView(shown[focused]) ? focused : shown.findIndex(isInView) - step;
  const next = step > 0 ? shown.slice(Math.max(from + 1, 0)).find(isWanted) : shown.slice(0, from).findLast(isWanted);
  (next?.querySelector("h2 a, summary") ?? next)?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.id ? "start" : "nearest" });
}

function unfoldAll() {
  const isOpen = unfold.ariaPressed !== "true";
  for (const fold of all("details")) fold.open = isOpen;
  unfoldedBySearch = [];
  unfold.ariaPressed = isOpen;
  unfold.textContent = isOpen ? "Fold all" : "Unfold all";
}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

function arrive() {
  const target = document.querySelector(":target");
  if (target?.matches("details")) target.open = true;
  if (search.value || view().querySelector("[data-item][hidden]")) filter();
}

const hasFailed = (item) => item.matches(".tone-error") || item.querySelector(".tone-error, .status.tone-warning");
const KEYS = {
  "/": () => search.select(),
  j: () => move(1),
  k: () => move(-1),
  e: () => move(1, hasFailed),
  u: unfoldAll,
  t: switchTheme,
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search) {
    if (event.key === "Escape") search.value = "", filter(), search.blur();
    if (event.key === "Enter") event.preventDefault(), move(1);
  } else if (Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key]();
  }
});

// In a notebook's frame, a link to "#turn-2" would otherwise load the notebook.
addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link && location.protocol === "about:") {
    event.preventDefault();
    location.hash = link.getAttribute("href");
  }
});

const inView = new Set();
const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) isIntersecting ? inView.add(target) : inView.delete(target);
  const [top] = [...inView].sort((one, other) => one.offsetTop - other.offsetTop);
  const link = outlineLinks.get(top?.id);
  if (!link) return;
  document.querySelector(".outline [aria-current]")?.removeAttribute("aria-current");
  link.ariaCurrent = "true";
  link.parentElement.scrollTop = link.offsetTop - link.parentElement.clientHeight / 2;
}, { rootMargin: "-80px 0px 0px" });
for (const turn of all(".turn")) observer.observe(turn);

for (const control of all(".controls, .keys")) control.hidden = false;
search.addEventListener("input", filter);
unfold.addEventListener("click", unfoldAll);
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("hashchange", arrive);
addEventListener("load", arrive);
