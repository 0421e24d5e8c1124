// What the view tells the user in words.

import { element, withAttributes } from "./dom";

const MESSAGE_MILLISECONDS = 6000;

export class Notices {
  readonly banner = withAttributes(element("div", "notice"), { role: "alert", hidden: "" });
  readonly live = withAttributes(element("div", "live"), { "aria-live": "polite" });

  /** Tell a screen reader. */
  announce(text: string): void {
    this.live.textContent = text;
  }

  /** Show a message until the next one. An empty text takes it away. */
  post(text: string): void {
    Object.assign(this.banner, { textContent: text, hidden: !text });
  }

  /** Show a message for a few seconds. */
  say(text: string): void {
    this.post(text);
    setTimeout(() => this.banner.textContent === text && this.post(""), MESSAGE_MILLISECONDS);
  }
}
