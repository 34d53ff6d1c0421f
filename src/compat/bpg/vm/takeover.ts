/** What a state of bpg's says about who set what. bpg reads most things back, whether or not they were declared. */
import type { Ownership } from "../../../guest/private-data.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { isUnknown, type Path, type Values, valueAt } from "../../../schema/values.ts";
import { isUnset, itemsOf } from "../blocks/declare.ts";
import { PASSWORD } from "./initialization.ts";

const SNIPPETS = ["user", "vendor", "network", "meta"];
const snippetPath = (what: string): Path => ["initialization", 0, `${what}_data_file_id`];

/** bpg's state of a clone has these blocks only if the configuration did. */
const BLOCKS: Readonly<Record<string, readonly string[]>> = {
  user_account: ["ciuser", "sshkeys", "cipassword"],
  dns: ["nameserver", "searchdomain"],
};

function isDeleted(prior: Values, config: Values, path: Path): boolean {
  const known = path.every((_, end) => !isUnknown(valueAt(config, ...path.slice(0, end))));
  return known && !isUnset(valueAt(prior, ...path)) && isUnset(valueAt(config, ...path));
}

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

/** Names what the state has, the configuration lacks, and something else may have set. */
export function warnOfKept(prior: Values, config: Values, owned: Ownership, report: Reporter): void {
  const warn = (path: Path, origin: string, remedy: string): void => {
    if (!isDeleted(prior, config, path)) return;
    const detail = `bpg's state does not say whether you had set it, or ${origin}. If you have just deleted it, ${remedy}.`;
    report.warn(`${path.at(-1)} is not in the configuration, and stays in force`, `VM ${prior.id} keeps it. ${detail}`);
  };
  warn(["pool_id"], "a pool membership or an operator had", "take the VM out of the pool in Proxmox");
  if (isUnset(prior.clone)) return;
  if (!owned.cipassword) warn(PASSWORD, "the template had", `run \`qm set ${prior.id} --delete cipassword\``);
  for (const what of SNIPPETS)
    warn(snippetPath(what), "the template had", `take it out of cicustom with \`qm set ${prior.id}\``);
}
