// Levels written by hand or at random, for the tests.

import fc from "fast-check";
import { FRAME, type Frame, type Level } from "../../src/layout/level";

/** A box's first output, or a box (or FRAME) and a port. */
export type Source = number | [box: number, port: number];

export interface BoxPlan {
  from?: Source[];
  width?: number;
  height?: number;
  marginRight?: number;
  marginBottom?: number;
  freeInputOrder?: boolean;
  isJunction?: boolean;
  inputOffsets?: number[];
  outputOffsets?: number[];
}

/** An exit that is null has no edge. */
export type FramePlan = Partial<Omit<Frame, "exits">> & { exits: (Source | null)[] };

export const JUNCTION: BoxPlan = { isJunction: true, width: 20, height: 20 };
export const ENTRY: Source = [FRAME, 0];

/** The edges are those into each box, in order, then those into the exits. */
export function makeLevel(boxes: BoxPlan[], frame?: FramePlan, rowGap = 28): Level {
  const edges: number[][] = [];
  const connect = (from: Source | null, box: number, port: number) => {
    if (from !== null) edges.push([...(typeof from === "number" ? [from, 0] : from), box, port]);
  };
  const firstInput = [0];
  const firstOutput = [0];
  const outputs = boxes.map((box) => box.outputOffsets ?? [(box.width ?? 80) / 2]);
  boxes.forEach((box, index) => {
    for (const [port, from] of (box.from ?? []).entries()) connect(from, index, port);
    firstInput.push(edges.length);
    firstOutput.push(firstOutput[index] + outputs[index].length);
  });
  for (const [port, from] of (frame?.exits ?? []).entries()) connect(from, FRAME, port);
  return {
    width: Float64Array.from(boxes, (box) => box.width ?? 80),
    height: Float64Array.from(boxes, (box) => box.height ?? 28),
    marginRight: Float64Array.from(boxes, (box) => box.marginRight ?? 0),
    marginBottom: Float64Array.from(boxes, (box) => box.marginBottom ?? 0),
    freeInputOrder: Uint8Array.from(boxes, (box) => +!!box.freeInputOrder),
    isJunction: Uint8Array.from(boxes, (box) => +!!box.isJunction),
    firstInput: Int32Array.from(firstInput),
    inputOffset: Float64Array.from(boxes.flatMap((box) => box.inputOffsets ?? (box.from ?? []).map(() => NaN))),
    firstOutput: Int32Array.from(firstOutput),
    outputOffset: Float64Array.from(outputs.flat()),
    sourceBox: Int32Array.from(edges, (edge) => edge[0]),
    sourcePort: Int32Array.from(edges, (edge) => edge[1]),
    targetBox: Int32Array.from(edges, (edge) => edge[2]),
    targetPort: Int32Array.from(edges, (edge) => edge[3]),
    rowGap,
    frame: frame
      ? {
          entries: 1,
          padding: { top: 28, right: 16, bottom: 12, left: 16 },
          titleWidth: 70,
          minWidth: 0,
          minHeight: 0,
          ...frame,
          exits: frame.exits.length,
        }
      : null,
  };
}

const pick = fc.noBias(fc.nat(9999));
const length = (most: number) => fc.nat(most * 3).map((thirds) => thirds / 3);
const sometimes = (most: number) => fc.oneof(fc.constant(0), length(most));

const boxSeed = fc.record({
  inputs: fc.oneof(fc.array(pick, { minLength: 1, maxLength: 2 }), fc.array(pick, { maxLength: 5 })),
  outputs: fc.constantFrom(1, 1, 1, 0, 2, 3),
  width: fc.oneof(fc.constantFrom(0, 20), length(300)),
  height: fc.constantFrom(28, 28, 40.5, 2000),
  marginRight: sometimes(90),
  marginBottom: sometimes(20),
  ports: fc.constantFrom("ordered", "ordered", "free", "fixed", "junction"),
  turn: pick,
});

const frameSeed = fc.record({
  entries: fc.nat(4),
  exits: fc.array(pick, { maxLength: 4 }),
  padding: fc.record({ top: length(40), right: length(20), bottom: length(20), left: length(20) }),
  titleWidth: sometimes(200),
  minWidth: sometimes(600),
  minHeight: sometimes(600),
});

/** Any level that the contract allows, with boxes wide enough for their ports. */
export function randomLevels(mostBoxes: number): fc.Arbitrary<Level> {
  return fc
    .record({
      seeds: fc.array(boxSeed, { maxLength: mostBoxes, size: "max" }),
      frame: fc.option(frameSeed, { nil: undefined, freq: 2 }),
      cyclic: fc.boolean(),
      memory: fc.constantFrom(2, 5, 1000),
      rowGap: length(40),
    })
    .map(({ seeds, frame, cyclic, memory, rowGap }) => {
      const portsOf = (box: number, count: number) => Array.from({ length: count }, (_, port): Source => [box, port]);
      const values = portsOf(FRAME, frame?.entries ?? 0);
      const earlier = seeds.map((seed, box) => values.push(...portsOf(box, seed.outputs)) - seed.outputs);
      const boxes = seeds.map((seed, box): BoxPlan => {
        const from = seed.inputs.flatMap((choice) => {
          const choices = cyclic && choice % 7 === 0 ? values : values.slice(0, earlier[box]).slice(-memory);
          return choices.length ? [choices[choice % choices.length]] : [];
        });
        if (seed.ports === "junction" && from.length <= 3 && seed.outputs === 1) return { ...seed, from, ...JUNCTION };
        const width = 72 + seed.width;
        const spread = (count: number, turn: number) =>
          Array.from({ length: count }, (_, port) => (width * (((port + turn) % count) + 1)) / (count + 1));
        return {
          ...seed,
          from,
          width,
          freeInputOrder: seed.ports === "free",
          inputOffsets: seed.ports === "fixed" ? spread(from.length, seed.turn) : undefined,
          outputOffsets: spread(seed.outputs, seed.turn >> 4),
        };
      });
      const exit = (choice: number) => (values.length && choice % 9 ? values[choice % values.length] : null);
      return makeLevel(boxes, frame && { ...frame, exits: frame.exits.map(exit) }, rowGap);
    });
}

/** A chain with skips that nest, some through a box of their own, and a few more edges at random. */
export function randomNests(): fc.Arbitrary<Level> {
  const link = fc.record({ seed: boxSeed, skip: fc.constantFrom("none", "direct", "direct", "lateral"), extra: pick });
  return fc
    .record({
      links: fc.array(link, { minLength: 8, maxLength: 24, size: "max" }),
      head: fc.nat(6),
      frame: fc.option(frameSeed, { nil: undefined, freq: 2 }),
      rowGap: length(40),
    })
    .map(({ links, head, frame, rowGap }) => {
      const boxes: BoxPlan[] = [];
      const way: number[] = [];
      const add = ({ width, height, marginRight, marginBottom, ports }: (typeof links)[0]["seed"], from: Source[]) => {
        const size = { width: 72 + width, height: Math.min(height, 90), outputOffsets: [36 + width / 2, 20] };
        const shape = ports === "junction" ? JUNCTION : size;
        return boxes.push({ ...shape, from, marginRight, marginBottom, freeInputOrder: ports === "free" }) - 1;
      };
      const outputOf = (box: number, choice: number): Source => [box, choice % (boxes[box].outputOffsets?.length ?? 1)];
      links.forEach(({ seed, skip, extra }, step) => {
        const from: Source[] = step ? [way[step - 1]] : frame?.entries ? [ENTRY] : [];
        const partner = way[links.length - head - 1 - step];
        if (partner !== undefined && skip !== "none")
          from.push(skip === "lateral" ? add(seed, [partner]) : outputOf(partner, extra));
        if (step && extra % 5 === 0) from.push(outputOf(extra % boxes.length, extra >> 4));
        else if (frame?.entries && extra % 11 === 0) from.push([FRAME, extra % frame.entries]);
        way.push(add(seed, seed.turn % 2 ? from : from.reverse()));
      });
      const exits = frame?.exits.map((choice, exit) => (exit ? choice % boxes.length : boxes.length - 1)) ?? [];
      return makeLevel(boxes, frame && { ...frame, exits }, rowGap);
    });
}

/** A random level whose unused outputs join some forward edges at their ports: bundles. */
export function randomBundles(mostBoxes: number): fc.Arbitrary<Level> {
  return fc.tuple(randomLevels(mostBoxes), pick).map(([level, turn]) => {
    const { sourceBox, sourcePort, targetBox, targetPort, firstOutput, frame } = level;
    const edges = Array.from(sourceBox, (box, edge) => [box, sourcePort[edge], targetBox[edge], targetPort[edge]]);
    const precedes = (from: number, to: number) => to === FRAME || from < to;
    const forward = edges.filter(([from, , to]) => precedes(from, to));
    for (let box = FRAME; box < level.width.length && forward.length; box++) {
      const outputs = box === FRAME ? (frame?.entries ?? 0) : firstOutput[box + 1] - firstOutput[box];
      for (let port = 0; port < outputs; port++) {
        const [, , to, input] = forward[(turn + ((box + port + 1) % 3)) % forward.length];
        const isUsed = edges.some((edge) => edge[0] === box && edge[1] === port);
        if (!isUsed && precedes(box, to)) edges.push([box, port, to, input]);
      }
    }
    const column = (at: number) => Int32Array.from(edges, (edge) => edge[at]);
    return { ...level, sourceBox: column(0), sourcePort: column(1), targetBox: column(2), targetPort: column(3) };
  });
}

/** Two tall frames, the first of which feeds the second, among small boxes at random. */
export function randomTowers(): fc.Arbitrary<{ level: Level; frames: number[] }> {
  const smallBoxes = fc.array(boxSeed, { maxLength: 3 });
  return fc
    .tuple(smallBoxes, smallBoxes, smallBoxes, pick, fc.option(frameSeed, { nil: undefined, freq: 2 }))
    .map(([before, between, after, turn, frame]) => {
      const boxes: BoxPlan[] = [];
      const values = Array.from({ length: frame?.entries ?? 0 }, (_, port): Source => [FRAME, port]);
      const some = (choices: number[]) =>
        values.length ? choices.map((choice) => values[choice % values.length]) : [];
      const add = (box: BoxPlan) => values.push(boxes.push(box) - 1) && boxes.length - 1;
      const addSmall = ({ inputs, width, marginRight, marginBottom }: (typeof before)[number]) =>
        add({ from: some(inputs.slice(1, 3)), width: 72 + width, marginRight, marginBottom });
      const addFrame = (from: Source[], height: number) =>
        add({ from, width: 300, height, inputOffsets: from.map((_, port) => 40 + 60 * ((port + turn) % from.length)) });
      before.forEach(addSmall);
      const first = addFrame(some([turn, turn >> 3]), 300);
      between.forEach(addSmall);
      const second = addFrame([first, ...some([turn >> 2, turn >> 5])], 200 + (turn % 300));
      after.forEach(addSmall);
      return { level: makeLevel(boxes, frame && { ...frame, exits: some(frame.exits) }), frames: [first, second] };
    });
}
