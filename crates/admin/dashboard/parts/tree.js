/** @file The tree of principals. Only open branches are loaded, and each of those a page at a time. */

/** @import { Principal } from "../lib/types.js" */
import { get, nullIfGone } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live, reload } from "../lib/live.js";
import { stateBadge } from "./freeze.js";
import { icon } from "./icons.js";
import { amount, empty, link, muted } from "./layout.js";
import { fullest, limitGauge } from "./limits.js";
import { table } from "./table.js";

const PAGE_SIZE = 25;
/** A top level with no more principals than this starts open. */
const FEW = 3;

/**
 * @typedef {object} Row A principal, or without one the place where `parent` has more children.
 * @property {number} depth
 * @property {string} parent
 * @property {boolean} [isOpen]
 * @property {{principal: Principal, has_children: boolean, spent_usd: string, held_usd: string}} [branch]
 */

/** How many pages of each branch are open. It lasts from page to page, so that going back finds the tree as it was. */
const openPages = /** @type {Map<string, number>} */ (new Map());

/**
 * @param {string} root Empty for the whole tree.
 * @param {import("../lib/dom.js").Child} nothing
 */
export function tree(root, nothing) {
  const placeholder = root ? "Find by the start of a name" : "Find by path, such as acme/sup";
  const search = h("input", {
    type: "search",
    placeholder,
    "aria-label": "Find a principal",
    oninput: () => reload(rows),
  });
  const load = async () => {
    const names = search.value.trim().split("/");
    const prefix = names.pop();
    return { search: search.value, rows: await rowsUnder([root, ...names].filter(Boolean).join("/"), 0, prefix) };
  };
  const rows = live(load, ({ rows, search }) => {
    if (rows.length) return table(rows, COLUMNS);
    return search ? empty("Nobody is there", "Type a path from its start. Letter case matters.") : nothing;
  });
  return [h("div", { class: "toolbar" }, search), rows];
}

/**
 * @param {string} parent
 * @param {number} depth
 * @param {string} [prefix]
 * @returns {Promise<Row[]>}
 */
async function rowsUnder(parent, depth, prefix) {
  const branches = [];
  let after = null;
  for (let pages = openPages.get(parent) || 1; pages > 0; pages--) {
    /** @type {any} */
    const page = await get("branches", { under: parent, prefix, after, limit: PAGE_SIZE }).catch(nullIfGone);
    branches.push(...(page?.items ?? []));
    if (!(after = page?.next)) break;
  }
  const startsOpen = depth === 0 && branches.length <= FEW;
  const rows = branches.map(async (branch) => {
    const { path, surface_id } = branch.principal;
    // A surface's visitors would push everything else off the screen.
    const isOpen = branch.has_children && Boolean(openPages.get(path) ?? (startsOpen && !surface_id));
    return [{ depth, parent, branch, isOpen }, ...(isOpen ? await rowsUnder(path, depth + 1) : [])];
  });
  return [...(await Promise.all(rows)).flat(), ...(after ? [{ depth, parent }] : [])];
}

/**
 * @param {string} path
 * @param {number} pages
 */
function opening(path, pages) {
  return (/** @type {Event} */ event) => {
    openPages.set(path, pages);
    reload(/** @type {Element} */ (event.currentTarget));
  };
}

/** @param {Row} row */
function nameCell({ depth, parent, branch, isOpen }) {
  if (!branch) {
    const onclick = opening(parent, (openPages.get(parent) || 1) + 1);
    const label = `Show more of ${parent || "the top level"}`;
    return indented(depth, null, h("button", { class: "small", "aria-label": label, onclick }, "Show more"));
  }
  const { path, kind } = branch.principal;
  const state = { "aria-expanded": String(isOpen), "aria-label": `Children of ${path}` };
  const toggle = h(
    "button",
    { class: "quiet toggle", ...state, onclick: opening(path, isOpen ? 0 : 1) },
    icon("chevron"),
  );
  const name = link(path.slice(path.lastIndexOf("/") + 1), `principals/${path}`);
  const label = kind && h("span", { class: "muted optional" }, kind);
  return indented(depth, branch.has_children ? toggle : null, name, label, stateBadge(branch.principal));
}

/**
 * The first cell of a row in a tree.
 * @param {number} depth
 * @param {Element | null} marker
 * @param {...import("../lib/dom.js").Child} content
 */
export function indented(depth, marker, ...content) {
  const guides = Array.from({ length: depth }, () => h("span", { class: "guide" }));
  return h(
    "div",
    { class: "branch" },
    guides,
    marker ?? h("span", { class: "toggle" }),
    h("div", { class: "inline" }, content),
  );
}

/** @param {Principal} principal */
function limitCell({ limits }) {
  return limits.length ? limitGauge(fullest(limits)) : muted("None of its own");
}

/** @type {import("./table.js").Column<Row>[]} */
const COLUMNS = [
  ["Principal", nameCell],
  ["Spent, 24 h", ({ branch }) => branch && amount(branch.spent_usd), "number"],
  ["Held", ({ branch }) => branch && amount(branch.held_usd), "number optional"],
  ["Fullest limit", ({ branch }) => branch && limitCell(branch.principal), "gauge"],
];
