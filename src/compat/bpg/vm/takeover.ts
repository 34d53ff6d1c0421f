/** What a state of bpg's says about who set what. bpg reads most things back, whether or not they were declared. */
import type { Ownership } from "../../../guest/private-data.ts";
import { splitList } from "../../../schema/codecs.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { type Path, textIfKnown, type Values, valueAt } from "../../../schema/values.ts";
import { blockOf, isUnset, itemsOf } from "../blocks/declare.ts";
import { AN_OPERATOR, CPU_UNITS, hasOwnWeight, isDeleted, keptWarner } from "../kept.ts";
import { PASSWORD } from "./initialization.ts";

const SNIPPETS = ["user", "vendor", "network", "meta"];
const snippetPath = (what: string): Path => ["initialization", 0, `${what}_data_file_id`];

/** bpg's state of a clone has these blocks only if the configuration did. */
const BLOCKS: Readonly<Record<string, readonly string[]>> = {
  user_account: ["ciuser", "sshkeys", "cipassword"],
  dns: ["nameserver", "searchdomain"],
};

/** Corrects what the state is taken to own. A clone's cards count as declared only where the configuration has some. */
export function inherit(stated: Ownership, prior: Values, config: Values): Ownership {
  const owned: Record<string, readonly string[]> = { ...stated };
  const cloned = !isUnset(prior.clone);
  if (!cloned || !isUnset(config.network_device)) {
    for (const [index, card] of itemsOf(prior.network_device).entries())
      if (card.enabled !== false) owned[`net${index}`] = [];
  }
  if (cloned) {
    delete owned.cipassword;
    for (const [block, keys] of Object.entries(BLOCKS))
      if (isDeleted(prior, config, ["initialization", 0, block])) for (const key of keys) owned[key] = [];
  } else {
    const snippets = SNIPPETS.filter((what) => !isUnset(valueAt(prior, ...snippetPath(what))));
    if (snippets.length > 0) owned.cicustom = snippets;
  }
  return owned;
}

const VGA_DEFAULTS: Values = { type: "std", memory: 16 };
const HOTPLUG_DEFAULT = "disk,network,usb";

/** What a clone's state shows inside a declared block, whoever set it. */
const INHERITED: readonly (readonly [block: string, field: string, key: string])[] = [
  ["dns", "domain", "searchdomain"],
  ["dns", "servers", "nameserver"],
  ["dns", "server", "nameserver"],
  ["user_account", "username", "ciuser"],
  ["user_account", "keys", "sshkeys"],
];

/** Names what the state has, the configuration lacks, and something else may have set. */
export function warnOfKept(prior: Values, config: Values, owned: Ownership, report: Reporter): void {
  const warn = keptWarner("qemu", prior, config, report);
  const unset = (key: string): string => `run \`qm set ${prior.id} --delete ${key}\``;
  warn(["pool_id"], "a pool membership or an operator had", "take the VM out of the pool in Proxmox");
  if (isUnset(prior.clone)) {
    // A clone nearly always has these from its template, as it has the serial display of a cloud image.
    const vga = blockOf(prior, "vga") ?? {};
    const hotplug = splitList(textIfKnown(prior, "hotplug") ?? "").sort();
    if (["type", "memory", "clipboard"].some((name) => !isUnset(vga[name]) && vga[name] !== VGA_DEFAULTS[name]))
      warn(["vga"], AN_OPERATOR, unset("vga"));
    if (hotplug.join() !== HOTPLUG_DEFAULT) warn(["hotplug"], AN_OPERATOR, unset("hotplug"));
    if (hasOwnWeight(prior)) warn(CPU_UNITS, AN_OPERATOR, unset("cpuunits"));
    return;
  }
  if (!owned.cipassword) warn(PASSWORD, "the template had", unset("cipassword"));
  for (const what of SNIPPETS)
    warn(snippetPath(what), "the template had", `take it out of cicustom with \`qm set ${prior.id}\``);
  const isWritten = (key: string): boolean =>
    INHERITED.some(
      ([block, field, each]) => each === key && !isUnset(valueAt(config, "initialization", 0, block, 0, field)),
    );
  for (const [block, field, key] of INHERITED)
    if (!owned[key] && !isWritten(key)) warn(["initialization", 0, block, 0, field], "the template had", unset(key));
}
