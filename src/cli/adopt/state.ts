/** Reads a state file of Terraform or OpenTofu. */
import { readFileSync } from "node:fs";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { guestKindOf, whereabouts } from "../../resources/guests/move.ts";
import { Problem } from "../../schema/diagnostics.ts";
import {
  isList,
  isValues,
  type KnownValue,
  type KnownValues,
  numberAt,
  objectsAt,
  textAt,
  valueAt,
} from "../../schema/values.ts";
import { hclText } from "./hcl.ts";
import { POOL_TYPE } from "./item.ts";

export interface Instance {
  readonly address: string;
  /** The address of the block that declares it. */
  readonly block: string;
  readonly type: string;
  /** The provider's source, such as `registry.terraform.io/bpg/proxmox`. */
  readonly source: string;
  /** The alias of a provider block in the root module. */
  readonly alias: string | undefined;
  readonly version: number;
  readonly tainted: boolean;
  readonly attributes: KnownValues;
  /** What it stands for, if that is a guest or a pool. */
  readonly object: { readonly kind: GuestKind | "pool"; readonly id: string } | undefined;
}

function parse(path: string): KnownValue {
  const bytes = readFileSync(path === "-" ? 0 : path);
  // PowerShell's > writes UTF-16.
  const text = bytes.toString(bytes.toString("hex", 0, 2) === "fffe" ? "utf16le" : "utf8");
  try {
    return JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch {
    // The parser's message would quote the file, which holds secrets.
    return null;
  }
}

function objectOf(type: string, attributes: KnownValues): Instance["object"] {
  const kind = guestKindOf(type);
  const id = kind
    ? textAt(whereabouts(attributes), "id")
    : (textAt(attributes, "pool_id") ?? textAt(attributes, "poolid"));
  if (id === undefined || !(kind || type === POOL_TYPE || type === "proxmox_pool")) return undefined;
  return { kind: kind ?? "pool", id };
}

function instancesOf(resource: KnownValues): Instance[] {
  const [module, type = "", name, provider = ""] = ["module", "type", "name", "provider"].map((key) =>
    textAt(resource, key),
  );
  if (resource.mode !== "managed" || !type.startsWith("proxmox_")) return [];
  const block = [module, type, name].filter(Boolean).join(".");
  return objectsAt(resource, "instances")
    .filter(({ deposed }) => !deposed)
    .map((instance) => {
      const key = instance.index_key ?? null;
      const attributes = isValues(instance.attributes) ? instance.attributes : {};
      return {
        address: key === null ? block : `${block}[${typeof key === "string" ? hclText(key) : key}]`,
        block,
        type,
        source: /provider\["(.*?)"\]/.exec(provider)?.[1] ?? "",
        alias: /^provider\[".*?"\]\.([\w-]+)$/.exec(provider)?.[1],
        version: numberAt(instance, "schema_version") ?? 0,
        tainted: instance.status === "tainted",
        attributes,
        object: objectOf(type, attributes),
      };
    });
}

/** The state's instances of any Proxmox provider. */
export function readState(path: string, option = "--from-state"): Instance[] {
  const state = parse(path);
  if (numberAt(state, "version") === 4 && isList(valueAt(state, "resources"))) {
    return objectsAt(state, "resources").flatMap(instancesOf);
  }
  const fault = valueAt(state, "encrypted_data") === null ? "is not a state file" : "is encrypted";
  throw new Problem(
    `${path === "-" ? "The input" : path} ${fault}`,
    `For any backend, this works: tofu state pull | drover adopt ${option} -`,
  );
}
