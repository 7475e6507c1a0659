// Review: choose a queue, build it, and export the decisions.
import { button, fill, h } from "../viewer/dom.js";
import { count } from "../viewer/words.js";
import { download, failure, get, loadInto } from "./api.js";
import { followJob } from "./job.js";
import { picker } from "./picker.js";
import { showQueue } from "./queue.js";
import { change, current, withQuery } from "./route.js";

const SMALL = 5000; // facts; the queues of such a graph are built unasked
const QUEUES = {
  missing: ["Missing facts", "Facts that the graph lacks, likeliest first. Accept those that are true."],
  suspect: ["Suspect facts", "Stored facts that look wrong, worst first. Reject those that are false."],
};
const EXPORTS = {
  add: ["add.tsv", "Accepted and not stored: cogkr update --add"],
  remove: ["remove.tsv", "Rejected and stored: cogkr update --remove"],
  false: ["false.tsv", "All rejected: cogkr train --false-facts"],
  decisions: ["decisions.csv", "Every decision, with its time"],
};

export function review(root, health) {
  const tabs = Object.entries(QUEUES).map(([queue, [name]]) =>
    button(name, () => change({ queue, at: null }), { value: queue }),
  );
  const narrow = () => change({ relation: relation.value, at: null });
  const relation = picker("Relation", "relation", { placeholder: "All relations", onPick: narrow });
  const files = h("ul.options");
  const menu = h("details.menu", {}, h("summary", {}, "Export"), files);
  const rebuild = button("Rebuild", () => start(), { title: "Search again, further down the ranking" });
  const body = h("div.body");
  let shown, start, queue;
  relation.element.addEventListener("input", () => relation.value || narrow());
  fill(
    root,
    h(
      "form.toolbar",
      { onsubmit: (event) => (event.preventDefault(), narrow()) },
      h("div.tabs", {}, tabs),
      relation.element,
      h("div.actions", {}, rebuild, menu),
    ),
    body,
  );

  function showExports(sizes) {
    const save = (file) =>
      download(`export/${file}`).then(
        () => (menu.open = false),
        (error) => files.append(failure(error)),
      );
    fill(
      files,
      Object.entries(EXPORTS).map(([name, [file, use]]) =>
        h(
          "li",
          {},
          button([h("b", {}, file), ` ${count(sizes[name], "fact")}`, h("span.note", {}, use)], () => save(file), {
            disabled: !sizes[name],
          }),
        ),
      ),
    );
  }

  root.addEventListener("click", (event) => menu.contains(event.target) || (menu.open = false));
  menu.addEventListener(
    "toggle",
    () => menu.open && loadInto(files, get("decisions"), (reply) => showExports(reply.exports)),
  );

  return (state) => {
    const kind = Object.hasOwn(QUEUES, state.queue) ? state.queue : "missing";
    const path = withQuery(`queues/${kind}`, { relation: state.relation });
    if (path === shown) return queue?.(state.at);
    [shown, queue, relation.value] = [path, null, state.relation];
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.value === kind);
    const [name, purpose] = QUEUES[kind];
    const invitation = (begin) =>
      h(
        "div.message.intro",
        {},
        h("h2", {}, name),
        h("p", {}, purpose),
        h("p.note", {}, "Searching a large graph takes minutes. One relation is quicker."),
        button("Build the queue", begin, { class: "primary" }),
      );
    start = followJob(body, path, {
      title: `Finding ${name.toLowerCase()}`,
      stoppable: true,
      invitation: health.facts > SMALL && !state.relation && invitation,
      done: (items) =>
        loadInto(body, get("decisions"), ({ decisions }) => {
          queue = showQueue(body, items, decisions, purpose);
          queue(current().state.at);
        }),
    });
  };
}
