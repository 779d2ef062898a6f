// What a search means, in the pages and in the SVG.

/**
 * Marks the names that hold the text, in any case. A /regular expression/ needs its slashes only if
 * some name holds it as it stands. Throws if it has them and is not valid.
 * @param {string} query
 * @param {string[]} names
 */
export function matchNames(query, names) {
  /** @param {RegExp} expression */
  const byExpression = (expression) => Uint8Array.from(names, (name) => +expression.test(name));
  const slashed = /^\/(.+)\/(i?)$/.exec(query);
  if (slashed) return byExpression(new RegExp(slashed[1], slashed[2]));

  const lower = query.toLowerCase();
  const plain = Uint8Array.from(names, (name) => +name.toLowerCase().includes(lower));
  // "[sleep]" is a name, and as an expression it would match nearly all others.
  if (plain.includes(1) || !/[|^$*+?\\]/.test(query)) return plain;
  try {
    const expression = new RegExp(query, "i");
    // So would "a|", on the way to "a|b".
    return expression.test("") ? plain : byExpression(expression);
  } catch {
    return plain;
  }
}
