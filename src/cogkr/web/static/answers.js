// Ranked answers beside the explanation of the selected one. Both Ask and Teach end in this.
import { bar, button, fill, h } from "../viewer/dom.js";
import { breakable, brief, percent } from "../viewer/words.js";
import { loadInto, message, post, showIn } from "./api.js";
import { change, listFrom, listTo } from "./route.js";
import { showWhy } from "./why.js";

const STEP = 10;

/** Gives `show(question, state)`. With nothing left out of the question, there is only an explanation. */
export function answersPane(root, limits) {
  const list = h("section.list", { "aria-label": "Answers" });
  const why = h("section.why", { "aria-label": "Explanation" });
  const element = h("div.split", {}, list, why);
  let last = {};

  function row(answer, missing, selected) {
    const onclick = () => (
      change({ answer: answer.id, hide: null }),
      why.scrollIntoView({ behavior: "smooth", block: "nearest" })
    );
    return h(
      "li",
      {},
      h(
        "button.row",
        { type: "button", "aria-current": selected && "true", title: answer.id, onclick },
        h(
          "span.name",
          {},
          h("bdi", {}, missing === "relation" ? brief(answer.label) : breakable(answer.label)),
          " ",
          answer.stored && h("span.badge", { title: "The graph stores this fact already" }, "stored"),
        ),
        h("span.number", {}, percent(answer.probability)),
        bar(answer.probability),
      ),
    );
  }

  return function show(question, state) {
    if (!element.isConnected) fill(root, element);
    const explain = (part) =>
      showWhy(why, { ...question, ...part }, listFrom(state.hide), (hide) => change({ hide: listTo(hide) }));
    const missing = ["head", "tail", ...(question.examples ? [] : ["relation"])].find((part) => !question[part]);
    list.hidden = !missing;
    if (!missing) return (showIn(list), explain({}));

    const request = { ...question, k: Number(state.k ?? STEP), stored: !question.examples && state.stored !== "no" };
    if (last.key !== JSON.stringify(request)) {
      last = { key: JSON.stringify(request), reply: post("predict", request) };
      last.reply.catch(() => (last = {}));
      showIn(why);
    }
    // A promise of its own for each call, as `loadInto` tells calls apart by it.
    loadInto(
      list,
      last.reply.then((reply) => reply.answers),
      (answers) => {
        const selected = state.answer ?? (answers.find((answer) => !answer.stored) ?? answers[0])?.id;
        const focused = list.contains(document.activeElement);
        const toggle = h("input", {
          type: "checkbox",
          checked: request.stored,
          onchange: () => change({ stored: request.stored ? "no" : null }),
        });
        const more = answers.length >= request.k && request.k < limits.k;
        fill(
          list,
          h(
            "header",
            {},
            h("h3", {}, "Answers"),
            !question.examples && h("label.note", {}, toggle, " Stored facts too"),
          ),
          answers.length
            ? h(
                "ol",
                {},
                answers.map((answer) => row(answer, missing, answer.id === selected)),
              )
            : message("No answer is left."),
          more && button("More answers", () => change({ k: Math.min(2 * request.k, limits.k) }), { class: "more" }),
        );
        if (focused) list.querySelector("[aria-current]")?.focus({ preventScroll: true });
        if (selected) explain({ [missing]: selected });
      },
    );
  };
}
