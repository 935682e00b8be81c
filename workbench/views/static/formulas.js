// Puts numbers into the size formulas of a report, such as `(h + 1)//2` or `min(seq, 512)`.

const SYMBOL = /\?\d*|[\p{L}\p{N}_]+(?:\.\d+)?/gu;
const TOKEN = new RegExp(`${SYMBOL.source}|//|\\*\\*|\\S`, "gu");
const OPERATORS = [
  { "+": (a, b) => a + b, "-": (a, b) => a - b },
  { "*": (a, b) => a * b, "//": (a, b) => Math.floor(a / b), "%": (a, b) => a - b * Math.floor(a / b) },
];

/** The value of a formula, by Python's rules; NaN if `sizes` does not decide it. */
function evaluate(formula, sizes) {
  const tokens = formula.match(TOKEN) ?? [];
  const takes = (token) => tokens[0] === token && Boolean(tokens.shift());

  function operation(level = 0) {
    if (level === OPERATORS.length) return factor();
    let value = operation(level + 1);
    while (Object.hasOwn(OPERATORS[level], tokens[0])) value = OPERATORS[level][tokens.shift()](value, operation(level + 1));
    return value;
  }

  function factor() {
    if (takes("-")) return -factor();
    const base = atom();
    return takes("**") ? base ** factor() : base;
  }

  function atom() {
    const token = tokens.shift() ?? "";
    if (token !== "(" && !takes("(")) return /^\d+$/.test(token) ? Number(token) : (sizes.get(token) ?? NaN);
    const values = [operation()];
    while (takes(",")) values.push(operation());
    const apply = new Map([["(", Math.min], ["min", Math.min], ["max", Math.max]]).get(token);
    return takes(")") && apply ? apply(...values) : NaN;
  }

  const value = operation();
  return tokens.length ? NaN : value;
}

/** Text with the given sizes put into every shape in it. */
function withSizes(text, sizes) {
  const size = (formula) => {
    const value = evaluate(formula, sizes);
    return Number.isSafeInteger(value) ? String(value) : formula.replace(SYMBOL, (symbol) => sizes.get(symbol) ?? symbol);
  };
  const shape = (_, inside) => {
    const formulas = [""];
    let depth = 0;
    for (const part of inside.split(", ")) {
      formulas.push(depth ? `${formulas.pop()}, ${part}` : part);
      depth += part.split("(").length - part.split(")").length;
    }
    return `[${formulas.slice(1).map(size).join(", ")}]`;
  };
  return sizes.size ? text.replace(/\[([^[\]]+)\]/g, shape) : text;
}
