// Walks over a diagram's edges and its tree of groups.

/** @import { DiagramData, SceneData } from "./protocol.js" */

/** The key of the model's own diagram. */
export const MODEL = "graph";

/** How many edges each kind of focus follows, against their direction and with it. */
export const REACH = {
  neighbours: { up: 2, down: 2 },
  ancestors: { up: Infinity, down: 0 },
  descendants: { up: 0, down: Infinity },
};

/**
 * The key of the body of one of a node's callees.
 * @type {(diagram: DiagramData, node: number, callee: number) => string}
 */
export const bodyKey = (diagram, node, callee) => `${diagram.key}/${node}.${callee}`;

/**
 * Whether a key is that of some diagram, or of a function's body in it.
 * @type {(key: string, outer: string) => boolean}
 */
export const isWithin = (key, outer) => key === outer || key.startsWith(`${outer}/`);

/**
 * Whether a key is that of the model, or of a function's body in it.
 * @type {(key: string) => boolean}
 */
export const isInModel = (key) => isWithin(key, MODEL);

/**
 * Whether a key is that of the second graph of a comparison, or of a function's body in it.
 * @type {(key: string) => boolean}
 */
export const isInSecond = (key) => isWithin(key, "second");

/**
 * A step's nodes as they are seen in some diagram. From outside a function, the call stands for all inside.
 * @param {DiagramData} diagram
 * @param {SceneData} step
 * @returns {{ nodes: number[], lit: number[] }}
 */
export function seenFrom(diagram, step) {
  if (step.diagram === diagram.key) return step;
  const prefix = `${diagram.key}/`;
  if (!step.diagram.startsWith(prefix)) return { nodes: [], lit: [] };
  const [call] = step.diagram.slice(prefix.length).split(".");
  return { nodes: [Number(call)], lit: [] };
}

/**
 * These items, and every group around them.
 * @param {DiagramData} diagram
 * @param {number[]} items
 */
export function withGroups(diagram, items) {
  /** @type {Set<number>} */
  const found = new Set();
  for (let item of items) {
    while (item >= 0 && !found.has(item)) {
      found.add(item);
      item = diagram.parent[item];
    }
  }
  return found;
}

/**
 * The nodes of an item, and those within reach of them.
 * @param {DiagramData} diagram
 * @param {number} item
 * @param {{ up: number, down: number }} reach
 */
export function nodesAround(diagram, item, { up, down }) {
  const start = item < diagram.root ? [item] : membersOf(diagram, item);
  return [...new Set([...walk(start, diagram.sources, up), ...walk(start, usersOf(diagram), down)])];
}

/** @type {(diagram: DiagramData, group: number) => number[]} */
function membersOf({ sources, parent }, group) {
  return [...sources.keys()].filter((item) => {
    while (item >= 0 && item !== group) item = parent[item];
    return item === group;
  });
}

/** @type {(diagram: DiagramData) => number[][]} */
function usersOf({ sources }) {
  /** @type {number[][]} */
  const users = sources.map(() => []);
  for (const [node, inputs] of sources.entries()) {
    for (const source of inputs) {
      if (source >= 0) users[source].push(node);
    }
  }
  return users;
}

/** @type {(start: number[], edges: number[][], depth: number) => Set<number>} */
function walk(start, edges, depth) {
  const found = new Set(start);
  let frontier = start;
  for (let distance = 0; distance < depth && frontier.length > 0; distance++) {
    const next = new Set(frontier.flatMap((node) => edges[node]));
    frontier = [...next].filter((node) => node >= 0 && !found.has(node));
    for (const node of frontier) found.add(node);
  }
  return found;
}
