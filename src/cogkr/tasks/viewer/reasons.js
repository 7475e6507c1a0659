// An explanation: the claim, its drawing, and its evidence in words.
import { bar, button, fill, h } from "./dom.js";
import { drawGraph } from "./graph.js";
import { percent, ruleInWords, ruleRecord, statement } from "./words.js";

const MEMBERS = {
  reasoner: ["paths", "What the search found between the head and the answer"],
  rules: ["rules", "Patterns that often hold in the graph"],
  prior: ["prior", "What is usual for entities like these. No path stands behind it"],
};

function shares(reasons) {
  const parts = Object.entries(reasons.shares)
    .filter(([, share]) => share >= 0.005)
    .sort((a, b) => b[1] - a[1]);
  const part = ([member, share], place) => {
    const [name, title] = MEMBERS[member] ?? [member];
    return [place ? ", " : " Owed to: ", h("span", { title }, `${name} ${percent(share)}`)];
  };
  return parts.length > 1 && [parts.map(part), "."];
}

/** `onHide(fact, labels)` offers to hide each fact. `extra` is shown under the claim. */
export function showReasons(container, reasons, { onHide, extra } = {}) {
  const describe = ({ fact, labels }) => [
    statement(labels, fact),
    onHide &&
      button("Hide", (event) => (event.stopPropagation(), onHide(fact, labels)), {
        class: "hide",
        "aria-label": `Hide ${labels.join(" ")}`,
        title: "Score again without this fact",
      }),
  ];
  const piece = (one) =>
    h(
      "li.piece",
      {
        tabindex: 0,
        onpointerenter: () => graph.highlight(one),
        onpointerleave: () => graph.highlight(null),
        onfocus: () => graph.highlight(one, true),
        onblur: () => graph.highlight(null),
      },
      h("div.weight", {}, h("b", {}, percent(one.weight)), bar(one.weight / reasons.evidence[0].weight)),
      h(
        "ol.facts",
        {},
        one.facts.map((fact, place) => h("li", {}, describe({ fact, labels: one.labels[place] }))),
      ),
      one.rule && h("p.rule", {}, h("b", {}, "Rule. "), ruleInWords(one.rule), ` ${ruleRecord(one.rule)}.`),
    );

  const figure = h("figure.graph");
  const evidence = h(
    "section.evidence",
    { "aria-label": "Evidence" },
    h("h3", {}, "Evidence, strongest first"),
    h("p.note", {}, reasons.summary, shares(reasons)),
    h("ol.pieces", {}, reasons.evidence.map(piece)),
  );
  const claim = h(
    "header.claim",
    {},
    h("div.chance", {}, h("b", {}, percent(reasons.probability)), h("span", {}, "probability")),
    h(
      "div",
      {},
      h("h2", {}, statement(reasons.labels, reasons.fact)),
      reasons.stored &&
        h("p.note", {}, h("span.badge", {}, "stored"), " The graph stores this fact. It is judged with itself hidden."),
    ),
  );
  fill(container, h("div.reasons", {}, claim, extra, h("div.panes", {}, figure, evidence)));
  const graph = drawGraph(figure, reasons, describe);
}
