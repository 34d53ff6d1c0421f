import QuickLRU from "quick-lru";

/** More than the values of all the guests that an engine works on at one time. */
const KEPT = 500;

/**
 * Makes a pure function of texts keep its recent results, since one plan parses each of a guest's values dozens of times.
 * Callers share a result, so none may change it. Only the last argument may contain a space.
 */
export function cached<A extends readonly string[], T extends object | string>(
  parse: (...texts: A) => T,
): (...texts: A) => T {
  const results = new QuickLRU<string, T>({ maxSize: KEPT });
  return (...texts) => {
    const key = texts.join(" ");
    const known = results.get(key);
    if (known !== undefined) return known;
    const result = parse(...texts);
    results.set(key, result);
    return result;
  };
}
