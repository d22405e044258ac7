const DECIMAL = ["", "k", "M", "G", "T", "P"].map((prefix, power) => [prefix, 1000 ** power]);
const withUnit = (unit) => DECIMAL.map(([prefix, size]) => [prefix + unit, size]);

/** For each unit, its multiples from small to large: name, size, and the least value that uses it, if that is less. */
const SCALES = {
  bytes_per_second: withUnit("B/s"),
  per_second: withUnit("/s"),
  hertz: withUnit("Hz"),
  joules: withUnit("J"),
  bytes: ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [name, 1024 ** power]),
  seconds: [
    ["ns", 1e-9],
    ["µs", 1e-6],
    ["ms", 1e-3],
    ["s", 1],
  ],
  ratio: [
    ["ppm", 1e-6],
    ["%", 1e-2, 1e-3],
  ],
  celsius: [["°C", 1]],
  watts: [["W", 1]],
};

const known = (value) => typeof value === "number";

function quantity(value, unit) {
  if (!known(value)) return "–";
  if (value === 0 && unit === "ratio") return "0%";
  if (value === 0 && unit === "seconds") return "0 s";
  const scales = SCALES[unit] ?? [["", 1]];
  const [name, size] = scales.findLast(([, each, from = each]) => Math.abs(value) >= from) ?? scales[0];
  const scaled = value / size;
  const decimals = Math.abs(scaled) >= 100 ? 0 : Math.abs(scaled) >= 10 ? 1 : 2;
  const digits = String(+scaled.toFixed(decimals)).replace("-", "−");
  return name === "%" ? `${digits}%` : `${digits} ${name}`.trim();
}

/** The unit that a signal's or metric's name ends in, and the name without it. */
function splitUnit(name) {
  const stem = name.replace(/_total$/, "");
  const unit = Object.keys(SCALES).find((each) => stem.endsWith(`_${each}`)) ?? "";
  return { unit, stem: unit ? stem.slice(0, -unit.length - 1) : stem };
}

const SPELLINGS = new Map(
  Object.entries({
    pcie: "PCIe",
    gpu: "GPU",
    ecc: "ECC",
    aer: "AER",
    dram: "DRAM",
    h2d: "host to device",
    d2h: "device to host",
  }),
);

/** Letters with no vowel among them are an abbreviation. */
const spelled = (word) => SPELLINGS.get(word) ?? (/^[b-df-hj-np-tv-xz]{2,}$/.test(word) ? word.toUpperCase() : word);
const words = (name) => name.split("_").map(spelled).join(" ");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const title = (name) => capital(words(splitUnit(name).stem));
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** A value such as "3" means nothing without its label's name. */
const labelText = (labels) =>
  Object.entries(labels ?? {})
    .map(([name, value]) => (/^\d/.test(value) ? `${words(name)} ${value}` : words(value)))
    .join(", ");

function span(seconds) {
  const [name, size] = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ].find(([, each]) => seconds >= each) ?? ["s", 1];
  return `${Math.max(1, Math.round(seconds / size))} ${name}`;
}

const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const date = (time) => DATE_FORMAT.format(time * 1000);

/** `now` is the daemon's time, since the browser's clock may differ. */
const ago = (time, now) => (known(time) ? html("time", { title: date(time) }, `${span(now - time)} ago`) : "–");

const YARDSTICKS = {
  hardware: "its hardware",
  siblings: "its siblings",
  baseline: "its baseline",
  limit: "a fixed limit",
};
