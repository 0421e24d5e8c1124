// Lists of integers in typed arrays.

export const NONE = -1;

/** List `k` is `members[first[k]]` up to `members[first[k + 1]]`. */
export interface Lists {
  first: Int32Array;
  members: Int32Array;
}

/** The indices of `keys`, listed by key in ascending order. An index whose key is NONE is left out. */
export function groupBy(keys: ArrayLike<number>, keyCount: number): Lists {
  const first = new Int32Array(keyCount + 2);
  for (let i = 0; i < keys.length; i++) if (keys[i] !== NONE) first[keys[i] + 2]++;
  for (let k = 2; k < first.length; k++) first[k] += first[k - 1];
  const members = new Int32Array(first[keyCount + 1]);
  for (let i = 0; i < keys.length; i++) if (keys[i] !== NONE) members[first[keys[i] + 1]++] = i;
  return { first, members };
}

/** A view, not a copy. */
export function listOf({ first, members }: Lists, key: number): Int32Array {
  return members.subarray(first[key], first[key + 1]);
}

export function sizeOf({ first }: Lists, key: number): number {
  return first[key + 1] - first[key];
}

/** Sorts one list in place, keeping the order of equal members. */
export function sortList(lists: Lists, key: number, compare: (a: number, b: number) => number): void {
  const { first, members } = lists;
  for (let i = first[key] + 1; i < first[key + 1]; i++) {
    if (compare(members[i - 1], members[i]) > 0) {
      listOf(lists, key).sort(compare);
      return;
    }
  }
}

export function nones(length: number): Int32Array {
  return new Int32Array(length).fill(NONE);
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

/** An order of 0 up to `count` in which each `from[i]` comes before `to[i]`. The pairs must have no cycle. */
export function topologicalOrder(count: number, from: ArrayLike<number>, to: ArrayLike<number>): Int32Array {
  const { first, members } = groupBy(from, count);
  const waiting = new Int32Array(count);
  for (let i = 0; i < to.length; i++) waiting[to[i]]++;
  const order = new Int32Array(count);
  let size = 0;
  for (let i = 0; i < count; i++) if (!waiting[i]) order[size++] = i;
  for (let done = 0; done < size; done++) {
    for (let i = first[order[done]]; i < first[order[done] + 1]; i++) {
      if (!--waiting[to[members[i]]]) order[size++] = to[members[i]];
    }
  }
  if (size < count) throw new Error("The layout's left-to-right order has a cycle.");
  return order;
}
