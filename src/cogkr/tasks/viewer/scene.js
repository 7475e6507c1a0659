// Which facts of an explanation are drawn, and how many hops each lies from the head.

export const keyOf = (fact) => JSON.stringify(fact);

/** Every fact with its weight: whole pieces of evidence first. `stops` are the counts that end such a piece. */
export function rankFacts(reasons) {
  const facts = new Map();
  const stops = [];
  for (const piece of reasons.evidence) {
    piece.facts.forEach((fact, place) => {
      const weight = piece.weight + (facts.get(keyOf(fact))?.weight ?? 0);
      facts.set(keyOf(fact), { fact, labels: piece.labels[place], weight });
    });
    stops.push(facts.size);
  }
  for (const edge of reasons.subgraph) facts.set(keyOf(edge.fact), edge);
  return { facts: [...facts.values()], stops: [...new Set(stops)].filter(Boolean) };
}

function distances(links, origin, barred) {
  const found = new Map([[origin, 0]]);
  for (const [node, distance] of found) {
    for (const { source, target } of links) {
      const other = source === node ? target : target === node ? source : barred;
      if (other !== barred && !found.has(other)) found.set(other, distance + 1);
    }
  }
  return found;
}

/** A rule that names an entity may rest on one fact at the head, or at the answer. A link stands for the rest of the way. */
function ruleLinks(reasons, [claim, ...evidence]) {
  const drawn = new Map(evidence.map((link) => [keyOf(link.fact), link]));
  return reasons.evidence.flatMap(({ rule, facts, weight }, place) => {
    const link = rule && facts.length === 1 && drawn.get(keyOf(facts[0]));
    const ends = link ? [link.source, link.target] : [];
    const others = ends.filter((end) => end !== claim.source && end !== claim.target);
    if (others.length !== 1) return [];
    const [source, target] = ends.includes(claim.source) ? [others[0], claim.target] : [claim.source, others[0]];
    return [{ id: `r${place}`, fact: link.fact, rule, weight, source, target }];
  });
}

/** Nodes and links, the claim first. A link runs from `source` to `target`, and is laid out `from` the head `to` the answer. */
export function buildScene(reasons, facts) {
  const nodes = new Map();
  const node = (name, label, again) => {
    const key = keyOf([name, again]);
    if (!nodes.has(key)) nodes.set(key, { id: `n${nodes.size}`, place: nodes.size, name, label });
    return nodes.get(key);
  };
  const links = [reasons, ...facts].map(({ fact, labels, weight }, place) => ({
    id: `e${place}`,
    fact,
    labels,
    weight,
    source: node(fact[0], labels[0], false),
    target: node(fact[2], labels[2], fact[0] === fact[2]),
  }));
  links.push(...ruleLinks(reasons, links));
  const [claim, ...evidence] = links;
  const out = distances(evidence, claim.source, claim.target);
  const back = distances(evidence, claim.target, claim.source);
  const depth = (one) => (one === claim.target ? 1e6 : (out.get(one) ?? 1e3));
  const order = (a, b) => depth(a) - depth(b) || (back.get(b) ?? 0) - (back.get(a) ?? 0) || a.place - b.place;
  for (const link of links) [link.from, link.to] = [link.source, link.target].sort(order);
  // A fact that no path joins to the head belongs to the last hop.
  const hops = Math.max(1, ...evidence.map((link) => 1 + (out.get(link.from) ?? 0)));
  for (const link of links) link.hop = link !== claim && out.has(link.from) ? out.get(link.from) + 1 : hops;
  return { nodes: [...nodes.values()], links, hops, size: facts.length };
}
