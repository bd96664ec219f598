// Folding like nodes, and placing a graph in columns so that its links run left to right. Nothing is random.

export const CELL = { width: 176, height: 72 };
const FEWEST_FOLDED = 3;
const MOST_ROUTED = 300;
const SWEEPS = 4;
const LANE = 0.4;

/** Nodes of one group with the same links to the same nodes become one, which lists them as its `members`. */
export function folded({ nodes, links }, keptApart) {
  const ties = new Map(nodes.map(({ id }) => [id, []]));
  for (const { source, target, type, grade, isCut } of links) {
    ties.get(source).push(JSON.stringify(["to", target, type, grade, isCut]));
    ties.get(target).push(JSON.stringify(["from", source, type, grade, isCut]));
  }
  const likeness = ({ id, kind, group }) => JSON.stringify(keptApart.has(id) ? id : [kind, group, ties.get(id).sort()]);
  const foldOf = new Map();
  const shown = [...Map.groupBy(nodes, likeness).values()].flatMap((members) => {
    if (members.length < FEWEST_FOLDED) return members;
    const { id, kind, group, isCut } = members[0];
    for (const member of members) foldOf.set(member.id, id);
    return { id, kind, group, isCut, members, name: `${members.length.toLocaleString()} × ${group || "node"}` };
  });
  const endsOf = ({ source, target }) => ({ source: foldOf.get(source) ?? source, target: foldOf.get(target) ?? target });
  const sameness = (link) => (foldOf.has(link.source) || foldOf.has(link.target) ? JSON.stringify([endsOf(link), link.type, link.grade]) : link.id);
  return { nodes: shown, links: [...Map.groupBy(links, sameness).values()].map((members) => ({ ...members[0], ...endsOf(members[0]), members })) };
}

/** The `{x, y}` of each node by its id, and the points that a link passes on its way between other nodes. */
export function layOut({ nodes, links }) {
  const points = new Map(nodes.map(({ id }) => [id, { before: [], after: [], size: 1 }]));
  const join = (from, to) => (from.after.push(to), to.before.push(from));
  for (const { source, target } of links) if (source !== target) join(points.get(source), points.get(target));
  const all = [...points.values()];
  assignColumns(all);

  const bends = new Map();
  for (const point of all) [point.before, point.after] = [[], []];
  for (const link of links.filter(({ source, target }) => source !== target)) {
    const ends = [points.get(link.source), points.get(link.target)];
    const [from, to] = ends.toSorted((one, other) => one.column - other.column);
    const length = links.length <= MOST_ROUTED ? to.column - from.column - 1 : 0;
    const lanes = Array.from({ length }, (_, index) => ({ before: [], after: [], size: LANE, column: from.column + index + 1 }));
    [...lanes, to].reduce((last, next) => (join(last, next), next), from);
    if (lanes.length) bends.set(link.id, from === ends[0] ? lanes : lanes.toReversed());
  }
  pack(partsOf(all).map(arrange));
  return { points, bends };
}

/** Each node comes after all that lead to it, but for the links that close a cycle. */
function assignColumns(points) {
  const [seen, finished] = [new Set(), []];
  function visit(point) {
    if (seen.has(point)) return;
    seen.add(point);
    point.after.forEach(visit);
    finished.push(point);
  }
  [...points.filter(({ before }) => !before.length), ...points].forEach(visit);
  for (const point of finished.toReversed()) point.column = Math.max(0, ...point.before.map(({ column = -1 }) => column + 1));
  for (const point of points) if (!point.before.length && point.after.length) point.column = Math.min(...point.after.map(({ column }) => column)) - 1;
}

function partsOf(points) {
  const [seen, parts] = [new Set(), []];
  for (const start of points) {
    if (seen.has(start)) continue;
    const part = new Set([start]);
    for (const point of part) for (const next of [...point.after, ...point.before]) part.add(next);
    for (const point of part) seen.add(point);
    parts.push([...part]);
  }
  return parts;
}

const mean = (numbers) => numbers.reduce((total, number) => total + number, 0) / numbers.length;

/** Puts each node near the middle of its neighbours, in cells. A very tall column becomes a block of several. */
function arrange(points) {
  const columns = [...Map.groupBy(points, ({ column }) => column)].sort(([one], [other]) => one - other).map(([, column]) => column);
  const tallest = Math.max(14, Math.ceil(1.3 * Math.sqrt(points.length)));
  for (const column of columns) column.forEach((point, index) => (point.y = index - column.length / 2));
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      for (const point of column) {
        const others = sweep % 2 ? point.after : point.before;
        if (others.length) point.y = mean(others.map(({ y }) => y));
      }
      spread(column.sort((one, other) => one.y - other.y));
    }
  }
  const isCrowded = columns.some((column) => column.reduce((total, { size }) => total + size, 0) > tallest);
  let x = 0;
  for (const column of columns) {
    const across = isCrowded ? Math.ceil(column.length / tallest) : 1;
    const down = Math.ceil(column.length / across);
    column.forEach((point, index) => Object.assign(point, { x: x + (index % across) }, isCrowded && { y: Math.floor(index / across) - down / 2 }));
    x += across;
  }
  const top = Math.min(...points.map(({ y }) => y));
  for (const point of points) point.y -= top;
  return { points, width: x, height: Math.max(...points.map(({ y }) => y)) + 1 };
}

/** Moves sorted points apart as little as it can: those that would overlap move as one run, centred on their wishes. */
function spread(column) {
  const runs = [];
  let offset = 0;
  for (const point of column) {
    point.offset = offset + point.size / 2;
    offset += point.size;
    let run = { points: [point], sum: point.y - point.offset };
    while (runs.length && runs.at(-1).sum / runs.at(-1).points.length > run.sum / run.points.length) {
      const last = runs.pop();
      last.points.push(...run.points);
      run = { points: last.points, sum: last.sum + run.sum };
    }
    runs.push(run);
  }
  for (const { points, sum } of runs) for (const point of points) point.y = sum / points.length + point.offset;
}

/** Sets the parts in rows, and turns cells into pixels. */
function pack(parts) {
  const area = parts.reduce((total, { width, height }) => total + width * height, 0);
  const widest = Math.max(4, Math.sqrt(area), ...parts.map(({ width }) => width));
  let [left, top, bottom] = [0, 0, 0];
  for (const { points, width, height } of parts.sort((one, other) => other.height - one.height)) {
    if (left + width > widest) [left, top] = [0, bottom];
    for (const point of points) Object.assign(point, { x: (left + point.x) * CELL.width, y: (top + point.y) * CELL.height });
    [left, bottom] = [left + width, Math.max(bottom, top + height)];
  }
}
