import { keyPrefix } from "../../pve/formats/keys.ts";
import { formatSize } from "../../pve/formats/size.ts";
import { atApply } from "../../schema/planned.ts";
import { reread } from "../cluster/observe.ts";
import type { Step } from "../diff/steps.ts";
import { driveAt, type Guest, guestPath, label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { moveDisk } from "../ops/migrate.ts";
import { convertToTemplate } from "../ops/template.ts";
import { insertSeed } from "../seed/upload.ts";
import { moveToNode } from "./migrate.ts";
import { importByPath, isoImageOf } from "./over-ssh.ts";
import { writeConfig } from "./write.ts";

type StepOf<T> = Extract<Step, { type: T }>;

/** Takes one step, and gives the guest as it then is. `node` is where a migration goes. */
export async function perform(job: Job, desired: Desired, guest: Guest, step: Step, node: string): Promise<Guest> {
  switch (step.type) {
    case "write": {
      const byPath = Object.entries(step.set).find(([key, text]) => isoImageOf(key, text));
      return byPath ? importByPath(job, guest, ...byPath) : writeConfig(job, guest, step);
    }
    case "remove":
      return remove(job, guest, step);
    case "migrate":
      return moveToNode(job, desired, guest, node);
    case "move":
      return moveDisk(job.api, guest, step.key, atApply(step.storage), step.format);
    case "resize":
      return resize(job, guest, step);
    case "seed":
      return insertSeed(job, desired, guest, step);
    case "part":
      return changePart(job, guest, step);
    case "template":
      return convertToTemplate(job.api, guest);
  }
}

async function remove(job: Job, guest: Guest, { keys, destroy }: StepOf<"remove">): Promise<Guest> {
  const now = await writeConfig(job, guest, { unset: keys, force: destroy && guest.kind === "qemu" });
  if (!destroy || guest.kind === "qemu") return now;
  // A container's volume can be freed only once it is unused.
  const volumes = keys.map((key) => driveAt(guest, key)?.volume);
  const unused = Object.keys(now.config).filter(
    (key) => keyPrefix(key) === "unused" && volumes.includes(now.config[key]),
  );
  return unused.length > 0 ? writeConfig(job, now, { unset: unused }) : now;
}

async function resize(job: Job, guest: Guest, { key, bytes }: StepOf<"resize">): Promise<Guest> {
  const { api } = job;
  api.caller.progress(`Growing ${key} of ${label(guest)} to ${formatSize(bytes)}`);
  await api.task("PUT", guestPath(guest, "/resize"), { disk: key, size: formatSize(bytes), digest: guest.digest });
  const now = await reread(api, guest);
  const text = now.config[key];
  if (text === undefined || (driveAt(now, key)?.bytes ?? bytes) >= bytes) return now;
  // A pending option change keeps the old size. Writing the key again makes the server measure it.
  return writeConfig(job, now, {
    set: { [key]: text.replace(/,size=[^,]*/, guest.kind === "lxc" ? `,size=${formatSize(bytes)}` : "") },
  });
}

async function changePart({ api, shell }: Job, guest: Guest, { name, change }: StepOf<"part">): Promise<Guest> {
  const parts = { ...guest.parts, [name]: await change.perform(api, shell, guest) };
  const ha = parts.ha === undefined ? guest.ha : parts.ha !== null && parts.ha.state !== "ignored";
  // What is done over SSH edits the config's file, and so changes its digest.
  return { ...(change.needsShell ? await reread(api, guest) : guest), parts, ha };
}
