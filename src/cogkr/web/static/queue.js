// A queue of facts, each accepted or rejected with one key.
import { button, fill, h } from "../viewer/dom.js";
import { keyOf } from "../viewer/scene.js";
import { count, percent, statement } from "../viewer/words.js";
import { failure, message, post } from "./api.js";
import { address, current } from "./route.js";
import { showWhy } from "./why.js";

const CONFLICTS = {
  type: "Entities of this kind hardly ever have this relation.",
  cardinality: "This relation usually has one answer, and another is stored.",
  "better answer": "The model prefers another answer.",
};
const SETTLE = 80; // milliseconds, so that a held key does not ask for every explanation on its way

/** Gives `open(place)`, which selects that row, counted from 1, or else the first undecided one. */
export function showQueue(root, items, decisions, purpose) {
  if (!items.length) return (fill(root, message("This queue is empty.")), () => {});
  const verdicts = new Map(decisions.map(({ fact, verdict }) => [keyOf(fact), verdict]));
  const verdictOf = (fact) => verdicts.get(keyOf(fact)) ?? null;
  const undone = [];
  let at = 0,
    timer,
    work = Promise.resolve();

  const marks = items.map(() => h("span.badge"));
  const rows = items.map((item, place) =>
    h(
      "button.row",
      { type: "button", onclick: () => select(place) },
      h("span.name", {}, statement(item.labels, item.fact), " ", marks[place]),
      h("span.number", {}, percent(item.probability)),
    ),
  );
  const tally = h("h3", { role: "status" });
  const [remark, problem, why] = [h("div.remark"), h("div"), h("section.why", { "aria-label": "Explanation" })];

  function mark() {
    items.forEach((item, place) => {
      const verdict = verdictOf(item.fact);
      Object.assign(marks[place], { textContent: verdict, hidden: !verdict, className: `badge ${verdict ?? ""}` });
    });
    fill(tally, `${count(items.filter((item) => verdictOf(item.fact)).length)} of ${count(items.length)} decided`);
    buttons.u.disabled = !undone.length;
  }

  function select(place) {
    rows[at].removeAttribute("aria-current");
    at = Math.max(0, Math.min(items.length - 1, place));
    rows[at].setAttribute("aria-current", "true");
    rows[at].scrollIntoView({ block: "nearest" });
    if (why.isConnected) history.replaceState(null, "", address("review", { ...current().state, at: at + 1 }));
    const {
      fact: [head, relation, tail],
      probability,
      conflict,
      suggestion,
      suggestion_labels: labels,
    } = items[at];
    buttons.s.hidden = !suggestion;
    fill(
      remark,
      conflict !== undefined && [
        conflict && `${CONFLICTS[conflict] ?? conflict} `,
        suggestion && ["Suggestion: ", statement(labels, suggestion)],
        h(
          "p.note",
          {},
          `The audit judges both ends, and gives ${percent(probability)}. The probability below judges the tail alone.`,
        ),
      ],
    );
    const explain = (hide) => showWhy(why, { head, relation, tail }, hide, explain);
    why.awaited = null;
    why.setAttribute("aria-busy", "true");
    clearTimeout(timer);
    timer = setTimeout(() => explain([]), SETTLE);
  }

  /** A verdict is shown only once the server has it on the disk. */
  async function store(changes) {
    await post("decisions", { decisions: changes });
    for (const { fact, verdict } of changes) verdicts.set(keyOf(fact), verdict);
  }

  async function decide(...changes) {
    const [place, before] = [at, changes.map(({ fact }) => ({ fact, verdict: verdictOf(fact) }))];
    await store(changes);
    undone.push([place, before]);
    const next = items.findIndex((item, later) => later > place && !verdictOf(item.fact));
    select(next < 0 ? place + 1 : next);
  }

  async function undo() {
    if (!undone.length) return;
    await store(undone.at(-1)[1]);
    select(undone.pop()[0]);
  }

  const own = (verdict) => ({ fact: items[at].fact, verdict });
  const actions = {
    a: ["Accept", () => decide(own("accepted")), "The fact is true"],
    r: ["Reject", () => decide(own("rejected")), "The fact is false"],
    s: [
      "Replace",
      () => items[at].suggestion && decide(own("rejected"), { fact: items[at].suggestion, verdict: "accepted" }),
      "Reject the fact, and accept the suggestion",
    ],
    u: ["Undo", undo, "Take back the last decision"],
    k: ["Back", () => select(at - 1), "The fact before"],
    j: ["Skip", () => select(at + 1), "The next fact"],
  };
  // One at a time, so that each of several quick key presses meets the row that follows the one before.
  const act = (key) =>
    (work = work
      .then(actions[key][1])
      .then(
        () => fill(problem),
        (error) => fill(problem, failure(error)),
      )
      .then(mark));
  const buttons = Object.fromEntries(
    Object.entries(actions).map(([key, [name, , title]]) => [
      key,
      button([name, " ", h("kbd", { "aria-hidden": "true" }, key.toUpperCase())], () => act(key), {
        title,
        class: name.toLowerCase(),
        "aria-keyshortcuts": key,
      }),
    ]),
  );

  function onkeydown(event) {
    if (!why.isConnected) return removeEventListener("keydown", onkeydown);
    const key = { ArrowDown: "j", ArrowUp: "k" }[event.key] ?? event.key.toLowerCase();
    const held = event.repeat && !"jk".includes(key);
    if (
      !Object.hasOwn(actions, key) ||
      held ||
      event.target.matches("input") ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey
    )
      return;
    event.preventDefault();
    act(key);
  }

  addEventListener("keydown", onkeydown);
  fill(
    root,
    h(
      "div.split",
      {},
      h(
        "section.list",
        { "aria-label": "Queue" },
        h("header", {}, tally, h("p.note", {}, purpose)),
        h(
          "ol",
          {},
          rows.map((row) => h("li", {}, row)),
        ),
      ),
      h("div.judging", {}, h("div.verdicts", {}, Object.values(buttons)), problem, remark, why),
    ),
  );
  mark();
  return (place) =>
    select(Number.parseInt(place) - 1 || (place ? 0 : items.findIndex((item) => !verdictOf(item.fact))));
}
