// build.mjs wraps the whole bundle in this one function. So the bundle can hand its own source to a worker
// or to a saved page, and nothing is shipped twice.
declare function opscopeBundle(): unknown;

export function bundleSource(): string {
  return String(opscopeBundle);
}
