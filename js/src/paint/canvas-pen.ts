import { clamp } from "../graph/collections";
import type { Camera } from "../scene/camera";
import type { Rect, Size } from "../scene/scene";
import { FONT_FAMILY, type Font, measure } from "../scene/text";
import { BASELINE, DASHES, type Ink, type Path, type Pen } from "./pen";

const ALIGNMENTS = { start: "left", middle: "center", end: "right" } as const;
const OVERHANG = 40;
const THINNEST_LINE = 0.5;

/**
 * A canvas keeps only single precision, and a drawing can be millions of pixels tall. So the pen subtracts the
 * camera itself, and cuts lines and frames short just outside the viewport.
 */
export class CanvasPen implements Pen {
  private readonly x: (x: number) => number;
  private readonly y: (y: number) => number;
  private readonly tracer: Path;
  private font?: Font;

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly camera: Camera,
    viewport: Size,
    density: number,
  ) {
    const { scale } = camera;
    context.setTransform(scale * density, 0, 0, scale * density, 0, 0);
    context.globalAlpha = 1;
    // Whole device pixels keep thin lines sharp, and the same from one frame of a pan to the next.
    const snapped = (origin: number) => (Math.round(origin * scale * density) - (density % 2) / 2) / (scale * density);
    const [left, top, overhang] = [snapped(camera.x), snapped(camera.y), OVERHANG / Math.min(1, scale)];
    this.x = (x) => clamp(x - left, -overhang, viewport.width / scale + overhang);
    this.y = (y) => clamp(y - top, -overhang, viewport.height / scale + overhang);
    this.tracer = {
      moveTo: (x, y) => context.moveTo(this.x(x), this.y(y)),
      lineTo: (x, y) => context.lineTo(this.x(x), this.y(y)),
      curveTo: (controlX, controlY, x, y) =>
        context.quadraticCurveTo(this.x(controlX), this.y(controlY), this.x(x), this.y(y)),
    };
  }

  set opacity(opacity: number) {
    this.context.globalAlpha = opacity;
  }

  get opacity(): number {
    return this.context.globalAlpha;
  }

  rect({ x, y, width, height }: Rect, radius: number, ink: Ink): void {
    const [left, top] = [this.x(x), this.y(y)];
    const size = [this.x(x + width) - left, this.y(y + height) - top] as const;
    if (!radius && ink.fill && !ink.stroke) {
      this.context.fillStyle = ink.fill;
      this.context.fillRect(left, top, ...size);
      return;
    }
    this.context.beginPath();
    this.context.roundRect(left, top, ...size, radius);
    this.finish(ink);
  }

  path(ink: Ink, trace: (path: Path) => void): void {
    this.context.beginPath();
    trace(this.tracer);
    this.finish(ink);
  }

  text(text: string, x: number, y: number, font: Font, color: string, align: keyof typeof ALIGNMENTS): void {
    const { context, camera } = this;
    if (font !== this.font) context.font = `${font.isBold ? 600 : 400} ${font.size}px ${FONT_FAMILY}`;
    this.font = font;
    context.fillStyle = color;
    context.textAlign = ALIGNMENTS[align];
    // The last argument squeezes a font that is wider than the one we measured.
    context.fillText(text, x - camera.x, y - camera.y + BASELINE * font.size, measure(text, font) + 4);
  }

  landmark(text: string, x: number, y: number, color: string): void {
    const { context, camera } = this;
    context.save();
    context.scale(1 / camera.scale, 1 / camera.scale);
    Object.assign(context, { font: `12px ${FONT_FAMILY}`, fillStyle: color, textAlign: "right" });
    context.fillText(text, this.x(x) * camera.scale - 8, Math.max(4, this.y(y) * camera.scale) + 10);
    context.restore();
  }

  private finish({ fill, stroke, width = 1, isDashed }: Ink): void {
    const { context } = this;
    if (fill) {
      context.fillStyle = fill;
      context.fill();
    }
    if (!stroke) return;
    context.strokeStyle = stroke;
    context.lineWidth = Math.max(width, (width * THINNEST_LINE) / this.camera.scale);
    const isVisiblyDashed = isDashed && this.camera.scale > 0.2;
    if (isVisiblyDashed) context.setLineDash(DASHES);
    context.stroke();
    if (isVisiblyDashed) context.setLineDash([]);
  }
}
