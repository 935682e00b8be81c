// Puts numbers into size formulas, and prints what is left the way Python's `Dim` does.
//
// Numbers are folded and like terms are added up. Nothing else is simplified, so a formula with only some of its
// numbers may be longer than Python's, though it has the same value.

/** @import { Factor, Formula, Operation } from "./protocol.js" */

/** @typedef {Map<string, bigint>} Sizes Numbers, by symbol. */
/** @typedef {{ kind: "symbol" | Operation, text: string }} Atom A factor that is not a number. */
/** @typedef {{ coefficient: bigint, atoms: Atom[] }} Product */
/** @typedef {Product[]} Sum In the order in which Python keeps terms. With none it is 0. */

/**
 * What a division by 0 gives. It spreads to every formula that needs its value.
 * @type {Sum}
 */
const UNKNOWN = fromAtom("symbol", "?");

/**
 * @param {Formula} formula
 * @param {Sizes} sizes
 */
export function formulaText(formula, sizes) {
  return print(substitute(formula, sizes));
}

/** @type {(formula: Formula, sizes: Sizes) => Sum} */
function substitute(formula, sizes) {
  const terms = formula.terms.map(({ coefficient, factors }) => {
    const values = factors.map((factor) => substituteFactor(factor, sizes));
    return values.reduce(multiply, fromNumber(BigInt(coefficient)));
  });
  return terms.includes(UNKNOWN) ? UNKNOWN : collect(terms.flat());
}

/** @type {(factor: Factor, sizes: Sizes) => Sum} */
function substituteFactor(factor, sizes) {
  if (factor.kind === "symbol") {
    const size = sizes.get(factor.name);
    return size === undefined ? fromAtom("symbol", factor.name) : fromNumber(size);
  }
  const operands = factor.operands.map((operand) => substitute(operand, sizes));
  switch (factor.kind) {
    case "//":
      return floorDivide(operands[0], operands[1]);
    case "int":
      return truncateDivide(operands[0], operands[1]);
    case "min":
    case "max":
      return extreme(factor.kind, operands);
    case "broadcast":
      return broadcast(operands);
    case "if":
      return choose(operands[0], operands[1], operands[2]);
  }
}

// Sums

/** @type {(value: bigint) => Sum} */
function fromNumber(value) {
  return value === 0n ? [] : [{ coefficient: value, atoms: [] }];
}

/** @type {(kind: Atom["kind"], text: string) => Sum} */
function fromAtom(kind, text) {
  return [{ coefficient: 1n, atoms: [{ kind, text }] }];
}

/** @type {(sum: Sum) => bigint | null} */
function asNumber(sum) {
  if (sum.length === 0) return 0n;
  return sum[0].atoms.length === 0 ? sum[0].coefficient : null; // a number comes last, so here it is alone
}

/** @type {(a: string, b: string) => number} */
function compareText(a, b) {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

/** @type {(product: Product) => string} */
function keyOf(product) {
  return product.atoms.map((atom) => atom.text).join("\n");
}

/**
 * Adds up like terms, and puts them in order: those with the most factors first, and then by their text.
 * @param {Product[]} products
 * @returns {Sum}
 */
function collect(products) {
  /** @type {Map<string, Product>} */
  const alike = new Map();
  for (const product of products) {
    const key = keyOf(product);
    const earlier = alike.get(key)?.coefficient ?? 0n;
    alike.set(key, { coefficient: earlier + product.coefficient, atoms: product.atoms });
  }
  const kept = [...alike.values()].filter((product) => product.coefficient !== 0n);
  return kept.sort((a, b) => b.atoms.length - a.atoms.length || compareText(keyOf(a), keyOf(b)));
}

/** @type {(a: Sum, b: Sum) => Sum} */
function multiply(a, b) {
  if (asNumber(a) === 0n || asNumber(b) === 0n) return fromNumber(0n);
  if (a === UNKNOWN || b === UNKNOWN) return UNKNOWN;
  const products = [];
  for (const left of a) {
    for (const right of b) {
      const atoms = [...left.atoms, ...right.atoms].sort((x, y) => compareText(x.text, y.text));
      products.push({ coefficient: left.coefficient * right.coefficient, atoms });
    }
  }
  return collect(products);
}

// Operations

/** @type {(a: Sum, b: Sum) => Sum} */
function floorDivide(a, b) {
  const dividend = asNumber(a);
  const divisor = asNumber(b);
  if (a === UNKNOWN || b === UNKNOWN || divisor === 0n) return UNKNOWN;
  if (divisor === 1n) return a;
  if (dividend === null || divisor === null) return fromAtom("//", `${printOperand(a)}//${printOperand(b)}`);
  const truncated = dividend / divisor;
  const wasRoundedUp = (dividend % divisor) * divisor < 0n;
  return fromNumber(wasRoundedUp ? truncated - 1n : truncated);
}

/**
 * The quotient, rounded towards zero. The divisor is a number above 1.
 * @type {(a: Sum, b: Sum) => Sum}
 */
function truncateDivide(a, b) {
  const dividend = asNumber(a);
  const divisor = asNumber(b);
  if (a === UNKNOWN) return UNKNOWN;
  if (dividend === null || divisor === null) return fromAtom("int", `int(${printOperand(a)}/${printOperand(b)})`);
  return fromNumber(dividend / divisor);
}

/** @type {(kind: "min" | "max", operands: Sum[]) => Sum} */
function extreme(kind, operands) {
  if (operands.includes(UNKNOWN)) return UNKNOWN;
  const numbers = operands.map(asNumber).filter((value) => value !== null);
  numbers.sort((a, b) => Number(a - b));
  const formulas = operands.filter((operand) => asNumber(operand) === null);
  return call(kind, formulas, kind === "min" ? numbers.at(0) : numbers.at(-1));
}

/**
 * Whichever size is not 1.
 * @param {Sum[]} operands
 */
function broadcast(operands) {
  const others = operands.filter((operand) => asNumber(operand) !== 1n);
  if (others.length === 0) return fromNumber(1n);
  const known = others.find((operand) => asNumber(operand) !== null);
  if (known) return known;
  return others.includes(UNKNOWN) ? UNKNOWN : call("broadcast", others);
}

/** @type {(usual: Sum, test: Sum, otherwise: Sum) => Sum} */
function choose(usual, test, otherwise) {
  const decision = asNumber(test);
  if (decision !== null) return decision === 0n ? otherwise : usual;
  if (print(usual) === print(otherwise)) return usual;
  if ([usual, test, otherwise].includes(UNKNOWN)) return UNKNOWN;
  return fromAtom("if", `(${print(usual)} if ${print(test)} else ...)`);
}

/**
 * A function of some formulas and perhaps a number. Of a single size, it is that size.
 * @param {Operation} name
 * @param {Sum[]} formulas
 * @param {bigint} [number]
 * @returns {Sum}
 */
function call(name, formulas, number) {
  if (formulas.length === 0 && number !== undefined) return fromNumber(number);
  const texts = [...new Set(formulas.map(print))].sort(compareText);
  if (number !== undefined) texts.push(String(number));
  return texts.length === 1 ? formulas[0] : fromAtom(name, `${name}(${texts.join(", ")})`);
}

// Printing

/** @type {(sum: Sum) => string} */
function print(sum) {
  const added = sum.filter((product) => product.coefficient > 0n);
  const subtracted = sum.filter((product) => product.coefficient < 0n);
  let text = added.map((product) => printProduct(product)).join(" + ");
  for (const product of subtracted) {
    text += text ? ` - ${printProduct(product)}` : `-${printProduct(product, { isNegated: true })}`;
  }
  return text || "0";
}

/**
 * A product without its sign. A quotient gets brackets unless it stands alone.
 * @param {Product} product
 */
function printProduct({ coefficient, atoms }, { isNegated = false } = {}) {
  const magnitude = coefficient < 0n ? -coefficient : coefficient;
  const isAlone = atoms.length === 1 && magnitude === 1n && !isNegated;
  const factors = atoms.map((atom) => (atom.kind === "//" && !isAlone ? `(${atom.text})` : atom.text));
  if (magnitude !== 1n || atoms.length === 0) factors.unshift(String(magnitude));
  return factors.join("*");
}

/**
 * One side of a quotient.
 * @param {Sum} sum
 */
function printOperand(sum) {
  if (asNumber(sum) !== null) return print(sum);
  const [{ coefficient, atoms }] = sum;
  const isOneAtom = sum.length === 1 && coefficient === 1n && atoms.length === 1;
  return isOneAtom && atoms[0].kind !== "//" ? print(sum) : `(${print(sum)})`;
}
