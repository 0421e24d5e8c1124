// Every element is made here, and a string only ever becomes a text node. So text from a model stays text.

export type Content = Node | string | null | undefined | false;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...content: Content[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className.replace(/\S+/g, "opscope-$&");
  fill(made, content);
  return made;
}

export function fill(parent: Element, content: Content[]): void {
  parent.replaceChildren(...content.filter((part): part is Node | string => Boolean(part)));
}

export function withAttributes<T extends Element>(target: T, attributes: Record<string, string | number | boolean>): T {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, String(value));
  return target;
}

/** `label` names a button that shows only a sign. */
export function button(text: string, onClick: () => void, className = "button", label = ""): HTMLButtonElement {
  const made = withAttributes(element("button", className, text), label ? { "aria-label": label, title: label } : {});
  made.type = "button";
  made.addEventListener("click", onClick);
  return made;
}

export function table(rows: Content[][], className = ""): HTMLElement | null {
  const columns = rows.reduce((most, row) => Math.max(most, row.length), 0);
  const cells = rows.flatMap((row) =>
    row.map((content, column) => {
      const cell = element("span", column ? "" : "muted", content);
      if (column === row.length - 1) cell.style.gridColumn = `${column + 1} / -1`;
      return cell;
    }),
  );
  const grid = element("div", `table ${className}`, ...cells);
  grid.style.gridTemplateColumns = `repeat(${Math.max(1, columns - 1)}, auto) minmax(0, 1fr)`;
  return rows.length ? grid : null;
}

/** Replace the content of `parent`. If that removes the focused element, the focus goes to its twin. */
export function refill(parent: HTMLElement, content: Content[], fallback: HTMLElement): void {
  const active = (parent.getRootNode() as Document).activeElement;
  const hadFocus = parent.contains(active);
  fill(parent, content);
  if (!hadFocus) return;
  const twin = [...parent.querySelectorAll("button")].find(
    (other) => other.textContent === active?.textContent && !other.disabled,
  );
  (twin ?? fallback).focus({ preventScroll: true });
}
