// @ts-check
// Conveniences only: every page works without this file.

/** @type {Record<string, [number, number] | undefined>} */
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/**
 * Makes the matrix's cells and names one tab stop, within which the arrow keys move.
 * @param {HTMLTableSectionElement} body
 * @returns {void}
 */
function steerWithArrows(body) {
  const grid = [...body.rows].map((row) => [...row.querySelectorAll("a")]);
  const cells = grid.flat();
  let stop = cells.find((cell) => cell.id === "chosen") ?? cells.find((cell) => cell.matches(".cell")) ?? cells[0];
  for (const cell of cells) cell.tabIndex = cell === stop ? 0 : -1;

  body.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLAnchorElement) || !cells.includes(target)) return;
    stop.tabIndex = -1;
    stop = target;
    stop.tabIndex = 0;
  });
  body.addEventListener("keydown", (event) => {
    const move = MOVES[event.key];
    if (!move || event.target !== stop || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const row = grid.findIndex((row) => row.includes(stop));
    grid[row + move[0]]?.[grid[row].indexOf(stop) + move[1]]?.focus();
  });
}

/**
 * Shows a button that copies the text of its card.
 * @param {HTMLButtonElement} button
 * @returns {void}
 */
function offerCopy(button) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.closest(".card")?.querySelector("pre")?.textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

/**
 * Reloads a page that waits for something, unless its reader has begun to type or has opened a part of it.
 * @param {number} seconds
 * @returns {void}
 */
function follow(seconds) {
  const timer = setTimeout(() => location.reload(), seconds * 1000);
  for (const type of ["input", "submit"]) document.addEventListener(type, () => clearTimeout(timer));
  document.addEventListener("click", ({ target }) => target instanceof Element && target.closest("a, summary") && clearTimeout(timer));
}

/**
 * Lets a double click send a form once, so that the answer to the first click is the one that is shown.
 * @returns {void}
 */
function sendOnce() {
  /** @type {EventTarget | null} */
  let sent = null;
  document.addEventListener("submit", (event) => {
    if (event.target === sent) return event.preventDefault();
    sent = event.target;
    // The reader may have stopped the request, or come back to the page.
    setTimeout(() => (sent = null), 3000);
  });
  addEventListener("pageshow", () => (sent = null));
}

sendOnce();
const following = document.querySelector("meta[name=follow]")?.getAttribute("content");
if (following) follow(Number(following));
for (const element of document.querySelectorAll(".matrix tbody, [data-copy]")) {
  if (element instanceof HTMLTableSectionElement) steerWithArrows(element);
  // Browsers give a clipboard only to pages on HTTPS or loopback.
  if (element instanceof HTMLButtonElement && navigator.clipboard) offerCopy(element);
}
