import { formatIdentity } from "../../guest/identity.ts";
import type { Job } from "../../guest/job.ts";
import { type Attributes, flag, text } from "../../schema/attributes.ts";
import { mapValues, type Values } from "../../schema/values.ts";

export const GUEST_IDENTITY = "guest_identity";
export const REPLACE_ON_SOURCE_CHANGE = "replace_on_source_change";

/** What the guest resource adds to every dialect. No dialect reads or plans these. */
export const sharedAttributes = {
  [REPLACE_ON_SOURCE_CHANGE]: flag(
    "What an edit does to an input that Proxmox takes only at creation, such as the source. `true` replaces the guest, and `false` keeps it as it is. If omitted, the edit is refused, unless that input says that it replaces the guest.",
  ),
  // Only the state reaches every delete, so what guards one cannot be private data.
  [GUEST_IDENTITY]: text("What tells it from a later guest with the same VMID, which Drover leaves alone.", {
    output: true,
  }),
} satisfies Attributes;

export function withoutShared<V>(values: Readonly<Record<string, V>>): Record<string, V> {
  const { [REPLACE_ON_SOURCE_CHANGE]: _replace, [GUEST_IDENTITY]: _identity, ...own } = values;
  return own;
}

export function onlyShared(values: Values): Values {
  return mapValues(sharedAttributes, (_, name) => values[name] ?? null);
}

export function withIdentity(values: Values, { identity: { current }, privateData }: Job): Values {
  const identity = current && !current.guess ? { ...current, borrowed: privateData().disks?.borrowed } : undefined;
  return { ...values, [GUEST_IDENTITY]: identity ? formatIdentity(identity) : null };
}
