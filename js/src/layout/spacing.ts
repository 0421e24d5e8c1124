// Distances, in pixels, that the passes share.

export const BOX_GAP = 24;
export const BOX_LINE_GAP = 16;
/** Between vertical lines. A detour of half this from a port or trunk therefore meets no other trunk. */
export const LINE_GAP = 12;
export const TRACK_GAP = 8;
/** Straight line out of a row, and into the next, where the arrowhead goes. */
export const LEAD_OUT = 10;
export const LEAD_IN = 14;
export const CORNER_GAP = 8;
/** Between input ports: where there is room, and the least for which a line is kept straight. */
export const PORT_GAP = 20;
export const TIGHT_PORT_GAP = 10;
/** A sideways step shorter than this looks like a mistake. */
export const SMALL_JOG = 12;
/** Coordinates closer than this differ only by rounding. */
export const EPSILON = 1e-6;
