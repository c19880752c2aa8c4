/** @file Limits proposed from history, with what each would have refused. */

import { here } from "../lib/address.js";
import { change } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, money, sentence } from "../lib/format.js";
import { action } from "../parts/dialog.js";
import { amount, badge, choices, empty, heading, muted, panel, principalLink } from "../parts/layout.js";
import { listing, table } from "../parts/table.js";

const MULTIPLES = ["2", "3", "5", "10"].map((multiple) => [multiple, `${multiple}×`]);
const PRINCIPALS_A_PAGE = 20;

export function recommendationsPage() {
  const query = { multiple: here().query.multiple, limit: PRINCIPALS_A_PAGE };
  const below = "Limits from the last 30 days: a multiple of the 99th percentile, with room for calls in flight.";
  const nothing = panel(empty("Nothing to go on yet", "Add a principal and let it work for a day."));
  return [
    heading("Recommendations", { below, actions: choices("segments", "multiple", MULTIPLES, "3") }),
    listing("recommendations", query, recommendations, nothing, { polls: false }),
  ];
}

/** @param {any[]} items */
function recommendations(items) {
  const [changing, without] = [items.filter((item) => item.policy), items.filter((item) => !item.proposals.length)];
  const summary = `${counted(changing.length, "principal")} on this page would get new limits.`;
  return [
    changing.length > 1 &&
      h("div", { class: "notice accent" }, h("p", {}, summary), applyButton("Apply all", changing, "primary")),
    items.filter((item) => item.proposals.length).map(proposals),
    without.length > 0 &&
      panel(
        table(without, [
          ["No proposal for", (item) => principalLink(item.principal)],
          ["Why", (item) => muted(item.notes.join(" "))],
        ]),
      ),
  ];
}

/** @param {any} item */
function proposals(item) {
  const state = item.policy ? applyButton("Apply", [item], "small") : badge("Nothing to change", "good");
  return h(
    "section",
    { class: "card proposals", "aria-label": item.principal },
    h("header", {}, h("h2", {}, principalLink(item.principal)), state),
    table(item.proposals, COLUMNS),
    item.notes.length > 0 && h("p", { class: "footnote" }, item.notes.join(" ")),
  );
}

/** @param {any} proposal */
function subject({ on, per, task_type, steps }) {
  if (on === "task_type") return `and ${counted(steps, "step")} for a task of type ${task_type}`;
  return on === "each_child" ? `per ${per} for each child` : `per ${per}`;
}

/** @param {any} proposal */
function refusals({ would_refuse: { times, calls, usd } }) {
  return times ? badge(`${counted(calls, "call")} worth ${money(usd)}`, "warning") : muted("Nothing");
}

/** @type {import("../parts/table.js").Column<any>[]} */
const COLUMNS = [
  ["Proposed", (proposal) => [h("strong", {}, money(proposal.usd)), " ", subject(proposal)]],
  ["99th percentile", (proposal) => amount(proposal.p99_usd), "number optional"],
  ["Peak held", (proposal) => amount(proposal.held_usd), "number optional"],
  ["Rests on", ({ observed, per }) => `${count(observed)} ${per ?? "task"}s`, "number optional"],
  ["Would have refused", refusals, "number"],
];

/**
 * @param {string} label
 * @param {any[]} items
 * @param {string} look
 */
function applyButton(label, items, look) {
  const whom = items.length === 1 ? items[0].principal : counted(items.length, "principal");
  const refused = items.flatMap((item) => item.proposals).filter((proposal) => proposal.would_refuse.times).length;
  const effect = refused
    ? `${count(refused)} of the limits would have refused calls`
    : "None of the limits would have refused a call";
  const question = () => ({
    title: `Apply the limits for ${whom}?`,
    content: h("p", {}, `They are enforced from the next call on. ${effect} in the last 30 days.`),
    verb: "Apply",
    act: () => apply(items),
    done: `The limits for ${whom} are in force.`,
  });
  return action(label, question, { class: look });
}

/** @param {any[]} items */
async function apply(items) {
  const body = { items: items.map(({ principal, basis, policy }) => ({ principal, basis, policy })) };
  return change("POST", "recommendations/apply", body).catch((error) => {
    if (error.cause !== "conflict") throw error;
    throw new Error(`${sentence(error.message)}. Reload the page for new proposals.`);
  });
}
