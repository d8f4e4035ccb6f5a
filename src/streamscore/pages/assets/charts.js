// Draws each figure with Plotly, in the colours of the theme, once it comes near the screen.
{
  // They fit both A4 and Letter, inside a browser's usual margins.
  const PRINTED = {
    plain: { width: 320, height: 270 },
    tall: { width: 320, height: 400 },
    strip: { width: 660, height: 220 },
    wide: { width: 660, height: 620 },
  };

  const root = document.documentElement;
  const charts = [...document.querySelectorAll(".chart")];
  const drawn = new Set();
  const isTouched = matchMedia("(pointer: coarse)").matches;

  function draw(chart, size = { width: chart.clientWidth, height: chart.clientHeight }) {
    if (!size.width) return;
    const style = getComputedStyle(chart);
    const colour = (name) => style.getPropertyValue(name).trim();
    // A colour is a variable of the style sheet, which two digits of opacity may follow.
    const themed = (key, value) => {
      if (key === "colorscale") return value.map(([at, name]) => [at, themed("color", name)]);
      const variable = key.endsWith("color") && /^var\((--[\w-]+)\)(\w\w)?$/.exec(value);
      return variable ? colour(variable[1]) + (variable[2] ?? "") : value;
    };
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent, themed);
    const axis = {
      automargin: true,
      gridcolor: colour("--rule"),
      zeroline: false,
      ticklabelstandoff: 4,
      title: { standoff: 8, font: { size: 12 } },
      fixedrange: isTouched, // Or a finger could not scroll past the chart.
    };
    const template = {
      layout: {
        xaxis: axis,
        yaxis: axis,
        font: { family: style.fontFamily, size: 11, color: colour("--soft") },
        paper_bgcolor: colour("--card"),
        plot_bgcolor: colour("--card"),
        margin: { t: 8, r: 10, b: 8, l: 8 },
        legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", maxheight: 0.45, tracegroupgap: 0 },
        hoverlabel: { namelength: -1 },
      },
    };
    Plotly.react(chart, data, { ...layout, ...size, template }, { displayModeBar: false, typesetMath: false });
    drawn.add(chart);
  }

  const redraw = (chart) => drawn.has(chart) && !root.classList.contains("printing") && draw(chart);
  const nearScreen = new IntersectionObserver(
    (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && !drawn.has(target) && draw(target)),
    { rootMargin: "6000px" },
  );
  const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => redraw(target)));
  for (const chart of charts) {
    nearScreen.observe(chart);
    resized.observe(chart);
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.forEach(redraw));
  addEventListener("beforeprint", () => {
    root.classList.add("printing");
    charts.forEach((chart) => draw(chart, PRINTED[chart.parentElement.className]));
  });
  addEventListener("afterprint", () => {
    root.classList.remove("printing");
    charts.forEach(redraw);
  });
}
