const { specs, datasets, config } = JSON.parse(document.getElementById("charts").textContent);

function themed() {
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  const [ink, quiet, line] = ["--ink", "--quiet", "--line"].map(colour);
  return {
    ...config,
    background: "transparent",
    axis: { ...config.axis, labelColor: ink, titleColor: quiet, gridColor: line, domainColor: line, tickColor: line },
    legend: { ...config.legend, labelColor: ink, symbolBaseStrokeColor: ink, symbolBaseFillColor: ink },
    rule: { color: ink },
    text: { color: ink },
  };
}

function fitted(spec, width) {
  if (!spec.concat) return { ...spec, width: Math.min(width, 760), autosize: { type: "fit-x", contains: "padding" } };
  const columns = width > 1000 ? 4 : width > 560 ? 2 : 1;
  return { ...spec, columns, concat: spec.concat.map((panel) => ({ ...panel, width: width / columns - 75 })) };
}

function draw(section) {
  for (const place of section.querySelectorAll(".chart")) {
    const spec = structuredClone(specs[place.dataset.index]);
    if (typeof spec.data === "number") spec.data = { values: structuredClone(datasets[spec.data]) };
    const options = { mode: "vega-lite", config: themed(), renderer: "svg", actions: false };
    vegaEmbed(place, fitted(spec, place.clientWidth), options);
  }
}

const drawOpen = () => document.querySelectorAll("details[open]").forEach(draw);
let drawnWidth = innerWidth;
addEventListener("resize", () => { if (innerWidth !== drawnWidth) { drawnWidth = innerWidth; drawOpen(); } });
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawOpen);
for (const section of document.querySelectorAll("details")) {
  section.addEventListener("toggle", () => section.open && !section.querySelector("svg") && draw(section));
}
drawOpen();

function order(left, right) {
  const [a, b] = [left, right].map((text) => parseFloat(text.replaceAll(",", "")));
  return isNaN(a) || isNaN(b) ? left.localeCompare(right, undefined, { numeric: true }) : a - b;
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = heading.closest("table").tBodies[0];
    const text = (row) => row.cells[heading.cellIndex].textContent;
    // Empty cells stay last, either way.
    body.append(...[...body.rows].sort((a, b) => !text(a) - !text(b) || sign * order(text(a), text(b))));
  });
}
