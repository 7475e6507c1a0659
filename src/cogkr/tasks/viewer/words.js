import { h } from "./dom.js";

export const count = (number, noun = "") =>
  `${Math.round(number).toLocaleString("en")}${noun && ` ${noun}${number === 1 ? "" : "s"}`}`;

export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(100 * share).toFixed(share % 1 && (share < 0.1 || share > 0.99) ? 1 : 0)}%`;
}

/** A relation that is named by a path or an address reads best by its end. */
export function brief(relation) {
  if (/\s/.test(relation) || !/^(\/|\w+:\/\/)/.test(relation)) return relation;
  const parts = relation.split(/[/#]/).filter(Boolean);
  return parts.slice(relation.startsWith("/") ? -2 : -1).join("/") || relation;
}

/** A name that may wrap after a prefix, as in `Compound::`, and so seldom has to inside a word. */
export const breakable = (name) => name.split(/(?<=:)(?!:)/).map((part, place) => [place > 0 && h("wbr"), part]);

/** A fact as a line of text. The full names and the ids are its tooltips. */
export function statement(labels, ids = labels) {
  const title = (place) => (ids[place] === labels[place] ? labels[place] : `${labels[place]} (${ids[place]})`);
  const entity = (place) => h("bdi.entity", { title: title(place) }, breakable(labels[place]));
  const relation = h("bdi.relation", { title: title(1) }, brief(labels[1]));
  return h("span.statement", {}, entity(0), " ", relation, " ", entity(2));
}

export function ruleInWords(rule) {
  const [conclusion, ...conditions] = rule.atoms.map((atom) =>
    statement(atom.map((term) => term.replace(/^\?(?=[A-Z]$)/, ""))),
  );
  const premise = conditions.length
    ? ["If ", conditions.map((one, place) => [place ? " and " : "", one]), ", then "]
    : "Often ";
  return [premise, conclusion, "."];
}

export const ruleRecord = (rule) => `True in ${count(rule.support)} of ${count(rule.groundings, "case")}`;
