// Clicking, dragging and pinching on the heat map.

/** Pixels that a pointer may move and still click. */
const SLIP = 6;

/** @param {HTMLCanvasElement} canvas */
function listenToPointer(canvas) {
  /** Where each pointer that is down was last seen. @type {Map<number, [number, number]>} */
  const pointers = new Map();
  let moved = 0;
  /** The middle of the pointers, and the distance between the first two. */
  const grip = () => {
    const [one, other = one] = pointers.values();
    return { x: (one[0] + other[0]) / 2, y: (one[1] + other[1]) / 2, span: Math.hypot(one[0] - other[0], one[1] - other[1]) };
  };
  canvas.onpointerdown = (event) => {
    moved = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    const { x, y, span } = grip();
    moved += Math.hypot(x - before.x, y - before.y);
    update((map) => {
      map.moveTo(map.left - (x - before.x) / map.size, map.top - (y - before.y) / map.size);
      if (before.span > 0 && span > 0) map.zoom(span / before.span, x, y);
    });
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointerup = ({ pointerId, offsetX, offsetY }) => {
    if (!pointers.delete(pointerId) || moved >= SLIP || !heatMap || Math.min(offsetX, offsetY) < heatMap.margin) return;
    const [x, y] = heatMap.placeAt(offsetX, offsetY);
    choose(heatMap, [Math.floor(x), Math.floor(y)]);
  };
  // One finger scrolls the page while the whole map is in sight. Two are always the map's.
  canvas.addEventListener("touchmove", (event) => event.touches.length > 1 && event.cancelable && event.preventDefault(), { passive: false });
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    update((map) => map.zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY));
  };
}
