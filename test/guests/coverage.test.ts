// Proxmox's API schema is the witness: each of its config keys and sub-options has an attribute, or a stated reason.
import { describe, expect, it } from "vitest";
import { boundKeys } from "../../src/guest/fields.ts";
import { keyPrefix } from "../../src/pve/formats/keys.ts";
import * as container from "../../src/resources/container/attributes.ts";
import { KEYS_WITHOUT_ATTRIBUTE } from "../../src/resources/vm/system.ts";
import { vmDialect } from "../../src/resources/vm/vm.ts";
import { apiSchema, hasApiSchema } from "../support/api-schema.ts";
import { fieldsOf } from "./every-field.ts";
import { containerSamples, vmSamples } from "./field-samples.ts";

/** Parameters of the call that are no config keys. */
const OF_THE_CALL = ["node", "vmid", "delete", "revert", "digest", "force", "skiplock"];
/** Keys that the dialect sets by itself, from `template`, `cloud_init.password` and `unprivileged`. */
const BY_HAND = ["template", "cipassword", "unprivileged"];

/** Sub-options that are written through another one's attribute, or that Drover sets by itself. */
const DERIVED = /^(?:file|volume|size|format|media|import-from|base64|order|legacy)$/;
const WITHOUT_ATTRIBUTE: Record<string, string> = {
  "bps|bps_rd|bps_wr": "The same limits as mbps, in bytes.",
  "cyls|heads|secs|trans": "A forced disk geometry, which Proxmox 9 dropped.",
  "freeze-fs": "The newer name of freeze-fs-on-backup.",
  "reported-model": "Only for the definitions of custom CPU models.",
  "ms-cert": "The server's own record of the keys that it enrolled.",
  type: "Has one possible value, on a container's card and for Intel TDX.",
};

const KINDS = [
  { kind: "qemu", attributes: vmDialect.attributes, samples: vmSamples, reasons: KEYS_WITHOUT_ATTRIBUTE },
  {
    kind: "lxc",
    attributes: container.containerAttributes,
    samples: containerSamples,
    reasons: container.KEYS_WITHOUT_ATTRIBUTE,
  },
];

const familyOf = (key: string) => keyPrefix(key.replace(/\[n\]|#/, ""));
const group = (key: string) => familyOf(key).replace(/^(?:ide|sata|virtio)$/, "scsi");

describe.skipIf(!hasApiSchema).each([8, 9] as const)("the API schema of Proxmox %i", (pve) => {
  describe.each(KINDS)("$kind", ({ kind, attributes, samples, reasons }) => {
    const keys = () => {
      const properties = apiSchema(pve)[`PUT /nodes/{node}/${kind}/{vmid}/config`].parameters?.properties ?? {};
      return Object.entries(properties).filter(([key]) => ![...OF_THE_CALL, ...BY_HAND].includes(key));
    };

    it("has no key with neither attribute nor reason", () => {
      const known = [...boundKeys(attributes), ...Object.keys(reasons)].map(familyOf);
      expect(keys().length).toBeGreaterThan(20);
      expect(keys().flatMap(([key]) => (known.includes(familyOf(key)) ? [] : key))).toEqual([]);
    });

    it("has no sub-option with neither attribute nor reason", () => {
      const bound = fieldsOf(attributes, samples).map(({ key, attribute }) => `${group(key)}.${attribute.option}`);
      const excused = new RegExp(`^(?:${Object.keys(WITHOUT_ATTRIBUTE).join("|")})$`);
      const missing = keys()
        .filter(([key]) => !(familyOf(key) in reasons))
        .flatMap(([key, { format }]) =>
          Object.entries(typeof format === "object" ? format : {})
            .filter(([name, { alias, keyAlias }]) => !(alias || keyAlias || DERIVED.test(name) || excused.test(name)))
            .map(([name]) => `${group(key)}.${name}`),
        );
      expect([...new Set(missing)].filter((option) => !bound.includes(option))).toEqual([]);
    });
  });
});
