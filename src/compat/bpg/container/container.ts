import { isUsable, type Nic } from "../../../guest/addresses.ts";
import type { WishDraft } from "../../../guest/fields.ts";
import { drivesOf } from "../../../guest/guest.ts";
import type { Intent, SourceSpec } from "../../../guest/intent.ts";
import { amend } from "../../../guest/intent.ts";
import { DEFAULT_GRACE } from "../../../guest/ops/power.ts";
import type { IdmapWish } from "../../../guest/parts/idmap.ts";
import type { Ownership } from "../../../guest/private-data.ts";
import type { Observation } from "../../../guest/tracking.ts";
import { keyPrefix } from "../../../pve/formats/keys.ts";
import { touches } from "../../../resources/guests/changes.ts";
import { sshKeyLines } from "../../../resources/guests/codecs.ts";
import type { CreationInput, Forecast } from "../../../resources/guests/dialect.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  isKnown,
  isUnknown,
  type KnownValues,
  numberIfKnown,
  type Path,
  textIfKnown,
  textsIfKnown,
  UNKNOWN,
  type Unknown,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { blockOf, isUnset, itemsOf } from "../blocks/declare.ts";
import type { Stance } from "../blocks/translate.ts";
import { bpgDialect, deadline, type Translated } from "../dialect.ts";
import { AN_OPERATOR, CPU_UNITS, hasOwnWeight, keptWarner } from "../kept.ts";
import { creationInput, forget } from "../plan.ts";
import { attributes } from "./attributes.ts";
import { besideInherited } from "./volumes.ts";

const ARCHIVE = ["operating_system", 0, "template_file_id"] as const;
const ACCOUNT = ["initialization", 0, "user_account", 0] as const;

function archiveOf(values: Values): SourceSpec | Unknown {
  const volume = textIfKnown(values, ...ARCHIVE);
  if (volume === undefined) return UNKNOWN;
  return {
    type: "archive",
    volume: volume.trim(),
    password: textIfKnown(values, ...ACCOUNT, "password")?.replace(/\r?\n$/, "") || undefined,
    sshKeys: sshKeyLines(textsIfKnown(values, ...ACCOUNT, "keys") ?? []).join("\n") || undefined,
    unprivileged: values.unprivileged !== false,
    path: ARCHIVE,
  };
}

function idmapOf({ stance: { root, owned } }: Translated): IdmapWish | undefined {
  if (isUnset(root.idmap) && !("idmap" in owned)) return undefined;
  const lines = itemsOf(root.idmap).map(
    (map) => `${String(map.type)[0]} ${map.container_id} ${map.host_id} ${map.size}`,
  );
  return { lines: isKnown(root.idmap) ? lines : UNKNOWN, path: ["idmap"] };
}

function refine(intent: Intent, translated: Translated): Intent {
  const { planned, prior, stance } = translated;
  const { unprivileged: _birthOnly, ...keys }: WishDraft = intent.desired.keys;
  // An inherited card that we only gave addresses loses those, and stays.
  for (const [slot, options] of Object.entries(stance.owned)) {
    if (/^net\d+$/.test(slot) && !options.includes("name") && stance.guest?.config[slot])
      keys[slot] ??= { options: {} };
  }
  const named = (["ipv4", "ipv6"] as const).filter((family) => valueAt(planned, "wait_for_ip", 0, family) === true);
  const { source } = intent.creation;
  return amend(intent, {
    desired: { keys, parts: { ...intent.desired.parts, idmap: idmapOf(translated) } },
    creation: {
      keysBeside: (guest) => besideInherited(keys, itemsOf(planned.mount_point), guest),
      source: isUnknown(source) || !isUnset(planned.clone) ? source : archiveOf(planned),
    },
    policy: {
      wait: {
        families: named.length > 0 ? named : "expected",
        milliseconds: named.length > 0 ? 60_000 : 10_000,
        required: false,
        path: ["wait_for_ip"],
      },
      timeoutMilliseconds: prior
        ? deadline(planned, "timeout_update", ...(stance.stated ? ["timeout_delete"] : []))
        : intent.policy.timeoutMilliseconds,
      shutdown: stance.stated
        ? { seconds: numberIfKnown(planned, "timeout_delete") ?? 60, force: true }
        : DEFAULT_GRACE,
    },
  });
}

function addresses(nics: readonly Nic[], family: "ipv4" | "ipv6"): Values {
  const first = (nic: Nic): string | undefined => nic[family].find(isUsable) ?? nic[family][0];
  return Object.fromEntries(
    nics.filter((nic) => nic.name !== "lo" && first(nic)).map((nic) => [nic.name, first(nic) ?? ""]),
  );
}

function finish(
  values: Values,
  { guest, nics }: Observation,
  { everything, owned }: Stance & { everything: boolean },
): Values {
  const maps = (guest.parts.idmap ?? []).map((line) => {
    const [type, ...numbers] = line.split(" ");
    const [container_id = 0, host_id = 0, size = 0] = numbers.map(Number);
    return { type: type === "g" ? "gid" : "uid", container_id, host_id, size };
  });
  const tracked = guest.parts.idmap && (everything || "idmap" in owned || !isUnset(values.idmap));
  const known = (family: "ipv4" | "ipv6") =>
    guest.running && !nics ? (values[family] ?? {}) : addresses(nics ?? [], family);
  const system = blockOf(values, "operating_system");
  return {
    ...values,
    ...(tracked && { idmap: maps }),
    ...(system && { operating_system: [{ ...system, template_file_id: system.template_file_id ?? "" }] }),
    ipv4: known("ipv4"),
    ipv6: known("ipv6"),
  };
}

/** bpg's state shows the name that the server gave, and a clone's inherited mount points, as if someone had written them. */
function inherit({ hostname: _named, ...owned }: Ownership, prior: Values): Ownership {
  const kept = Object.entries(owned).filter(([key]) => isUnset(prior.clone) || keyPrefix(key) !== "mp");
  // bpg never reads a container's pool back, so its state has one only if the configuration did.
  const pool = !isUnset(prior.pool_id) && { pool: [] };
  // In a clone too, bpg removes what a declared `dns` block omits, so what is left there was written.
  const hasDns = (name: string): boolean => !isUnset(valueAt(prior, "initialization", 0, "dns", 0, name));
  const dns = {
    ...(hasDns("domain") && { searchdomain: [] }),
    ...((hasDns("servers") || hasDns("server")) && { nameserver: [] }),
  };
  return { ...Object.fromEntries(kept), ...pool, ...dns };
}

function warnOfKept(prior: Values, config: Values, _owned: Ownership, report: Reporter): void {
  if (isUnset(prior.clone) && hasOwnWeight(prior))
    keptWarner("lxc", prior, config, report)(CPU_UNITS, AN_OPERATOR, `run \`pct set ${prior.id} --delete cpuunits\``);
}

function creationInputs(planned: Values, prior: KnownValues): CreationInput[] {
  const input = (path: Path, onChange?: "replace"): CreationInput =>
    creationInput(path, valueAt(prior, ...path), valueAt(planned, ...path), onChange);
  // A clone never took credentials, which its plan said.
  const credentials = isUnset(prior.clone) ? ["password", "keys"] : [];
  return [
    input(ARCHIVE, isUnset(prior.clone) ? "replace" : undefined),
    ...credentials.map((name) => ({ ...input([...ACCOUNT, name]), credential: true })),
  ];
}

function prepare(change: Change, { stance }: Translated, report: Reporter): void {
  const { prior, config, planned } = change;
  const noEffect = (path: (string | number)[], detail: string): void =>
    report.warn(`Setting ${path.at(-1)} has no effect`, detail, path);
  const credentials = ["password", "keys"].filter((name) => !isUnset(valueAt(config, ...ACCOUNT, name)));
  if (!prior) {
    if (stance.origin === "cloned")
      for (const name of credentials)
        noEffect([...ACCOUNT, name], "Proxmox takes it only beside an archive. A clone has what its source has.");
    else if (isUnset(config.operating_system))
      report.error(
        "A new container needs a source",
        "Add an operating_system block with template_file_id, or a clone block.",
        ["operating_system"],
      );
    return;
  }
  if (isUnset(config.idmap) && !("idmap" in stance.owned)) change.planned = { ...planned, idmap: prior.idmap ?? [] };
  if (prior.template === true && planned.template === false) change.replace = [...change.replace, ["template"]];
  if (!isUnknown(planned.unprivileged) && !!planned.unprivileged === !!prior.unprivileged) return;
  // bpg's import, too, leaves no archive in the state.
  if (stance.origin === "created" && !isUnset(valueAt(prior, ...ARCHIVE)))
    change.replace = [...change.replace, ["unprivileged"]];
  else {
    noEffect(
      ["unprivileged"],
      "Proxmox uses it only when it makes a container from an archive. To rebuild this one, use -replace.",
    );
    change.planned = { ...change.planned, unprivileged: prior.unprivileged ?? null };
  }
}

function forecast(planned: Values, config: Values, coming: Forecast): Values {
  const slotOf = (item: Values): string | undefined =>
    drivesOf(coming.guest).find(([, { volume }]) => volume === item.path_in_datastore)?.[0];
  const renamed = (item: Values): boolean =>
    !isKnown(config.template) ||
    !isKnown(item.volume) ||
    !isKnown(item.datastore_id) ||
    touches(coming.changes.volumes, slotOf(item) ?? "");
  return forget(
    forget(planned, config, "disk", ["path_in_datastore"], renamed),
    config,
    "mount_point",
    ["path_in_datastore"],
    renamed,
  );
}

function validate(config: Values, report: Reporter): void {
  const [cards, addressed] = [itemsOf(config.network_interface), itemsOf(blockOf(config, "initialization")?.ip_config)];
  if (
    addressed.length <= cards.length ||
    isUnknown(config.network_interface) ||
    (cards.length === 0 && !isUnset(config.clone))
  )
    return;
  const path = ["initialization", 0, "ip_config", cards.length];
  report.warn(
    `ip_config[${cards.length}] has no effect`,
    "There is no network_interface for it. Add one, or remove it.",
    path,
  );
}

export const bpgContainer = bpgDialect({
  kind: "lxc",
  description:
    "An LXC container, with the attributes and defaults of bpg/proxmox. New configurations are better served by `proxmox_container`.",
  foreseen: ["idmap", "unprivileged", "operating_system.template_file_id", "initialization.user_account"],
  outputs: { ipv4: ["addresses"], ipv6: ["addresses"] },
  ...{ attributes, validate, refine, inherit, finish, creationInputs, prepare, forecast, warnOfKept },
});
