/** The common kinds of difference between releases. */
import type { Attribute, Attributes, Type } from "../../schema/attributes.ts";
import { equal, isUnknown, type Value } from "../../schema/values.ts";
import type { Difference } from "./view.ts";

export function amended(present: Attributes, name: string, changes: Partial<Attribute>): Attributes {
  const attribute = present[name];
  if (!attribute) throw new TypeError(`There is no attribute ${name}.`);
  return { [name]: { ...attribute, ...changes } };
}

export function withDefault(name: string, value: Value): Difference {
  return { declare: (present) => amended(present, name, { default: value }), defaults: { [name]: value } };
}

/** Another type, whose values need no conversion. */
export function withType(name: string, type: Type): Difference {
  return { declare: (present) => amended(present, name, { type }) };
}

/** An attribute that has since gone, and that reaches no server. */
export function gone(name: string, attribute: Attribute): Difference {
  return { declare: () => ({ [name]: attribute }), toOld: (_, like) => ({ [name]: like[name] ?? null }) };
}

interface Conversion {
  toPresent(old: Value): Value;
  toOld(present: Value): Value;
}

/** An attribute with another name or type. Null and unknown stay as they are. */
export function converted(name: string, attribute: Attribute, conversion: Conversion, successor = name): Difference {
  const convert = (value: Value, how: (value: Value) => Value): Value =>
    value === null || isUnknown(value) ? value : how(value);
  const forth = (value: Value = null): Value => convert(value, conversion.toPresent);
  return {
    declare: () => ({ [name]: { ...attribute, same: (a, b) => equal(forth(a), forth(b)) } }),
    toPresent: (old) => (name in old ? { [successor]: forth(old[name]) } : {}),
    toOld(present, like) {
      const [value, spelled = null] = [present[successor], like[name]];
      if (value === undefined) return {};
      const kept = successor === name ? {} : { [successor]: like[successor] ?? null };
      return { ...kept, [name]: equal(forth(spelled), value) ? spelled : convert(value, conversion.toOld) };
    },
  };
}

/** Names that the release had not yet deprecated, and whose successors it did not know. */
export function current(...names: string[]): Difference {
  return {
    declare: (present) => Object.assign({}, ...names.map((name) => amended(present, name, { deprecated: undefined }))),
  };
}
