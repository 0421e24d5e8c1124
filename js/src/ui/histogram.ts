// A weight's statistics in the details panel.

import { maximum } from "../graph/collections";
import { digitsFor, shortNumber } from "../graph/format";
import { type Content, element, table, withAttributes } from "./dom";
import type { Statistics } from "./host";

export function statisticsContent(answer: Statistics | string): Content[] {
  if (typeof answer === "string") return [element("p", "muted", answer)];
  const { count, zeros, nans, infinities, finite } = answer;
  const counts = [
    ["zeros", `${zeros} of ${count}`],
    ["NaNs", String(nans)],
    ...(infinities ? [["infinite", String(infinities)]] : []),
  ];
  if (!finite) return [table(counts)];
  const digits = digitsFor(finite.min, finite.max);
  const tallest = maximum(finite.histogram, (height) => height);
  const bars = finite.histogram.map((height) => {
    const bar = withAttributes(element("i", ""), { title: height });
    bar.style.height = height ? `max(1px, ${(100 * height) / tallest}%)` : "0";
    return bar;
  });
  return [
    withAttributes(element("div", "histogram", ...bars), { role: "img", "aria-label": "Histogram" }),
    table([
      ["range", `${shortNumber(finite.min, digits)} … ${shortNumber(finite.max, digits)}`],
      ["mean ± sd", `${shortNumber(finite.mean, digits)} ± ${shortNumber(finite.deviation)}`],
      ...counts,
    ]),
  ];
}
