// Runs modules that came as text, since neither a widget nor a page opened from a file can fetch them.

const IMPORT = /from "\.\/([\w-]+\.js)";$/gm;

/**
 * Gives each module a blob address, points its imports at the addresses of the others, and imports `entry`.
 * Modules must not import each other in a circle; importing only a type, in a comment, does not count.
 * @param {Record<string, string>} sources by file name
 * @param {string} entry
 */
export async function load(sources, entry) {
  /** @type {Map<string, string>} */
  const addresses = new Map();

  /** @type {(name: string) => string} */
  const addressOf = (name) => {
    let address = addresses.get(name);
    if (address === undefined) {
      const linked = sources[name].replace(IMPORT, (_, imported) => `from "${addressOf(imported)}";`);
      const named = `${linked}//# sourceURL=workbench/${name}`; // for stack traces
      address = URL.createObjectURL(new Blob([named], { type: "text/javascript" }));
      addresses.set(name, address);
    }
    return address;
  };

  try {
    return await import(addressOf(entry));
  } finally {
    addresses.forEach((address) => URL.revokeObjectURL(address));
  }
}
