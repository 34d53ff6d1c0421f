import { apiPath } from "../../pve/api.ts";
import { parseOptions, printOptions, storageOf } from "../../pve/formats/guest-config.ts";
import { isDrive } from "../../pve/formats/keys.ts";
import { formatPath } from "../../schema/values.ts";
import { reread } from "../cluster/observe.ts";
import type { Notice, Step } from "../diff/steps.ts";
import { type Guest, guestPath, label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { driveWish } from "../wishes.ts";

/* What the API cannot always do for a guest. */

/** The image that a drive is to be filled from, if it lies under `iso/`, from where the API imports nothing by volume ID. */
export function isoImageOf(key: string, text: string): string | undefined {
  const image = isDrive(key) ? parseOptions("qemu", key, text)["import-from"] : undefined;
  return image !== undefined && /^[^:/]+:iso\//.test(image) ? image : undefined;
}

/** Only root's own login may name an image by its path. */
function takesPaths({ api }: Job): boolean {
  return api.user === "root@pam";
}

/** The steps that need SSH, where it is not set up. */
export function shellRefusals(job: Job, desired: Desired, steps: readonly Step[]): Notice[] {
  const { missing } = job.shell;
  if (missing === undefined) return [];
  return steps.flatMap((step): Notice[] => {
    if (step.type === "part" && step.change.needsShell) {
      return [
        { summary: `${step.name} needs SSH`, detail: `${step.change.needsShell} ${missing}`, path: step.change.path },
      ];
    }
    return Object.entries(step.type === "write" && !takesPaths(job) ? step.set : {}).flatMap(([key, text]) => {
      const [image, wish] = [isoImageOf(key, text), desired.keys[key]];
      const path = driveWish(wish).image?.path;
      const detail = `The API imports ${image} only for root@pam's own login, because it lies under iso/. Store the image with the content type "import" instead, or set up SSH. ${missing}`;
      return image ? [{ summary: `${formatPath(path ?? [key])} needs SSH`, detail, path }] : [];
    });
  });
}

/** Adds a drive that is filled from an image under `iso/`, which is named by its path on the node. */
export async function importByPath(job: Job, guest: Guest, key: string, text: string): Promise<Guest> {
  const { api } = job;
  const options = parseOptions("qemu", key, text);
  const image = options["import-from"] ?? "";
  api.caller.progress(`Importing ${image} as ${key} of ${label(guest)}`);
  const drive = (path: string): string => printOptions("qemu", key, { ...options, "import-from": path });
  if (takesPaths(job)) {
    const { path } = await api.get<{ path: string }>(
      apiPath`/nodes/${guest.node}/storage/${storageOf(image) ?? ""}/content/${image}`,
    );
    await api.task("POST", guestPath(guest, "/config"), { [key]: drive(path), digest: guest.digest });
  } else {
    const run = (...command: string[]): Promise<string> => job.shell.run(api, guest.node, command, { sudo: true });
    const path = (await run("pvesm", "path", image)).trim();
    await run("qm", "set", String(guest.vmId), `--${key}`, drive(path), "--digest", guest.digest);
  }
  return reread(api, guest);
}
