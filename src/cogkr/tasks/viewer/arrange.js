// Places a scene with dagre. A link's caption is a node of its own, so that no text overlaps another.
import { brief, percent } from "./words.js";

export const FONT = "Helvetica Neue, Helvetica, Arial, sans-serif";
const LINE = 15;
export const ALL_NAMED = 30; // facts; in a larger drawing only the strongest keep their captions
const STRONGEST = 7;
const ENLARGED = 1.5; // those captions, as such a drawing is seen from afar
const ruler = document.createElement("canvas").getContext("2d");

/** A name as at most `most` lines, with the size that they take. */
function wrap(name, width, most, last = []) {
  ruler.font = `bold 13px ${FONT}`;
  const measure = (text) => ruler.measureText(text).width;
  const lines = [""];
  const words = name
    .slice(0, 400)
    .replace(/\s+/g, " ")
    .split(/(?<=[ /_-])|(?<=:)(?!:)/);
  for (const piece of words.flatMap((word) => (measure(word) > width ? [...word] : word))) {
    if (lines.at(-1) && measure(lines.at(-1) + piece.trimEnd()) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  const kept = [...lines.slice(0, most).map((line) => line.trim()), ...last];
  if (lines.length > most) kept[most - 1] += "…";
  return { text: kept.join("\n"), width: Math.max(...kept.map(measure)), height: LINE * kept.length };
}

/** Cytoscape's description of a curve through `points`, which is relative to the line between its ends. */
function bends(start, end, points) {
  const [dx, dy] = [end.x - start.x, end.y - start.y];
  const length = Math.hypot(dx, dy);
  const along = points.map(({ x, y }) => ((x - start.x) * dx + (y - start.y) * dy) / length ** 2);
  const across = points.map(({ x, y }) => ((y - start.y) * dx - (x - start.x) * dy) / length);
  return points.length ? { along, across } : { along: [0.5], across: [0] };
}

function place(scene, probability, direction) {
  const [claim] = scene.links;
  const dense = scene.size > ALL_NAMED;
  const named = new Set(dense ? scene.links.slice(0, STRONGEST + 1) : scene.links);
  const scale = dense ? ENLARGED : 1;
  const boxOf = ({ text, width, height }, margin) => ({
    text,
    font: 13 * scale,
    width: (width + 1.4 * margin) * scale,
    height: (height + margin) * scale,
  });
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  const gaps = dense
    ? { nodesep: 3, edgesep: 2, ranksep: 70 }
    : { nodesep: 16, edgesep: 12, ranksep: direction === "LR" ? 84 : 66 };
  graph.setGraph({ rankdir: direction, ...gaps });
  const boxed = new Set([...named].flatMap((link) => [link.source, link.target]));
  for (const node of scene.nodes) {
    const dot = () => ({ ...wrap(node.label, 170, 1), font: 8, width: 7, height: 7 });
    graph.setNode(node.id, boxed.has(node) ? boxOf(wrap(node.label, 120, 3), 14) : dot());
  }
  for (const link of scene.links) {
    const share = link === claim ? `probability ${percent(probability)}` : percent(link.weight);
    const words = () => (link.rule ? wrap("by a rule", 135, 1) : wrap(brief(link.labels[1]), 135, 2, [share]));
    const caption = named.has(link) ? boxOf(words(), 0) : {};
    const weight = link === claim || !named.has(link) ? 1 : 4;
    graph.setEdge(link.from.id, link.to.id, { ...caption, labelpos: "c", weight }, link.id);
  }
  dagre.layout(graph);
  return { graph, named, boxed, direction };
}

/** Cytoscape's elements, running across or down, whichever is larger in the room; and the zoom at which they fit. */
export function arrange(scene, probability, room) {
  const fit = ({ graph }) => Math.min(room.width / graph.graph().width, room.height / graph.graph().height);
  const directions = scene.size > ALL_NAMED ? ["LR"] : ["LR", "TB"];
  const layouts = directions.map((direction) => place(scene, probability, direction));
  const best = layouts.find((layout) => fit(layout) >= 1) ?? layouts.sort((a, b) => fit(b) - fit(a))[0];
  const { graph, named, boxed, direction } = best;
  const [claim, ...evidence] = scene.links;
  const heaviest = Math.max(...evidence.map((link) => link.weight)) || 1;
  const asNode = (id, { x, y, text, font, width, height }, classes, data) => ({
    data: { id, text, font, width, height, ...data },
    position: { x, y },
    classes,
  });

  // A line runs straight through each rank, so that it passes under none of the boxes and captions there.
  const [axis, extent, lateral, breadth] =
    direction === "LR" ? ["x", "width", "y", "height"] : ["y", "height", "x", "width"];
  const boxes = [...graph.nodes().map((id) => graph.node(id)), ...graph.edges().map((id) => graph.edge(id))];
  const crossing = (point, sign) => {
    const reach = 12 + Math.max(0, ...boxes.filter((box) => box[axis] === point[axis]).map((box) => box[extent])) / 2;
    return [-sign, sign].map((side) => ({ x: point.x, y: point.y, [axis]: point[axis] + side * reach }));
  };
  const doorstep = (node, towards) => {
    const box = graph.node(node.id);
    const shift = Math.max(-box[breadth], Math.min(box[breadth], towards[lateral] - box[lateral]));
    const step = crossing(box, Math.sign(towards[axis] - box[axis]))[1];
    return node === claim.source || node === claim.target ? [] : [{ ...step, [lateral]: box[lateral] + 0.7 * shift }];
  };

  const elements = scene.nodes.map((node) => {
    const kind = node === claim.source ? "head" : node === claim.target ? "tail" : boxed.has(node) ? "bridge" : "dot";
    return asNode(node.id, graph.node(node.id), [kind], { node });
  });
  for (const link of scene.links) {
    const route = graph.edge(link.from.id, link.to.id, link.id);
    const points = route.points.slice(1, -1);
    if (link.from !== link.source) points.reverse();
    const classes = link === claim ? ["claim"] : !named.has(link) ? ["weak"] : link.rule ? ["rule"] : [];
    const thickness =
      link === claim || classes.includes("rule")
        ? 2
        : (named.has(link) ? route.font / 9 : 0.7) + (6 * link.weight) / heaviest;
    const edge = (source, target, through, more = []) => {
      const [start, end] = [source, target].map((id) => (id === link.id ? route : graph.node(id)));
      const data = { source, target, link, thickness, ...bends(start, end, through) };
      elements.push({ data, classes: [...classes, ...more] });
    };
    if (!named.has(link)) {
      edge(link.source.id, link.target.id, points, ["arrow"]);
      continue;
    }
    const gaps = points.map(({ x, y }) => Math.hypot(x - route.x, y - route.y));
    const middle = 2 * gaps.indexOf(Math.min(...gaps)) + 1;
    const through = points.flatMap((point) => crossing(point, link.from === link.source ? 1 : -1));
    elements.push(asNode(link.id, route, ["caption", ...classes], { link }));
    edge(link.source.id, link.id, [...doorstep(link.source, through[0]), ...through.slice(0, middle)]);
    edge(link.id, link.target.id, [...through.slice(middle), ...doorstep(link.target, through.at(-1))], ["arrow"]);
  }
  return { elements, zoom: fit(best) };
}
