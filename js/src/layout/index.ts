// The layered layout, as a list of passes. docs/layout.md gives their reasons.

import { align } from "./align";
import { findSides } from "./bounds";
import { buildColumns } from "./columns";
import { findFlow } from "./flow";
import { Gathering } from "./gather";
import { buildGraph } from "./graph";
import { centreHub } from "./hub";
import { enterSides } from "./junctions";
import { buildLayers } from "./layers";
import type { Level, LevelLayout } from "./level";
import { findNets } from "./nets";

import { place } from "./place";
import { slidePorts, spreadPorts } from "./ports";
import { rank } from "./rank";
import { route } from "./route";
import { stackRows } from "./rows";
import { layOutSpine } from "./spine";
import { assignTracks } from "./tracks";
import { untangle } from "./untangle";

/** The same level always gives the same layout, and is not changed. Time and memory are about linear in its size. */
export function layoutLevel(level: Level): LevelLayout {
  const whole = buildGraph(level);
  const ranking = rank(whole);
  const gathering = new Gathering(level, whole, ranking.row, ranking.rowCount);
  const graph = gathering.leading;
  const layers = buildLayers(graph, ranking);

  const flow = findFlow(graph, layers);

  const order = untangle(graph, layers, flow);
  const position = new Int32Array(order.length);
  for (let i = 0; i < order.length; i++) position[order[i]] = i;

  const straight = align(graph, layers, flow, position);
  const lowerOffset = spreadPorts(graph, layers, position, straight);
  const spineX = layOutSpine(graph, layers, flow, straight, lowerOffset);
  const columns = buildColumns(graph, layers, order, straight, lowerOffset);
  const x = place(graph, layers, flow, columns, spineX, lowerOffset);
  if (level.frame?.hub !== undefined) centreHub(graph, layers, x, graph.firstBox + level.frame.hub);
  slidePorts(graph, layers, x, lowerOffset);

  const fromX = lowerOffset.map((_, link) => x[layers.upper[link]] + layers.upperOffset[link]);
  const toX = lowerOffset.map((offset, link) => x[layers.lower[link]] + offset);
  const sideX = enterSides(graph, layers, x, fromX, toX);
  const { channels, netOf, straightX } = findNets(layers, graph.valueCount, fromX, toX);
  const tracks = channels.map((nets, channel) => assignTracks(nets, straightX[channel], gathering.lanes[channel]));
  const rows = stackRows(level, graph, layers, tracks);
  const hub = graph.firstBox + (level.frame?.hub ?? Number.NaN);
  const axis = Number.isNaN(hub) ? 0 : x[hub] + graph.width[hub] / 2;
  const { left, width } = findSides(level.frame, graph, x, channels, axis);

  const { firstBox, firstExit, nodeCount } = graph;
  const lefts = (from: number, to: number) => x.subarray(from, to).map((at) => at - left);
  return {
    shape: "straight",
    width,
    height: rows.height,
    x: lefts(firstBox, firstExit),
    y: level.height.map((_, box) => rows.rowY[layers.top[firstBox + box]]),
    entryX: lefts(0, firstBox),
    exitX: lefts(firstExit, nodeCount),
    ...gathering.paths(route(graph, layers, netOf, fromX, toX, sideX, rows, left), lefts(0, nodeCount), rows),
  };
}
