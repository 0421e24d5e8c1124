import { nodeTitle, shorten, typeText } from "../graph/format";
import type { Shown } from "./shown";

/** What the live region says of a box. */
export function spoken({ scene, model, folding }: Shown, index: number): string {
  const { key, shape, title, suffix, lines, node } = scene.boxes[index];
  if (key)
    return [`${shape === "frame" ? "Open" : "Closed"} group ${title}`, suffix, ...lines].filter(Boolean).join(", ");
  const results = model.results(node);
  const users = model.outputs(node).flatMap((value) => folding.users(value));
  const parts = [
    nodeTitle(model, node),
    model.name(node),
    results.length ? typeText(model, results[0]) : "",
    `used by ${users.length}`,
  ];
  return [...new Set(parts)]
    .filter(Boolean)
    .map((part) => shorten(part, 120))
    .join(", ");
}
