/** Who may change which key of a container. */
import { forbidden } from "../../core/errors.ts";
import type { Settings } from "../../guests/config.ts";
import { checkBridgeAccess, checkTagChange } from "../../guests/rules.ts";
import type { Job } from "../../model/tasks.ts";
import { checkVolumeAccess } from "../../model/volumes.ts";
import { card, features, isCard, isMount } from "./keys.ts";
import { parseMount } from "./mounts.ts";

export interface Subject {
  readonly vmid: number;
  /** The pool that a new container will join. */
  readonly pool?: string;
  readonly values: Readonly<Settings>;
}

function privilegeFor(key: string): string {
  if (/^(cores|cpuunits|cpulimit)$/.test(key)) return "VM.Config.CPU";
  if (/^(memory|swap)$/.test(key)) return "VM.Config.Memory";
  if (/^(net\d+|nameserver|searchdomain|hostname)$/.test(key)) return "VM.Config.Network";
  return isMount(key) ? "VM.Config.Disk" : "VM.Config.Options";
}

function onlyRoot(what: string): never {
  return forbidden(`${what} is only allowed for root@pam`);
}

/** An absent flag differs from one set to 0, so even `keyctl=0` takes root. */
function checkFeatures({ caller }: Job, { vmid, pool, values }: Subject, value: string | undefined): void {
  if (values.unprivileged !== "1") onlyRoot("changing feature flags for privileged container");
  const [before, after] = [features.parse(values.features), features.parse(value)];
  const changed = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  if (changed.some((name) => name !== "nesting")) onlyRoot("changing feature flags (except nesting)");
  if (changed.length > 0) caller.requireOnGuest(vmid, pool, "VM.Allocate");
}

function checkMount(job: Job, vmid: number, value: string): void {
  const { type, volume, wanted } = parseMount(value);
  if (type !== "volume") onlyRoot(`mount point type ${type}`);
  if (wanted) job.caller.require(`/storage/${wanted.storage}`, "Datastore.AllocateSpace");
  else checkVolumeAccess(job, vmid, volume, "rootdir");
}

/** Throws unless the caller may set `key` to `value`, or remove it if that is undefined. */
export function checkChange(job: Job, subject: Subject, key: string, value: string | undefined): void {
  const { vmid, pool, values } = subject;
  if (job.caller.isRoot) return;
  if (/^dev\d+$/.test(key)) onlyRoot("configuring device passthrough");
  if (key === "hookscript") onlyRoot("changing the hookscript");
  if (key === "features") checkFeatures(job, subject, value);
  else if (key === "tags") checkTagChange(job, vmid, values.tags, value);
  else job.caller.requireOnGuest(vmid, pool, privilegeFor(key));
  if (isMount(key) && value !== undefined) checkMount(job, vmid, value);
  if (isCard(key)) for (const each of [values[key], value]) checkBridgeAccess(job, card.parse(each));
}
