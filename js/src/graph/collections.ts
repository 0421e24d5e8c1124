export function getOrCreate<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}

export function groupBy<K, V>(values: Iterable<V>, keyOf: (value: V) => K): Map<K, V[]> {
  const groups = new Map<K, V[]>();
  for (const value of values) {
    const key = keyOf(value);
    const group = groups.get(key);
    if (group) group.push(value);
    else groups.set(key, [value]);
  }
  return groups;
}

export function range(first: number, end: number): number[] {
  const numbers = [];
  for (let number = first; number < end; number++) numbers.push(number);
  return numbers;
}

/** As `flatMap`, which is several times slower. */
export function gather<T, U>(values: Iterable<T>, each: (value: T) => Iterable<U>): U[] {
  const gathered = [];
  for (const value of values) for (const part of each(value)) gathered.push(part);
  return gathered;
}

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}

export function maximum<T>(values: Iterable<T>, measure: (value: T) => number): number {
  let most = 0;
  for (const value of values) most = Math.max(most, measure(value));
  return most;
}

/** All that `next` leads to from `seeds`, breadth first and seeds included, until there are `limit` or more. */
export function reach(
  seeds: Iterable<number>,
  next: (node: number) => Iterable<number>,
  limit = Infinity,
): Set<number> {
  const reached = new Set(seeds);
  for (const node of reached) {
    if (reached.size >= limit) break;
    for (const other of next(node)) reached.add(other);
  }
  return reached;
}
