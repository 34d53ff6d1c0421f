import { hasChanged } from "../../objects/encode.ts";
import { type Declaration, defineObject, leavesOf, type ObjectResource } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Attributes, type StateOf, text } from "../../schema/attributes.ts";
import { type KnownValues, mapValues, unknownAsNull, type Value, type Values } from "../../schema/values.ts";
import { forecast, lockParams, withApply } from "./apply.ts";
import type { Kind } from "./pending.ts";

export const checkId = matching(/^[a-z][a-z0-9]{1,7}$/i, "2 to 8 letters and digits that start with a letter");
export const checkFabricId = matching(
  /^[a-z0-9][a-z0-9-]{0,6}[a-z0-9]$/i,
  "2 to 8 letters and digits, with hyphens only inside",
);

/** The name of an SDN object, which the server takes as the parameter `api`. */
export const sdnId = (api: string, check = checkId) => text("Its name.", { required: true, replace: true, api, check });

const ZEROS: Readonly<Record<string, Value>> = { string: "", number: 0, boolean: false, set: [] };

/** The items of bpg's lists have no nulls. */
export function withZeros(attributes: Attributes, items: readonly Values[]): Values[] {
  return items.map((item) => mapValues(attributes, ({ type }, name) => item[name] ?? ZEROS[type.kind] ?? null));
}

interface Staging {
  readonly kind: Kind;
  /** Its name among what is pending, where that is not `id`. */
  name?(state: KnownValues): string;
}

/** An object of the SDN configuration, whose every write is applied. */
export function defineSdnObject<A extends Attributes>(
  { kind, name = ({ id }) => String(id) }: Staging,
  declaration: { readonly attributes: A } & Declaration<StateOf<A>>,
): ObjectResource {
  const label = (state: KnownValues): string => `${kind} ${name(state)}`;
  const leaves = leavesOf(declaration.attributes);
  const own = declaration as Declaration<object> as Declaration;
  const hooks: Pick<Declaration, "around" | "params" | "plan"> = {
    around(perform, write) {
      const { prior, state } = write;
      const changed = leaves.filter((leaf) => prior && hasChanged(leaf, prior, state)).map(({ key }) => key);
      const keys = write.kind === "update" ? changed : ["*"];
      const unlocked = write.kind === "delete" && kind.startsWith("fabric");
      return withApply({ label: label(state), keys, unlocked }, perform, write);
    },
    async params(given, write) {
      const params = (await own.params?.(given, write)) ?? given;
      const needless = write.kind === "update" && Object.keys(params).length === 0;
      return needless ? params : { ...params, ...lockParams(write) };
    },
    async plan(change, op) {
      await declaration.plan?.(change, op);
      await forecast(kind, label(change.prior ?? unknownAsNull(change.planned)), change, op);
    },
  };
  return defineObject<Attributes>({ ...own, ...hooks });
}
