/** Reading and changing a container's configuration. */

import { assertUnmodified, badParams, fail } from "../../core/errors.ts";
import { configId, listOf } from "../../core/formats.ts";
import { declared, flag, text } from "../../core/params.ts";
import { type Call, get, needs, needsAny, put, type Route } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { digestOf, pendingRows, type Settings, withPending } from "../../guests/config.ts";
import { assertUnlocked, assertWritable, type Guest, loadGuest, lockGuest } from "../../guests/guest.ts";
import { assertReplicable } from "../../guests/replication.ts";
import { snapshotName, snapshotOf } from "../../guests/snapshots.ts";
import { changeConfig } from "./changes.ts";
import { configKeys, present, presentValue, settingsIn } from "./keys.ts";
import { container } from "./kind.ts";
import { mountsIn } from "./mounts.ts";
import { checkChange } from "./permissions.ts";

export const CT = "/nodes/{node}/lxc/{vmid}";
export const mayAudit = needs("/vms/{vmid}", "VM.Audit");
export const guestDigest = text({ maxLength: 40 });

const mayConfigure = needsAny(
  "/vms/{vmid}",
  ..."Disk CPU Memory Network Options".split(" ").map((part) => `VM.Config.${part}`),
);

/** The environment may hold secrets. */
function isReadable({ caller }: Call, vmid: number, key: unknown): boolean {
  return key !== "env" || caller.can(`/vms/${vmid}`, "VM.Config.Options");
}

function checkKeyLists({ cluster }: Call, settings: Settings, deleted: string[], reverted: string[]): void {
  for (const key of reverted) {
    if (!declared(configKeys, key, cluster.pve)) badParams({ revert: `unknown option '${key}'` });
    if (key in settings) badParams({ revert: `you can't use '-${key}' and '-revert ${key}' at the same time` });
  }
  for (const key of deleted) {
    if (!declared(configKeys, key, cluster.pve)) badParams({ delete: `unknown option '${key}'` });
    if (key in settings) badParams({ delete: `you can't use '-${key}' and -delete ${key}' at the same time` });
    if (reverted.includes(key))
      badParams({ delete: `you can't use '-delete ${key}' and '-revert ${key}' at the same time` });
  }
}

/** Works on a draft: if any key fails to apply, nothing is written. */
async function update(call: Call, guest: Guest): Promise<void> {
  const { raw } = call;
  const [settings, deleted, reverted] = [settingsIn(raw), splitList(raw.delete), splitList(raw.revert)];
  const subject = { vmid: guest.vmid, values: guest.config.values };
  assertUnlocked(guest);
  assertUnmodified(digestOf(guest.config), raw.digest);
  for (const key of [...deleted, ...reverted]) checkChange(call, subject, key, undefined);
  checkKeyLists(call, settings, deleted, reverted);
  for (const [key, value] of Object.entries(settings)) checkChange(call, subject, key, value);
  for (const [, { volume, options }] of mountsIn(settings))
    if (options.replicate !== "0") assertReplicable(call, container, guest.vmid, volume);
  assertWritable(call, guest);
  const config = structuredClone(guest.config);
  for (const key of reverted) {
    delete config.pending[key];
    delete config.deletions[key];
  }
  const errors = await changeConfig(call, { ...guest, config }, settings, deleted);
  if (Object.keys(errors).length > 0) badParams(errors);
  guest.config = config;
}

export const configRoutes: readonly Route[] = [
  get(
    `${CT}/config`,
    { allow: mayAudit, params: { current: flag, snapshot: snapshotName } },
    (call, { vmid, current, snapshot }) => {
      const clash = "cannot use 'snapshot' parameter with 'current'";
      if (snapshot && current) badParams({ snapshot: clash, current: clash });
      const guest = loadGuest(call, container, vmid);
      const settings = snapshot
        ? snapshotOf(guest, snapshot)
        : current
          ? guest.config.values
          : withPending(guest.config);
      const readable = Object.entries(settings).filter(([key]) => isReadable(call, vmid, key));
      return { ...present(Object.fromEntries(readable)), digest: digestOf(guest.config) };
    },
  ),
  get(`${CT}/pending`, { allow: mayAudit }, (call, { vmid }) =>
    pendingRows(loadGuest(call, container, vmid).config, presentValue).filter(
      ({ key }) => key !== "lxc" && isReadable(call, vmid, key),
    ),
  ),
  put(
    `${CT}/config`,
    {
      allow: mayConfigure,
      params: { ...configKeys, delete: listOf(configId), revert: listOf(configId), digest: guestDigest },
    },
    (call, { vmid }) => {
      if (Object.keys(call.raw).every((key) => /^(node|vmid|digest)$/.test(key))) fail("no options specified");
      return lockGuest(call, container, vmid, () => update(call, loadGuest(call, container, vmid)));
    },
  ),
];
