// Ask: give two parts of a fact and get the third, or all three and get the reasons.
import { button, fill, h } from "../viewer/dom.js";
import { count, statement } from "../viewer/words.js";
import { answersPane } from "./answers.js";
import { get, loadInto, showIn } from "./api.js";
import { picker } from "./picker.js";
import { address, go } from "./route.js";

function suggestion(labels, state, note) {
  return h("li", {}, h("a", { href: address("ask", state) }, statement(labels), note && h("span.note", {}, note)));
}

const introduction = ({ samples }) =>
  h(
    "div.message.intro",
    {},
    h("h2", {}, "Ask the graph"),
    h(
      "p",
      {},
      "Fill in two of the three fields to rank the third, or all three to see why a fact is likely. For example:",
    ),
    h(
      "ul.suggestions",
      {},
      samples.map(({ fact, labels }) => suggestion([labels[0], labels[1], "?"], { head: fact[0], relation: fact[1] })),
    ),
  );

const about = (entity) =>
  h(
    "div.message.intro",
    {},
    h("h2", {}, h("bdi", {}, entity.label)),
    h(
      "p.note",
      {},
      [entity.description, entity.id !== entity.label && entity.id, count(entity.facts, "fact")]
        .filter(Boolean)
        .join(" · "),
    ),
    h("p", {}, "Pick any relation above, or one that it has already:"),
    h(
      "ul.suggestions",
      {},
      entity.questions.map(({ id, label, asks, facts }) => {
        const [labels, end] =
          asks === "tail" ? [[entity.label, label, "?"], "head"] : [["?", label, entity.label], "tail"];
        return suggestion(labels, { [end]: entity.id, relation: id }, `${count(facts)} stored`);
      }),
    ),
  );

export function ask(root, health) {
  const submit = () =>
    go("ask", Object.fromEntries(Object.entries(fields).map(([part, field]) => [part, field.value])));
  const fields = {
    head: picker("Head", "entity", { placeholder: "Type a name", onPick: submit }),
    relation: picker("Relation", "relation", { placeholder: "Pick a relation", onPick: submit }),
    tail: picker("Tail", "entity", { placeholder: "Leave empty to predict it", onPick: submit }),
  };
  const swap = () => go("ask", { head: fields.tail.value, relation: fields.relation.value, tail: fields.head.value });
  const body = h("div.body");
  const show = answersPane(body, health.limits);
  fill(
    root,
    h(
      "form.toolbar",
      { onsubmit: (event) => (event.preventDefault(), submit()) },
      Object.values(fields).map((field) => field.element),
      h(
        "div.actions",
        {},
        h("button.primary", {}, "Ask"),
        button("Swap", swap, { title: "Exchange the head and the tail" }),
        button("Clear", () => go("ask")),
      ),
    ),
    body,
  );

  return (state) => {
    const given = Object.keys(fields).filter((part) => state[part]);
    for (const [part, field] of Object.entries(fields)) field.value = state[part];
    const entity = state.head ?? state.tail;
    if (given.length > 1)
      loadInto(body, Promise.resolve(), () =>
        show(Object.fromEntries(given.map((part) => [part, state[part]])), state),
      );
    else if (entity) loadInto(body, get("describe", { name: entity }), (found) => fill(body, about(found)));
    else if (given.length) showIn(body, h("p.message.intro", {}, "Now name a head or a tail."));
    else loadInto(body, get("overview"), (overview) => fill(body, introduction(overview)));
  };
}
