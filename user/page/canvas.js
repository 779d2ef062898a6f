// Drawing on a canvas in CSS pixels, with the style sheet's colours.

/** @returns {(name: string) => string} the colours of the theme now in force */
export function themeColours() {
  const style = getComputedStyle(document.documentElement);
  /** @type {Record<string, string>} */
  const known = {};
  return (name) => (known[name] ??= style.getPropertyValue(`--${name}`).trim());
}

export const CANVAS_FONT = "12px system-ui, sans-serif";

/**
 * Sizes and clears a canvas.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const pixelsAcross = Math.round(width * devicePixelRatio);
  const pixelsDown = Math.round(height * devicePixelRatio);
  if (canvas.width !== pixelsAcross || canvas.height !== pixelsDown) {
    canvas.width = pixelsAcross;
    canvas.height = pixelsDown;
  }
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = CANVAS_FONT;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * Writes as much of the text as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
export function writeFitted(pen, text, x, y, room) {
  if (room < 16) return;
  const narrowestLetter = 3;
  let length = Math.min(text.length, Math.floor(room / narrowestLetter));
  let shown = text.slice(0, length);
  for (let width; length > 1 && (width = pen.measureText(shown).width) > room;) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    shown = `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…`;
  }
  if (length > 1 || length === text.length) pen.fillText(shown, x, y);
}

/**
 * A frame in two tones, one of which stands out against any colour.
 * @param {CanvasRenderingContext2D} pen
 * @param {(name: string) => string} colour
 * @param {number[]} box its left, top, width and height
 * @param {number} thickness of the outer tone
 */
export function drawRing(pen, colour, [x, y, width, height], thickness) {
  /** @param {string} name @param {number} inset @param {number} lineWidth */
  const stroke = (name, inset, lineWidth) => {
    Object.assign(pen, { strokeStyle: colour(name), lineWidth });
    pen.strokeRect(x + inset, y + inset, Math.max(1, width - 2 * inset), height - 2 * inset);
  };
  stroke("page", 1.5, 1);
  stroke("text", 1 - thickness / 2, thickness);
}

/** @type {Map<string, CanvasPattern | null>} */
const hatchings = new Map();

/** @param {CanvasRenderingContext2D} pen @param {string} ink @returns slanting lines */
export function hatching(pen, ink) {
  if (!hatchings.has(ink)) {
    const side = 6;
    const tile = Object.assign(document.createElement("canvas"), { width: side, height: side });
    const small = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    small.fillStyle = ink;
    for (let i = 0; i < 2 * side; i++) {
      small.fillRect((side + (i % 2) - (i >> 1)) % side, i >> 1, 1, 1);
    }
    hatchings.set(ink, pen.createPattern(tile, "repeat"));
  }
  return hatchings.get(ink) ?? ink;
}
