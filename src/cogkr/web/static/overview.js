// Overview: the graph, the training, accuracy, calibration and the top rules.
import { bar, button, fill, h } from "../viewer/dom.js";
import { count, percent, ruleInWords, ruleRecord } from "../viewer/words.js";
import { get, loadInto } from "./api.js";
import { calibrationChart, trainingChart } from "./charts.js";
import { duration, followJob } from "./job.js";
import { address } from "./route.js";

const card = (title, ...content) => h("section.card", { "aria-label": title }, h("h2", {}, title), content);
const note = (text) => h("p.note", {}, text);
const figures = (pairs) =>
  h(
    "dl.figures",
    {},
    Object.entries(pairs).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
const link = (label, state) => h("a", { href: address("ask", state) }, h("bdi", {}, label));

/** `columns` maps a heading to [the value to sort a row by, what to show]. It starts sorted by the second, falling. */
function table(rows, columns, first = 10) {
  const element = h("div");
  let [by, sign, all] = [Object.keys(columns)[1], -1, false];
  function draw() {
    const [value] = columns[by];
    const sorted = rows.toSorted((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
    const heading = (name) =>
      h(
        "th",
        { "aria-sort": name === by && (sign > 0 ? "ascending" : "descending") },
        button(name, () => (([by, sign] = [name, name === by ? -sign : -1]), draw())),
      );
    const line = (row) =>
      h(
        "tr",
        {},
        Object.values(columns).map(([get, show]) => h("td", {}, show(get(row), row))),
      );
    fill(
      element,
      h(
        "table",
        {},
        h("thead", {}, h("tr", {}, Object.keys(columns).map(heading))),
        h("tbody", {}, sorted.slice(0, all ? undefined : first).map(line)),
      ),
      rows.length > first &&
        button(all ? "Show fewer" : `Show all ${count(rows.length)}`, () => ((all = !all), draw()), { class: "more" }),
    );
  }
  draw();
  return element;
}

function sizes(heading, rows, part) {
  const most = Math.max(...rows.map((row) => row.facts));
  return table(rows, {
    [heading]: [(row) => row.label, (label, row) => link(label, { [part]: row.id })],
    Facts: [(row) => row.facts, (facts) => [count(facts), bar(facts / most)]],
  });
}

function training(info) {
  const stages = info.stages ?? [];
  const seconds = stages.reduce((sum, stage) => sum + stage.seconds, 0);
  if (!stages.some((stage) => stage.curve.length)) return note("The model file holds no training curve.");
  const advice = info.still_improving ? " It was still improving, so training longer should do better." : "";
  return [note(`The method ${info.model}, trained for ${duration(seconds)}.${advice}`), trainingChart(stages)];
}

function accuracy(result) {
  const caution =
    result.split === "test" ? "" : " They may have guided the training, which flatters the figures a little.";
  return [
    note(
      `The heads and tails of ${count(result.facts)} ${result.split} facts, ranked among all entities.${caution} MRR is 1 if the true answer always comes first; the baseline guesses by popularity.`,
    ),
    figures({
      MRR: result.mrr.toFixed(3),
      "Ranked first": percent(result["hits@1"]),
      "In the top 10": percent(result["hits@10"]),
      "Baseline MRR": result.popularity.mrr.toFixed(3),
    }),
    table(result.by_relation, {
      Relation: [(row) => row.relation_label, (label, row) => link(label, { relation: row.relation })],
      Asked: [(row) => row.queries, (queries) => count(queries)],
      MRR: [(row) => row.mrr, (mrr) => [mrr.toFixed(2), bar(mrr)]],
      Baseline: [(row) => row.popularity_mrr, (mrr) => mrr.toFixed(2)],
    }),
  ];
}

const calibration = ({ against, ece, bins }, rate) => [
  note(
    `Of the facts given some probability, how many are true? Held-out facts against ${against}, weighted so that ${percent(rate)} are true. The mean gap is ${(100 * ece).toFixed(1)} points. A larger dot has more facts.`,
  ),
  calibrationChart(bins),
];

function rules(found) {
  if (!found.length) return note("This model has no mined rules. cogkr rules mines some from the data.");
  return table(
    found,
    {
      Rule: [(rule) => rule.text, (_, rule) => [ruleInWords(rule), note(ruleRecord(rule))]],
      Confidence: [(rule) => rule.confidence, (share) => [percent(share), bar(share)]],
    },
    7,
  );
}

export function overview(root) {
  loadInto(root, get("overview"), (found) => {
    const { info } = found;
    const [measured, calibrated] = [h("div"), h("div", {}, note("This appears once the accuracy has been measured."))];
    fill(
      root,
      h(
        "div.cards",
        {},
        card(
          "The graph",
          figures({
            Entities: count(info.entities),
            Relations: count(info.relations),
            Facts: count(info.facts),
            "Median facts per entity": count(found.median_degree),
          }),
        ),
        card("Training", training(info)),
        card("Calibration", calibrated),
        card("Accuracy by relation", measured),
        card("Top rules", rules(found.rules)),
        card("Relations", sizes("Relation", found.relations, "relation")),
        card("Best-connected entities", sizes("Entity", found.hubs, "head")),
      ),
    );
    followJob(measured, "accuracy", {
      title: "Ranking held-out facts",
      done(result) {
        fill(measured, accuracy(result));
        fill(calibrated, calibration(result.calibration, info.calibration.base_rate));
      },
    });
  });
}
