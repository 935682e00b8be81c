// Helpers for numbers, lists and bytes.

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en-US");
}

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * How many entries of a sorted list are at most `limit`.
 * @template T
 * @param {T[]} list
 * @param {number} limit
 * @param {(entry: T) => number} key
 */
export function countUpTo(list, limit, key = Number) {
  let low = 0;
  let high = list.length;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (key(list[middle]) <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {string} text */
export function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/**
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
export function toBase64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ""));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/**
 * Reads gzipped JSON.
 * @param {BlobPart} bytes
 */
export function unpack(bytes) {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * What a map has for a key. It is made and put in when first asked for.
 * @template T
 * @param {Map<string, T>} map
 * @param {string} key
 * @param {() => T} make
 */
export function kept(map, key, make) {
  const found = map.get(key) ?? make();
  map.set(key, found);
  return found;
}
