// One fact's explanation, with facts to hide and files to save.
import { button, fill, h } from "../viewer/dom.js";
import { showReasons } from "../viewer/reasons.js";
import { percent, statement } from "../viewer/words.js";
import { download, failure, loadInto, post } from "./api.js";

async function hiddenFacts(hide) {
  const items = hide.map(([head, relation, tail]) => ({ head, relation, tail }));
  return (await post("score/batch", { items })).results;
}

/** `request` is that of /api/explain. `onHide` is called with the new list of hidden facts. */
export function showWhy(element, request, hide, onHide) {
  const asked = { ...request, hide };
  const replies = Promise.all([
    post("explain", asked),
    ...(hide.length ? [post("explain", request), hiddenFacts(hide)] : []),
  ]);
  return loadInto(element, replies, ([reasons, before, hidden]) => {
    const restore = (one, place) =>
      h(
        "li",
        {},
        statement(one.labels, one.fact),
        " ",
        button("Restore", () => onHide(hide.toSpliced(place, 1)), { class: "hide" }),
      );
    const extra =
      before &&
      h(
        "div.hidden-facts",
        { role: "status" },
        h(
          "p",
          {},
          `Without ${hide.length > 1 ? "these facts" : "this fact"}, the probability `,
          percent(before.probability) === percent(reasons.probability)
            ? "stays at "
            : ["goes from ", h("b", {}, percent(before.probability)), " to "],
          h("b", {}, percent(reasons.probability)),
          ".",
        ),
        h("ul", {}, hidden.map(restore)),
      );
    showReasons(element, reasons, { extra, onHide: (fact) => onHide([...hide, fact]) });
    const save = (ending) => () => download(`why.${ending}`, asked).catch((error) => fill(element, failure(error)));
    element
      .querySelector(".claim")
      .append(
        h(
          "div.saving",
          {},
          button("Save page", save("html"), { title: "One HTML file to share, which needs no server" }),
          button("SVG", save("svg"), { title: "A picture for a document" }),
        ),
      );
  });
}
