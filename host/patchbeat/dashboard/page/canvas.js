// A canvas that fills its holder and stays sharp, and the strokes that every plot uses.

const style = getComputedStyle(document.documentElement);
const NAMES = "ink muted rule grid blue pale af v s pause unreadable paper fine bold".split(" ");
export const COLOURS = Object.fromEntries(NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));

/** The colour of a kind of episode, or of a beat's letter. */
export function colourOf(kind) {
  const family = kind.toLowerCase().split("_")[0];
  return COLOURS[{ af: "af", pause: "pause", possible: "pause", flutter: "v", vt: "v", v: "v", s: "s" }[family] ?? "blue"];
}

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** Drawn on in CSS pixels. */
export class Canvas {
  width = 0;
  height = 0;

  constructor(holder, label, onResize) {
    this.element = document.createElement("canvas");
    this.element.role = "img";
    this.element.ariaLabel = label;
    this.pen = this.element.getContext("2d", { alpha: false });
    holder.prepend(this.element);
    this.observer = new ResizeObserver(() => {
      if (!holder.clientWidth || !holder.clientHeight) return;
      this.#fit(holder.clientWidth, holder.clientHeight);
      onResize();
    });
    this.observer.observe(holder);
  }

  #fit(width, height) {
    const ratio = (this.ratio = devicePixelRatio);
    Object.assign(this.element, { width: Math.ceil(width * ratio), height: Math.ceil(height * ratio) });
    this.width = this.element.width / ratio;
    this.height = this.element.height / ratio;
    Object.assign(this.element.style, { width: `${this.width}px`, height: `${this.height}px` });
    this.pen.scale(ratio, ratio);
    this.clear();
  }

  close() {
    this.observer.disconnect();
  }

  snap(position) {
    return Math.round(position * this.ratio) / this.ratio;
  }

  clear() {
    this.box(0, 0, this.width, this.height, "#fff");
  }

  box(x, y, width, height, colour) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(this.snap(x), this.snap(y), width, height);
  }

  dot(x, y, radius, colour) {
    this.pen.fillStyle = colour;
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    this.pen.fill();
  }

  text(text, x, y, { colour = COLOURS.muted, align = "center", size = 11, weight = 400 } = {}) {
    const font = `${weight} ${size}px ${style.fontFamily}`;
    Object.assign(this.pen, { fillStyle: colour, textAlign: align, textBaseline: "middle", font });
    this.pen.fillText(text, x, y);
  }

  /** A line through x(n), y(n) for n in [first, stop), broken where y is NaN. */
  line(first, stop, x, y, colour, width = 1.3) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "bevel" });
    pen.beginPath();
    let down = false;
    for (let n = first; n < stop; n++) {
      const level = y(n);
      if (!Number.isNaN(level)) down ? pen.lineTo(x(n), level) : pen.moveTo(x(n), level);
      down = !Number.isNaN(level);
    }
    pen.stroke();
  }

  clipped(x, y, width, height, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(x, y, width, height);
    this.pen.clip();
    draw();
    this.pen.restore();
  }
}
