import type { Point, Rect } from "../scene/scene";
import { button, element, fill, withAttributes } from "./dom";

export interface Choice {
  label: string;
  /** Muted, at the right: a key or a count. */
  aside?: string;
  isChecked?: boolean;
  run(): void;
}

/** A null choice is a separator. The choices are asked for each time the menu opens. */
export class Menu {
  readonly button: HTMLButtonElement;
  readonly #list = withAttributes(element("div", "menu-list"), { role: "menu", hidden: "" });
  readonly root: HTMLElement;

  constructor(
    label: string,
    private readonly choices: () => (Choice | null)[],
    className = "",
  ) {
    this.button = button(label, () => (this.#list.hidden ? this.#open() : this.#close()), "button menu-button");
    withAttributes(this.button, { "aria-haspopup": "menu", "aria-expanded": false });
    this.root = element("div", `menu ${className}`, this.button, this.#list);
    // Safari gives a clicked button no focus, which would close the menu before the click lands.
    this.root.addEventListener("mousedown", (event) => event.preventDefault());
    this.root.addEventListener("focusout", (event) => {
      if (!this.root.contains(event.relatedTarget as Node)) this.#hide();
    });
    this.#list.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** As a context menu: at a point of its parent, and moved back inside `room`. */
  openAt({ x, y }: Point, room: Rect): void {
    Object.assign(this.root.style, { left: "0", top: "0" });
    this.#open();
    const { offsetWidth, offsetHeight } = this.#list;
    const left = Math.max(room.x, Math.min(x, room.x + room.width - offsetWidth));
    const top = Math.max(room.y, Math.min(y, room.y + room.height - offsetHeight));
    Object.assign(this.root.style, { left: `${left}px`, top: `${top}px` });
  }

  #open(): void {
    const items = this.choices().map((choice) => {
      if (!choice) return withAttributes(element("hr", ""), { role: "separator" });
      const { label, aside, isChecked, run } = choice;
      const choose = () => {
        this.#close();
        run();
      };
      const item = button(label, choose, "menu-item");
      if (aside) item.append(withAttributes(element("span", "muted", aside), { "aria-hidden": true }));
      return withAttributes(
        item,
        isChecked === undefined ? { role: "menuitem" } : { role: "menuitemcheckbox", "aria-checked": isChecked },
      );
    });
    fill(this.#list, items);
    this.#list.hidden = false;
    this.button.setAttribute("aria-expanded", "true");
    // It opens towards whichever side has room, and ends inside the view.
    const [own, view] = [this.root, this.root.closest(".opscope") as Element].map((part) =>
      part.getBoundingClientRect(),
    );
    this.#list.style.right = own.left + this.#list.offsetWidth > view.right ? "0" : "";
    this.#list.style.maxHeight = `${view.bottom - own.bottom - 12}px`;
    items[0]?.focus({ preventScroll: true });
  }

  #hide(): void {
    this.#list.hidden = true;
    this.button.setAttribute("aria-expanded", "false");
  }

  #close(): void {
    this.button.focus({ preventScroll: true });
    this.#hide();
  }

  #onKey(event: KeyboardEvent): void {
    const items = [...this.#list.querySelectorAll("button")];
    const at = items.indexOf(event.target as HTMLButtonElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (event.key === "Escape") this.#close();
    else if (next !== undefined) items.at(next % items.length)?.focus();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
