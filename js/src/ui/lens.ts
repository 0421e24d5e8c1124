// The camera of one view, with no DOM. Surface paints what it sees.

import { clamp } from "../graph/collections";
import { type Camera, fittingScale, LARGEST_SCALE, pinning, toScene, visibleArea } from "../scene/camera";
import type { Point, Rect, Scene, Size } from "../scene/scene";

/** This much of the drawing always stays in sight. */
const KEPT_IN_SIGHT = 60;

export interface Motion {
  /** Where the boxes come from, by their index. */
  origins?: Map<number, Rect>;
  from?: Camera;
}

export abstract class Lens {
  size: Size = { width: 0, height: 0 };
  camera: Camera = { x: 0, y: 0, scale: 1 };
  /** While set, it places the camera anew at each resize and each scene. Any move by hand ends that. */
  framing: (() => Camera) | null = null;
  protected scene: Scene | null = null;

  /** Take the present size, with no change to the camera. */
  abstract measure(): void;
  /** The part of the canvas that no panel covers. */
  abstract uncovered(): Size;
  /** The part of the canvas that the window shows. */
  abstract onScreen(): Rect;
  abstract schedule(): void;
  /** With null, a camera that is on its way arrives at once. */
  abstract animate(motion: Motion | null): void;

  frameWith(framing: () => Camera): void {
    this.framing = framing;
    if (this.size.width) this.camera = framing();
    this.schedule();
  }

  moveTo(camera: Camera, glides = false): void {
    this.animate(glides ? { from: this.camera } : null);
    this.framing = null;
    this.camera = this.#bounded(camera);
    this.schedule();
  }

  panBy(dx: number, dy: number): void {
    const { x, y, scale } = this.camera;
    this.moveTo({ x: x - dx / scale, y: y - dy / scale, scale });
  }

  zoomAt(screen: Point, factor: number): void {
    if (!this.scene) return;
    const smallest = Math.min(0.2, fittingScale(this.scene, this.size) * 0.8);
    const scale = clamp(this.camera.scale * factor, smallest, LARGEST_SCALE);
    this.moveTo(pinning(toScene(this.camera, screen), screen, scale));
  }

  #bounded(camera: Camera): Camera {
    const { scene } = this;
    if (!scene) return camera;
    const seen = visibleArea(camera, this.size);
    const kept = (length: number) => Math.min(length, KEPT_IN_SIGHT / camera.scale);
    return {
      x: clamp(camera.x, kept(scene.width) - seen.width, scene.width - kept(scene.width)),
      y: clamp(camera.y, kept(scene.height) - seen.height, scene.height - kept(scene.height)),
      scale: camera.scale,
    };
  }
}
