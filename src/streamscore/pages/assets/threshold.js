// The threshold control. Each problem has rising thresholds, and the counts at each.
if (document.getElementById("control")) {
  const byId = (id) => document.getElementById(id);
  const [form, choice, kind, target, slider] = ["control", "problem", "kind", "target", "slider"].map(byId);
  const problems = JSON.parse(form.querySelector("script").textContent);
  const problem = () => problems[choice.selectedIndex];
  const stops = () => problem().thresholds.map((_, stop) => outcomeAt(stop));

  function outcomeAt(stop) {
    const { thresholds, positives, negatives } = problem();
    const [tp, fp] = [problem().tp[stop], problem().fp[stop]];
    const counts = { tp, fp, fn: Math.max(positives - tp, 0), tn: Math.max(negatives - fp, 0) };
    const rates = {
      precision: tp / (tp + fp),
      recall: tp / positives,
      f1: (2 * tp) / (tp + fp + positives),
      falsePositiveRate: fp / negatives,
      flaggedShare: (tp + fp) / (positives + negatives),
    };
    return { stop, threshold: thresholds[stop], counts, ...rates, rates };
  }

  const countText = (count) => count.toLocaleString("en", { maximumFractionDigits: 2 });
  const rateText = (rate) => (isNaN(rate) ? "undefined" : rate > 0 && rate < 5e-4 ? rate.toExponential(2) : rate.toFixed(4));

  function show(stop, remark = "") {
    const { scale, isLogit, isOneOfMany, doubt, thresholds } = problem();
    const { threshold, counts, rates } = outcomeAt(stop);
    slider.max = thresholds.length - 1;
    slider.value = stop;
    slider.ariaValueText = byId("threshold").textContent = threshold;
    byId("scale").textContent = scale.toLowerCase();
    const probability = Number((1 / (1 + Math.exp(-threshold))).toPrecision(4));
    byId("probability").textContent = isLogit ? `, which is a probability of about ${probability}` : "";
    for (const [id, count] of Object.entries(counts)) byId(id).textContent = countText(count);
    for (const [id, rate] of Object.entries(rates)) byId(id).textContent = rateText(rate);
    const binning = doubt?.[stop] ? `Scores are kept in bins, so a count may be off by about ${countText(doubt[stop])}.` : "";
    const alone = isOneOfMany ? "This sets one class against the rest, whichever class scores highest." : "";
    byId("remark").textContent = [remark, alone, binning].filter(Boolean).join(" ");
  }

  // Of equally good stops, the one that flags the least.
  const best = (outcomes, merit) => outcomes.reduce((a, b) => (merit(b) >= merit(a) || isNaN(merit(a)) ? b : a));

  // For each kind of target: whether an outcome meets it, and what to make the most of among those.
  const TARGETS = {
    threshold: [() => true, (o, value) => -Math.abs(o.threshold - value)],
    recall: [(o, value) => o.recall >= value, (o) => o.precision],
    precision: [(o, value) => o.precision >= value, (o) => o.recall],
    falsePositiveRate: [(o, value) => o.falsePositiveRate <= value, (o) => o.recall],
    flaggedShare: [(o, value) => o.flaggedShare <= value, (o) => o.recall],
  };

  function typedValue() {
    const text = target.value.trim().replace(",", ".");
    return /^[^%]+%$/.test(text) ? Number(`${text.slice(0, -1).trim()}e-2`) : Number(text);
  }

  function aim(fallback) {
    target.placeholder = kind.value === "threshold" ? String(problem().thresholds[problem().start]) : "0.9 or 90%";
    if (!target.value.trim()) return show(fallback);
    const value = typedValue();
    const isRate = kind.value !== "threshold";
    if (!isFinite(value) || (isRate && (value < 0 || value > 1))) {
      return show(fallback, isRate ? "Type a share, such as 0.9 or 90%." : "Type a number.");
    }
    const [meets, merit] = TARGETS[kind.value];
    const allowed = stops().filter((outcome) => meets(outcome, value));
    if (!allowed.length) return show(fallback, "No threshold meets that target.");
    const { stop, threshold } = best(allowed, (outcome) => merit(outcome, value));
    show(stop, isRate || threshold === value ? "" : "That is the nearest threshold that this page holds.");
  }

  function moveTo(stop) {
    target.value = "";
    show(stop);
  }

  slider.addEventListener("input", () => moveTo(slider.valueAsNumber));
  byId("best").addEventListener("click", () => moveTo(best(stops(), (outcome) => outcome.f1).stop));
  target.addEventListener("input", () => aim(slider.valueAsNumber));
  kind.addEventListener("change", () => aim(slider.valueAsNumber));
  choice.addEventListener("change", () => aim(problem().start));
  form.addEventListener("submit", (event) => event.preventDefault());
  // A browser may put the fields back after the script has run, whatever the form asks for.
  addEventListener("pageshow", (event) => event.persisted || aim(problem().start));
  aim(problem().start);
}
