// What leaves one port of a box, with all its uses.

import type { Item } from "../graph/outline";

export interface Line {
  source: Item;
  values: number[];
  /** Of its first value. */
  shape: string | null;
  /** Its port on the source. */
  port: number;
  targets: Set<Item>;
  /** The first drawn node that uses it, and how many do. */
  firstUser: number;
  uses: number;
  /** It is used in many places far apart, as a mask is. */
  isBroadcast: boolean;
  /** It is a region's result, on its way to the region's owner. */
  isRegionResult: boolean;
  /** A side result of a closed group, such as a cache, which leaves beside the main flow. */
  isAside?: boolean;
}
