// Gives the nets of one channel their tracks. Where one net comes down just where another goes on down,
// the first must lie above the second, or they would look like one line. A cycle of such nets takes a detour.

import { ascending, countBelow, type Net, newNet } from "./nets";
import { Skyline } from "./skyline";
import { LINE_GAP } from "./spacing";

/** Vertical lines closer than this may not run side by side. */
const CLEARANCE = 5.5;
/** Between two nets on one track. */
const NET_GAP = 9;
/** Work that is quadratic in a channel's nets looks only this far. */
const LOOKOUT = 24;

/** Returns the number of tracks, with the first `reserved`, which it leaves free. */
export function assignTracks(nets: Net[], straightX: number[], reserved = 0): number {
  const stacked = nets.length < 2 ? nets : separate(leastCrossingOrder(nets), straightX);
  for (const net of stacked) net.track = reserved;
  if (nets.length < 2) return reserved + nets.length;
  let tracks = reserved;
  const lieBelow = (net: Net, other: Net) => {
    net.track = Math.max(net.track, other.track + 1);
    tracks = Math.max(tracks, net.track);
  };
  if (stacked.length <= LOOKOUT) {
    stacked.forEach((net, i) => {
      for (let j = 0; j < i; j++) {
        if (net.left < stacked[j].right + NET_GAP && stacked[j].left < net.right + NET_GAP) lieBelow(net, stacked[j]);
      }
    });
  } else {
    const lefts = stacked.map((net) => net.left).sort(ascending);
    const skyline = new Skyline(lefts.length);
    stacked.forEach((net, i) => {
      const end = countBelow(lefts, net.right + NET_GAP);
      skyline.cover(countBelow(lefts, net.left), end, i, (other) => lieBelow(net, stacked[other]));
    });
  }
  return tracks + 1;
}

function crossings(above: Net, below: Net): number {
  const through = countBelow(above.to, below.right) - countBelow(above.to, below.left);
  return through + +(below.from > above.left && below.from < above.right);
}

/** From the top. Of nets that go the same way, the one in front is on top; then each rises to its best place. */
function leastCrossingOrder(nets: Net[]): Net[] {
  const heading = (net: Net) => (net.from - net.left > net.right - net.from ? 1 : -1);
  nets.sort((a, b) => heading(a) - heading(b) || heading(a) * (a.from - b.from));
  for (let i = 1; i < nets.length; i++) {
    const net = nets[i];
    let best = i;
    for (let j = i - 1, change = 0, least = 0; j >= 0 && j >= i - LOOKOUT; j--) {
      change += crossings(net, nets[j]) - crossings(nets[j], net);
      if (change < least) {
        least = change;
        best = j;
      }
    }
    for (let j = i; j > best; j--) nets[j] = nets[j - 1];
    nets[best] = net;
  }
  return nets;
}

/** The nets in much the same order, but each after those that must lie above it, and split where that is a cycle. */
function separate(nets: Net[], straightX: number[]): Net[] {
  const byStart = nets.slice().sort((a, b) => a.from - b.from);
  const starts = byStart.map((net) => net.from);
  const waitsFor = new Map<Net, Net[]>();
  for (const net of nets) {
    for (const x of net.to) {
      const next = countBelow(starts, x);
      for (let i = Math.max(0, next - 2); i < next + 2 && i < starts.length; i++) {
        if (byStart[i] === net || Math.abs(starts[i] - x) >= CLEARANCE) continue;
        if (!waitsFor.get(net)?.push(byStart[i])) waitsFor.set(net, [byStart[i]]);
      }
    }
  }
  if (!waitsFor.size) return nets;

  const stacked: Net[] = [];
  const open = new Set<Net>();
  const done = new Set<Net>();
  let findDetour: ((near: number) => number) | undefined;
  for (const start of nets) {
    const path = done.has(start) ? [] : [start];
    while (path.length) {
      const net = path[path.length - 1];
      open.add(net);
      const other = waitsFor.get(net)?.pop();
      if (!other) {
        stacked.push(net.rest ?? net);
        done.add(net);
        path.pop();
      } else if (!open.has(other)) {
        path.push(other);
      } else if (!done.has(other) && !other.rest) {
        findDetour ??= detourFinder(nets.flatMap((each) => [each.from, ...each.to]).concat(straightX));
        const x = findDetour((other.left + other.right) / 2);
        Object.assign(other, newNet(other.channel, other.from, [x]), { rest: newNet(other.channel, x, other.to) });
        stacked.push(other);
      }
    }
  }
  return stacked;
}

/** A detour goes down just right of a pin, where no passing trunk can be, and each gap between pins takes one. */
function detourFinder(pins: number[]): (near: number) => number {
  pins.sort(ascending);
  const room = pins.map((x, i) => Math.min(LINE_GAP, (pins[i + 1] ?? Infinity) - x));
  return (near) => {
    const middle = countBelow(pins, near) - 1;
    let best = 0;
    for (let step = 0, most = 0; step < 2 * pins.length && most < LINE_GAP; step++) {
      if (most > 0 && step > 8 * LOOKOUT) break;
      const i = middle + (step & 1 ? (step + 1) / 2 : -step / 2);
      if (i >= 0 && i < pins.length && room[i] > most) {
        most = room[i];
        best = i;
      }
    }
    const x = pins[best] + room[best] / 2;
    room[best] = 0;
    return x;
  };
}
