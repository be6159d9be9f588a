const getElement = (id) => document.getElementById(id);
const report = JSON.parse(getElement("data").textContent);
const hasFigure = (id) => id in report.figures;
// Plotly discards layout.height on resize, so store each figure's height.
const heights = {};
for (const [id, figure] of Object.entries(report.figures)) {
  getElement(id).style.height = (heights[id] = figure.layout.height) + "px";
}
const getChosenPoint = () => report.front[Number(getElement("choice").value)];

// Use the page's URL, because the run directory may have moved.
function getRunDirectory() {
  if (location.protocol !== "file:") return "RUN";
  const path = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
  const directory = (location.host ? "//" + location.host : "") + path.replace(/^\/(?=[A-Za-z]:)/, "");
  if (/^[\w./:@+-]+$/.test(directory)) return directory;
  return /[$`"\\!]/.test(directory) ? "'" + directory.replaceAll("'", "'\\''") + "'" : `"${directory}"`;
}

function showSubset(index) {
  const point = report.front[index];
  getElement("choice").value = index;
  history.replaceState(index, "");
  getElement("names").replaceChildren(...point.names.flatMap(
    (name) => [Object.assign(document.createElement("li"), { textContent: name }), "\n"]));
  getElement("command").textContent = `gafs apply ${getRunDirectory()} DATA --features ${point.n_selected}`;
  getElement("pick").textContent = `gafs pick ${getRunDirectory()} --features ${point.n_selected}`;
  const sizes = report.front.map((_, other) => (other === index ? 16 : 9));
  Plotly.restyle("front", { "marker.size": [sizes] }, 0);
  if (hasFigure("chosen")) drawMask("chosen", point.indices);
}

function drawMask(id, indices) {
  const [height, width] = report.shape, selected = new Set(indices);
  const makeRow = (r) => Array.from({ length: width }, (_, c) => (selected.has(r * width + c) ? 1 : null));
  Plotly.restyle(id, { z: [Array.from({ length: height }, (_, r) => makeRow(r))] }, 1)
    .then(() => preparePrint(id));
}

function showGeneration() {
  const step = report.generations[Number(getElement("generation").value)];
  getElement("generation-label").textContent = "Generation " + step.generation;
  drawMask("generations", step.indices);
}

// Print a static image, because the interactive plot is sized for the screen.
async function preparePrint(id) {
  const size = { width: 680, height: heights[id] };
  getElement(id).nextElementSibling.src = await Plotly.toImage(id, { format: "svg", ...size });
}

function saveFile(href, download) {
  Object.assign(document.createElement("a"), { href, download }).click();
}

async function copyText(button, text) {
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Not allowed here: select the text";
  }
  setTimeout(() => (button.textContent = label), 1500);
}

const lists = { selected: () => report.front[report.selectedIndex].names, names: () => getChosenPoint().names };
const getText = (id) => (id in lists ? lists[id]().join("\n") : getElement(id).textContent);
// Prevent formula injection when a spreadsheet opens the list.
const escapeFormula = (name) => (/^'*[=+\-@\t\r]/.test(name) ? "'" + name : name);

document.addEventListener("click", async ({ target: button }) => {
  const { copy: sourceId, download, figure, format } = button.dataset ?? {};
  if (sourceId) copyText(button, getText(sourceId));
  if (download) {
    const names = lists[download](), text = names.map(escapeFormula).join("\n") + "\n";
    saveFile(URL.createObjectURL(new Blob([text], { type: "text/plain" })), `features-${names.length}.txt`);
  }
  if (figure) {
    const size = { width: 800, height: heights[figure] };
    const scale = format === "png" ? 3 : 1;
    saveFile(await Plotly.toImage(figure, { format, scale, ...size }), `${figure}.${format}`);
  }
});

document.addEventListener("copy", (event) => {
  const selection = getSelection(), container = selection.getRangeAt(0).commonAncestorContainer;
  if (!container.matches?.(".names")) return;
  const names = [...container.children].filter((item) => selection.containsNode(item, true));
  event.clipboardData.setData("text/plain", names.map((item) => item.textContent).join("\n"));
  event.preventDefault();
});

const options = { responsive: true, displayModeBar: false };
Promise.all(Object.entries(report.figures).map(
  ([id, figure]) => Plotly.newPlot(id, figure.data, figure.layout, options))).then(() => {
  report.front.forEach((point, index) => getElement("choice").add(new Option(
    `${point.n_selected} ${report.unit}${point.n_selected === 1 ? "" : "s"}, validation error ` +
    point.fe.toFixed(2) + (index === report.selectedIndex ? " (selected)" : ""), index)));
  getElement("choice").addEventListener("change", (event) => showSubset(Number(event.target.value)));
  getElement("front").on("plotly_click", (event) => showSubset(event.points[0].pointIndex));
  getElement("generation")?.addEventListener("input", showGeneration);
  showSubset(history.state in report.front ? history.state : report.selectedIndex);
  if (hasFigure("generations")) showGeneration();
  Object.keys(report.figures).forEach(preparePrint);
});
