// A net is all of one value's links in one channel: one horizontal line, with a pin from above and pins down.

import type { Layers } from "./layers";
import { groupBy, NONE, nones } from "./lists";
import { EPSILON } from "./spacing";

export interface Net {
  channel: number;
  /** Where the value comes from above, and where it goes down, in ascending order. */
  from: number;
  to: number[];
  left: number;
  right: number;
  /** Tracks count from the top of the channel. */
  track: number;
  /** The second half of a net that takes a detour: it starts at this net's only pin down. */
  rest: Net | null;
}

export interface Nets {
  /** By channel. */
  channels: Net[][];
  /** Per link; missing where all the value's links in the channel are straight. */
  netOf: (Net | undefined)[];
  /** Per channel, the x of each straight line that starts or ends there. */
  straightX: number[][];
}

export function newNet(channel: number, from: number, to: number[]): Net {
  const left = Math.min(from, to[0]);
  return { channel, from, to, left, right: Math.max(from, to[to.length - 1]), track: 0, rest: null };
}

export function findNets(layers: Layers, valueCount: number, fromX: Float64Array, toX: Float64Array): Nets {
  const { value, rowCount, upper, bottom } = layers;
  const { first, members } = groupBy(layers.channel, rowCount);
  const nets: Nets = { channels: [], netOf: new Array(layers.linkCount), straightX: [] };
  const bendsIn = nones(valueCount);
  const netIndex = nones(valueCount);
  for (let channel = 0; channel < rowCount - 1; channel++) {
    const found: Net[] = [];
    const straightX: number[] = [];
    for (let i = first[channel]; i < first[channel + 1]; i++) {
      const link = members[i];
      netIndex[value[link]] = NONE;
      if (Math.abs(fromX[link] - toX[link]) > EPSILON) bendsIn[value[link]] = channel;
    }
    for (let i = first[channel]; i < first[channel + 1]; i++) {
      const link = members[i];
      if (bendsIn[value[link]] !== channel) {
        straightX.push(fromX[link]);
        continue;
      }
      if (netIndex[value[link]] === NONE) {
        netIndex[value[link]] = found.length;
        found.push(newNet(channel, fromX[link], [toX[link]]));
        if (bottom[upper[link]] > channel) found[found.length - 1].to.push(fromX[link]);
      } else {
        found[netIndex[value[link]]].to.push(toX[link]);
      }
      nets.netOf[link] = found[netIndex[value[link]]];
    }
    for (const net of found) {
      if (net.to.length > 1) Object.assign(net, newNet(channel, net.from, net.to.sort(ascending)));
    }
    nets.channels.push(found);
    nets.straightX.push(straightX);
  }
  return nets;
}

export function ascending(a: number, b: number): number {
  return a - b;
}

/** How many of the ascending `values` are less than `limit`. */
export function countBelow(values: ArrayLike<number>, limit: number): number {
  let low = 0;
  for (let high = values.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (values[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}
