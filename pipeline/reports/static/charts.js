// Draws each `reports.charts.Chart` of the page. Series differ in marker and dash as well as in colour.
"use strict";

const COLOURS = ["#2479c2", "#d9640f", "#109673", "#b061a0", "#7c8591", "#b8960c", "#3aa9c9"];
const MARKERS = ["circle", "triangle", "rect", "rectRot", "crossRot", "star", "cross", "rectRounded"];
const DASHES = [[], [6, 3], [2, 3], [9, 3, 2, 3]];

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.color = colour("quiet");
Chart.defaults.borderColor = colour("rule");
Chart.defaults.locale = "en";

function dataset(label, points, style) {
  return {
    label,
    data: points.map(([x, y]) => ({ x, y })),
    borderColor: COLOURS[style % COLOURS.length],
    backgroundColor: COLOURS[style % COLOURS.length],
    borderWidth: 1.75,
    borderDash: DASHES[style % DASHES.length],
    pointStyle: MARKERS[style % MARKERS.length],
    pointRadius: 3.5,
    maxBarThickness: 36,
    clip: false,
  };
}

function draw(canvas, chart) {
  const series = Object.entries(chart.series);
  const datasets = series.map(([label, points], index) =>
    dataset(label, points, chart.styles.includes(label) ? chart.styles.indexOf(label) : index),
  );
  const isCalibration = chart.kind === "calibration";
  if (isCalibration) {
    const diagonal = dataset("perfect", [[0, 0], [100, 100]], 4);
    datasets.push({ ...diagonal, pointRadius: 0, pointStyle: "line", borderWidth: 1 });
  }
  const axis = (text) => ({ title: { display: true, text }, beginAtZero: true, max: isCalibration ? 100 : undefined });
  const isCategory = series.some(([, points]) => points.some(([x]) => typeof x === "string"));
  const categories = { type: "category", offset: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 16 } };
  new Chart(canvas, {
    type: chart.kind === "bar" ? "bar" : "line",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      scales: {
        x: { ...axis(chart.x_label), ...(isCategory ? categories : { type: "linear" }) },
        y: { ...axis(chart.y_label), ticks: { maxTicksLimit: 6 } },
      },
      plugins: {
        legend: { display: chart.kind !== "bar", position: "bottom", labels: { usePointStyle: true, boxHeight: 7 } },
      },
    },
  });
}

for (const figure of document.querySelectorAll(".charts figure")) {
  draw(figure.querySelector("canvas"), JSON.parse(figure.querySelector("script").textContent));
}
