for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", async () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    // A page that is served over plain HTTP has no clipboard.
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

// A table that fits needs no box of its own to scroll in, and its headings can then stay in sight.
const fitting = new ResizeObserver((changes) => {
  for (const { target: table } of changes) {
    table.parentElement.classList.toggle("fits", table.offsetWidth <= table.parentElement.clientWidth);
  }
});
const tables = document.querySelectorAll(".scroll > table");
const watch = () => tables.forEach((table) => (fitting.unobserve(table), fitting.observe(table)));
addEventListener("resize", watch);
watch();

// Paper has no way to unfold a table.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  unfolded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => unfolded.forEach((details) => (details.open = false)));
