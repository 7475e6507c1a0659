// A text field with type-ahead over the names of entities or of relations.
import { fill, h } from "../viewer/dom.js";
import { count } from "../viewer/words.js";
import { get } from "./api.js";

let made = 0;

/** Its `value` is the id that was picked, or else the text as typed, or null. */
export function picker(label, kind, { placeholder, onPick } = {}) {
  const id = `picker-${made++}`;
  let picked = null,
    matches = [],
    active = -1,
    turn = 0;
  const list = h("ul.options", { id, role: "listbox", hidden: true, onmousedown: (event) => event.preventDefault() });
  const input = h("input", {
    type: "text",
    role: "combobox",
    placeholder,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    "aria-controls": id,
    "aria-expanded": "false",
    "aria-autocomplete": "list",
    oninput: () => ((picked = null), close(), search()),
    onclick: () => list.hidden && search(),
    onblur: close,
    onkeydown,
  });

  function close() {
    turn++;
    active = -1;
    list.hidden = true;
    input.setAttribute("aria-expanded", "false");
  }

  async function search() {
    const mine = ++turn;
    const text = picked ? "" : input.value.trim();
    const found = await get("search", { q: text, kind, k: kind === "entity" ? 10 : 50 }).catch((error) => ({ error }));
    if (mine !== turn) return;
    matches = found.matches ?? [];
    fill(list, matches.length ? matches.map(option) : h("li.note", {}, found.error?.message ?? `No ${kind} matches`));
    list.hidden = false;
    input.setAttribute("aria-expanded", "true");
    activate(text && matches.length ? 0 : -1);
  }

  function option(match, place) {
    const about = [
      match.description || match.types[0],
      match.id !== match.label && match.id,
      count(match.facts, "fact"),
    ];
    return h(
      "li",
      { id: `${id}-${place}`, role: "option", onclick: () => pick(match) },
      h("bdi", {}, match.label),
      h("span.note", {}, about.filter(Boolean).join(" · ")),
    );
  }

  function activate(place) {
    active = place;
    [...list.children].forEach((item, index) => item.setAttribute("aria-selected", index === place));
    input.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function take(match) {
    picked = match.id;
    input.value = input.title = match.label;
  }

  function pick(match) {
    take(match);
    close();
    onPick?.();
  }

  function onkeydown(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move && list.hidden) search();
    else if (move) activate(Math.max(0, Math.min(matches.length - 1, active + move)));
    else if (["Enter", "Tab"].includes(event.key) && matches[active]) pick(matches[active]);
    else return ["Escape", "Enter"].includes(event.key) && close();
    if (event.key !== "Tab") event.preventDefault();
  }

  return {
    element: h("div.picker", {}, h("label.field", {}, label, input), list),
    focus: () => input.focus(),
    get value() {
      return picked ?? (input.value.trim() || null);
    },
    set value(name) {
      if (name && name === picked) return;
      picked = name ?? null;
      input.value = name ?? "";
      if (name)
        get("describe", { name, kind }).then(
          (match) => picked === name && take(match),
          () => {},
        );
    },
  };
}
