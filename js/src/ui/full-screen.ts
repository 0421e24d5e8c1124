import type { Context } from "./context";

export function toggleFullScreen({ surface, notices }: Context): void {
  const root = surface.stage.parentElement as HTMLElement;
  const change = root.matches(":fullscreen") ? document.exitFullscreen() : root.requestFullscreen?.();
  (change ?? Promise.reject()).catch(() =>
    notices.say("This page does not allow full screen. Drag the lower edge to make the view taller."),
  );
}
