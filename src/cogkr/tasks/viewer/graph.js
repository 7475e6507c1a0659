// The cognitive graph: a Cytoscape drawing, with controls for the hops and for how many facts are drawn.
import { ALL_NAMED, FONT, arrange } from "./arrange.js";
import { button, fill, h } from "./dom.js";
import { buildScene, keyOf, rankFacts } from "./scene.js";
import { count, percent, ruleInWords } from "./words.js";

const [INK, BLUE, ORANGE] = ["#1c2733", "#35689f", "#b9500f"];
const [PADDING, LEGIBLE, NEGLIGIBLE, MOST_PIECES, MOST_FACTS] = [14, 0.8, 0.02, 6, 300];
const STYLE = Object.entries({
  node: {
    label: "data(text)",
    width: "data(width)",
    height: "data(height)",
    shape: "round-rectangle",
    "font-family": FONT,
    "font-size": "data(font)",
    "line-height": 1.15,
    color: INK,
    "text-wrap": "wrap",
    "text-valign": "center",
    "background-color": "#eaf1f9",
    "border-color": "#8fadcf",
    "border-width": 1,
  },
  ".head, .tail": { color: "white", "font-weight": "bold", "border-width": 0, "background-color": INK },
  ".tail": { "background-color": ORANGE },
  ".caption": { "background-color": "white", "border-width": 0, color: "#44505c" },
  ".caption.claim": { color: ORANGE, "font-weight": "bold" },
  ".dot": {
    shape: "ellipse",
    "background-color": BLUE,
    "border-width": 0,
    "text-halign": "right",
    "text-margin-x": 2,
    "text-background-color": "white",
    "text-background-opacity": 0.8,
    "min-zoomed-font-size": 8,
  },
  edge: {
    width: "data(thickness)",
    "line-color": "#6f97c4",
    "target-arrow-color": BLUE,
    "curve-style": "unbundled-bezier",
    "control-point-weights": "data(along)",
    "control-point-distances": "data(across)",
    "edge-distances": "node-position",
  },
  ".arrow": { "target-arrow-shape": "triangle", "arrow-scale": 0.9 },
  "edge.weak": { "line-color": "#b3c6dc", "target-arrow-color": "#b3c6dc", "arrow-scale": 0.4, "z-index": 0 },
  "edge.rule": { "line-style": "dotted" },
  ".caption.rule": { "font-style": "italic" },
  "edge.claim": { "line-color": ORANGE, "target-arrow-color": ORANGE, "line-style": "dashed" },
  ".faded": { opacity: 0.15 },
  ".tail.faded": { opacity: 1, "background-opacity": 0.15, color: ORANGE },
}).map(([selector, style]) => ({ selector, style }));

function slider(label, name, oninput) {
  const input = h("input", {
    type: "range",
    min: 1,
    name,
    "aria-label": label,
    oninput: () => oninput(input.valueAsNumber),
  });
  const output = h("output");
  const element = h("label.slider", {}, h("span", {}, label), input, output);
  const set = (value, max, text) => {
    Object.assign(input, { max, value, disabled: max < 2 });
    fill(output, text);
  };
  return { element, set };
}

/** `describe(link)` gives what to say of a fact that is pointed at. */
export function drawGraph(container, reasons, describe) {
  const { facts, stops } = rankFacts(reasons);
  const most = Math.min(facts.length, MOST_FACTS);
  const sizes = [...new Set([...stops, 30, 45, 70, 100, 150, 200, most])]
    .filter((n) => n <= most)
    .sort((a, b) => a - b);
  const canvas = h("div.canvas", { role: "img", "aria-label": "The facts that link the head to the answer" });
  const hint = () =>
    most > 0 && [
      "Thicker arrows count for more. ",
      scene.size > ALL_NAMED
        ? "Dots are minor entities: select one, or zoom in."
        : "Select a fact or an entity to see it in full.",
    ];
  const caption = h("p.caption", { "aria-live": "polite" });
  const hops = slider("Hops", "hops", (value) => step(value));
  const detail = slider("Facts", "facts", (value) => draw((chosen = sizes[value - 1])));
  const zoom = (factor) =>
    cy.zoom({ level: cy.zoom() * factor, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
  const zooming = h(
    "div.zoom",
    {},
    button("+", () => zoom(1.4), { "aria-label": "Zoom in" }),
    button("−", () => zoom(1 / 1.4), { "aria-label": "Zoom out" }),
    button("Fit", () => fit()),
  );
  fill(container, h("div.controls", { hidden: !most }, hops.element, detail.element, zooming), canvas, caption);
  const cy = cytoscape({
    container: canvas,
    style: STYLE,
    minZoom: 0.05,
    maxZoom: 3,
    boxSelectionEnabled: false,
    autounselectify: true,
  });
  let scene, chosen, hop, room;

  function fit() {
    cy.maxZoom(1.25).fit(PADDING).maxZoom(3);
  }

  function layOut(size) {
    const built = buildScene(reasons, facts.slice(0, size));
    return { built, size, ...arrange(built, reasons.probability, room) };
  }

  /** Without a size, as many whole pieces of evidence as stay legible. */
  function draw(size) {
    let layout = layOut(size ?? sizes[0] ?? 0);
    for (const next of size ? [] : stops.slice(1, MOST_PIECES)) {
      const larger = layOut(next);
      if (larger.zoom < LEGIBLE || facts[next - 1].weight < NEGLIGIBLE * facts[0].weight) break;
      layout = larger;
    }
    scene = layout.built;
    cy.elements().remove();
    cy.add(layout.elements);
    fit();
    detail.set(sizes.indexOf(layout.size) + 1, sizes.length, `${count(layout.size)} of ${count(facts.length)}`);
    fill(caption, hint());
    step(scene.hops);
  }

  function light(wanted) {
    const links = new Set(scene.links.filter(wanted));
    const nodes = new Set([scene.links[0].source, ...[...links].flatMap((link) => [link.source, link.target])]);
    cy.batch(() =>
      cy.elements().forEach((one) => {
        one.toggleClass("faded", !links.has(one.data("link")) && !nodes.has(one.data("node")));
      }),
    );
  }

  function step(value) {
    hop = value;
    hops.set(hop, scene.hops, `${hop} of ${scene.hops}`);
    light((link) => link.hop <= hop);
  }

  cy.on("tap", ({ target }) => {
    const { link, node } = target === cy ? {} : target.data();
    if (node) {
      light((one) => one.source === node || one.target === node);
      fill(caption, h("bdi.entity", {}, node.label), node.name !== node.label && [" ", h("bdi", {}, `(${node.name})`)]);
    } else if (link && link !== scene.links[0]) {
      light((one) => one === link);
      fill(caption, `${percent(link.weight)}: `, link.rule ? ruleInWords(link.rule) : describe(link));
    } else {
      step(hop);
      fill(caption, hint());
    }
  });

  const watcher = new ResizeObserver(() => {
    if (!canvas.isConnected) return (watcher.disconnect(), cy.destroy());
    if (!canvas.clientWidth) return;
    room = { width: canvas.clientWidth - 2 * PADDING, height: canvas.clientHeight - 2 * PADDING };
    cy.resize();
    draw(chosen);
  });
  watcher.observe(canvas);

  return {
    /** Picks out one piece of evidence, or none. With `reveal`, more facts are drawn if it needs them. */
    highlight(piece, reveal) {
      if (!scene) return;
      const keys = new Set(piece?.facts.map(keyOf));
      const needed = 1 + facts.findLastIndex((one) => keys.has(keyOf(one.fact)));
      if (reveal && needed > scene.size) draw((chosen = sizes.find((size) => size >= needed) ?? most));
      if (piece && needed <= scene.size) light((link) => keys.has(keyOf(link.fact)));
      else step(hop);
    },
  };
}
