import { formatIdentity } from "../../guest/identity.ts";
import type { Job } from "../../guest/job.ts";
import { type Attributes, text } from "../../schema/attributes.ts";
import type { Values } from "../../schema/values.ts";

export const GUEST_IDENTITY = "guest_identity";

/** What the guest resource adds to every dialect. No dialect reads or plans these. */
export const sharedAttributes = {
  // Only the state reaches every delete, so what guards one cannot be private data.
  [GUEST_IDENTITY]: text("What tells it from a later guest with the same VMID, which Drover leaves alone.", {
    output: true,
  }),
} satisfies Attributes;

export function withoutShared(values: Values): Values {
  return Object.fromEntries(Object.entries(values).filter(([name]) => !(name in sharedAttributes)));
}

export function withIdentity(values: Values, { identity: { current } }: Job): Values {
  return { ...values, [GUEST_IDENTITY]: current ? formatIdentity(current) : null };
}
