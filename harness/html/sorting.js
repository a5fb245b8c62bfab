// A click on a heading sorts by its column, and a second click reverses. Gaps stay last.
for (const heading of document.querySelectorAll(".ranking thead th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const rising = heading.getAttribute("aria-sort") !== "ascending";
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
    const key = (row) => row.cells[heading.cellIndex].dataset.order;
    const compare = heading.classList.contains("name")
      ? (a, b) => a.localeCompare(b, undefined, { numeric: true })
      : (a, b) => a - b;
    const rows = [...table.tBodies[0].rows].sort((one, other) => {
      const [a, b] = [key(one), key(other)];
      if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
      return rising ? compare(a, b) : compare(b, a);
    });
    table.tBodies[0].append(...rows);
  });
}
