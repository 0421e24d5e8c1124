// Sizes the items from the inside out, then places them from the outside in.

import { getOrCreate } from "../graph/collections";
import { isGroup } from "../graph/hierarchy";
import { type Item, nodeOfItem } from "../graph/outline";
import { type Faces, ICON_ROOM, titleWidth } from "./faces";
import { addNote, closedFootprint, type Footprint, outputTexts } from "./footprints";
import { type Arrangement, type Arranger, frameFor } from "./levels";
import { type Box, type Face, inflated, type Net, type Point, type Size, type Tag, type Wire } from "./scene";
import { ownerOf, type Sheet, scopeDepthOf } from "./sheet";
import { type Line, type Piece, Wiring } from "./wiring";

export interface Style {
  faces: Faces;
  /** By item index. */
  notes: Map<number, string>;
  isHorizontal: boolean;
  isFull: boolean;
}

export class Composition {
  readonly size: Size;
  private readonly wiring: Wiring;
  private readonly faces: Face[];
  private readonly footprints: Footprint[] = [];
  private readonly arrangements: Arrangement[] = [];

  constructor(
    private readonly sheet: Sheet,
    private readonly style: Style,
    private readonly arranger: Arranger,
  ) {
    this.wiring = new Wiring(sheet);
    this.faces = sheet.items.map((item) => style.faces.face(item));
    this.footprints.length = this.arrangements.length = sheet.items.length;
    for (const item of sheet.items.toReversed()) {
      const footprint = item.isOpen ? this.measureFrame(item) : this.measureBox(item);
      const note = style.notes.get(item.index);
      if (note) addNote(footprint, note, style.isHorizontal);
      this.footprints[item.index] = footprint;
    }
    this.size = this.sizeOf(this.footprints[0]);
  }

  place(): { boxes: Box[]; wires: Wire[]; nets: Net[] } {
    const nets: Net[] = [];
    const netByLine = new Map<Line, number>();
    const netOf = (line: Line) =>
      getOrCreate(netByLine, line, () => nets.push({ source: line.source.index, values: line.values, wires: [] }) - 1);
    const pieces = this.wiring.ports.flatMap((ports) => ports.pieces);
    const wireOf = new Map<Piece | null, number>(pieces.map((piece, index) => [piece, index]));
    const boxes: Box[] = [];
    const wires: Wire[] = [];
    for (const item of this.sheet.items) {
      const ports = this.wiring.ports[item.index];
      const box = this.boxOf(item, this.cornerOf(item, boxes), wires.length, (port) => netOf(ports.outputs[port]));
      boxes.push(box);
      ports.pieces.forEach(({ line, previous, target, isBack, status }, edge) => {
        const net = netOf(line);
        const route = this.arrangements[item.index].routes[edge];
        nets[net].wires.push(wires.length);
        wires.push({
          net,
          frame: item.index,
          route,
          previous: wireOf.get(previous) ?? -1,
          target: target?.index ?? -1,
          isBack,
          status,
        });
      });
    }
    return { boxes, wires, nets };
  }

  private measureBox(item: Item): Footprint {
    const { faces, isFull, isHorizontal } = this.style;
    const ports = this.wiring.ports[item.index];
    const texts = outputTexts(this.sheet.subgraph.model, ports, isFull);
    return closedFootprint(this.faces[item.index], ports, texts, faces.chip(item), isHorizontal);
  }

  private measureFrame(item: Item): Footprint {
    const { isHorizontal } = this.style;
    const face = this.faces[item.index];
    const ports = this.wiring.ports[item.index];
    const occupants = item.children.map((child) => ({
      footprint: this.footprints[child.index],
      inputs: this.wiring.ports[child.index].inputs.length,
      hasFreeInputOrder: !child.isOpen && nodeOfItem(child) < 0,
    }));
    const frame = item.parent ? frameFor(face, ports, isHorizontal) : null;
    const arrangement = this.arranger.arrange(occupants, ports.pieces, frame, isHorizontal);
    const { width, height, entryX, exitX } = arrangement.layout;
    this.arrangements[item.index] = arrangement;
    // The class is worth showing only where it costs no room.
    const headerRoom = entryX.reduce((a, b) => Math.min(a, b), width);
    if (!isHorizontal && ICON_ROOM + titleWidth(face) + 6 > headerRoom) face.suffix = "";
    return {
      across: width,
      along: height,
      marginAcross: 0,
      marginAlong: 0,
      inputOffsets: entryX,
      outputOffsets: exitX,
      chip: null,
      note: null,
      labels: [],
    };
  }

  private sizeOf({ across, along }: Pick<Footprint, "across" | "along">): Size {
    return this.style.isHorizontal ? { width: along, height: across } : { width: across, height: along };
  }

  private cornerOf({ parent, position }: Item, boxes: Box[]): Point {
    if (!parent) return { x: 0, y: 0 };
    const { x, y } = this.arrangements[parent.index].layout;
    const offset = this.sizeOf({ across: x[position], along: y[position] });
    return { x: boxes[parent.index].x + offset.width, y: boxes[parent.index].y + offset.height };
  }

  // Field by field: spreading the parts together is many times slower, and there can be 100,000 boxes.
  private boxOf(item: Item, { x, y }: Point, firstWire: number, netAt: (port: number) => number): Box {
    const { across, along, marginAcross, marginAlong, chip, note, labels } = this.footprints[item.index];
    const face = this.faces[item.index];
    const moved = (tag: Tag | null) =>
      tag && { x: x + tag.x, y: y + tag.y, width: tag.width, height: tag.height, lines: tag.lines };
    const [first] = item.members;
    const { width, height } = this.sizeOf({ across, along });
    const outer = this.sizeOf({ across: across + marginAcross, along: along + marginAlong });
    return {
      x,
      y,
      width,
      height,
      shape: face.shape,
      title: face.title,
      suffix: face.suffix,
      hasCaption: face.hasCaption,
      lines: face.lines,
      isRecord: face.isRecord,
      isStack: face.isStack,
      isFaint: face.isFaint,
      callee: face.callee,
      tint: face.tint,
      status: face.status,
      changes: face.changes,
      key: item.key,
      node: Math.max(nodeOfItem(item), ownerOf(item)),
      firstNode: isGroup(first) ? (first.nodes[0] ?? -1) : first,
      scopeDepth: scopeDepthOf(item),
      parent: item.parent?.index ?? -1,
      end: item.end,
      firstWire,
      endWire: firstWire + this.wiring.ports[item.index].pieces.length,
      chip: moved(chip),
      note: moved(note),
      labels: labels.map((label) => ({ x: x + label.x, y: y + label.y, text: label.text, net: netAt(label.net) })),
      reach: inflated({ x, y, width: outer.width, height: outer.height }, 10),
    };
  }
}
