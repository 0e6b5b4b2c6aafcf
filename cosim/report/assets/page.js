const CONFIG = { responsive: true, displayModeBar: false, typesetMath: false };
const read = (figure, kind) => JSON.parse(figure.querySelector(`script.${kind}`).textContent);

function saveCsv(figure) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([read(figure, "csv")], { type: "text/csv" }));
  link.download = `${figure.id}.csv`;
  link.click();
}

function saveSvg(figure) {
  Plotly.downloadImage(figure.querySelector(".plot"), { format: "svg", filename: figure.id });
}

for (const button of document.querySelectorAll("button[data-save]")) {
  const save = button.dataset.save === "csv" ? saveCsv : saveSvg;
  button.addEventListener("click", () => save(button.closest("figure")));
}

for (const plot of document.querySelectorAll(".plot")) {
  const { data, layout } = read(plot.closest("figure"), "plotly");
  await Plotly.newPlot(plot, data, layout, CONFIG);
  // A long legend gets room of its own, so that it does not squeeze the curves.
  const legendPx = plot.querySelector(".legend")?.getBoundingClientRect().height ?? 0;
  if (legendPx > 60) {
    plot.style.height = `${plot.clientHeight + legendPx - 30}px`;
    await Plotly.Plots.resize(plot);
  }
  await new Promise((resume) => setTimeout(resume)); // lets the page paint and scroll meanwhile
}
document.body.classList.add("drawn");
