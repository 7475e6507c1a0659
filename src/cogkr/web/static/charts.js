// The overview's two charts.
import { h } from "../viewer/dom.js";
import { count, percent } from "../viewer/words.js";

const COLOURS = ["#1c7245", "#7a55a8", "#2c5f96", "#b9500f"];

function chart(label, datasets, [x, y], tooltip) {
  const canvas = h("canvas", { role: "img", "aria-label": label });
  const axis = ({ text, ...rest }) => ({ title: { display: true, text }, grid: { color: "#edf0f4" }, ...rest });
  const options = {
    animation: false,
    maintainAspectRatio: false,
    showLine: true,
    scales: { x: axis(x), y: axis(y) },
    plugins: {
      legend: { labels: { usePointStyle: true, boxHeight: 7 } },
      tooltip: { callbacks: { label: ({ raw }) => tooltip(raw) } },
    },
  };
  const element = h("div.chart", {}, canvas);
  import("./vendor/chart.umd.min.js").then(() => new Chart(canvas, { type: "scatter", data: { datasets }, options }));
  return element;
}

const series = (label, data, colour, more) => ({
  label,
  data,
  borderColor: colour,
  backgroundColor: colour,
  borderWidth: 2,
  clip: 10,
  ...more,
});

/** The stages end to end. A stage's own curve holds [seconds, steps, MRR]. */
export function trainingChart(stages) {
  let start = 0;
  const datasets = stages.map((stage, place) => {
    const data = stage.curve.map(([seconds, steps, mrr]) => ({ x: start + seconds, y: mrr, steps }));
    start += stage.seconds;
    return series(stage.name, data, COLOURS[place % COLOURS.length]);
  });
  const axes = [
    { text: "Seconds of training", min: 0 },
    { text: "Validation MRR", min: 0 },
  ];
  return chart(
    "Validation MRR over the time of training",
    datasets.filter(({ data }) => data.length),
    axes,
    ({ y, steps }) => `MRR ${y.toFixed(3)} after ${count(steps, "step")}`,
  );
}

export function calibrationChart(bins) {
  const scale = { min: 0, max: 1, ticks: { stepSize: 0.2, callback: percent } };
  const most = Math.max(...bins.map((bin) => bin.facts));
  const pointRadius = bins.map((bin) => 2 + 7 * Math.sqrt(bin.facts / most));
  const datasets = [
    series(
      "This model",
      bins.map((bin) => ({ x: bin.probability, y: bin.true, facts: bin.facts })),
      COLOURS[2],
      { pointRadius },
    ),
    series(
      "Perfect",
      [
        { x: 0, y: 0 },
        { x: 1, y: 1 },
      ],
      "#9aa5b1",
      { borderDash: [5, 4], borderWidth: 1, pointRadius: 0, pointHitRadius: 0 },
    ),
  ];
  return chart(
    "The share of true facts at each probability",
    datasets,
    [
      { text: "Probability given", ...scale },
      { text: "Share that is true", ...scale },
    ],
    ({ x, y, facts }) => `${count(facts, "fact")} at about ${percent(x)}: ${percent(y)} true`,
  );
}
