// Teach: show a relation that the graph lacks by example, and ask about it.
import { button, fill, h } from "../viewer/dom.js";
import { answersPane } from "./answers.js";
import { picker } from "./picker.js";
import { go, listFrom, listTo } from "./route.js";

const introduction = () =>
  h(
    "div.message.intro",
    {},
    h("h2", {}, "Teach a new relation by example"),
    h(
      "p",
      {},
      "Name two entities that are related in the way you mean, such as a drug and a disease that it treats. Then name another entity to ask about.",
    ),
    h(
      "p.note",
      {},
      "The model looks at how the graph links your example, and finds entities that are linked alike. More examples make it surer. The probabilities are rough, and nothing is stored.",
    ),
  );

export function teach(root, health) {
  let pairs = [];
  const rows = h("div.pairs");
  const body = h("div.body");
  const show = answersPane(body, health.limits);
  const examples = () => pairs.map((pair) => pair.map((field) => field.value)).filter((pair) => pair.every(Boolean));
  const submit = () => go("teach", { examples: listTo(examples()), head: head.value });
  const onPick = () => head.value && pairs.every((pair) => pair.every((field) => field.value)) && submit();
  const head = picker("Ask about", "entity", { placeholder: "Another entity", onPick });

  function pairOf(names) {
    return ["Example: from", "to"].map((label, place) =>
      Object.assign(picker(label, "entity", { placeholder: "Type a name", onPick }), { value: names[place] }),
    );
  }

  function list(next) {
    pairs = next;
    fill(
      rows,
      pairs.map((pair, place) =>
        h(
          "div.pair",
          {},
          pair.map((field) => field.element),
          pairs.length > 1 &&
            button("✕", () => (list(pairs.toSpliced(place, 1)), submit()), { "aria-label": "Remove this example" }),
        ),
      ),
    );
  }

  const add = () => (list([...pairs, pairOf([])]), pairs.at(-1)[0].focus());
  fill(
    root,
    h(
      "form.toolbar",
      { onsubmit: (event) => (event.preventDefault(), submit()) },
      rows,
      head.element,
      h("div.actions", {}, h("button.primary", {}, "Ask"), button("Add example", add)),
    ),
    body,
  );

  return (state) => {
    const given = listFrom(state.examples);
    if (!pairs.length || listTo(given) !== listTo(examples())) list((given.length ? given : [[]]).map(pairOf));
    head.value = state.head;
    if (given.length && state.head) show({ head: state.head, examples: given }, state);
    else fill(body, introduction());
  };
}
