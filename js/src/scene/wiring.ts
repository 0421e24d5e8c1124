// The lines between the items of a sheet. A line that passes through frames is cut into one piece per level,
// and a value passes through each frame once, however many boxes inside use it.
// A line that enters or leaves a callout stops at its edge, and the anchor has the rest of it.

import { getOrCreate, groupBy } from "../graph/collections";
import { type Group, isGroup } from "../graph/hierarchy";
import { type Item, nodeOfItem } from "../graph/outline";
import type { Link } from "../graph/subgraph";
import type { Status } from "../graph/wire";
import { FRAME } from "../layout/level";
import { type Bundle, Bundles } from "./bundles";
import type { Sheet } from "./sheet";
import type { Line } from "./value-line";

/** Where a line can be tapped within one level. */
interface Tap {
  sourceBox: number;
  sourcePort: number;
  previous: Piece | null;
}

export interface Piece extends Tap {
  line: Line;
  targetBox: number;
  targetPort: number;
  /** The closed item where the line ends, if it ends here. */
  target: Item | null;
  isBack: boolean;
  status: Status | null;
}

export interface Ports {
  /** The line at each input or entry, and at each output or exit. */
  inputs: Line[];
  outputs: Line[];
  /** The pieces directly inside a frame. */
  pieces: Piece[];
}

interface Use {
  line: Line;
  target: Item;
  isBack: boolean;
  status: Status | null;
}

/** Up to this many values between the same closed boxes keep their own lines. */
const MOST_UNMERGED = 2;
const MOST_UNMERGED_WITH_CAPTIONS = 5;

export class Wiring {
  readonly ports: Ports[];
  private readonly taps: Map<Line, Tap>[] = [];
  private readonly bundles: Bundles;
  /** By a list of ports, the one that each bundle has in it. */
  private readonly sharedPorts = new Map<Line[], Map<Bundle, number>>();

  constructor(private readonly sheet: Sheet) {
    this.ports = sheet.items.map(() => ({ inputs: [], outputs: [], pieces: [] }));
    const uses = this.findUses();
    const lines = [...new Set(uses.map((use) => use.line))];
    const mergedInto = this.merge(lines);
    this.bundles = new Bundles(
      sheet.subgraph.model,
      lines.filter((line) => (mergedInto.get(line) ?? line) === line),
    );
    const arrived = new Map<Line, Set<Item>>();
    for (const { line: single, target, isBack, status } of uses) {
      const line = mergedInto.get(single) ?? single;
      if (target.anchor) {
        this.leave(line, target);
        continue;
      }
      // An operator has a port for each operand; a closed group has one for each line.
      if (nodeOfItem(target) < 0 || line.values.length > 1) {
        const targets = getOrCreate(arrived, line, () => new Set());
        if (targets.has(target)) continue;
        targets.add(target);
      }
      const piece = this.connect(line, target);
      piece.target = target;
      piece.isBack ||= isBack;
      piece.status = status;
    }
  }

  private findUses(): Use[] {
    const { subgraph, items, itemOf } = this.sheet;
    const linesByPanel = new Map<Item, Map<number, Line>>();
    const uses: Use[] = [];
    const typeIndexOf = (value: number) => subgraph.model.typeIndex(value);
    const add = (source: Item, target: Item, node: number, { from, value, operand }: Link, destination = target) => {
      const lines = getOrCreate(linesByPanel, source.panel, () => new Map<number, Line>());
      // Plumbing makes several values of one. They are one line, which has the origin's shape if theirs differ.
      const origin = subgraph.model.page.valueCaptions[value] ? value : subgraph.origin(value);
      const line: Line = getOrCreate(lines, operand < 0 ? -1 - from : origin, () => ({
        source,
        values: [value],
        shape: subgraph.model.type(value).shape,
        port: 0,
        targets: new Set<Item>(),
        firstUser: node,
        uses: 0,
        isBroadcast: false,
        isRegionResult: operand < 0,
      }));
      if (operand >= 0 && typeIndexOf(line.values[0]) !== typeIndexOf(value))
        [line.values, line.shape] = [[origin], subgraph.model.type(origin).shape];
      line.targets.add(destination);
      line.isBroadcast = ++line.uses > 2 && node - line.firstUser > (subgraph.graph.end - subgraph.graph.first) / 4;
      const status = subgraph.model.page.edgeMarks[operand] ?? null;
      uses.push({ line, target, isBack: from >= node && !source.anchor && !target.anchor, status });
    };
    for (const node of subgraph.nodes) {
      for (const link of subgraph.linksInto(node)) {
        let [source, target] = [items[itemOf[link.from]], items[itemOf[node]]];
        const destination = target;
        // A callout comes after the panel of its anchor, so the later panel is never the one that holds both ends.
        while (source.panel !== target.panel) {
          if (source.panel.index > target.panel.index) {
            add(source, source.panel, node, link, destination);
            source = source.panel.anchor as Item;
          } else {
            add(target.panel, target, node, link);
            target = target.panel.anchor as Item;
          }
        }
        if (source !== target || nodeOfItem(target) >= 0) add(source, target, node, link);
      }
    }
    return uses;
  }

  /** Gives each line its port, and merges those with the same ends. Returns what each merged line became. */
  private merge(lines: Line[]): Map<Line, Line> {
    const mergedInto = new Map<Line, Line>();
    for (const [source, leaving] of groupBy(lines, (line) => line.source)) {
      if (source.anchor) {
        this.ports[source.index].inputs = this.mergeEntries(source, leaving, mergedInto);
        continue;
      }
      leaving.sort((a, b) => a.values[0] - b.values[0]);
      const { outputs } = this.ports[source.index];
      const isClosed = nodeOfItem(source) < 0;
      // A stack of inputs is one line, whichever blocks its members go to.
      const isInputStack = isClosed && !isGroup(source.members[0]);
      for (const alike of isInputStack ? [leaving] : this.alikeLines(leaving, isClosed)) {
        const isMerged = isInputStack || alike.length > 1;
        if (isMerged) {
          alike[0].values = alike.map((line) => line.values[0]);
          for (const line of alike) mergedInto.set(line, alike[0]);
        }
        for (const line of isMerged ? [alike[0]] : alike) outputs.push(line);
      }
      if (isClosed && outputs.some((line) => !this.isResult(line))) {
        for (const line of outputs) line.isAside = this.isResult(line);
        outputs.sort((a, b) => Number(b.isAside) - Number(a.isAside));
      }
      for (const [port, line] of outputs.entries()) line.port = port;
    }
    return mergedInto;
  }

  /** The lines of one source, in sets that are drawn as one. */
  private alikeLines(lines: Line[], isClosed: boolean): Line[][] {
    if (lines.length === 1) return [lines];
    const isToClosed = (line: Line) => [...line.targets].every((target) => nodeOfItem(target) < 0);
    // The outputs of an opened stack are reached together.
    const endOf = (target: Item) =>
      this.isOutput(target) && (target.parent as Item).members.length > 1 ? target.parent?.index : target.index;
    const destination = (line: Line) =>
      isClosed || isToClosed(line) ? String(Array.from(line.targets, endOf).sort()) : line;
    const { valueCaptions } = this.sheet.subgraph.model.page;
    const most = lines.some((line) => valueCaptions[line.values[0]]) ? MOST_UNMERGED_WITH_CAPTIONS : MOST_UNMERGED;
    return [...groupBy(lines, destination).values()].flatMap((alike) =>
      alike.length > most || this.areResults(alike) ? [alike] : alike.map((line) => [line]),
    );
  }

  /** Whether they all go to a closed stack of outputs, as a layer's key and value do. */
  private areResults(lines: Line[]): boolean {
    return lines.every((line) => this.isResult(line) && [...line.targets].every(({ members }) => members.length > 1));
  }

  /** The entries of a callout, the main one first. Side inputs that feed the same closed boxes are one line. */
  private mergeEntries(callout: Item, lines: Line[], mergedInto: Map<Line, Line>): Line[] {
    const { model } = this.sheet.subgraph;
    // A block mostly gives back what it was given, in the same shape.
    const [result] = model.outputs((callout.members[0] as Group).nodes.at(-1) as number);
    const isLikeResult = ({ values }: Line) =>
      result !== undefined && model.type(values[0]).shape === model.type(result).shape;
    const main = lines.find(isLikeResult) ?? lines[0];
    const destination = (line: Line) =>
      line === main || [...line.targets].some((target) => nodeOfItem(target) >= 0)
        ? line
        : String(Array.from(line.targets, (target) => target.index).sort());
    const entries = [...groupBy([main, ...lines.filter((line) => line !== main)], destination).values()];
    return entries.map((alike, port) => {
      for (const line of alike) mergedInto.set(line, alike[0]);
      return Object.assign(alike[0], { port, values: alike.map((line) => line.values[0]) });
    });
  }

  private isResult({ targets }: Line): boolean {
    return [...targets].every((target) => this.isOutput(target));
  }

  private isOutput({ members: [first] }: Item): boolean {
    return !isGroup(first) && this.sheet.subgraph.model.form(first).kind === "output";
  }

  /** Bring `line` to an exit of its callout. */
  private leave(line: Line, callout: Item): void {
    const { outputs } = this.ports[callout.index];
    if (!outputs.includes(line)) this.addPiece(callout, line, FRAME, outputs.push(line) - 1).target = callout;
  }

  /** Bring `line` to an input port of `item`. */
  private connect(line: Line, item: Item): Piece {
    const piece = this.addPiece(item.parent as Item, line, item.position, 0);
    const bundle =
      piece.isBack || (!item.isOpen && nodeOfItem(item) >= 0) ? undefined : this.bundles.entering(line, item);
    piece.targetPort = this.portAmong(this.ports[item.index].inputs, line, bundle);
    return piece;
  }

  /** A new port, unless the line's bundle has one. */
  private portAmong(ports: Line[], line: Line, bundle: Bundle | undefined): number {
    const add = () => ports.push(line) - 1;
    return bundle
      ? getOrCreate(
          getOrCreate(this.sharedPorts, ports, () => new Map()),
          bundle,
          add,
        )
      : add();
  }

  private addPiece(level: Item, line: Line, targetBox: number, targetPort: number): Piece {
    const { sourceBox, sourcePort, previous } = this.tap(level, line);
    const isBack = targetBox !== FRAME && sourceBox >= targetBox;
    const piece = { sourceBox, sourcePort, previous, line, targetBox, targetPort, target: null, isBack, status: null };
    this.ports[level.index].pieces.push(piece);
    return piece;
  }

  private tap(level: Item, line: Line): Tap {
    const { source } = line;
    if (source.parent === level) return { sourceBox: source.position, sourcePort: line.port, previous: null };
    if (source === level) return { sourceBox: FRAME, sourcePort: line.port, previous: null };
    this.taps[level.index] ??= new Map();
    return getOrCreate(this.taps[level.index], line, () => {
      if (source.index < level.index || source.index >= level.end) {
        const previous = this.connect(line, level);
        return { sourceBox: FRAME, sourcePort: previous.targetPort, previous };
      }
      let frame = source;
      while (frame.parent !== level) frame = frame.parent as Item;
      const exit = this.portAmong(this.ports[frame.index].outputs, line, this.bundles.leaving(line, frame));
      return { sourceBox: frame.position, sourcePort: exit, previous: this.addPiece(frame, line, FRAME, exit) };
    });
  }
}
